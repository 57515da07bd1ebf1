#pragma once

#include <algorithm>
#include <complex>
#include <span>
#include <string_view>
#include <vector>

#include "host/core/limits.hpp"

namespace haarflow {

/// A caller's values in the library's own scalar types. Throws InvalidArgument, naming `what`, if they do not fit.
inline std::vector<double> copy_values(std::span<const double> values, std::string_view what) {
  check_fits_in_memory(values.size_bytes(), what, "give fewer at a time");
  return {values.begin(), values.end()};
}

inline std::vector<Complex> copy_values(std::span<const std::complex<double>> values, std::string_view what) {
  check_fits_in_memory(values.size_bytes(), what, "give fewer at a time");
  std::vector<Complex> copy(values.size());
  std::ranges::transform(values, copy.begin(), [](std::complex<double> z) { return Complex(z.real(), z.imag()); });
  return copy;
}

}  // namespace haarflow
