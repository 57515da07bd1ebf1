// From samples to their covariance, split into correlations and variances, and on to a sweep's first factor.
#pragma once

#include "host/core/common.hpp"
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
  double condition = 0;        ///< For kIllConditioned; `factor` and `s` are then the correlation matrix's.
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

/// The first two moments of samples, in a form that cannot overflow.
struct Spread {
  std::vector<double> mean;         ///< (dim).
  std::vector<double> deviations;   ///< (dim): standard deviations with divisor n; exactly 0 for a constant column.
  std::vector<double> correlation;  ///< (dim, dim): the lower triangle, with a unit diagonal; 0 for a constant column.
};

/// Accumulates the covariance of a stream of samples, at any mean and magnitude. The bits depend on the samples and on
/// how they are cut into blocks, never on the threads.
class Moments {
 public:
  Moments(Index dim, ThreadPool& pool);

  /// The rows that suit one add(). It depends on `dim` alone.
  static Index block_rows(Index dim);

  /// Adds the first `rows` >= 1 rows of `block`, which are finite. It overwrites them, and one more row.
  void add(std::span<double> block, Index rows);
  Index count() const { return count_; }
  /// Needs count() >= 1.
  Spread finish() &&;

 private:
  void widen_units(std::span<const double> block, Index rows);
  void add_scatter(const double* block, Index rows);

  Index dim_;
  ThreadPool& pool_;
  Index count_ = 0;
  std::vector<double> origin_;   ///< The first sample. All others are taken relative to it.
  std::vector<int> exponents_;   ///< Column j is held in units of 2^exponents_[j], so that it stays below 2.
  std::vector<double> mean_;     ///< Relative to the origin.
  std::vector<double> scatter_;  ///< (dim, dim), the lower triangle of sum (x - mean)(x - mean)*.
};

/// A column is dependent if others leave no more than this share of its variance unexplained.
inline constexpr double kDependent = 1e-10;

/// The columns, ascending, that a pivoted Cholesky factorisation takes before all the others are dependent on them.
/// `correlation` has shape (dim, dim) and a unit diagonal; only its lower triangle is used.
std::vector<Index> independent_columns(std::span<const double> correlation, Index dim);

}  // namespace haarflow
