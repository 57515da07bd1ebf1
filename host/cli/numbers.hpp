#pragma once

#include <fmt/format.h>

#include <charconv>
#include <cmath>
#include <limits>
#include <optional>
#include <string_view>

#include "haarflow/error.hpp"

namespace haarflow::cli {

template <class Number>
std::optional<Number> parse_whole_word(std::string_view word) {
  if (word.starts_with('+')) word.remove_prefix(1);
  Number value{};
  const auto [end, error] = std::from_chars(word.begin(), word.end(), value);
  if (error != std::errc() || end != word.end()) return std::nullopt;
  return value;
}

/// An option's value, in decimal. An integer may be written as 1e9. Unlike CLI11's own reading, 010 is ten, and a value
/// out of range is an error instead of the nearest one.
template <class Number>
Number parse_number(std::string_view word, std::string_view option) {
  if (const std::optional<Number> value = parse_whole_word<Number>(word)) return *value;
  if constexpr (std::is_integral_v<Number>) {
    using Limits = std::numeric_limits<Number>;
    const double value = parse_whole_word<double>(word).value_or(NAN);
    const bool fits = value >= static_cast<double>(Limits::min()) && value <= static_cast<double>(Limits::max());
    if (fits && std::abs(value) < 0x1p53 && value == std::trunc(value)) return static_cast<Number>(value);
    if (value == std::trunc(value))
      throw InvalidArgument(fmt::format("{} is {}, which is out of its range", option, word));
    throw InvalidArgument(fmt::format("{} is '{}', but must be a whole number", option, word));
  }
  throw InvalidArgument(fmt::format("{} is '{}', but must be a number, such as 0.5 or 1e-9", option, word));
}

}  // namespace haarflow::cli
