#pragma once

#include <span>
#include <vector>

#include "kernels/api/thread_pool.hpp"

namespace haarflow {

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

}  // namespace haarflow
