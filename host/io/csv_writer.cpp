#include "host/io/csv_writer.hpp"

#include <array>
#include <charconv>
#include <cmath>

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
  if (!std::isnan(value)) append_shortest(text_, value);
}

void CsvWriter::add(std::string_view text) {
  const bool quoted = text.find_first_of(",;\t\"\r\n") != std::string_view::npos;
  if (quoted) text_ += '"';
  if (text.find_first_of("=+-@\t\r") == 0) text_ += '\'';  // A spreadsheet would run the rest as a formula.
  for (const char c : text) text_.append(c == '"' ? 2 : 1, c);
  if (quoted) text_ += '"';
}

}  // namespace haarflow
