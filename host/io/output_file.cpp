#include "host/io/output_file.hpp"

#include <fmt/format.h>

#include <fstream>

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

std::string first_bytes(const std::filesystem::path& path, std::size_t most) {
  std::string bytes(most, '\0');
  bytes.resize(std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes)).gcount());
  return bytes;
}

bool starts_with(const std::filesystem::path& path, std::string_view bytes) {
  return first_bytes(path, bytes.size()) == bytes;
}

FileKind npy_kind(std::string_view option) {
  return {option, ".npy", "a .npy file that haarflow wrote", [](const std::filesystem::path& path) {
            const std::string start = first_bytes(path, 256);
            return start.starts_with("\x93NUMPY") && start.find(",)}") < start.find('\n', 10);
          }};
}

namespace {

std::filesystem::path checked(const std::filesystem::path& path, bool force, const FileKind& kind,
                              const std::vector<std::filesystem::path>& others) {
  for (const std::filesystem::path& other : others) {
    std::error_code ignored;
    if (other.empty() || path.empty()) continue;
    if (weakly_canonical(absolute(other), ignored) != weakly_canonical(absolute(path), ignored)) continue;
    throw InvalidArgument(fmt::format("{} is {}, which this command uses for something else; choose another file",
                                      kind.option, path.string()));
  }
  check_free(path, force, kind);
  return path;
}

}  // namespace

OutputFile::OutputFile(const std::filesystem::path& path, bool force, const FileKind& kind,
                       const std::vector<std::filesystem::path>& others)
    : AtomicFile(checked(path, force, kind, others)), force_(force), kind_(kind) {}

void OutputFile::check_and_commit() {
  check_free(path(), force_, kind_);
  commit();
}

}  // namespace haarflow
