// Variational inference for a density of your own, by the three descents of Domke (2020) with sampled gradients.
//
// q is the law of m + C u, where u has mean 0 and covariance I: it is standard normal, or a standardised multivariate
// Student-t. The *objective* F is the negative ELBO, in nats, and *looseness* is F less its minimum.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "haarflow/export.hpp"
#include "haarflow/fields.hpp"
#include "haarflow/monitor.hpp"
#include "haarflow/output.hpp"

namespace haarflow {

/// Writes log p, up to a constant, and its gradient at each point. `points` and `gradients` have the shape
/// (samples, dim), row-major, and `log_p` (samples). It is called on the calling thread, and may use haarflow itself.
using LogDensity =
    std::function<void(std::span<const double> points, std::span<double> log_p, std::span<double> gradients)>;

struct BlackBoxOptions {
  std::string method = "proximal";  ///< "naive", "projected" or "proximal"; the first two need M.
  /// The step is constant in the first half. In the second it falls, and the iterates are averaged.
  /// With 0, the start is only assessed.
  std::int64_t iterations = 1000;
  /// Points in each call of the density, an even number.
  /// By default 4 (dim + 1), twice that for Student-t, and at least 32.
  std::optional<std::int64_t> samples = {};
  /// The first step size. By default 1 / M, or half of that for "projected", or 1 / 4 without M; and less in proportion
  /// if `samples` is below that multiple of dim + 1.
  std::optional<double> step = {};
  std::optional<double> degrees_of_freedom = {};  ///< Above 2, for a Student-t base; by default it is Gaussian.
  std::optional<double> rho = {};                 ///< The start is C = rho I; by default 1 / sqrt(M), or 1 without M.
  std::vector<double> mean = {};                  ///< The start's m: (dim), or empty for 0.
  std::vector<double> factor = {};                ///< The start's C, in place of `rho`: (dim, dim), lower triangular.
  /// It has converged if the estimated looseness is at most this; by default 0.01 sqrt(dim), and at most 0.1.
  std::optional<double> tolerance = {};
  std::uint64_t seed = 0;

  Fields fields() {
    return {{"method", &method},
            {"iterations", &iterations},
            {"samples", &samples},
            {"step", &step},
            {"degrees_of_freedom", &degrees_of_freedom},
            {"rho", &rho},
            {"mean", &mean},
            {"factor", &factor},
            {"tolerance", &tolerance},
            {"seed", &seed}};
  }
};

struct BlackBoxResult {
  std::vector<double> mean;  ///< m.
  std::vector<double> sd;    ///< The marginal standard deviations.
  Array factor;              ///< C: (dim, dim), lower triangular. The covariance is C Cᵀ for either base.
  double elbo = 0;           ///< Of that q, from fresh draws. It includes whatever constant log p does.
  double elbo_se = 0;        ///< Its standard error.
  /// Estimated from the gradient of F in q's own units. Far from the optimum it may be much too low.
  double looseness = 0;
  bool converged = false;
  bool worse_than_start = false;   ///< By more than the tolerance and three standard errors.
  double observed_smoothness = 0;  ///< What M must be at least, by the gradients that were seen.
  std::vector<double> objective;   ///< F before each iteration, from that iteration's draws.

  Fields fields() {
    return {{"mean", &mean},
            {"sd", &sd},
            {"factor", &factor},
            {"elbo", &elbo},
            {"elbo_se", &elbo_se},
            {"looseness", &looseness},
            {"converged", &converged},
            {"worse_than_start", &worse_than_start},
            {"observed_smoothness", &observed_smoothness},
            {"objective", &objective}};
  }
};

/// Fits q to p on the calling thread; `dim` is from 1 to 8192, and the gradient of log p is Lipschitz with the constant
/// M = `smoothness`. It warns if it has not converged, ends worse than it began, or sees gradients that contradict M.
/// Without M it starts from the mode and its curvature, and steps in q's own units, so the parameters' do not matter.
///
/// Throws InvalidArgument for a bad option. Throws RuntimeFailure, naming the iteration, if the descent diverges or the
/// density gives a number that is not finite or throws a std::exception, which is then nested in it. Cancelled passes.
HAARFLOW_API BlackBoxResult black_box_vi(const LogDensity& log_density, std::int64_t dim,
                                         std::optional<double> smoothness = {}, const BlackBoxOptions& options = {},
                                         const Monitor& monitor = {});

}  // namespace haarflow
