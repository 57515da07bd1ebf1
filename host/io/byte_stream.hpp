#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "haarflow/monitor.hpp"
#include "host/io/stored_file.hpp"

namespace haarflow {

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

}  // namespace haarflow
