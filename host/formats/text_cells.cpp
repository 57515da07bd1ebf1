#include "host/formats/text_cells.hpp"
#include <fast_float/fast_float.h>

namespace haarflow {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kMinusSign = "\xE2\x88\x92";
constexpr std::size_t kGroupDigits = 3;

bool is_digit(char c) { return c >= '0' && c <= '9'; }

/// An ASCII letter, or the first byte of a character beyond ASCII that is not among the signs, spaces and currencies.
bool starts_letter(char c) {
  const auto byte = static_cast<unsigned char>(c);
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (byte > 0xC2 && byte != 0xE2 && byte != 0xEF);
}

/// For text that starts with a digit: such as 2024-01-31, 31.01.2024, 12:30 or 18-25.
bool is_date_or_range(std::string_view text) {
  if (text.substr(0, text.size() - 1).find_first_of("-/:") != std::string_view::npos) return true;
  const std::size_t point = text.find('.');
  const std::size_t next = point == std::string_view::npos ? std::string_view::npos : text.find('.', point + 1);
  return next != std::string_view::npos && next - point != 1 + kGroupDigits;
}

constexpr std::string_view kNoBreakSpace = "\xC2\xA0";

bool is_space(char c) { return c == ' ' || c == '\t'; }

}  // namespace

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

std::optional<double> parse_number(std::string_view text, char decimal) {
  const bool typeset_minus = text.starts_with(kMinusSign);
  if (typeset_minus || text.starts_with('+')) {
    text.remove_prefix(typeset_minus ? kMinusSign.size() : 1);
    if (text.starts_with('-')) return std::nullopt;
  }
  if (text.ends_with(',')) return std::nullopt;  // That comma parts two fields.
  double value = 0;
  const auto result =
      fast_float::from_chars_advanced(text.data(), text.data() + text.size(), value,
                                      fast_float::parse_options(fast_float::chars_format::general, decimal));
  // Out of range, `value` is an infinity or 0, whether or not this version of fast_float also calls that an error.
  if (result.ec == std::errc::invalid_argument || result.ptr != text.data() + text.size()) return std::nullopt;
  return typeset_minus ? -value : value;
}

CellKind kind_of(std::string_view text) {
  if (const std::optional<double> value = parse_number(text, '.')) {
    return std::isnan(*value) ? CellKind::kMissing : CellKind::kNumber;
  }
  if (parse_number(text, ',')) return CellKind::kNumber;
  if (is_missing(text)) return CellKind::kMissing;
  const auto first = std::ranges::find_if(text, [](char c) { return is_digit(c) || starts_letter(c); });
  if (first == text.end() || !is_digit(*first) || text.starts_with('#')) return CellKind::kWord;
  text.remove_prefix(first - text.begin());
  return std::ranges::any_of(text, starts_letter) || is_date_or_range(text) ? CellKind::kCode : CellKind::kFormatted;
}

bool is_whole_number(std::string_view text) { return !text.empty() && std::ranges::all_of(text, is_digit); }

bool could_be_grouped(std::string_view text, char mark) {
  if (text.starts_with('-') || text.starts_with('+')) text.remove_prefix(1);
  if (text.starts_with(kMinusSign)) text.remove_prefix(kMinusSign.size());
  const std::size_t at = text.find(mark);
  return at <= kGroupDigits && text.size() == at + 1 + kGroupDigits && text[0] != '0' &&
         is_whole_number(text.substr(0, at)) && is_whole_number(text.substr(at + 1));
}

int significant_digits(std::string_view number) {
  int digits = 0;
  for (const char c : number) {
    if (c == 'e' || c == 'E') break;
    if (is_digit(c) && (digits > 0 || c != '0')) ++digits;
  }
  return digits;
}

bool starts_with_spreadsheet_error(std::string_view text) {
  if (!text.starts_with('#')) return false;
  const std::string_view word = text.substr(0, text.find_first_of(",; \t"));
  // Each language has its own words, but all are in capitals, and end in ! or ? unless they stand for "no value".
  constexpr std::array kNoValue = {"#N/A"sv, "#NV"sv, "#N/D"sv, "#N/B"sv};
  if (std::ranges::count(kNoValue, word) > 0) return true;
  return word.size() > 3 && (word.ends_with('!') || word.ends_with('?')) &&
         std::ranges::none_of(word, [](char c) { return c >= 'a' && c <= 'z'; });
}

bool is_missing(std::string_view text) {
  constexpr std::array kMarks = {""sv,     "na"sv,   "n/a"sv,     "n.a."sv, "<na>"sv, "nan"sv,
                                 "-nan"sv, "null"sv, "none"sv,    "\\n"sv,  "?"sv,    "-"sv,
                                 "--"sv,   "."sv,    "missing"sv, "–"sv,    "—"sv};
  return std::ranges::count(kMarks, lower_case(text)) > 0 || starts_with_spreadsheet_error(text) ||
         (text.starts_with("###") && text.find_first_not_of('#') == std::string_view::npos);
}

std::string_view explain_bad_number(std::string_view text, char decimal) {
  const CellKind kind = kind_of(text);
  if (kind == CellKind::kMissing) return "is a missing value; fill it in";
  if (parse_number(text, decimal)) return "is not a finite number in double precision; correct it";
  if (kind == CellKind::kNumber && decimal == '.') {
    return "has a decimal comma or a thousands separator, where a decimal point is expected (see ⟨decimal⟩); write "
           "all numbers alike, as 1234.5";
  }
  if (kind == CellKind::kNumber) {
    return "has a decimal point or a thousands separator, where a decimal comma is expected (see ⟨decimal⟩); write "
           "all numbers alike, as 1234,5";
  }
  if (kind == CellKind::kWord) return "is text, not a number; correct it";
  if (kind == CellKind::kCode) return "is not a number: it has a unit, or is a date or a code; write the bare number";
  if (text.find('%') != std::string_view::npos) return "is not a number: it has a percent sign; write the bare number";
  return "is not a number: it has a thousands separator, a currency or other sign, or a second delimiter (see "
         "⟨delimiter⟩); write the bare number";
}

std::string unescaped(const TextField& field) {
  std::string text(field.text);
  for (std::size_t at = 0; field.quoted && (at = text.find("\"\"", at)) != std::string::npos; ++at) text.erase(at, 1);
  return text;
}

std::string_view trim(std::string_view text) {
  while (!text.empty() && (is_space(text.front()) || text.starts_with(kNoBreakSpace))) {
    text.remove_prefix(is_space(text.front()) ? 1 : kNoBreakSpace.size());
  }
  while (!text.empty() && (is_space(text.back()) || text.ends_with(kNoBreakSpace))) {
    text.remove_suffix(is_space(text.back()) ? 1 : kNoBreakSpace.size());
  }
  return text;
}

std::size_t closing_quote(std::string_view line, std::size_t open) {
  std::size_t close = line.find('"', open + 1);
  while (close != std::string_view::npos && line.substr(close).starts_with("\"\"")) close = line.find('"', close + 2);
  return close;
}

bool split_fields(std::string_view line, char delimiter, std::vector<TextField>& fields) {
  fields.clear();
  if (delimiter == kSpaces) line = trim(line);
  const auto is_delimiter = [&](char c) { return c == delimiter || (delimiter == kSpaces && c == '\t'); };
  std::size_t at = 0;
  const auto skip_padding = [&] {
    while (at < line.size() && is_space(line[at]) && !is_delimiter(line[at])) ++at;
  };
  while (true) {
    skip_padding();
    const std::size_t start = at;
    if (at < line.size() && line[at] == '"') {
      const std::size_t close = closing_quote(line, start);
      if (close != std::string_view::npos) {
        at = close + 1;
        skip_padding();
      }
      if (close == std::string_view::npos || (at < line.size() && !is_delimiter(line[at]))) {
        fields.push_back({line.substr(start)});
        return false;
      }
      fields.push_back({trim(line.substr(start + 1, close - start - 1)), true});
    } else {
      while (at < line.size() && !is_delimiter(line[at])) ++at;
      fields.push_back({trim(line.substr(start, at - start))});
    }
    if (at == line.size()) return true;
    ++at;
    while (delimiter == kSpaces && is_space(line[at])) ++at;  // The line is trimmed, so a field follows.
  }
}

bool split_small_integers(std::string_view line, char delimiter, std::vector<TextField>& fields,
                          std::span<double> values) {
  constexpr std::size_t kMostDigits = 6;
  fields.resize(values.size());
  std::size_t at = 0;
  for (std::size_t column = 0; column < values.size(); ++column, ++at) {
    const std::size_t start = at;
    unsigned value = 0;
    for (; at < line.size() && line[at] >= '0' && line[at] <= '9'; ++at) value = 10 * value + (line[at] - '0');
    if (at == start || at - start > kMostDigits || (at < line.size() && line[at] != delimiter)) return false;
    fields[column] = {{&line[start], at - start}};
    values[column] = value;
  }
  return at == line.size() + 1;
}

Index filled_width(std::span<const TextField> fields) {
  Index width = std::ssize(fields);
  while (width > 0 && fields[width - 1].text.empty()) --width;
  return width;
}

}  // namespace haarflow
