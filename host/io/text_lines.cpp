#include "host/io/text_lines.hpp"

#include <fmt/format.h>

#include "host/io/text_cells.hpp"
#include "host/io/text_fields.hpp"

namespace haarflow {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr Index kMaxLineBytes = 1 << 23;  // 1024 bytes for each column that the limit on the dimension allows.
constexpr Index kSampleLines = 1000;
constexpr Index kSampleBytes = 1 << 22;
constexpr int kMaxLinesInField = 100;

/// A lone "" is how pandas writes a missing value in a single column. Windows' copy ends a file with Ctrl-Z.
bool is_empty_row(std::string_view text) {
  return text != "\"\"" && text.find_first_not_of(" \t,;\"\x1A") == std::string_view::npos;
}

bool is_comment(std::string_view text) {
  text = trim(text);
  if (!text.starts_with('#') || starts_with_spreadsheet_error(text)) return false;
  // A first field of nothing but # heads the row numbers, or stands for a number too wide for its cell.
  const std::size_t after = text.find_first_not_of('#');
  return after == std::string_view::npos || (text[after] != ',' && text[after] != ';');
}

/// The delimiter is not known yet, so a quote after any of them opens a field.
bool ends_in_quoted_field(std::string_view text) {
  for (std::size_t open = text.find('"'); open != std::string_view::npos; open = text.find('"', open + 1)) {
    const std::size_t before = text.substr(0, open).find_last_not_of(' ');
    const bool starts_field =
        before == std::string_view::npos || std::string_view(",;\t").find(text[before]) != std::string_view::npos;
    if (!starts_field && text[open - 1] != ' ') continue;
    open = closing_quote(text, open);
    if (open == std::string_view::npos) return starts_field;
  }
  return false;
}

}  // namespace

const Line* TextLines::peek(Index ahead) {
  while (std::ssize(ahead_) <= ahead) {
    Line line;
    if (!read_content(line)) return nullptr;
    ahead_.push_back(std::move(line));
  }
  return &ahead_[ahead];
}

std::vector<const Line*> TextLines::peek_sample() {
  std::vector<const Line*> sample;
  for (Index bytes = 0; std::ssize(sample) < kSampleLines && bytes < kSampleBytes;) {
    const Line* line = peek(std::ssize(sample));
    if (line == nullptr) break;
    sample.push_back(line);
    bytes += std::ssize(line->text);
  }
  return sample;
}

bool TextLines::take(Line& line) {
  if (ahead_.empty()) return read_content(line);
  line = std::move(ahead_.front());
  ahead_.pop_front();
  return true;
}

bool TextLines::read_content(Line& line) {
  do {
    line.text.clear();
    line.number = lines_read_ + 1;
    if (!append_line(line)) return false;
    // Files that were joined have a mark at the start of each.
    if (line.text.starts_with(kByteOrderMark)) line.text.erase(0, kByteOrderMark.size());
    if (line.text.starts_with('#') && !line.text.starts_with("# ") && is_comment(line.text)) last_tight_comment_ = line;
    if (!has_content_ && is_comment(line.text))
      opening_comment_ = {line.text.substr(line.text.find('#') + 1), line.number};
    if (is_empty_row(line.text) && line.text.find_first_of(",;\t") != std::string_view::npos)
      empty_rows_.push_back(line.number);
  } while (is_empty_row(line.text) || is_comment(line.text));
  line.empty_rows = std::exchange(empty_rows_, {});
  has_content_ = true;

  for (int joined = 0; ends_in_quoted_field(line.text); ++joined) {
    line.text += ' ';
    if (joined == kMaxLinesInField || !append_line(line)) {
      file_.refuse(fmt::format("line {} has unbalanced quotes; close the quoted field that it opens", line.number));
    }
  }
  return true;
}

bool TextLines::append_line(Line& line) {
  ++lines_read_;
  for (bool started = false;; started = true) {
    const std::string_view bytes = decoder_.peek();
    if (bytes.empty()) return started;
    std::string_view piece = bytes.substr(0, bytes.find('\n'));
    piece = piece.substr(0, piece.find('\r'));
    line.text += piece;
    decoder_.skip(std::ssize(piece));
    if (std::ssize(line.text) > kMaxLineBytes) {
      file_.refuse(fmt::format("line {} is longer than {} bytes; write each row on a line of its own", line.number,
                               kMaxLineBytes));
    }
    if (piece.size() < bytes.size()) {
      const bool carriage_return = bytes[piece.size()] == '\r';
      decoder_.skip(1);
      if (carriage_return && decoder_.peek().starts_with('\n')) decoder_.skip(1);
      return true;
    }
  }
}

}  // namespace haarflow
