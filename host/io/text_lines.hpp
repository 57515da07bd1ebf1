#pragma once

#include <deque>
#include <string>

#include "host/io/byte_stream.hpp"

namespace haarflow {

struct Line {
  std::string text;  ///< Without its end.
  Index number = 0;  ///< From 1, as an editor counts.
};

/// The lines of UTF-8 text that are neither blank nor # comments. LF, CRLF and CR each end a line.
class TextLines {
 public:
  explicit TextLines(ByteStream& stream);

  /// The line that is `ahead` lines after the next, or null past the end. It is valid until it is taken.
  const Line* peek(Index ahead);
  /// Takes the next line; false at the end.
  bool take(Line& line);

 private:
  bool read_line(Line& line);
  bool read_content(Line& line);

  ByteStream& stream_;
  std::deque<Line> ahead_;
  Index lines_read_ = 0;
};

}  // namespace haarflow
