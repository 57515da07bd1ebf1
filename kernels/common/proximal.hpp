// The proximal step of the negative entropy, for both compilers.
#pragma once

#include <cmath>

#include "kernels/common/scalar.hpp"

namespace haarflow {

/// The y > 0 that minimises (y - x)² / 2 - gamma log y, which is (x + sqrt(x² + 4 gamma)) / 2, for gamma > 0. Nothing
/// cancels for a negative x, and nothing overflows for a huge one.
HAARFLOW_HD double proximal_diagonal(double x, double gamma) {
  const double sum = std::hypot(x / 2, std::sqrt(gamma)) + std::fabs(x / 2);
  return x < 0 ? gamma / sum : sum;
}

}  // namespace haarflow
