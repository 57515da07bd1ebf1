#include "host/io/atomic_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <random>
#include <system_error>

#include "haarflow/error.hpp"
#include "host/core/limits.hpp"

namespace haarflow {
namespace {

constexpr mode_t kMode = 0666;
constexpr std::string_view kPrefix = ".haarflow-";
constexpr std::string_view kSuffix = ".part";

std::string link_to(int descriptor) { return fmt::format("/proc/self/fd/{}", descriptor); }

}  // namespace

AtomicFile::AtomicFile(std::filesystem::path path, const char* way_out, Start start)
    : path_(std::move(path)), way_out_(way_out) {
  if (start == Start::kCommitted) {
    descriptor_ = open(path_.c_str(), O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (descriptor_ < 0) fail();
    current_ = path_;
    named_ = committed_ = true;
    return;
  }
  const std::filesystem::path folder = path_.has_parent_path() ? path_.parent_path() : ".";
  std::random_device random;
  current_ = folder / fmt::format("{}{:08x}{:08x}{}", kPrefix, random(), random(), kSuffix);
  // A file without a name leaves nothing behind even after kill -9. Network file systems have none.
  descriptor_ = open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, kMode);
  if (descriptor_ >= 0 && access(link_to(descriptor_).c_str(), F_OK) == 0) return;
  if (descriptor_ >= 0) close(descriptor_);
  descriptor_ = open(current_.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, kMode);
  if (descriptor_ < 0) fail();
  named_ = true;
}

AtomicFile::~AtomicFile() {
  close(descriptor_);
  if (named_ && !committed_) unlink(current_.c_str());
}

void AtomicFile::fail() const {
  const int code = errno;
  const bool full = code == ENOSPC || code == EDQUOT || code == EFBIG;
  throw RuntimeFailure(fmt::format("cannot write {}: {}; {}{}", path_.string(), std::generic_category().message(code),
                                   full ? "make room or " : "", way_out_));
}

void AtomicFile::reserve(Index bytes) {
  struct stat file{};
  if (fstat(descriptor_, &file) != 0) fail();
  struct statvfs disk{};
  if (fstatvfs(descriptor_, &disk) == 0 && disk.f_blocks > 0) {
    const double room = static_cast<double>(disk.f_bavail) * static_cast<double>(disk.f_frsize);
    if (static_cast<double>(bytes - file.st_blocks * S_BLKSIZE) > room) {
      throw RuntimeFailure(
          fmt::format("cannot write {}: it takes {}, and the disk has {} free; make room, keep less, or {}",
                      path_.string(), format_bytes(static_cast<double>(bytes)), format_bytes(room), way_out_));
    }
  }
  if (fallocate(descriptor_, 0, 0, bytes) == 0) return;
  if (errno == ENOSPC || errno == EDQUOT || errno == EFBIG) fail();
  if (file.st_size < bytes && ftruncate(descriptor_, bytes) != 0) fail();
}

void AtomicFile::write_at(Index offset, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = pwrite(descriptor_, bytes.data(), bytes.size(), offset);
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) fail();
    bytes.remove_prefix(written);
    offset += written;
  }
  end_ = std::max(end_, offset);
}

bool AtomicFile::read_at(Index offset, std::span<std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t got = pread(descriptor_, bytes.data(), bytes.size(), offset);
    if (got < 0 && errno == EINTR) continue;
    if (got <= 0) return false;
    bytes = bytes.subspan(got);
    offset += got;
  }
  return true;
}

void AtomicFile::truncate(Index bytes) {
  if (ftruncate(descriptor_, bytes) != 0) fail();
  end_ = bytes;
}

void AtomicFile::flush() {
  if (fdatasync(descriptor_) != 0 && errno != EINVAL) fail();
}

void AtomicFile::commit() {
  flush();
  if (!named_ && linkat(AT_FDCWD, link_to(descriptor_).c_str(), AT_FDCWD, current_.c_str(), AT_SYMLINK_FOLLOW) != 0) {
    fail();
  }
  named_ = true;
  if (current_ != path_ && rename(current_.c_str(), path_.c_str()) != 0) fail();
  current_ = path_;
  committed_ = true;
}

void AtomicFile::remove_leftovers(const std::filesystem::path& folder) {
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(folder, ignored)) {
    const std::string name = entry.path().filename();
    if (name.starts_with(kPrefix) && name.ends_with(kSuffix)) unlink(entry.path().c_str());
  }
}

}  // namespace haarflow
