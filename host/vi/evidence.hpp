// The evidence of a linear regression, log p(y), as a function of its noise variance. docs/vi-method.md has the
// formula.
#pragma once

#include <span>
#include <vector>

#include "host/vi/regression.hpp"
#include "kernels/api/blas.hpp"

namespace haarflow {

/// The regression must outlive it.
class Evidence {
 public:
  /// `gram` has the lower triangle of XᵀX, and `target` is Xᵀy.
  Evidence(const Regression::Parts& data, blas::Matrix<const double> gram, std::span<const double> target);

  /// Whether some y would leave a residual. If not, the rows cannot tell noise from signal.
  bool shows_noise() const { return free_rows_ > 0; }
  /// The noise variance, from `least` on, at which the evidence is highest.
  double best_variance(double least) const;
  /// The posterior's mean under that variance.
  std::vector<double> mean(double variance) const;

 private:
  /// -2 log p(y) but for a constant, and its slope by the logarithm of the variance.
  double deviance(double variance) const;
  double slope(double variance) const;

  Index dim_;
  std::vector<double> values_;       ///< The eigenvalues of XᵀX that stand out from rounding.
  std::vector<double> vectors_;      ///< (dim, dim): a row for each eigenvalue.
  std::vector<double> projections_;  ///< Of Xᵀy on each of those.
  double free_rows_ = 0;             ///< The rows, less the rank.
  double residual_ = 0;              ///< The sum of squares that least squares leaves.
};

/// (rows): y - X m.
std::vector<double> residuals(const Regression::Parts& data, std::span<const double> mean);

}  // namespace haarflow
