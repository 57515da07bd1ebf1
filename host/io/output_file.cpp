#include "host/io/output_file.hpp"

#include <fmt/format.h>

#include "haarflow/error.hpp"

namespace haarflow {

void check_free(const std::filesystem::path& path, bool force, const FileKind& kind) {
  if (!path.has_filename() || path == "-") {
    throw InvalidArgument(fmt::format("{} must name the {} file to write", kind.option, kind.extension));
  }
  std::error_code ignored;
  if (path.has_parent_path() && !is_directory(path.parent_path(), ignored)) {
    throw InvalidArgument(fmt::format("{}: there is no folder {}; make it, or choose another file", kind.option,
                                      path.parent_path().string()));
  }
  const std::filesystem::file_status status = symlink_status(path, ignored);
  if (!exists(status)) return;
  if (!is_regular_file(status)) {
    throw InvalidArgument(fmt::format("{} must name a plain file, and {} is not one", kind.option, path.string()));
  }
  if (file_size(path, ignored) > 0 && !kind.is_ours(path)) {
    throw InvalidArgument(fmt::format("{} exists, and --force replaces only {}; move it or choose another {}",
                                      path.string(), kind.description, kind.option));
  }
  if (!force) {
    throw InvalidArgument(
        fmt::format("{} exists; add --force to replace it, or choose another {}", path.string(), kind.option));
  }
}

}  // namespace haarflow
