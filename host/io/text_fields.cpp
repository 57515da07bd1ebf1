#include "host/io/text_fields.hpp"

namespace haarflow {
namespace {

constexpr std::string_view kNoBreakSpace = "\xC2\xA0";

bool is_space(char c) { return c == ' ' || c == '\t'; }

}  // namespace

std::string unescaped(const Field& field) {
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

bool split_small_integers(std::string_view line, char delimiter, std::vector<Field>& fields, std::span<double> values) {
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

Index filled_width(std::span<const Field> fields) {
  Index width = std::ssize(fields);
  while (width > 0 && fields[width - 1].text.empty()) --width;
  return width;
}

}  // namespace haarflow
