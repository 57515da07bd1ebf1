// What the bounds on one block share over all spectra of one size and split. The host makes it once.
#pragma once

#include <cmath>

#include "kernels/common/scalar.hpp"

namespace haarflow {

/// Up to this S, Theorem 1 is a series about the identity; every |λ - 1| is then below 0.25. Above, it is an integral.
inline constexpr double kSeriesUpToS = 0.0125;
/// Below this S, the eigenvalues' distances from 1 are rounding errors, and the series' first term is all of it.
inline constexpr double kFlatBelowS = 1e-28;
/// The series takes the elementary symmetric polynomials of λ - 1 up to this degree, ...
inline constexpr int kSeriesDegree = 14;
/// ... and their products up to this one.
inline constexpr int kSeriesOrder = 24;
/// The quadrature ends at a node that adds less than this to a sum of at least 1.
inline constexpr double kNegligibleNode = 1e-17;

/// Plain data, small enough for a kernel's argument.
struct BoundsPlan {
  Index dim;
  Index active;
  double step;                                          ///< Of the trapezoid rule, in log u.
  double weights[kSeriesDegree - 1][kSeriesOrder - 1];  ///< [j - 2][m] multiplies e_j g_m, for j + m <= kSeriesOrder.
};

/// The longest step at which the trapezoid rule is exact to rounding. The integrand is steepest for equal eigenvalues,
/// where the relative error is 2 |Γ(a + 1 + iω) Γ(p + iω)| / (Γ(a + 1) Γ(p) |1 + iω|), with ω = 2π / step.
inline double trapezoid_step(double passive, double active) {
  constexpr double kTwoPi = 6.283185307179586;
  constexpr double kLogError = -36;
  double omega = 8;
  const auto log_decay = [&](double x) {  // At least log |Γ(x + iω) / Γ(x)|.
    return x / 2 * std::log1p(omega * omega / (x * x)) - omega * std::atan(omega / x);
  };
  while (log_decay(active + 1) + log_decay(passive) > kLogError) omega *= 1.02;
  return kTwoPi / omega;
}

/// `active` is from 1 to dim - 1.
inline BoundsPlan make_bounds_plan(Index dim, Index active) {
  const auto d = static_cast<double>(dim);
  const auto a = static_cast<double>(active);
  const double p = d - a;
  BoundsPlan plan{dim, active, trapezoid_step(p, a), {}};
  // With k = j + m and M_n the (k - 1)th moment of Beta(n - a + 1, a), the weight is (p / a) (M_D - M_(D-j)) / (k - 1).
  for (int j = 2; j <= kSeriesDegree; ++j) {
    double moment = 1;
    double lost = 0;  // 1 - M_(D-j) / M_D, without cancellation.
    for (int k = 2; k <= kSeriesOrder; ++k) {
      moment *= (p + k - 1) / (d + k - 1);
      lost = j > p ? 1 : lost + (1 - lost) * j * a / ((d - j + k - 1) * (p + k - 1));
      if (k >= j) plan.weights[j - 2][k - j] = p / a * moment * lost / (k - 1);
    }
  }
  return plan;
}

}  // namespace haarflow
