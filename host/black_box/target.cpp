#include "host/black_box/target.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <exception>
#include <numeric>

namespace haarflow::black_box {
namespace {

constexpr int kProbeRounds = 12;
/// The relative error allowed for in the density's points and gradients, which may be in single precision.
constexpr double kRounding = 1e-5;

double squares_of(const double* x, Index size) { return std::inner_product(x, x + size, x, 0.0); }

std::string format_point(std::span<const double> point) {
  constexpr std::size_t kShown = 6;
  return fmt::format("({:.6g}{})", fmt::join(point.first(std::min(point.size(), kShown)), ", "),
                     point.size() > kShown ? ", ..." : "");
}

}  // namespace

Target::Target(const LogDensity& log_density, const Plan& plan)
    : log_density_(log_density),
      plan_(plan),
      base_(plan.dim, plan.degrees_of_freedom, plan.seed),
      draws_(plan.pairs * plan.dim),
      offsets_(draws_.size()),
      odd_(draws_.size()),
      weights_(plan.pairs),
      pulls_(plan.pairs),
      points_(2 * draws_.size()),
      gradients_(points_.size()),
      log_p_(2 * plan.pairs),
      mean_gradient_(plan.dim) {}

ObjectiveSums Target::sample(const Iterate& q, Stage stage, Index number) {
  const Index dim = plan_.dim;
  stage_ = stage;
  number_ = number;
  for (Index pair = 0; pair < plan_.pairs; ++pair) {
    weights_[pair] = base_.draw({static_cast<Index>(stage), number, pair}, std::span(draws_).subspan(pair * dim, dim));
  }
  blas::gemm(1, draws(), blas::Op::kPlain, blas::dense(q.factor.data(), dim, dim), blas::Op::kAdjoint, 0,
             blas::dense(offsets_.data(), plan_.pairs, dim));
  evaluate(q.mean);

  // With log q at the draws in place of the entropy, the noise vanishes as q nears p.
  ObjectiveSums sums;
  const double log_det = q.log_det();
  std::ranges::fill(mean_gradient_, 0);
  for (Index pair = 0; pair < plan_.pairs; ++pair) {
    const double weight = weights_[pair];
    const double squares = squares_of(&draws_[pair * dim], dim);
    sums.weight += weight;
    sums.total += weight * (base_.log_density(squares) - log_det - (log_p_[2 * pair] + log_p_[2 * pair + 1]) / 2);
    pulls_[pair] = weight * base_.pull(squares);
    const double* plus = &gradients_[2 * pair * dim];
    const double* minus = plus + dim;
    for (Index k = 0; k < dim; ++k) {
      odd_[pair * dim + k] = weight / 2 * (plus[k] - minus[k]);
      mean_gradient_[k] += weight / 2 * (plus[k] + minus[k]);
    }
  }
  for (double& sum : mean_gradient_) sum /= static_cast<double>(plan_.pairs);
  return sums;
}

void Target::probe(const std::vector<double>& mean) {
  const Index dim = plan_.dim;
  offsets_ = draws_;
  for (int round = 0; round < kProbeRounds; ++round) {
    for (Index pair = 0; pair < plan_.pairs; ++pair) {
      // The best q is at least 1 / sqrt(M) wide in every direction.
      const std::span offset = std::span(offsets_).subspan(pair * dim, dim);
      const double length = std::sqrt(squares_of(offset.data(), dim)) * std::sqrt(plan_.smoothness);
      for (double& x : offset) x = std::isnormal(length) ? x / length : 0;
    }
    evaluate(mean);
    for (Index pair = 0; pair < plan_.pairs; ++pair) {
      const double* plus = &gradients_[2 * pair * dim];
      std::transform(plus, plus + dim, plus + dim, &offsets_[pair * dim], std::minus());
    }
  }
}

void Target::evaluate(const std::vector<double>& mean) {
  const Index dim = plan_.dim;
  for (Index pair = 0; pair < plan_.pairs; ++pair) {
    for (Index k = 0; k < dim; ++k) {
      points_[2 * pair * dim + k] = mean[k] + offsets_[pair * dim + k];
      points_[(2 * pair + 1) * dim + k] = mean[k] - offsets_[pair * dim + k];
    }
  }
  std::ranges::fill(log_p_, kNaN);  // So that what the density leaves out is noticed.
  std::ranges::fill(gradients_, kNaN);
  try {
    log_density_(points_, log_p_, gradients_);
  } catch (const Cancelled&) {
    throw;
  } catch (const std::exception& error) {
    std::throw_with_nested(failure("log_density failed", error.what()));
  }
  check_outputs();
  observe_smoothness();
}

void Target::check_outputs() const {
  const Index dim = plan_.dim;
  for (Index point = 0; point < std::ssize(log_p_); ++point) {
    const double* gradient = &gradients_[point * dim];
    const Index k = std::find_if(gradient, gradient + dim, [](double x) { return !is_finite(x); }) - gradient;
    if (is_finite(log_p_[point]) && k == dim) continue;
    const std::string what = is_finite(log_p_[point]) ? fmt::format("entry {} of the gradient is {}", k, gradient[k])
                                                      : fmt::format("log p is {}", log_p_[point]);
    throw failure(
        "log_density failed",
        fmt::format("{} at point {}, {}. Both must be finite everywhere: avoid overflow far from the mode, and "
                    "transform a bounded parameter to the whole line",
                    what, point, format_point(std::span(points_).subspan(point * dim, dim))));
  }
}

void Target::observe_smoothness() {
  const Index dim = plan_.dim;
  for (Index first = 0; first < std::ssize(points_); first += 2 * dim) {
    double rise = 0;
    double run = 0;
    for (Index k = first; k < first + dim; ++k) {
      rise += abs2(gradients_[k] - gradients_[k + dim]);
      run += abs2(points_[k] - points_[k + dim]);
    }
    const double slope = (std::sqrt(rise) - kRounding * std::sqrt(squares_of(&gradients_[first], 2 * dim))) /
                         (std::sqrt(run) + kRounding * std::sqrt(squares_of(&points_[first], 2 * dim)));
    if (is_finite(slope)) observed_smoothness_ = std::max(observed_smoothness_, slope);
  }
}

std::string Target::contradiction() const {
  if (observed_smoothness_ <= plan_.smoothness) return {};
  return fmt::format(
      "smoothness is {:.6g}, but the gradients show that it is at least {:.6g}; raise it, or the steps are too long "
      "and the guarantees do not hold",
      plan_.smoothness, observed_smoothness_);
}

RuntimeFailure Target::failure(std::string_view what, std::string_view detail) const {
  std::string when = fmt::format("in iteration {}", number_);
  if (stage_ == Stage::kStart) when = "before iteration 0, at the start";
  if (stage_ == Stage::kEnd) when = fmt::format("after all {} iterations, at the result", plan_.iterations);
  std::string message = fmt::format("{} {}: {}", what, when, detail);
  if (const std::string hint = contradiction(); !hint.empty()) message += ". Also, " + hint;
  return RuntimeFailure(message);
}

}  // namespace haarflow::black_box
