#pragma once

#include <deque>
#include <string>
#include <utility>
#include <vector>

#include "host/io/text_decoder.hpp"

namespace haarflow {

struct Line {
  std::string text;                    ///< Without its end.
  Index number = 0;                    ///< From 1, as an editor counts.
  std::vector<Index> empty_rows = {};  ///< The lines of nothing but delimiters since the line before.
};

/// The lines of a text that are not blank, empty rows or # comments. LF, CRLF and CR each end a line, except in a
/// quoted field, where they become a space.
class TextLines {
 public:
  explicit TextLines(ByteStream& stream) : file_(stream.file()), decoder_(stream) {}

  /// The line that is `ahead` lines after the next, or null past the end. It is valid until it is taken.
  const Line* peek(Index ahead);
  /// The next lines that a table is judged by: 1000, or as many as start within 4 MiB.
  std::vector<const Line*> peek_sample();
  /// Takes the next line; false at the end.
  bool take(Line& line);
  /// Those of Line::empty_rows that end the text, once it has ended.
  std::vector<Index> take_last_empty_rows() { return std::exchange(empty_rows_, {}); }
  /// The last comment so far with no space after its #, which may be a row whose label starts so; or an empty line.
  const Line& last_tight_comment() const { return last_tight_comment_; }
  /// The last comment above the first line, without its #; or an empty line.
  const Line& opening_comment() const { return opening_comment_; }

 private:
  bool append_line(Line& line);
  bool read_content(Line& line);

  const StoredFile& file_;
  TextDecoder decoder_;
  std::deque<Line> ahead_;
  Line last_tight_comment_;
  Line opening_comment_;
  std::vector<Index> empty_rows_;
  bool has_content_ = false;
  Index lines_read_ = 0;
};

}  // namespace haarflow
