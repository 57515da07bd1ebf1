// A regression model, its optimum, and the checks of its descents.
#pragma once

#include "host/core/device.hpp"
#include "host/vi/regression.hpp"
#include "kernels/api/blas.hpp"
#include "kernels/api/vi.hpp"
#include "kernels/common/vi/member.hpp"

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

struct Optimum {
  double objective = 0;
  std::vector<double> mean;
  std::vector<double> factor;  ///< (dim, dim), lower triangular.
  std::vector<double> mode;    ///< Of the posterior.
};

/// Minimises F, through one member of the batch. If the gradient has not fallen to 1e-13 M after `cap` iterations, it
/// warns by how much F may be too high, or throws RuntimeFailure if that is more than 1e-9.
Optimum find_optimum(ViBatch& batch, const RegressionModel& model, const Monitor& monitor, Index cap = 10'000);

/// Fills in the optimum, the posterior and both theorems.
void describe_optimum(const Optimum& optimum, const RegressionModel& model, ViResult& result);

/// The first time that a card meets a kind of model, compares a few steps of each method on a small regression with the
/// CPU's. Throws RuntimeFailure if they differ.
void check_vi_kernels(Device::Parts& device, bool logistic);

/// write_vi(), but for the figures.
decltype(write_vi) vi_into_folder;

/// Throws InvalidArgument for any other name.
ViMethod method_named(std::string_view name);

inline constexpr std::string_view kConverged = "converged";
inline constexpr std::string_view kNotConverged = "not converged";
inline constexpr std::string_view kWorseThanStart = "worse than start";
inline constexpr std::string_view kFailed = "failed";
inline constexpr std::array kVerdicts = {kConverged, kNotConverged, kWorseThanStart, kFailed};

}  // namespace haarflow
