#pragma once

#include <vector>

#include "haarflow/monitor.hpp"
#include "host/vi/regression.hpp"
#include "kernels/api/thread_pool.hpp"
#include "kernels/api/vi.hpp"

namespace haarflow {

/// A regression as the kernels take it, and its constants. The regression must outlive it.
class RegressionModel {
 public:
  /// Throws InvalidArgument if its matrices cannot fit in memory.
  RegressionModel(const Regression& regression, ThreadPool& pool, const Monitor& monitor = {});

  Index dim() const { return data_.dim; }
  double smoothness() const { return smoothness_; }
  double convexity() const { return convexity_; }
  double noise_variance() const { return noise_variance_; }
  /// (dim): the kernels work on m less this.
  const std::vector<double>& origin() const { return origin_; }
  ViProblem problem(Index capacity) const;

 private:
  /// From XᵀX, Xᵀy and yᵀy, and the least and the greatest eigenvalue of the first.
  void set_up_linear(std::span<const double> sums, double lowest, double highest, const Monitor& monitor);

  const Regression::Parts& data_;
  std::vector<double> precision_, target_;  ///< Of a linear model.
  std::vector<double> origin_;
  double noise_variance_ = kNaN;
  double smoothness_ = 0;
  double convexity_ = 1;
  double constant_ = 0;
};

}  // namespace haarflow
