// The user's density, asked at pairs of points m ± offset.
#pragma once

#include <string>
#include <vector>

#include "haarflow/error.hpp"
#include "host/black_box/base.hpp"
#include "host/black_box/plan.hpp"
#include "kernels/api/blas.hpp"

namespace haarflow::black_box {

/// What a call of the density is for. With its number and a pair's, it names each draw.
enum class Stage { kDescent = 0, kStart = 1, kEnd = 2 };

/// The weighted sums of log q - log p over some draws.
struct ObjectiveSums {
  double weight = 0;
  double total = 0;

  double mean() const { return total / weight; }
};

class Target {
 public:
  /// Both must outlive it.
  Target(const LogDensity& log_density, const Plan& plan);

  /// Asks the density at m ± C u for a batch of draws. Throws RuntimeFailure if it fails.
  ObjectiveSums sample(const Iterate& q, Stage stage, Index number);

  // Of the last batch, with g± the gradient of log p at m ± C u. Mirroring keeps m's distance from the mode out of C's
  // gradient, and the spread of q out of m's.
  blas::Matrix<const double> draws() const { return rows_of(draws_); }         ///< u.
  blas::Matrix<const double> odd_parts() const { return rows_of(odd_); }       ///< weight (g+ - g-) / 2.
  const std::vector<double>& mean_gradient() const { return mean_gradient_; }  ///< The mean of weight (g+ + g-) / 2.
  /// weight times Base::pull().
  const std::vector<double>& pulls() const { return pulls_; }

  /// Seeks the stiffest direction around m by power iteration, from the last batch. Draws alone would miss it.
  void probe(const std::vector<double>& mean);

  /// A lower bound on M, from all pairs so far.
  double observed_smoothness() const { return observed_smoothness_; }
  /// How that contradicts M, or nothing.
  std::string contradiction() const;

  /// Says `what` at the last call, then `detail`, and the contradiction if there is one.
  RuntimeFailure failure(std::string_view what, std::string_view detail) const;

 private:
  blas::Matrix<const double> rows_of(const std::vector<double>& values) const {
    return blas::dense(values.data(), plan_.pairs, plan_.dim);
  }
  void evaluate(const std::vector<double>& mean);
  void check_outputs() const;
  void observe_smoothness();

  const LogDensity& log_density_;
  const Plan& plan_;
  Base base_;
  Stage stage_ = Stage::kStart;
  Index number_ = 0;
  std::vector<double> draws_, offsets_, odd_;  ///< (pairs, dim).
  std::vector<double> weights_, pulls_;        ///< (pairs).
  std::vector<double> points_, gradients_;     ///< (pairs, 2, dim).
  std::vector<double> log_p_;                  ///< (pairs, 2).
  std::vector<double> mean_gradient_;
  double observed_smoothness_ = 0;
};

}  // namespace haarflow::black_box
