#include "host/io/locked_folder.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "haarflow/error.hpp"

namespace haarflow {
namespace {

namespace fs = std::filesystem;

constexpr const char* kLockName = ".haarflow-lock";

/// Any other failure means a file system without locks.
bool is_held_by_another(int descriptor) { return flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK; }

}  // namespace

bool is_taken(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

LockedFolder::~LockedFolder() {
  if (file_ >= 0) {
    unlink((path_ / kLockName).c_str());
    close(file_);
  }
  std::for_each(made_.rbegin(), made_.rend(), [](const fs::path& folder) { rmdir(folder.c_str()); });
  if (descriptor_ >= 0) close(descriptor_);
}

bool LockedFolder::make(const fs::path& folder) {
  fs::path partial;
  bool is_new = false;
  for (const fs::path& part : folder) {
    partial /= part;
    std::error_code error;
    if (is_taken(partial) && !fs::is_directory(partial, error)) {
      throw InvalidArgument(fmt::format("--out must be a folder, but {} is a file", partial.string()));
    }
    is_new = fs::create_directory(partial, error);
    if (is_new) made_.push_back(partial);
    if (error) {
      throw RuntimeFailure(
          fmt::format("cannot make the folder {}: {}; choose another --out", partial.string(), error.message()));
    }
  }
  return is_new;
}

void LockedFolder::refuse() {
  made_.clear();
  throw InvalidArgument(fmt::format("another run is writing to {}; {}", path_.string(), way_out_));
}

void LockedFolder::lock(const fs::path& folder, const char* way_out) {
  path_ = folder;
  way_out_ = way_out;
  descriptor_ = open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (is_held_by_another(descriptor_)) refuse();
  lock_file(0);
}

void LockedFolder::lock_across_machines() {
  if (file_ < 0) lock_file(O_CREAT);
}

void LockedFolder::lock_file(int flags) {
  const fs::path path = path_ / kLockName;
  const int file = open(path.c_str(), flags | O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0666);
  if (file < 0) return;
  // A file that has lost its name was another run's a moment ago.
  struct stat state{};
  if (is_held_by_another(file) || (fstat(file, &state) == 0 && state.st_nlink == 0)) {
    close(file);
    refuse();
  }
  file_ = file;
}

void LockedFolder::flush() const { fsync(descriptor_); }

}  // namespace haarflow
