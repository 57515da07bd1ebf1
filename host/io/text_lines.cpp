#include "host/io/text_lines.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "host/io/text_fields.hpp"

namespace haarflow {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr Index kStepBytes = 1 << 12;
constexpr Index kMaxLineBytes = 1 << 23;  // 1024 bytes for each column that the limit on the dimension allows.

bool is_blank_or_comment(std::string_view text) {
  text = trim(text);
  return text.empty() || (text[0] == '#' && !starts_with_spreadsheet_error(text));
}

}  // namespace

TextLines::TextLines(ByteStream& stream) : stream_(stream) {
  if (stream_.peek(std::ssize(kByteOrderMark)) == kByteOrderMark) stream_.skip(std::ssize(kByteOrderMark));
}

const Line* TextLines::peek(Index ahead) {
  while (std::ssize(ahead_) <= ahead) {
    Line line;
    if (!read_content(line)) return nullptr;
    ahead_.push_back(std::move(line));
  }
  return &ahead_[ahead];
}

bool TextLines::take(Line& line) {
  if (ahead_.empty()) return read_content(line);
  line = std::move(ahead_.front());
  ahead_.pop_front();
  return true;
}

bool TextLines::read_content(Line& line) {
  while (read_line(line)) {
    if (!is_blank_or_comment(line.text)) return true;
  }
  return false;
}

bool TextLines::read_line(Line& line) {
  line.text.clear();
  line.number = ++lines_read_;
  while (true) {
    const std::string_view bytes = stream_.peek(kStepBytes);
    if (bytes.empty()) return !line.text.empty();
    std::string_view piece = bytes.substr(0, bytes.find('\n'));
    piece = piece.substr(0, piece.find('\r'));
    line.text += piece;
    stream_.skip(std::ssize(piece));
    if (std::ssize(line.text) > kMaxLineBytes) {
      stream_.file().refuse(fmt::format("line {} is longer than {} bytes; write each row on a line of its own",
                                        line.number, kMaxLineBytes));
    }
    if (piece.size() < bytes.size()) {
      stream_.skip(stream_.peek(2) == "\r\n" ? 2 : 1);
      return true;
    }
  }
}

}  // namespace haarflow
