// S of a correlation matrix from a triangular factor F, without cancellation:
//   S = 1/2 sum_i log1p(x_i),   x_i = |row i of F without its diagonal entry|² / F_ii².
#pragma once

#include <cmath>

#include "kernels/common/scalar.hpp"

namespace haarflow {

/// Cholesky of G G* is trusted only if every pivot F_ii² is above this share of (G G*)_ii. Otherwise that trajectory
/// takes F from the LQ factorisation of G, which loses the square root of the condition number instead of all of it.
inline constexpr double kSmallPivot = 1e-5;

/// A running product of (1 + x_i) is moved into the logarithm above this, so that the next factor cannot overflow it.
inline constexpr double kFlushAbove = 1e100;

/// Sums log1p(x_i) with a single logarithm, through t <- t + x + t x. NaN in gives NaN out.
struct Log1pSum {
  double flushed = 0;
  double t = 0;

  HAARFLOW_HD void add(double x) {
    t = t + x + t * x;
    if (t > kFlushAbove) {
      flushed = total();
      t = 0;
    }
  }
  HAARFLOW_HD double total() const { return flushed + std::log1p(t); }
};

}  // namespace haarflow
