// What every file of the library needs.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <functional>
#include <limits>
#include <list>
#include <map>
#include <memory>
#include <numbers>
#include <numeric>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>
#include "haarflow/error.hpp"
#include "haarflow/monitor.hpp"
#include "haarflow/text.hpp"
#include "host/core/limits.hpp"
#include "kernels/common/scalar.hpp"

namespace haarflow {

/// As printable(), but only invalid UTF-8 is changed.
std::string valid_utf8(std::string_view bytes);

/// Nothing unless the whole word is such a number.
template <class Number>
std::optional<Number> number_from(std::string_view word) {
  Number value = 0;
  const auto [end, error] = std::from_chars(word.begin(), word.end(), value);
  return error == std::errc() && end == word.end() ? std::optional(value) : std::nullopt;
}

/// 0, 1, ..., count - 1.
inline std::vector<Index> indices_below(Index count) {
  std::vector<Index> indices(count);
  std::iota(indices.begin(), indices.end(), 0);
  return indices;
}

inline double sum_of_squares(std::span<const double> x) {
  return std::inner_product(x.begin(), x.end(), x.begin(), 0.0);
}

/// Throws Cancelled if the monitor asks to stop.
inline void report(const Monitor& monitor, const Progress& progress) {
  if (monitor.progress && !monitor.progress(progress)) throw Cancelled();
}

inline void warn(const Monitor& monitor, const std::string& message) {
  if (monitor.warning) monitor.warning(spell(message, monitor.spelling));
}

inline void note(const Monitor& monitor, const std::string& message) {
  if (monitor.note) monitor.note(spell(message, monitor.spelling));
}

// These take a format, as fmt::format() does.
template <class... Values>
void warn(const Monitor& monitor, fmt::format_string<Values...> text, Values&&... values)
  requires(sizeof...(Values) > 0)
{
  warn(monitor, fmt::format(text, std::forward<Values>(values)...));
}

template <class... Values>
void note(const Monitor& monitor, fmt::format_string<Values...> text, Values&&... values)
  requires(sizeof...(Values) > 0)
{
  note(monitor, fmt::format(text, std::forward<Values>(values)...));
}

template <class... Values>
[[noreturn]] void reject(fmt::format_string<Values...> text, Values&&... values) {
  throw InvalidArgument(fmt::format(text, std::forward<Values>(values)...));
}

template <class... Values>
[[noreturn]] void fail_with(fmt::format_string<Values...> text, Values&&... values) {
  throw RuntimeFailure(fmt::format(text, std::forward<Values>(values)...));
}

/// The places in `table` of the entries that `option` names, once each and rising; all of them if it names none.
template <class Table, class NameOf = std::identity>
std::vector<Index> chosen_places(std::string_view option, const std::vector<std::string>& names, const Table& table,
                                 NameOf name_of_entry = {}) {
  std::vector<std::string_view> known(table.size());
  std::ranges::transform(table, known.begin(), name_of_entry);
  for (const std::string& name : names) {
    if (std::ranges::count(known, name) > 0) continue;
    reject("{} is {}, but must be one of {}", option, quote(name), fmt::join(known, ", "));
  }
  std::vector<Index> places = indices_below(std::ssize(known));
  std::erase_if(places, [&](Index place) { return !names.empty() && std::ranges::count(names, known[place]) == 0; });
  return places;
}

/// Wall-clock time since it was made.
class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count(); }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace haarflow
