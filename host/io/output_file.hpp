// The rule for a result that is one file, outside a run folder.
#pragma once

#include <filesystem>
#include <string_view>

namespace haarflow {

struct FileKind {
  std::string_view option;       ///< The one that names the file, such as "--out".
  std::string_view extension;    ///< Such as ".csv".
  std::string_view description;  ///< Ends the sentence "--force replaces only ...".
  bool (*is_ours)(const std::filesystem::path& plain_file);
};

/// Throws InvalidArgument unless `path` is free, or `force` is set and it holds an earlier file of this kind.
void check_free(const std::filesystem::path& path, bool force, const FileKind& kind);

}  // namespace haarflow
