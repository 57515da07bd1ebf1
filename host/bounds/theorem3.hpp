#pragma once

#include <cmath>

#include "haarflow/bounds.hpp"
#include "kernels/common/scalar.hpp"

namespace haarflow {

/// Theorem 3's bound on the mean of S: gamma^layers s.
inline double theorem3_bound(const Bounds& input, Index layers) {
  if (input.s == 0) return 0;
  return input.s * std::exp(static_cast<double>(layers) * std::log1p(-std::exp(input.log_gap)));
}

}  // namespace haarflow
