#include "host/formats/text_cells.hpp"

namespace haarflow {
namespace {

constexpr Index kStepBytes = 1 << 12;

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr Index kMaxLineBytes = 1 << 23;  // 1024 bytes for each column that the limit on the dimension allows.
constexpr Index kSampleBytes = 1 << 22;
constexpr int kMaxLinesInField = 100;

Line::Kind kind_of_line(std::string_view text) {
  // A lone "" is how pandas writes a missing value in a single column. Windows' copy ends a file with Ctrl-Z.
  if (text != "\"\"" && text.find_first_not_of(" \t,;|\"\x1A") == std::string_view::npos) {
    return text.find_first_of(",;\t|") == std::string_view::npos ? Line::Kind::kBlank : Line::Kind::kEmptyRow;
  }
  text = trim(text);
  if (!text.starts_with('#') || starts_with_spreadsheet_error(text)) return Line::Kind::kContent;
  // A first field of nothing but # heads the row numbers, or stands for a number too wide for its cell.
  const std::size_t after = text.find_first_not_of('#');
  return after == std::string_view::npos || (text[after] != ',' && text[after] != ';') ? Line::Kind::kHash
                                                                                       : Line::Kind::kContent;
}

/// The delimiter is not known yet, so a quote after any of them opens a field.
bool ends_in_quoted_field(std::string_view text) {
  for (std::size_t open = text.find('"'); open != std::string_view::npos; open = text.find('"', open + 1)) {
    const std::size_t before = text.substr(0, open).find_last_not_of(' ');
    const bool starts_field =
        before == std::string_view::npos || std::string_view(",;\t|").find(text[before]) != std::string_view::npos;
    if (!starts_field && text[open - 1] != ' ') continue;
    open = closing_quote(text, open);
    if (open == std::string_view::npos) return starts_field;
  }
  return false;
}

}  // namespace

TextLines::TextLines(ByteStream& stream) : stream_(stream), converter_(nullptr, iconv_close) {
  if (!is_utf16(stream.peek(2))) return;
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<std::intptr_t>(converter) == -1)
    fail_with("this system cannot decode UTF-16; save the file as UTF-8");
  converter_.reset(converter);
}

/// At least one byte, or none at the end.
std::string_view TextLines::unread() {
  while (unread_.empty()) {
    const std::string_view bytes = unread_ = stream_.peek(kStepBytes);
    if (bytes.empty()) break;
    std::size_t left = 0;
    if (converter_) {
      decoded_.resize(2 * bytes.size());
      char* from = const_cast<char*>(bytes.data());  // iconv only reads it.
      char* to = decoded_.data();
      std::size_t space = decoded_.size();
      // It stops before a character that is cut or invalid. A cut one is whole in the next step.
      iconv(converter_.get(), &from, &(left = bytes.size()), &to, &space);
      if (left == bytes.size()) {
        stream_.file().refuse("its UTF-16 text is cut or invalid at byte {}; save it again, best as UTF-8",
                              stream_.offset() + 1);
      }
      unread_ = {decoded_.data(), to};
    }
    stream_.skip(static_cast<Index>(bytes.size() - left));
  }
  return unread_;
}

const Line* TextLines::peek(Index ahead) {
  while (std::ssize(ahead_) <= ahead) {
    Line line;
    if (!read(line)) return nullptr;
    ahead_.push_back(std::move(line));
  }
  return &ahead_[ahead];
}

std::vector<const Line*> TextLines::peek_sample() {
  std::vector<const Line*> sample;
  for (Index bytes = 0, rows = 0; rows < kSampleRows && bytes < kSampleBytes;) {
    const Line* line = peek(std::ssize(sample));
    if (line == nullptr) break;
    sample.push_back(line);
    rows += line->kind == Line::Kind::kContent ? 1 : 0;
    bytes += std::ssize(line->text) + Index{sizeof(Line)};
  }
  return sample;
}

bool TextLines::take(Line& line) {
  if (ahead_.empty()) return read(line);
  line = std::move(ahead_.front());
  ahead_.pop_front();
  return true;
}

bool TextLines::read(Line& line) {
  line.text.clear();
  line.number = lines_read_ + 1;
  if (!append_line(line)) return false;
  // Files that were joined have a mark at the start of each.
  if (line.text.starts_with(kByteOrderMark)) line.text.erase(0, kByteOrderMark.size());
  line.kind = kind_of_line(line.text);
  for (int joined = 0; line.kind == Line::Kind::kContent && ends_in_quoted_field(line.text); ++joined) {
    line.text += '\n';
    if (joined == kMaxLinesInField || !append_line(line)) {
      stream_.file().refuse("line {} has unbalanced quotes; close the quoted field that it opens", line.number);
    }
  }
  return true;
}

bool TextLines::append_line(Line& line) {
  ++lines_read_;
  for (bool started = false;; started = true) {
    if (unread().empty()) return started;
    std::string_view piece = unread_.substr(0, unread_.find('\n'));
    piece = piece.substr(0, piece.find('\r'));
    line.text += piece;
    unread_.remove_prefix(piece.size());
    if (std::ssize(line.text) > kMaxLineBytes) {
      stream_.file().refuse("line {} is longer than {} bytes; write each row on a line of its own", line.number,
                            kMaxLineBytes);
    }
    if (unread_.empty()) continue;
    const bool carriage_return = unread_[0] == '\r';
    unread_.remove_prefix(1);
    if (carriage_return && unread().starts_with('\n')) unread_.remove_prefix(1);
    return true;
  }
}

}  // namespace haarflow
