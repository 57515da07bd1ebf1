#include "host/formats/text_cells.hpp"

namespace haarflow {
namespace {

constexpr Index kStepBytes = 1 << 12;
constexpr std::size_t kProbeBytes = 8;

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

const char* utf16_encoding(std::string_view start) {
  if (start.starts_with("\xFF\xFE")) return "UTF-16LE";
  if (start.starts_with("\xFE\xFF")) return "UTF-16BE";
  // Without a byte-order mark, it shows as ASCII with a zero in every other byte.
  if (start.size() < kProbeBytes) return nullptr;
  for (std::size_t i = 0; i < kProbeBytes; i += 2) {
    if ((start[i] == 0) == (start[i + 1] == 0) || (start[i] == 0) != (start[0] == 0)) return nullptr;
  }
  return start[0] == 0 ? "UTF-16BE" : "UTF-16LE";
}

TextDecoder::TextDecoder(ByteStream& stream) : stream_(stream), converter_(nullptr, iconv_close) {
  const char* encoding = utf16_encoding(stream.peek(kProbeBytes));
  if (encoding == nullptr) return;
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<std::intptr_t>(converter) == -1) {
    fail_with("{}: this system cannot decode UTF-16; save it as UTF-8", stream.file().name());
  }
  converter_.reset(converter);
}

std::string_view TextDecoder::peek() {
  if (begin_ == std::ssize(text_)) refill();
  return std::string_view(text_).substr(begin_);
}

void TextDecoder::refill() {
  const std::string_view bytes = stream_.peek(kStepBytes);
  begin_ = 0;
  if (!converter_ || bytes.empty()) {
    text_ = bytes;
    return stream_.skip(std::ssize(bytes));
  }
  text_.resize(2 * bytes.size());
  char* from = const_cast<char*>(bytes.data());  // iconv only reads it.
  char* to = text_.data();
  std::size_t unread = bytes.size();
  std::size_t room = text_.size();
  // It stops before a character that is cut or invalid. A cut one is whole in the next step; any other stops it again.
  iconv(converter_.get(), &from, &unread, &to, &room);
  if (unread == bytes.size()) {
    stream_.file().refuse("its UTF-16 text is cut or invalid at byte {}; save it again, best as UTF-8",
                          stream_.offset() + 1);
  }
  text_.resize(text_.size() - room);
  stream_.skip(static_cast<Index>(bytes.size() - unread));
}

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
      file_.refuse("line {} has unbalanced quotes; close the quoted field that it opens", line.number);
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
      file_.refuse("line {} is longer than {} bytes; write each row on a line of its own", line.number, kMaxLineBytes);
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
