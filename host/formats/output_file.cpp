#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>
#include <cerrno>
#include <fstream>
#include <random>
#include <system_error>
#include "host/formats/writer.hpp"

namespace haarflow {
namespace {

constexpr mode_t kMode = 0666;
constexpr std::string_view kPrefix = ".haarflow-";
constexpr std::string_view kSuffix = ".part";

std::string link_to(int descriptor) { return fmt::format("/proc/self/fd/{}", descriptor); }

std::filesystem::path checked(const std::filesystem::path& path, bool force, const FileKind& kind,
                              const std::vector<std::filesystem::path>& others) {
  for (const std::filesystem::path& other : others) {
    std::error_code ignored;
    if (other.empty() || path.empty()) continue;
    if (weakly_canonical(absolute(other), ignored) != weakly_canonical(absolute(path), ignored)) continue;
    reject("{} is {}, which this command uses for something else; choose another file", kind.option, path.string());
  }
  check_free(path, force, kind);
  return path;
}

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
  fail_with("cannot write {}: {}; {}{}", path_.string(), std::generic_category().message(code),
            full ? "make room or " : "", way_out_);
}

void AtomicFile::reserve(Index bytes) {
  struct stat file{};
  if (fstat(descriptor_, &file) != 0) fail();
  struct statvfs disk{};
  if (fstatvfs(descriptor_, &disk) == 0 && disk.f_blocks > 0) {
    const double room = static_cast<double>(disk.f_bavail) * static_cast<double>(disk.f_frsize);
    if (static_cast<double>(bytes - file.st_blocks * S_BLKSIZE) > room) {
      fail_with("cannot write {}: it takes {}, and the disk has {} free; make room, keep less, or {}", path_.string(),
                format_bytes(static_cast<double>(bytes)), format_bytes(room), way_out_);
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

void check_free(const std::filesystem::path& path, bool force, const FileKind& kind) {
  if (!path.has_filename() || path == "-") reject("{} must name the {} file to write", kind.option, kind.extension);
  std::error_code ignored;
  if (path.has_parent_path() && !is_directory(path.parent_path(), ignored)) {
    reject("{}: there is no folder {}; make it, or choose another file", kind.option, path.parent_path().string());
  }
  const std::filesystem::file_status status = symlink_status(path, ignored);
  if (!exists(status)) return;
  if (!is_regular_file(status)) reject("{} must name a plain file, and {} is not one", kind.option, path.string());
  if (file_size(path, ignored) > 0 && !kind.is_ours(path)) {
    reject("{} exists, and ⟨force⟩ replaces only {}; move it, or change {}", path.string(), kind.description,
           kind.option);
  }
  if (!force) reject("{} exists; add ⟨force⟩ to replace it, or change {}", path.string(), kind.option);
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

OutputFile::OutputFile(const std::filesystem::path& path, bool force, const FileKind& kind,
                       const std::vector<std::filesystem::path>& others)
    : AtomicFile(checked(path, force, kind, others)), force_(force), kind_(kind) {}

void OutputFile::check_and_commit() {
  check_free(path(), force_, kind_);
  commit();
}

}  // namespace haarflow
