// Spectra for the tests of the bounds, and their comparison with the reference.
#pragma once

#include <gtest/gtest.h>

#include <cmath>
#include <vector>

#include "tests/reference/bounds.hpp"
#include "tests/support/compare.hpp"

namespace haarflow::testing {

using reference::ExactBounds;
using reference::Spectrum;

/// Entry i is `shape(i / (dim - 1))`, rounded to a double.
template <class Shape>
Spectrum spectrum_of(Index dim, const Shape& shape) {
  Spectrum values;
  for (Index i = 0; i < dim; ++i) values.push_back(double{shape(static_cast<double>(i) / (dim - 1))});
  return values;
}

inline Spectrum linear(Index dim, double from, double to) {
  return spectrum_of(dim, [&](double x) { return from + (to - from) * x; });
}

inline Spectrum geometric(Index dim, double from, double to) {
  return spectrum_of(dim, [&](double x) { return from * std::pow(to / from, x); });
}

/// `count` times `value`, then ones.
inline Spectrum two_levels(Index dim, Index count, double value) {
  Spectrum values(dim, 1);
  std::fill_n(values.begin(), count, value);
  return values;
}

inline void append_with_unit_mean(const Spectrum& spectrum, std::vector<double>& out) {
  long double sum = 0;
  for (const long double x : spectrum) sum += x;
  for (const long double x : spectrum) out.push_back(static_cast<double>(x * spectrum.size() / sum));
}

/// In the order of BoundKind.
inline std::vector<double> three_of(const ExactBounds& exact) {
  return {exact.unitary, exact.var_max, exact.loss_only};
}

/// The three bounds of one item, from an array of shape (3, count).
inline std::vector<double> three_of(const double* bounds, Index count, Index item) {
  return {bounds[item], bounds[count + item], bounds[2 * count + item]};
}

}  // namespace haarflow::testing
