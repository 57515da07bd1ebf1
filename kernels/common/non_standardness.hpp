// S of a correlation matrix from a triangular factor F, without cancellation:
//   S = 1/2 sum_i log1p(x_i),   x_i = |row i of F without its diagonal entry|² / F_ii².
#pragma once

#include <cmath>

#include "kernels/common/scalar.hpp"

namespace haarflow {

/// The Cholesky factor F of A = G G* loses about as many ulps as the inflation of A, the sum of A_jj (A^-1)_jj. It is
/// trusted up to this inflation. Otherwise that trajectory takes F from the LQ factorisation of G, which loses only the
/// square root as many. Small pivots would be cheaper to look for, but a nearly singular matrix need not have any.
inline constexpr double kMaxInflation = 1e6;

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
