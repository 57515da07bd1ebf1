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

/// Whether a candidate's S displaces the best so far. The margin gives a tie to the first on every back end.
HAARFLOW_HD bool is_better(double s, double best) {
  return s < best * (1 - 1e-7) || (is_finite(s) && !is_finite(best));
}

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

/// delta - log1p(delta), to a few ulps. `logarithm` is that of 1 + delta, which delta itself loses near -1.
HAARFLOW_HD double excess_over_log(double delta, double logarithm) {
  constexpr double kSeriesBelow = 0.25;
  constexpr int kLastPower = 30;  // 0.25^28 is below an ulp.
  if (std::fabs(delta) >= kSeriesBelow) return delta - logarithm;
  double sum = 0;  // 1/2 - delta/3 + delta²/4 - ...
  for (int power = kLastPower; power >= 2; --power) sum = 1.0 / power - delta * sum;
  return delta * delta * sum;
}

}  // namespace haarflow
