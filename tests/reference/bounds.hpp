// The bounds on one block in many digits, by formulas that the product does not use, and eigenvalues to go with them.
#pragma once

#include <vector>

#include "tests/reference/whitening.hpp"

namespace haarflow::reference {

/// Positive eigenvalues, in any unit.
using Spectrum = std::vector<long double>;

struct ExactBounds {
  double s;
  double unitary;
  double var_max;
  double loss_only;
  double log_gap;      ///< log(1 - loss_only / s).
  double schur_trace;  ///< E: the mean of tr C over U(D), at a mean eigenvalue of 1.
};

/// By the paper's alternating sum, in 320 digits. Equal eigenvalues are parted by 2^-70, which costs 21 digits for
/// each repeat. Throws if fewer than 40 digits are left.
ExactBounds closed_form_bounds(const Spectrum& spectrum, Index active);

/// By the integral over the symmetric polynomials of 1/λ, in 50 digits and on a fine, wide grid. For any size.
ExactBounds integral_bounds(const Spectrum& spectrum, Index active);

/// Rising, by Jacobi's method in extended precision. The small ones of a positive definite matrix keep their relative
/// accuracy, however its coordinates are scaled.
Spectrum eigenvalues(const Matrix& hermitian);

/// The eigenvalues after one step from a diagonal covariance, in 50 digits. The real rotation is first made orthogonal
/// to that precision.
Spectrum spectrum_after_step(const Spectrum& spectrum, const Matrix& rotation, Index active);

}  // namespace haarflow::reference
