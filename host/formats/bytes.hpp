// The bytes of a file, a pipe or an archive's member: hashed, gunzipped, and told by their first few.
#pragma once

#include "host/core/fields.hpp"

struct evp_md_ctx_st;

namespace haarflow {

class Sha256 {
 public:
  Sha256();

  void add(std::span<const std::byte> bytes);
  /// The digest, in lower-case hexadecimal. Call it once.
  std::string finish();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

inline std::string sha256_of(std::string_view text) {
  Sha256 digest;
  digest.add(std::as_bytes(std::span(text)));
  return digest.finish();
}

/// A file inside an archive, or in memory.
struct ArchiveMember {
  std::string path;                                 ///< The archive's path, a slash, and the member's name.
  std::function<Index(std::span<char>)> read_some;  ///< As StoredFile::read_some().
};

/// The bytes of a file, a pipe or standard input ("-") as they are stored, hashed as they pass.
class StoredFile {
 public:
  /// Calls `while_waiting` a few times a second while a pipe is silent, so that it can throw.
  StoredFile(const std::filesystem::path& path, std::function<void()> while_waiting);
  explicit StoredFile(ArchiveMember member);

  /// The path, safe to print, or "standard input".
  const std::string& name() const { return name_; }
  /// Known only for a file that can be read at any offset.
  std::optional<Index> size() const { return size_; }

  /// Reads on, and returns the count: at least 1, or 0 at the end.
  Index read_some(std::span<char> bytes);
  /// Fills `bytes` from `offset` of a file with a size(). It neither moves on nor hashes.
  void read_at(Index offset, std::span<char> bytes) const;
  /// Reads whatever is left, for the checksum. Call it once.
  SourceFile finish();

  /// Throws InvalidArgument with the file's name and this cause.
  template <class... Values>
  [[noreturn]] void refuse(fmt::format_string<Values...> text, Values&&... values) const {
    reject("{}: {}", name_, fmt::format(text, std::forward<Values>(values)...));
  }

 private:
  struct Descriptor {
    int number = -1;

    Descriptor() = default;
    Descriptor(const Descriptor&) = delete;
    Descriptor& operator=(const Descriptor&) = delete;
    ~Descriptor();
  };

  void wait_for_bytes() const;
  Index read_descriptor(std::span<char> bytes) const;
  [[noreturn]] void fail_to_read() const;

  std::string path_;
  std::string name_;
  std::function<void()> while_waiting_;
  Descriptor descriptor_;
  std::function<Index(std::span<char>)> read_member_;  ///< In place of the descriptor.
  Sha256 digest_;
  std::optional<Index> size_;
  Index bytes_read_ = 0;
  bool ended_ = false;
};

/// The content of a file: its bytes, gunzipped if they are gzip. A cut or corrupt stream throws InvalidArgument.
class ByteStream {
 public:
  /// `monitor` must outlive the stream.
  ByteStream(const std::filesystem::path& path, const Monitor& monitor);
  ByteStream(ArchiveMember member, const Monitor& monitor);
  ~ByteStream();

  StoredFile& file() { return file_; }
  const Monitor& monitor() const { return monitor_; }
  /// The content's length if it can be read at any offset, through file(): not for gzip or a pipe.
  std::optional<Index> size() const { return gunzip_ ? std::nullopt : file_.size(); }
  /// The name that the file had when it was gzipped, or empty. Known after the first peek().
  std::string_view gzipped_name() const;
  /// The bytes of content that were taken so far.
  Index offset() const { return offset_; }

  /// The next `count` bytes, fewer only at the end, without taking them. Valid until the next peek() or read().
  std::string_view peek(Index count);
  /// Takes bytes that peek() has shown.
  void skip(Index count);
  /// Takes the next bytes and returns their count, which is short only at the end.
  Index read(std::span<char> bytes);

  /// Tells the monitor, and repeats it while a pipe is silent. Throws Cancelled if the monitor asks to stop.
  void report_rows(Index done, Index total);

 private:
  class Gunzip;

  void detect_gzip();

  const Monitor& monitor_;
  Progress progress_ = {.unit = "rows"};
  StoredFile file_;
  std::unique_ptr<Gunzip> gunzip_;
  std::vector<char> buffer_;
  Index begin_ = 0;  ///< buffer_ holds content from here to end_.
  Index end_ = 0;
  Index offset_ = 0;
};

enum class FileFormat { kText, kNpy, kIdx };

/// Tells the format from the first bytes, and takes none. Any other format is named and refused.
FileFormat detect_format(ByteStream& stream);

/// What a file with these first bytes is, such as "a PDF document", among the formats that are refused; or empty.
std::string_view name_foreign_format(std::string_view start);

}  // namespace haarflow
