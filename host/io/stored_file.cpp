#include "host/io/stored_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <vector>

#include "haarflow/error.hpp"
#include "host/io/quote.hpp"

namespace haarflow {
namespace {

std::string last_error() { return std::generic_category().message(errno); }

}  // namespace

StoredFile::Descriptor::~Descriptor() {
  if (number >= 0) ::close(number);
}

StoredFile::StoredFile(const std::filesystem::path& path, std::function<void()> while_waiting)
    : path_(path.string()),
      name_(path_ == "-" ? "standard input" : printable(path_)),
      while_waiting_(std::move(while_waiting)) {
  if (path_.empty()) throw InvalidArgument("the file's name is empty; give a path, or - for standard input");
  // Without O_NONBLOCK, opening a named pipe would wait for its writer where nothing can cancel it.
  descriptor_.number = path_ == "-" ? ::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                    : ::open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  struct stat status = {};
  if (descriptor_.number < 0 || ::fstat(descriptor_.number, &status) != 0) {
    refuse(fmt::format("cannot be opened ({}); check the path", last_error()));
  }
  if (S_ISDIR(status.st_mode)) refuse("is a folder; name a file in it");
  if (S_ISREG(status.st_mode) && ::lseek(descriptor_.number, 0, SEEK_CUR) == 0) size_ = status.st_size;
}

StoredFile::StoredFile(ArchiveMember member)
    : path_(std::move(member.path)), name_(printable(path_)), read_member_(std::move(member.read_some)) {}

void StoredFile::wait_for_bytes() const {
  constexpr int kMilliseconds = 200;
  pollfd request = {.fd = descriptor_.number, .events = POLLIN, .revents = 0};
  while (true) {
    const int ready = ::poll(&request, 1, kMilliseconds);
    if (ready > 0) return;
    if (ready < 0 && errno != EINTR) fail_to_read();
    while_waiting_();
  }
}

Index StoredFile::read_descriptor(std::span<char> bytes) const {
  while (true) {
    if (!size_) wait_for_bytes();
    const Index count = ::read(descriptor_.number, bytes.data(), bytes.size());
    if (count >= 0) return count;
    if (errno != EINTR && errno != EAGAIN) fail_to_read();
  }
}

Index StoredFile::read_some(std::span<char> bytes) {
  if (ended_) return 0;
  const Index count = read_member_ ? read_member_(bytes) : read_descriptor(bytes);
  digest_.add(std::as_bytes(bytes.first(count)));
  bytes_read_ += count;
  ended_ = count == 0;
  return count;
}

void StoredFile::read_at(Index offset, std::span<char> bytes) const {
  while (!bytes.empty()) {
    const Index count = ::pread(descriptor_.number, bytes.data(), bytes.size(), offset);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_to_read();
    if (count == 0) refuse("became shorter while it was read; wait until it is written");
    offset += count;
    bytes = bytes.subspan(count);
  }
}

SourceFile StoredFile::finish() {
  std::vector<char> rest(1 << 16);
  while (!ended_) read_some(rest);
  return {.path = path_, .sha256 = digest_.finish(), .bytes = bytes_read_};
}

void StoredFile::refuse(std::string_view cause) const { throw InvalidArgument(fmt::format("{}: {}", name_, cause)); }

void StoredFile::fail_to_read() const {
  const std::string cause = last_error();
  throw RuntimeFailure(fmt::format("{}: cannot be read ({})", name_, cause));
}

}  // namespace haarflow
