// From a covariance, split into correlations and variances, to the factor that a sweep starts from.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "kernels/api/backend.hpp"
#include "kernels/api/blas.hpp"
#include "kernels/api/thread_pool.hpp"

namespace haarflow {

enum class Defect {
  kNone,
  kBadPivot,        ///< The Cholesky factorisation broke down: indefinite, or singular to working precision.
  kSingular,        ///< The correlation matrix has lambda_min <= D 2^-52 lambda_max.
  kIllConditioned,  ///< The covariance's condition number is above kMaxCondition.
};

template <class T>
struct Factorization {
  Defect defect = Defect::kNone;
  Index pivot = 0;             ///< For kBadPivot: the pivot, from 1.
  double condition = 0;        ///< For kIllConditioned: a lower bound.
  std::vector<T> factor = {};  ///< For kNone: L, lower triangular, with tr L L* = D.
  double s = 0;                ///< For kNone: the non-Standardness of L L*.
};

/// 1/2 log(det Diag Σ / det Σ) for Σ = F F*, F lower triangular, without cancellation. The rows' scales do not matter.
template <class T>
double correlation_part(blas::Matrix<const T> f);

/// Always factors on the CPU, so that every back end starts from the same bits.
class Factorizer {
 public:
  /// The D x D matrices that factor() holds at once, beside its argument.
  static constexpr int kWorkMatrices = 3;

  Factorizer();

  /// `correlation` is finite, with a unit diagonal; only its lower triangle is used. `variances` are finite, in any
  /// common unit. A pivot of the correlation matrix at or below `min_pivot` counts as kBadPivot.
  template <class T>
  Factorization<T> factor(std::span<const T> correlation, std::vector<double> variances, double min_pivot = 0);

 private:
  ThreadPool pool_{1};
  std::unique_ptr<Backend> backend_;
};

}  // namespace haarflow
