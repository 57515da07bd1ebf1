// Theorem 1 in double precision: E, the mean over U(D) of the Schur complement's trace, in two forms. docs/bounds.md
// derives both. A team is the threads that share one spectrum; all of them make each call, and all get its result.
#pragma once

#include <cmath>

#include "kernels/common/bounds_plan.hpp"

// On a card, an array stays in registers only if the loops over it are unrolled.
#ifdef __CUDA_ARCH__
#define HAARFLOW_UNROLL_ON_CARD _Pragma("unroll")
#else
#define HAARFLOW_UNROLL_ON_CARD
#endif

namespace haarflow {

/// The team of one thread. A larger team has the same members: its sync() is a barrier that orders memory, and its
/// sum() and max() give every thread the same result.
struct LoneThread {
  HAARFLOW_HD int rank() const { return 0; }
  HAARFLOW_HD int size() const { return 1; }
  HAARFLOW_HD void sync() const {}
  HAARFLOW_HD double sum(double x) const { return x; }
  HAARFLOW_HD double max(double x) const { return x; }
};

/// An array whose entries lie apart, as when neighbouring threads interleave theirs. It can stand for a pointer below.
template <class T>
struct StridedArray {
  T* data;
  Index stride;

  HAARFLOW_HD T& operator[](Index i) const { return data[i * stride]; }
  HAARFLOW_HD StridedArray operator+(Index i) const { return {data + i * stride, stride}; }
};

struct SeriesResult {
  double excess;   ///< E / a - 1.
  double squares;  ///< The sum of (λ - 1)².
};

/// For S up to kSeriesUpToS. With e_j the elementary symmetric polynomials of λ - 1, and g_m the coefficients of
/// 1 / sum e_j q^j, E / a - 1 is a weighted sum of the e_j g_m. Since e_1 = 0 and sum e_j = exp(-2 S), the leading e_2
/// follows from S. So the eigenvalues enter only at third order, and need no more than absolute accuracy.
template <class Spectrum, class Team>
HAARFLOW_HD SeriesResult unitary_series(const BoundsPlan& plan, double s, Spectrum spectrum, const Team& team) {
  // Newton's identities, from the sums of (1 - λ)^j. Multiplying out the factors would cancel for a sorted spectrum.
  double powers[kSeriesDegree + 1] = {};
  for (Index i = team.rank(); i < plan.dim; i += team.size()) {
    const double x = s < kFlatBelowS ? 0 : 1 - spectrum[i];
    double power = x;
    for (int j = 2; j <= kSeriesDegree; ++j) powers[j] += power *= x;
  }
  double e[kSeriesDegree + 1] = {1};
  HAARFLOW_UNROLL_ON_CARD
  for (int j = 2; j <= kSeriesDegree; ++j) {
    powers[j] = team.sum(powers[j]);
    HAARFLOW_UNROLL_ON_CARD
    for (int i = j; i >= 2; --i) e[j] -= powers[i] * e[j - i];
    e[j] *= 1.0 / j;
  }
  double higher = 0;
  HAARFLOW_UNROLL_ON_CARD
  for (int j = kSeriesDegree; j >= 3; --j) higher += e[j];
  e[2] = std::expm1(-2 * s) - higher;

  double g[kSeriesOrder - 1] = {1};
  HAARFLOW_UNROLL_ON_CARD
  for (int m = 2; m < kSeriesOrder - 1; ++m) {
    HAARFLOW_UNROLL_ON_CARD
    for (int j = m < kSeriesDegree ? m : kSeriesDegree; j >= 2; --j) g[m] -= e[j] * g[m - j];
  }
  double excess = 0;
  HAARFLOW_UNROLL_ON_CARD
  for (int j = kSeriesDegree; j >= 2; --j) {
    double weight = 0;
    HAARFLOW_UNROLL_ON_CARD
    for (int m = kSeriesOrder - j; m >= 0; --m) weight += plan.weights[j - 2][m] * g[m];
    excess += e[j] * weight;
  }
  return {excess, -2 * e[2]};
}

/// Returns the half of `scratch` that holds c_k = e_(k+1)(λ) / e_k(λ), for k from 0 to dim - 1. The polynomials would
/// overflow; their ratios stay within a factor dim of the eigenvalues, and no step enlarges their relative errors.
template <class Spectrum, class Scratch, class Team>
HAARFLOW_HD Scratch symmetric_ratios(Index dim, Spectrum spectrum, Scratch scratch, const Team& team) {
  Scratch from = scratch;
  Scratch to = scratch + dim;
  for (Index n = 0; n < dim; ++n) {
    const double x = spectrum[n];
    if (team.rank() == 0) {
      to[0] = n == 0 ? x : from[0] + x;
      if (n > 0) to[n] = from[n - 1] * x / (from[n - 1] + x);
    }
    // A few at a time: the compiler cannot tell the two halves apart, and would wait for each division in turn.
    constexpr int kAhead = 4;
    for (Index first = 1 + team.rank(); first < n; first += kAhead * team.size()) {
      double ratios[kAhead];
      for (int ahead = 0; ahead < kAhead; ++ahead) {
        const Index k = first + ahead * team.size() < n ? first + ahead * team.size() : first;
        ratios[ahead] = from[k - 1] * (from[k] + x) / (from[k - 1] + x);
      }
      for (int ahead = 0; ahead < kAhead; ++ahead) {
        if (first + ahead * team.size() < n) to[first + ahead * team.size()] = ratios[ahead];
      }
    }
    team.sync();
    const Scratch written = to;
    to = from;
    from = written;
  }
  return from;
}

/// E / a from the quadrature's sum, where `centre` is c_p. The nodes left of the centre count as a geometric series,
/// less what `sum` takes off.
HAARFLOW_HD double quadrature_mean(const BoundsPlan& plan, double centre, double sum) {
  const double split = static_cast<double>(plan.dim - plan.active) / static_cast<double>(plan.active);
  return split * centre * (plan.step / std::expm1(plan.step) + plan.step * sum);
}

/// E / a for any spectrum. E = p ∫ F(u) du, where F is the share of the terms j > p in sum e_j(λ) u^(D-j). The
/// trapezoid rule in log u walks both ways from u = c_p, where F is near 1/2, until nothing is left.
template <class Spectrum, class Scratch, class Team>
HAARFLOW_HD double unitary_integral(const BoundsPlan& plan, Spectrum spectrum, Scratch scratch, const Team& team) {
  const Index passive = plan.dim - plan.active;
  const Scratch c = symmetric_ratios(plan.dim, spectrum, scratch, team);
  const double centre = c[passive];
  for (Index k = team.rank(); k < plan.dim; k += team.size()) {
    if (k != passive) c[k] = k < passive ? centre / c[k] : c[k] / centre;
  }
  team.sync();

  double sum = 0;
  for (Index node = team.rank();; node += team.size()) {
    const double v = std::exp(static_cast<double>(node) * plan.step);
    const double w = 1 / v;
    // The terms j <= p over term p, and the others over term p + 1, at u = v c_p (right) and u = w c_p (left). Where
    // one overflows, its node rightly adds 0.
    double low_right = 1;
    double low_left = 1;
    for (Index k = 0; k < passive; ++k) {
      low_right = 1 + c[k] * v * low_right;
      low_left = 1 + c[k] * w * low_left;
    }
    double high_right = 1;
    double high_left = 1;
    for (Index k = plan.dim - 1; k > passive; --k) {
      high_right = 1 + c[k] * w * high_right;
      high_left = 1 + c[k] * v * high_left;
    }
    const double right = v * high_right / (high_right + v * low_right);                 // v F.
    const double left = node == 0 ? 0 : w * w * low_left / (high_left + w * low_left);  // w (1 - F).
    sum += right - left;
    if (!(right + left > kNegligibleNode)) break;
  }
  sum = team.sum(sum);
  team.sync();  // The scratch is free again.
  return quadrature_mean(plan, centre, sum);
}

}  // namespace haarflow
