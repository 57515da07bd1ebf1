// The bounds of Draxler, Schnörr and Köthe (2022) on the mean of S after one block, for both compilers.
#pragma once

#include <cmath>

#include "kernels/common/bounds_unitary.hpp"

namespace haarflow {

/// An eigensolver on Σ errs by a few ulps of the largest eigenvalue, and Theorem 1 needs each to a small relative
/// error. Above this condition number, eigenvalues are taken as the squared singular values of Σ's factor.
inline constexpr double kMaxEigenCondition = 1e5;

/// In nats.
struct BlockBounds {
  double unitary;
  double var_max;
  double loss_only;
};

/// Doubles of scratch for one call of block_bounds().
HAARFLOW_HD constexpr Index bounds_scratch(Index dim) { return 2 * dim; }

/// Theorem 2's c = D p / ((D - 1) (D + 2)).
HAARFLOW_HD double orthogonal_share(Index dim, Index active) {
  return static_cast<double>(dim * (dim - active)) / static_cast<double>((dim - 1) * (dim + 2));
}

/// Theorem 2 from the sum of (λ - 1)² and the largest λ.
HAARFLOW_HD double var_max_bound(Index dim, Index active, double s, double squares, double largest) {
  const double variance = squares / static_cast<double>(dim);
  return s + static_cast<double>(active) / 2 * std::log1p(-orthogonal_share(dim, active) * variance / largest);
}

/// 2 c (1 - w) / (1 + w) (1 - g), with g = exp(-2 S / D) and w² = 1 - g^D. It underflows for a large S.
HAARFLOW_HD double loss_only_share(Index dim, Index active, double s) {
  const double w = std::sqrt(-std::expm1(-2 * s));
  return -2 * orthogonal_share(dim, active) * std::exp(-2 * s) / ((1 + w) * (1 + w)) *
         std::expm1(-2 * s / static_cast<double>(dim));
}

/// Theorem 2 from S alone.
HAARFLOW_HD double loss_only_bound(Index dim, Index active, double s) {
  return s + static_cast<double>(active) / 2 * std::log1p(-loss_only_share(dim, active, s));
}

/// log(1 - γ) for Theorem 3's rate γ = loss_only / S, for any positive S.
HAARFLOW_HD double log_rate_gap(Index dim, Index active, double s) {
  const double y = 2 * s / static_cast<double>(dim);
  const double x = loss_only_share(dim, active, s);
  const double limit = 2 * orthogonal_share(dim, active) * static_cast<double>(active) / static_cast<double>(dim);
  const double bends = (y > 0 ? -std::expm1(-y) / y : 1) * (x > 0 ? -std::log1p(-x) / x : 1);
  return std::log(limit * bends) - 2 * s - 2 * std::log1p(std::sqrt(-std::expm1(-2 * s)));
}

/// All three, from log(E / a), the sum of (λ - 1)² and the largest λ.
HAARFLOW_HD BlockBounds finish_bounds(const BoundsPlan& plan, double s, double log_mean, double squares,
                                      double largest) {
  return {s + static_cast<double>(plan.active) / 2 * log_mean,
          var_max_bound(plan.dim, plan.active, s, squares, largest), loss_only_bound(plan.dim, plan.active, s)};
}

/// The bounds of one spectrum: `plan.dim` positive eigenvalues in any order, with mean 1 to rounding, whose
/// non-Standardness is `s`. The digits of a small S come from `s`, so a few ulps of 1 in the eigenvalues do no harm.
/// `spectrum` and `scratch` are pointers or StridedArrays that the whole team sees. All bounds are 0 where S is 0, and
/// NaN where S is NaN.
template <class Spectrum, class Scratch, class Team = LoneThread>
HAARFLOW_HD BlockBounds block_bounds(const BoundsPlan& plan, double s, Spectrum spectrum, Scratch scratch,
                                     const Team& team = {}) {
  double drift = 0;
  double squares = 0;
  double largest = 1;
  for (Index i = team.rank(); i < plan.dim; i += team.size()) {
    const double delta = spectrum[i] - 1;
    drift += delta;
    squares += delta * delta;
    largest = spectrum[i] > largest ? spectrum[i] : largest;
  }
  largest = team.max(largest);
  if (!(s > kSeriesUpToS)) {
    const SeriesResult series = unitary_series(plan, s, spectrum, team);
    return finish_bounds(plan, s, std::log1p(series.excess), series.squares, largest);
  }
  // E is proportional to the eigenvalues' mean, whose rounding error would count a / 2 times.
  const double log_mean =
      std::log(unitary_integral(plan, spectrum, scratch, team)) - team.sum(drift) / static_cast<double>(plan.dim);
  return finish_bounds(plan, s, log_mean, team.sum(squares), largest);
}

}  // namespace haarflow
