#include "host/formats/bytes.hpp"
#include <fcntl.h>
#include <openssl/evp.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>
#include <cerrno>
#include <system_error>

namespace haarflow {
namespace {

void check(bool succeeded) {
  if (!succeeded) fail_with("OpenSSL cannot compute SHA-256; check its installation");
}

std::string last_error() { return std::generic_category().message(errno); }

constexpr Index kStreamChunkBytes = 1 << 16;

}  // namespace

Sha256::Sha256() : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  check(context_ && EVP_DigestInit_ex(context_.get(), EVP_sha256(), nullptr) == 1);
}

void Sha256::add(std::span<const std::byte> bytes) {
  check(EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()) == 1);
}

std::string Sha256::finish() {
  std::array<unsigned char, 32> digest = {};
  check(EVP_DigestFinal_ex(context_.get(), digest.data(), nullptr) == 1);
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

StoredFile::Descriptor::~Descriptor() {
  if (number >= 0) ::close(number);
}

StoredFile::StoredFile(const std::filesystem::path& path, std::function<void()> while_waiting)
    : path_(path.string()),
      name_(path_ == "-" ? "standard input" : printable(path_)),
      while_waiting_(std::move(while_waiting)) {
  if (path_.empty()) reject("the file's name is empty; give a path, or - for standard input");
  // Without O_NONBLOCK, opening a named pipe would wait for its writer where nothing can cancel it.
  descriptor_.number = path_ == "-" ? ::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                    : ::open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  struct stat status = {};
  if (descriptor_.number < 0 || ::fstat(descriptor_.number, &status) != 0) {
    refuse("cannot be opened ({}); check the path", last_error());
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

void StoredFile::fail_to_read() const {
  const std::string cause = last_error();
  fail_with("{}: cannot be read ({})", name_, cause);
}

/// Inflates the members of a gzip file, one after another.
class ByteStream::Gunzip {
 public:
  /// `start` holds the bytes that were already read from `file`.
  Gunzip(StoredFile& file, std::string_view start) : file_(file), input_(start.begin(), start.end()) {
    constexpr int kGzipOnly = 16 + MAX_WBITS;
    input_.resize(std::max(std::ssize(input_), kStreamChunkBytes));
    offer(std::ssize(start));
    if (inflateInit2(&stream_, kGzipOnly) != Z_OK) fail_with("zlib cannot start; free some memory");
    header_.name = reinterpret_cast<Bytef*>(name_.data());
    header_.name_max = name_.size() - 1;  // zlib does not end a name that it cuts.
    inflateGetHeader(&stream_, &header_);
  }
  Gunzip(const Gunzip&) = delete;
  Gunzip& operator=(const Gunzip&) = delete;
  ~Gunzip() { inflateEnd(&stream_); }

  std::string_view name() const { return name_.data(); }

  /// Returns at least 1, or 0 at the end.
  Index read_some(std::span<char> bytes) {
    const auto room = static_cast<uInt>(std::min<Index>(std::ssize(bytes), 1 << 30));
    stream_.next_out = reinterpret_cast<Bytef*>(bytes.data());
    stream_.avail_out = room;
    while (stream_.avail_out == room) {
      if (stream_.avail_in == 0) offer(file_.read_some(input_));
      if (member_ended_) {
        if (stream_.avail_in == 0) return 0;
        if (*stream_.next_in != 0x1F) file_.refuse("has other bytes after its gzip stream; compress the data again");
        inflateReset(&stream_);
      }
      const int status = inflate(&stream_, Z_NO_FLUSH);
      check(status);
      member_ended_ = status == Z_STREAM_END;
    }
    return room - stream_.avail_out;
  }

 private:
  void offer(Index count) {
    stream_.next_in = reinterpret_cast<Bytef*>(input_.data());
    stream_.avail_in = count;
  }

  void check(int status) const {
    if (status == Z_OK || status == Z_STREAM_END) return;
    if (status == Z_MEM_ERROR) fail_with("zlib ran out of memory; free some");
    // There is room for output, so a lack of progress means a lack of input.
    if (status == Z_BUF_ERROR) file_.refuse("the gzip stream is cut short; download or copy the file again");
    file_.refuse("the gzip stream is corrupt ({}); download or copy the file again",
                 stream_.msg != nullptr ? stream_.msg : "unknown cause");
  }

  StoredFile& file_;
  std::vector<char> input_;
  z_stream stream_ = {};
  gz_header header_ = {};
  std::array<char, 256> name_ = {};
  bool member_ended_ = false;
};

ByteStream::ByteStream(const std::filesystem::path& path, const Monitor& monitor)
    : monitor_(monitor), file_(path, [this] { report(monitor_, progress_); }), buffer_(kStreamChunkBytes) {
  detect_gzip();
}

ByteStream::ByteStream(ArchiveMember member, const Monitor& monitor)
    : monitor_(monitor), file_(std::move(member)), buffer_(kStreamChunkBytes) {
  detect_gzip();
}

void ByteStream::detect_gzip() {
  if (peek(2) == "\x1F\x8B") {
    gunzip_ = std::make_unique<Gunzip>(file_, std::string_view(buffer_.data(), end_));
    end_ = 0;
  }
}

ByteStream::~ByteStream() = default;

std::string_view ByteStream::gzipped_name() const { return gunzip_ ? gunzip_->name() : ""; }

std::string_view ByteStream::peek(Index count) {
  if (end_ - begin_ < count) {
    std::memmove(buffer_.data(), buffer_.data() + begin_, end_ - begin_);
    end_ -= begin_;
    begin_ = 0;
    if (std::ssize(buffer_) < count) buffer_.resize(count);
    while (end_ < count) {
      const std::span<char> room = std::span(buffer_).subspan(end_);
      const Index arrived = gunzip_ ? gunzip_->read_some(room) : file_.read_some(room);
      if (arrived == 0) break;
      end_ += arrived;
    }
  }
  return {buffer_.data() + begin_, static_cast<std::size_t>(std::min(count, end_ - begin_))};
}

void ByteStream::skip(Index count) {
  begin_ += count;
  offset_ += count;
}

Index ByteStream::read(std::span<char> bytes) {
  Index filled = 0;
  while (filled < std::ssize(bytes) && !peek(1).empty()) {
    const Index count = std::min(std::ssize(bytes) - filled, end_ - begin_);
    std::memcpy(&bytes[filled], &buffer_[begin_], count);
    skip(count);
    filled += count;
  }
  return filled;
}

void ByteStream::report_rows(Index done, Index total) {
  progress_.done = done;
  progress_.total = total;
  report(monitor_, progress_);
}

}  // namespace haarflow
