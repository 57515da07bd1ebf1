#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <span>
#include <vector>

#include "kernels/common/scalar.hpp"

namespace haarflow::testing {

struct Tolerance {
  double relative = 0;
  double absolute = 0;
};

/// The real and imaginary parts in turn.
template <class T>
std::span<const double> parts_of(const std::vector<T>& values) {
  return {reinterpret_cast<const double*>(values.data()), values.size() * sizeof(T) / sizeof(double)};
}

/// Each element is within one of the two tolerances. NaN must stand exactly where it is expected. Prints the worst.
template <class T>
::testing::AssertionResult all_close(const std::vector<T>& actual_values, const std::vector<T>& expected_values,
                                     Tolerance tolerance) {
  const std::span<const double> actual = parts_of(actual_values);
  const std::span<const double> expected = parts_of(expected_values);
  if (actual.size() != expected.size() || expected.empty()) {
    return ::testing::AssertionFailure() << actual.size() << " numbers against " << expected.size();
  }
  std::size_t worst = 0;
  double worst_excess = 0;
  for (std::size_t i = 0; i < actual.size(); ++i) {
    if (actual[i] == expected[i] || (std::isnan(actual[i]) && std::isnan(expected[i]))) continue;
    const double allowed = std::max(tolerance.absolute, tolerance.relative * std::abs(expected[i]));
    const double excess = std::abs(actual[i] - expected[i]) / allowed;
    if (!(excess <= worst_excess)) {
      worst = i;
      worst_excess = std::isnan(excess) ? INFINITY : excess;
    }
  }
  if (worst_excess <= 1) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << std::setprecision(17) << "number " << worst << " is " << actual[worst]
                                       << ", not " << expected[worst] << ": " << worst_excess << " tolerances off";
}

/// Equal to the last bit if `exact`, else to the 1e-12 that vendor libraries promise.
template <class T>
::testing::AssertionResult same(const std::vector<T>& actual, const std::vector<T>& expected, bool exact = true) {
  return all_close(actual, expected, exact ? Tolerance{} : Tolerance{.relative = 1e-12, .absolute = 1e-12});
}

}  // namespace haarflow::testing
