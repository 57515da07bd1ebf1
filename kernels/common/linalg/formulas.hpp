// The steps that are short formulas: for one item at a time, in double precision, and for both compilers.
#pragma once

#include <cfloat>
#include <cmath>

#include "kernels/common/linalg/steps.hpp"
#include "kernels/common/non_standardness.hpp"
#include "kernels/common/proximal.hpp"

namespace haarflow::linalg {

template <class Scalar>
inline constexpr Scalar kEpsilon = sizeof(Scalar) == sizeof(float) ? FLT_EPSILON : DBL_EPSILON;

/// One item of a workspace that holds `lanes` of them side by side.
template <class Scalar>
struct Item {
  Scalar* numbers;
  Scalar* reals;
  int lanes;
  int parts;      ///< 2 if complex.
  int imaginary;  ///< From a real part to its imaginary one.

  HAARFLOW_HD Scalar* cell(Block a, int i, int j = 0) const {
    return numbers + Index{a.offset + i * a.down + j * a.right} * parts * lanes;
  }
  HAARFLOW_HD Complex get(Block a, int i, int j = 0) const {
    return {*cell(a, i, j), parts == 2 ? cell(a, i, j)[imaginary] : 0};
  }
  HAARFLOW_HD void set(Block a, Complex value) const {
    *cell(a, 0) = static_cast<Scalar>(value.re);
    if (parts == 2) cell(a, 0)[imaginary] = static_cast<Scalar>(value.im);
  }
  HAARFLOW_HD Scalar& at(Reals x, int i = 0) const { return reals[(Index{x.offset} * parts + i) * lanes]; }
  HAARFLOW_HD Scalar& status() const { return at({kStatusCell, 1}); }
  HAARFLOW_HD void fail(Status fault) const {
    if (status() == 0) status() = static_cast<Scalar>(fault);
  }
};

HAARFLOW_HD double magnitude(Complex a) { return a.im == 0 ? std::fabs(a.re) : std::hypot(a.re, a.im); }

/// Of A_ij and conj A_ji, where `diagonal` is sqrt|A_ii A_jj|.
HAARFLOW_HD Status judge_pair(Complex lower, Complex upper, double diagonal, double tolerance, double harmless) {
  if (!is_finite(lower) || !is_finite(upper)) return kNotFinite;
  const double size = std::fmin(std::fmax(diagonal, std::fmax(magnitude(lower), magnitude(upper))), DBL_MAX);
  return magnitude(lower - upper) > std::fmax(tolerance * size, harmless) ? kNotHermitian : kGood;
}

/// Moves a power of two from a finite x into `exponent`, if a product of two such numbers could leave the range.
HAARFLOW_HD void keep_in_range(Complex& x, int& exponent) {
  constexpr double kRange = 1e70;
  const double size = std::fabs(x.re) > std::fabs(x.im) ? std::fabs(x.re) : std::fabs(x.im);
  if ((size < kRange && size > 1 / kRange) || size == 0) return;
  const int power = std::ilogb(size);
  x = {std::ldexp(x.re, -power), std::ldexp(x.im, -power)};
  exponent += power;
}

template <class Scalar>
HAARFLOW_HD void evaluate(Item<Scalar> item, const Determinant& step) {
  constexpr double kLogOfTwo = 0.693147180559945309417;
  const bool is_squared = step.form == DeterminantForm::kLogarithmOfSquare;
  Complex product = is_squared || step.diagonal.rows == 0 ? 1 : item.at(step.sign);
  int exponent = 0;
  for (int i = 0; i < step.diagonal.rows; ++i) {
    Complex factor = item.get(step.diagonal, i);
    if (!is_finite(factor)) return item.fail(kOverflow);
    keep_in_range(factor, exponent);
    product = product * factor;
    keep_in_range(product, exponent);
  }
  if (step.form == DeterminantForm::kValue) {
    if (exponent != 0) product = {std::ldexp(product.re, exponent), std::ldexp(product.im, exponent)};
    return item.set(step.value, product + Complex(0));  // Not -0.
  }
  const double size = product.im == 0 ? std::fabs(product.re) : std::sqrt(abs2(product));
  item.at(step.logarithm) = static_cast<Scalar>((is_squared ? 2 : 1) * (std::log(size) + exponent * kLogOfTwo));
  if (!is_squared) item.set(step.value, size > 0 ? product / size : Complex(0));
}

/// Each row adds the share of its variance, and that of its correlations (see non_standardness.hpp). Neither is
/// negative, so the sum cancels nothing.
template <class Scalar>
HAARFLOW_HD void evaluate(Item<Scalar> item, const NonStandardness& step) {
  double s = 0;
  for (int i = 0; i < step.squares.size; ++i) {
    const double variance = item.get(step.variances, i).re;
    s += excess_over_log(variance - 1, std::log(variance)) / 2 +
         std::log1p(item.at(step.squares, i) / abs2(item.get(step.roots, i).re)) / 2;
  }
  item.at(step.result) = static_cast<Scalar>(s);
}

template <class Scalar>
HAARFLOW_HD void evaluate(Item<Scalar> item, const ApplyFunction& step) {
  const int n = step.values.size;
  if (n == 0) return;
  const bool is_power = step.function == Function::kPower;
  const bool needs_no_negatives =
      is_power ? step.power != std::floor(step.power) : step.function == Function::kLogarithm;
  const bool needs_no_zeros = is_power ? step.power < 0 : step.function == Function::kLogarithm;
  // Rounding moves an eigenvalue of 0 by some of these ulps, to either side.
  const double ulp = kEpsilon<Scalar> * std::fmax(-item.at(step.values), item.at(step.values, n - 1));
  if (!is_finite(ulp)) return item.fail(kOverflow);
  if (needs_no_negatives && item.at(step.values) < -4 * n * ulp) return item.fail(kIndefinite);
  const double noise = std::sqrt(static_cast<double>(n)) * ulp;
  for (int i = 0; i < n; ++i) {
    double x = item.at(step.values, i);
    if (needs_no_negatives && x < 0) x = 0;
    if (needs_no_zeros && std::fabs(x) <= noise) return item.fail(kSingular);
    if (!is_power) {
      x = step.function == Function::kLogarithm ? std::log(x) : std::exp(x);
    } else if (std::fabs(step.power) == 0.5) {
      x = step.power > 0 ? std::sqrt(x) : 1 / std::sqrt(x);
    } else {
      x = std::pow(x, step.power);
    }
    item.at(step.results, i) = static_cast<Scalar>(x);
  }
}

template <class Scalar>
HAARFLOW_HD void evaluate(Item<Scalar> item, const InvertValues& step) {
  item.at(step.rank) = 0;
  for (int i = 0; i < step.values.size; ++i) {
    const double x = item.at(step.values, i);
    if (!is_finite(x)) return item.fail(kOverflow);
    const bool is_kept = x > step.rtol * item.at(step.values);
    item.at(step.inverses, i) = is_kept ? static_cast<Scalar>(1 / x) : 0;
    if (is_kept) ++item.at(step.rank);
  }
}

template <class Scalar>
HAARFLOW_HD void evaluate(Item<Scalar> item, const Shortfalls& step) {
  for (int i = 0; i < step.values.size; ++i) {
    Scalar& x = item.at(step.values, i);
    x = x < static_cast<Scalar>(step.floor) ? static_cast<Scalar>(x - step.floor) : 0;
  }
}

template <class Scalar>
HAARFLOW_HD void evaluate(Item<Scalar> item, const Signs& step) {
  for (int i = 0; i < step.signs.size; ++i) item.at(step.signs, i) = *item.cell(step.diagonal, i) < 0 ? -1 : 1;
}

template <class Scalar>
HAARFLOW_HD void evaluate(Item<Scalar> item, const Proximal& step) {
  for (int i = 0; i < step.diagonal.rows; ++i) {
    Scalar& x = *item.cell(step.diagonal, i);
    x = static_cast<Scalar>(proximal_diagonal(x, step.gamma));
  }
}

/// Entry i of that step, for item `index` of the array.
template <class Scalar>
HAARFLOW_HD void write_real(Item<Scalar> item, const WriteReals& step, const Operand& array, Index index, int i) {
  const bool is_good = item.status() == 0;
  const Index at = index * array.stride + i;
  if (step.is_whole != 0) {
    static_cast<std::int32_t*>(array.data)[at] = is_good ? static_cast<std::int32_t>(item.at(step.from, i)) : -1;
  } else {
    static_cast<Scalar*>(array.data)[at] = is_good ? item.at(step.from, i) : static_cast<Scalar>(kNaN);
  }
}

/// After a library's xPOTRF, which can pass a pivot that is NaN.
template <class Scalar>
HAARFLOW_HD void settle_pivots(Item<Scalar> item, const Cholesky& step, int info) {
  const Block diagonal = step.a.diagonal();
  for (int i = 0; info == 0 && i < diagonal.rows; ++i) {
    if (!(*item.cell(diagonal, i) > 0)) info = i + 1;
  }
  if (info != 0) item.fail(static_cast<Status>(step.pivots_before + info));
}

/// After a library's xGETRF.
template <class Scalar>
HAARFLOW_HD void settle_sign(Item<Scalar> item, const Eliminate& step, const int* pivots) {
  Scalar sign = 1;
  for (int i = 0; i < step.a.rows; ++i) sign = pivots[i] == i + 1 ? sign : -sign;
  item.at(step.sign) = sign;
}

template <class Kind>
concept Formula = requires(Item<double> item, Kind step) { evaluate(item, step); };

}  // namespace haarflow::linalg
