#include "host/formats/text_cells.hpp"
#include <fast_float/fast_float.h>

namespace haarflow {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kMinusSign = "\xE2\x88\x92";
constexpr std::size_t kGroupDigits = 3;

bool is_digit(char c) { return c >= '0' && c <= '9'; }

/// For text that starts with a digit: such as 2024-01-31, 31.01.2024, 12:30 or 18-25.
bool is_date_or_range(std::string_view text) {
  return text.substr(0, text.size() - 1).find_first_of("-/:") != std::string_view::npos ||
         std::ranges::count(text, '.') > 1;
}

/// Removes the separators between groups of three digits, if the number starts with such groups.
void ungroup(std::string& text, char decimal) {
  const auto digits_at = [&](std::size_t at) {
    return std::min(text.find_first_not_of("0123456789", at), text.size()) - at;
  };
  const std::size_t start = text.starts_with('-') || text.starts_with('+') ? 1 : 0;
  std::size_t at = start + digits_at(start);
  if (at == start || at - start > kGroupDigits || text[start] == '0') return;
  for (const std::string_view mark :
       {decimal == '.' ? ","sv : "."sv, " "sv, "'"sv, "\xC2\xA0"sv, "\xE2\x80\xAF"sv, "’"sv, "\xA0"sv}) {
    if (text.compare(at, mark.size(), mark) != 0) continue;
    for (; text.compare(at, mark.size(), mark) == 0 && digits_at(at + mark.size()) == kGroupDigits; at += kGroupDigits)
      text.erase(at, mark.size());
    return;
  }
}

constexpr std::string_view kNoBreakSpace = "\xC2\xA0";

bool is_space(char c) { return c == ' ' || c == '\t'; }

}  // namespace

bool starts_letter(char c) {
  const auto byte = static_cast<unsigned char>(c);
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (byte > 0xC2 && byte != 0xE2 && byte != 0xEF);
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

std::optional<double> parse_number(std::string_view text, char decimal) {
  const bool typeset_minus = text.starts_with(kMinusSign[0]) && text.starts_with(kMinusSign);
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

std::string_view unit_of(std::string_view text) {
  for (const std::string_view sign : {"-"sv, "+"sv, kMinusSign}) {
    if (text.starts_with(sign)) text.remove_prefix(sign.size());
  }
  if (text.empty() || (is_digit(text.front()) && is_digit(text.back()))) return {};
  // The last three are the euro, the pound and the yen in Windows' code page.
  for (const std::string_view unit :
       {"%"sv, "$"sv, "€"sv, "£"sv, "¥"sv, "₹"sv, "₩"sv, "₽"sv, "\x80"sv, "\xA3"sv, "\xA5"sv}) {
    if (text.starts_with(unit) || text.ends_with(unit)) return unit;
  }
  return {};
}

std::optional<double> parse_written(std::string_view text, char decimal) {
  if (const std::optional<double> value = parse_number(text, decimal)) return value;
  std::string bare(text);
  if (const std::string_view unit = unit_of(text); !unit.empty()) {
    const std::size_t at = text.find(unit);
    bare = std::string(trim(text.substr(0, at))).append(trim(text.substr(at + unit.size())));
  }
  if (bare.starts_with(kMinusSign)) bare.replace(0, kMinusSign.size(), "-");
  if (const std::size_t at = bare.find_first_of("dD");
      at != std::string::npos && bare.find_first_of(".+-", 1) != std::string::npos)
    bare[at] = 'e';
  ungroup(bare, decimal);
  return parse_number(bare, decimal);
}

std::optional<bool> parse_boolean(std::string_view text) {
  const std::string lower = text.size() <= 5 ? lower_case(text) : "";
  return lower == "true" || lower == "false" ? std::optional(lower == "true") : std::nullopt;
}

CellKind kind_of(std::string_view text) {
  if (const std::optional<double> value = parse_number(text, '.')) {
    return std::isnan(*value) ? CellKind::kMissing : CellKind::kNumber;
  }
  if (parse_number(text, ',')) return CellKind::kNumber;
  if (is_missing(text)) return CellKind::kMissing;
  const auto first = std::ranges::find_if(text, [](char c) { return is_digit(c) || starts_letter(c); });
  if (first == text.end() || !is_digit(*first) || text.starts_with('#')) return CellKind::kWord;
  if (parse_written(text, '.') || parse_written(text, ',')) return CellKind::kFormatted;
  text.remove_prefix(first - text.begin());
  return std::ranges::any_of(text, starts_letter) || is_date_or_range(text) ? CellKind::kCode : CellKind::kFormatted;
}

bool is_whole_number(std::string_view text) { return !text.empty() && std::ranges::all_of(text, is_digit); }

double last_digit(std::string_view number, char decimal) {
  const std::size_t exponent = std::min(number.find_first_of("eEdD"), number.size());
  const std::string_view fraction = number.substr(0, exponent).substr(std::min(number.find(decimal), exponent));
  const double power = exponent < number.size() ? parse_number(number.substr(exponent + 1), '.').value_or(0) : 0;
  return std::pow(10, power - static_cast<double>(std::ranges::count_if(fraction, is_digit)));
}

int significant_digits(std::string_view number) {
  int digits = 0;
  for (const char c : number) {
    if (starts_letter(c)) break;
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
  if (text.empty() || is_digit(text[0])) return text.empty();
  constexpr std::array kMarks = {"na"sv,   "n/a"sv,     "n.a."sv, "<na>"sv, "nan"sv, "-nan"sv,
                                 "null"sv, "none"sv,    "\\n"sv,  "?"sv,    "-"sv,   "--"sv,
                                 "."sv,    "missing"sv, ".."sv,   ":"sv,    "–"sv,   "—"sv};
  return std::ranges::count(kMarks, lower_case(text)) > 0 || starts_with_spreadsheet_error(text) ||
         (text.starts_with("###") && text.find_first_not_of('#') == std::string_view::npos);
}

std::string_view explain_bad_number(std::string_view text, char decimal, std::string_view unit) {
  const CellKind kind = kind_of(text);
  if (kind == CellKind::kMissing) return "is a missing value; fill it in";
  if (parse_written(text, decimal) &&
      !(decimal == '.' && parse_number(text, ',') && text.find(',') != std::string_view::npos)) {
    return unit_of(text) == unit
               ? "is not a finite number in double precision; correct it"
               : "differs from the rest of its column in a percent or currency sign; write them alike";
  }
  if (parse_written(text, decimal == '.' ? ',' : '.')) {
    return decimal == '.'
               ? "has a decimal comma, where a decimal point is expected (see ⟨decimal⟩); write all numbers alike"
               : "has a decimal point, where a decimal comma is expected (see ⟨decimal⟩); write all numbers alike";
  }
  if (kind == CellKind::kWord) return "is text, not a number; correct it";
  if (kind == CellKind::kCode) return "is not a number: it has a unit, or is a date or a code; write the bare number";
  return "is not a number: it has a stray sign, or a second delimiter (see ⟨delimiter⟩); write the bare number";
}

std::string unescaped(const TextField& field) {
  std::string text(field.text);
  for (std::size_t at = 0; field.quoted && at + 1 < text.size(); ++at) {
    if (text[at + 1] == '"' && (text[at] == '"' || (text[at] == '\\' && text[at + 2] != '"'))) text.erase(at, 1);
  }
  std::ranges::replace(text, '\n', ' ');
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
  bool is_inside = false;  // Of a pair of \".
  for (std::size_t at = line.find('"', open + 1); at != std::string_view::npos; at = line.find('"', at + 1)) {
    const std::string_view rest = line.substr(at + 1);
    const auto ends_field = [](std::string_view after) {
      return after.empty() || ",;\t|"sv.find(after[0]) != std::string_view::npos;
    };
    const bool is_doubled = rest.starts_with('"') && !ends_field(rest.substr(1)) && !is_inside;
    // A path such as "C:\data\" ends its field.
    if (line[at - 1] == '\\' && !is_doubled && (is_inside || !ends_field(rest))) {
      is_inside = !is_inside;
    } else if (rest.starts_with('"')) {
      ++at;
    } else {
      return at;
    }
  }
  return std::string_view::npos;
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
      const std::string_view text = {line.data() + start, at - start};
      const auto is_bare = [](char c) { return static_cast<signed char>(c) > ' '; };
      fields.push_back({!text.empty() && is_bare(text.front()) && is_bare(text.back()) ? text : trim(text)});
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
