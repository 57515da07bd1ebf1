// The rule for a result that is one file, outside a run folder.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "host/io/atomic_file.hpp"

namespace haarflow {

struct FileKind {
  std::string_view option;       ///< The one that names the file, such as "--out".
  std::string_view extension;    ///< Such as ".csv".
  std::string_view description;  ///< Ends the sentence "--force replaces only ...".
  bool (*is_ours)(const std::filesystem::path& plain_file);
};

/// Throws InvalidArgument unless `path` is free, or `force` is set and it holds an earlier file of this kind.
void check_free(const std::filesystem::path& path, bool force, const FileKind& kind);

std::string first_bytes(const std::filesystem::path& path, std::size_t most);
/// Whether the file begins with these bytes, such as the header of one of our tables.
bool starts_with(const std::filesystem::path& path, std::string_view bytes);

/// A .npy file. Ours end their dictionary in ",)}", where NumPy has "), }".
FileKind npy_kind(std::string_view option);

/// Such a file: checked before the work, and again before it takes its name.
class OutputFile : public AtomicFile {
 public:
  /// Also throws InvalidArgument if `path` is one of the `others` that the command reads or writes.
  OutputFile(const std::filesystem::path& path, bool force, const FileKind& kind,
             const std::vector<std::filesystem::path>& others = {});

  void check_and_commit();

 private:
  bool force_;
  FileKind kind_;
};

}  // namespace haarflow
