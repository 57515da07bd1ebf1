#include "host/io/text_fields.hpp"

#include <fast_float/fast_float.h>

#include <algorithm>
#include <array>
#include <string>

namespace haarflow {
namespace {

using namespace std::string_view_literals;

bool is_space(char c) { return c == ' ' || c == '\t'; }
bool is_digit(char c) { return c >= '0' && c <= '9'; }

/// An ASCII letter, or the first byte of a character beyond ASCII that is not among the signs, spaces and currencies.
bool starts_letter(char c) {
  const auto byte = static_cast<unsigned char>(c);
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (byte > 0xC2 && byte != 0xE2 && byte != 0xEF);
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

/// The place of the quote that closes the one at `open`, or npos.
std::size_t closing_quote(std::string_view line, std::size_t open) {
  std::size_t close = line.find('"', open + 1);
  while (close != std::string_view::npos && line.substr(close).starts_with("\"\"")) close = line.find('"', close + 2);
  return close;
}

}  // namespace

std::string_view trim(std::string_view text) {
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

char detect_delimiter(std::string_view line) {
  constexpr std::string_view kByPriority = ";\t,";
  std::size_t best = std::string_view::npos;
  bool in_quotes = false;
  char last_visible = '\0';
  for (const char c : trim(line)) {
    if (c == '"') in_quotes = !in_quotes;
    const bool pads_comma = c == '\t' && last_visible == ',';
    if (!in_quotes && !pads_comma) best = std::min(best, kByPriority.find(c));
    if (!is_space(c)) last_visible = c;
  }
  return best == std::string_view::npos ? kSpaces : kByPriority[best];
}

bool split_fields(std::string_view line, char delimiter, std::vector<Field>& fields) {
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

std::optional<double> parse_number(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  double value = 0;
  const auto result = fast_float::from_chars(text.data(), text.data() + text.size(), value);
  // Out of range, `value` is an infinity or 0, whether or not this version of fast_float also calls that an error.
  if (result.ec == std::errc::invalid_argument || result.ptr != text.data() + text.size()) return std::nullopt;
  return value;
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
  constexpr std::array kErrors = {"#N/A"sv,   "#DIV/0!"sv, "#VALUE!"sv, "#REF!"sv,  "#NAME?"sv,  "#NUM!"sv,
                                  "#NULL!"sv, "#NV"sv,     "#WERT!"sv,  "#ZAHL!"sv, "#SPILL!"sv, "#ERROR!"sv};
  return std::ranges::any_of(kErrors, [&](std::string_view error) { return text.starts_with(error); });
}

bool is_missing(std::string_view text) {
  constexpr std::array kMarks = {""sv,     "na"sv,  "n/a"sv, "<na>"sv, "nan"sv, "-nan"sv,   "null"sv,
                                 "none"sv, "\\n"sv, "?"sv,   "-"sv,    "."sv,   "missing"sv};
  return std::ranges::count(kMarks, lower_case(text)) > 0 || starts_with_spreadsheet_error(text);
}

bool is_word(std::string_view text) {
  const auto first = std::ranges::find_if(text, [](char c) { return is_digit(c) || starts_letter(c); });
  if (first == text.end() || is_digit(*first)) return false;
  const std::string lower = lower_case(text);
  return !is_missing(text) && !parse_number(text) && lower != "true" && lower != "false";
}

std::string_view explain_bad_number(std::string_view text) {
  if (is_missing(text)) return "is a missing value; fill it in, or remove its row or column";
  if (parse_number(text)) return "is not a finite number in double precision; correct it or remove its row";
  if (text.find(',') != std::string_view::npos &&
      text.find_first_not_of("0123456789+-.,eE") == std::string_view::npos) {
    return "has a decimal comma or a thousands separator; write numbers as 1234.5";
  }
  if (is_word(text)) {
    return "is text, not a number; remove text columns, row labels and notes, and keep at most one header line";
  }
  return "is not a number; write numbers as 1234.5 or 1.2345e3, with one kind of delimiter between them";
}

}  // namespace haarflow
