#include "host/io/csv_writer.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "host/io/quote.hpp"

namespace haarflow {
namespace {

template <class Number>
void append_shortest(std::string& text, Number value) {
  std::array<char, 32> digits{};
  text.append(digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr);
}

}  // namespace

CsvWriter::CsvWriter(AtomicFile& file, std::string_view header) : file_(file), text_(std::string(header) + '\n') {}

void CsvWriter::flush() {
  file_.append(text_);
  text_.clear();
}

void CsvWriter::end_row() {
  text_.back() = '\n';
  if (text_.size() >= kBufferBytes) flush();
}

void CsvWriter::add(Index value) { append_shortest(text_, value); }

void CsvWriter::add(double value) {
  if (std::isnan(value)) return;
  if (!marks_next_ || std::isinf(value)) return append_shortest(text_, value);
  marks_next_ = false;
  std::array<char, 32> digits{};
  text_.append(digits.data(), std::to_chars(digits.begin(), digits.end(), value, std::chars_format::scientific).ptr);
  const std::size_t exponent = text_.rfind('e') + 2;
  text_.insert(exponent, exponent + 4 - text_.size(), '0');
}

bool CsvWriter::is_marked(std::string_view start) {
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  for (const char* zero : {"e+0", "e-0"}) {
    for (std::size_t at = start.find(zero); at != std::string_view::npos; at = start.find(zero, at + 1)) {
      if (at + 6 < start.size() && std::ranges::all_of(start.substr(at + 3, 3), is_digit) && start[at + 6] == ',')
        return true;
    }
  }
  return false;
}

void CsvWriter::add(std::string_view text) {
  const bool quoted = text.find_first_of(",;\t\"\r\n") != std::string_view::npos;
  if (quoted) text_ += '"';
  if (text.find_first_of("=+-@\t\r") == 0) text_ += '\'';  // A spreadsheet would run the rest as a formula.
  for (const char c : valid_utf8(text)) text_.append(c == '"' ? 2 : 1, c);
  if (quoted) text_ += '"';
}

}  // namespace haarflow
