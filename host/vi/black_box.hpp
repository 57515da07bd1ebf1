#pragma once

#include "haarflow/black_box.hpp"
#include "haarflow/device.hpp"
#include "host/core/common.hpp"
#include "kernels/api/blas.hpp"
#include "kernels/common/random.hpp"
#include "kernels/common/vi/member.hpp"

namespace haarflow::black_box {

/// m, and C, which is lower triangular and has no negative entry on its diagonal.
struct Iterate {
  std::vector<double> mean;
  std::vector<double> factor;

  Index dim() const { return std::ssize(mean); }
  double log_det() const;
  /// Negates the columns of C that have a negative diagonal. The base is spherical, so q stays as it is.
  void make_diagonal_positive();
};

/// The checked options, with every default settled.
struct Plan {
  Index dim = 0;
  std::optional<double> smoothness;
  ViMethod method = ViMethod::kProximal;
  Index iterations = 0;
  Index pairs = 0;  ///< Half the samples: each draw u also serves as -u.
  double step = 0;
  std::optional<double> degrees_of_freedom;
  double tolerance = 0;
  std::uint64_t seed = 0;
  Iterate start;
};

/// Laplace's approximation: the mode that a search from the plan's start reaches, and the curvature there. Throws
/// RuntimeFailure if the density fails, or has no mode.
Iterate find_mode(const LogDensity& log_density, const Plan& plan, const Monitor& monitor);

/// The law of u: standard normal, or u = r n with n standard normal and r² = (nu - 2) / chi²(nu). Both are spherical,
/// with covariance I.
class Base {
 public:
  Base(Index dim, std::optional<double> degrees_of_freedom, std::uint64_t seed);

  /// Writes the draw with this name, and returns its importance weight, which is 1 for the Gaussian.
  ///
  /// A smooth log p may grow like r², which has no variance for nu <= 4 and few moments beyond. So half of Student-t's
  /// radii come from chi²(nu - 2), whose density is r² times that of chi²(nu). The weight 2 / (1 + r²) undoes that, and
  /// bounds both itself and its product with r².
  double draw(StreamId id, std::span<double> u) const;

  /// log q(u), from |u|².
  double log_density(double squares) const;
  /// The gradient of log q(u) is -pull(|u|²) u.
  double pull(double squares) const;

 private:
  double dim_;
  std::optional<double> nu_;
  std::uint64_t seed_;
  double log_peak_;
};

// The user's density, asked at pairs of points m ± offset.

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
  /// The gradient of the ELBO in q's own units: overwrites `shift` with -Cᵀ ∇_m l, and the lower triangle of `spread`,
  /// (dim, dim), with the symmetric part of I - Cᵀ ∇_C l.
  void natural_gradient(const Iterate& q, std::vector<double>& shift, std::vector<double>& spread) const;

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
  std::vector<double> weights_, pulls_;        ///< (pairs); a pull is times its weight.
  std::vector<double> points_, gradients_;     ///< (pairs, 2, dim).
  std::vector<double> log_p_;                  ///< (pairs, 2).
  std::vector<double> mean_gradient_;
  double observed_smoothness_ = 0;
};

/// How good a q is, from draws that played no part in finding it.
struct Assessment {
  double objective = 0;
  double standard_error = 0;
  double looseness = 0;
};

/// It also probes the smoothness around q's mean. The start gets fewer draws than the end.
Assessment assess(Target& target, const Plan& plan, const Iterate& q, Stage stage, const Monitor& monitor);

}  // namespace haarflow::black_box
