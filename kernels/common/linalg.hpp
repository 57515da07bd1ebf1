// The formulas of the batched operations, for one dense row-major matrix and for both compilers.
#pragma once

#include <cfloat>
#include <cmath>
#include <cstdint>

#include "kernels/common/non_standardness.hpp"
#include "kernels/common/scalar.hpp"

namespace haarflow {

/// Statuses, beside those of CholeskyArgs.
inline constexpr std::int32_t kNotHermitian = -2;
inline constexpr std::int32_t kNotTriangular = -3;

/// What a bad item's outputs hold.
template <class T>
HAARFLOW_HD T not_a_number() {
  return T(1) * kNaN;  // Both parts, if complex.
}

HAARFLOW_HD double magnitude(double a) { return std::fabs(a); }
HAARFLOW_HD double magnitude(Complex a) { return std::hypot(a.re, a.im); }

/// What is wrong with a matrix, from the entries seen so far.
struct MatrixFaults {
  bool non_finite = false;
  bool asymmetric = false;

  /// Looks at A_ij and A_ji, by the rule of BatchOptions::tolerance.
  template <class T>
  HAARFLOW_HD void judge_entry(const T* a, Index dim, Index i, Index j, double tolerance) {
    const T lower = a[i * dim + j];
    const T upper = conj(a[j * dim + i]);
    const Complex gap = lower - upper;
    if (gap.re == 0 && gap.im == 0) return;  // The gap of equal infinities is NaN.
    if (!is_finite(lower) || !is_finite(upper)) {
      non_finite = true;
    } else if (const double size = magnitude(lower - upper); size > tolerance * capped(std::fabs(real(lower)))) {
      const double diagonal = std::sqrt(magnitude(a[i * dim + i])) * std::sqrt(magnitude(a[j * dim + j]));
      asymmetric |= size > tolerance * capped(std::fmax(diagonal, std::fmax(magnitude(lower), magnitude(upper))));
    }
  }

 private:
  static HAARFLOW_HD double capped(double size) { return std::fmin(size, DBL_MAX); }
};

/// The logarithm of a product of square roots of doubles, with a single call of log() unless that nears overflow.
struct LogProduct {
  double flushed = 0;
  double product = 1;

  HAARFLOW_HD void multiply(double root) {
    constexpr double kRange = 1e140;  // A root lies between 2e-162 and 2e154.
    product *= root;
    if (product < kRange && product > 1 / kRange) return;
    flushed = total();
    product = 1;
  }
  HAARFLOW_HD double total() const { return flushed + std::log(product); }
};

/// A = L L*. With the passive coordinates first, L = [L_p 0; B L_a], and so
///   A_aa - A_ap A_pp^-1 A_pa = L_a L_a*,   A_ap A_pp^-1 = B L_p^-1.
/// Rows and columns are counted in A.
template <class T>
struct Factored {
  const T* a;
  const T* l;
  Index dim;
  Index passive;

  /// An entry of the Schur complement, for j <= i.
  HAARFLOW_HD T complement(Index i, Index j) const {
    T sum = 0;
    for (Index k = passive; k <= j; ++k) sum += l[i * dim + k] * conj(l[j * dim + k]);
    return i == j ? T(real(sum)) : sum;
  }

  /// An entry of the coupling's diagonal: what gives coordinate i unit variance.
  HAARFLOW_HD double scale(Index i) const {
    return 1 / std::sqrt(real(i < passive ? a[i * dim + i] : complement(i, i)));
  }

  /// Writes row i of the coupling, but with -S_a B in place of T = -S_a B L_p^-1.
  HAARFLOW_HD void begin_coupling(Index i, T* row) const {
    const double diagonal = scale(i);
    const Index filled = i < passive ? 0 : passive;
    for (Index j = 0; j < filled; ++j) row[j] = l[i * dim + j] * -diagonal;
    for (Index j = filled; j < dim; ++j) row[j] = 0;
    row[i] = diagonal;
  }

  /// Divides `count` consecutive active rows of that by L_p. Several hide each other's latency.
  HAARFLOW_HD void finish_coupling(T* rows, Index count) const {
    for (Index k = passive - 1; k >= 0; --k) {
      const T* __restrict__ factor_row = l + k * dim;
      for (T* __restrict__ row = rows; row != rows + count * dim; row += dim) {
        const T x = row[k] / real(factor_row[k]);
        for (Index j = 0; j < k; ++j) row[j] -= x * factor_row[j];
        row[k] = x;
      }
    }
  }

  /// An entry of C A C*, for j <= i. `complement_of(i, j)` is called only in the active block.
  template <class Complement>
  HAARFLOW_HD T whitened(Index i, Index j, const T* coupling, Complement complement_of) const {
    if (i == j) return 1;
    if (i >= passive && j < passive) return 0;
    const T entry = i < passive ? a[i * dim + j] : complement_of(i, j);
    return entry * real(coupling[i * dim + i]) * real(coupling[j * dim + j]);
  }

  /// Row i's share of S: that of its variance, and that of its correlations (see non_standardness.hpp). Neither is
  /// negative, so their sum over the rows cancels nothing.
  HAARFLOW_HD double non_standardness(Index i) const {
    double off_diagonal = 0;
    for (Index j = 0; j < i; ++j) off_diagonal += abs2(l[i * dim + j]);
    const double variance = real(a[i * dim + i]);
    return excess_over_log(variance - 1, std::log(variance)) / 2 + std::log1p(off_diagonal / abs2(l[i * dim + i])) / 2;
  }
};

}  // namespace haarflow
