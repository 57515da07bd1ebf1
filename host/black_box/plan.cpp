#include "host/black_box/plan.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "haarflow/error.hpp"
#include "host/core/limits.hpp"

namespace haarflow::black_box {
namespace {

constexpr Index kMaxIterations = 1'000'000'000;
constexpr Index kMaxSamples = Index{1} << 30;
constexpr Index kFewestDefaultSamples = 32;
constexpr double kMaxDegreesOfFreedom = 1e6;  // Beyond it the density's constant loses digits.

void require(bool holds, std::string_view option, double value, std::string_view wanted) {
  if (!holds) throw InvalidArgument(fmt::format("{} is {}, but must be {}", option, value, wanted));
}

double positive(std::string_view option, double value) {
  require(std::isnormal(value) && value > 0, option, value, "positive and finite");
  return value;
}

Method method_of(const std::string& name) {
  if (name == "naive") return Method::kNaive;
  if (name == "projected") return Method::kProjected;
  if (name == "proximal") return Method::kProximal;
  throw InvalidArgument(fmt::format("method is '{}', but must be naive, projected or proximal", name));
}

std::vector<double> given_or_zeros(std::string_view option, const std::vector<double>& values, Index size) {
  if (values.empty()) return std::vector<double>(size);
  if (std::ssize(values) != size) {
    throw InvalidArgument(fmt::format("{} has {} elements, but needs {} at this dim", option, values.size(), size));
  }
  const std::string element = fmt::format("an element of {}", option);
  for (const double x : values) require(is_finite(x), element, x, "finite");
  return values;
}

Iterate start_of(const Plan& plan, const BlackBoxOptions& options) {
  const Index dim = plan.dim;
  if (options.rho && !options.factor.empty()) throw InvalidArgument("rho and factor both set the start; give one");
  const double rho = options.rho.value_or(1 / std::sqrt(plan.smoothness));
  require(rho >= 0 && is_finite(rho), "rho", rho, "finite and at least 0");
  Iterate start{given_or_zeros("mean", options.mean, dim), given_or_zeros("factor", options.factor, dim * dim)};
  for (Index i = 0; i < dim; ++i) {
    double* row = &start.factor[i * dim];
    if (options.factor.empty()) row[i] = rho;
    if (std::any_of(row + i + 1, row + dim, [](double x) { return x != 0; })) {
      throw InvalidArgument(fmt::format(
          "factor is not lower triangular in row {}; give the Cholesky factor of the start's covariance", i));
    }
    if (row[i] == 0 && plan.method == Method::kNaive) {
      throw InvalidArgument(
          "naive descent cannot start with a zero on C's diagonal; raise rho or mend factor, or take "
          "the method projected or proximal");
    }
  }
  start.make_diagonal_positive();
  return start;
}

}  // namespace

double Iterate::log_det() const {
  double sum = 0;
  for (Index i = 0; i < dim(); ++i) sum += std::log(factor[i * dim() + i]);
  return sum;
}

void Iterate::make_diagonal_positive() {
  for (Index j = 0; j < dim(); ++j) {
    if (factor[j * dim() + j] >= 0) continue;
    for (Index i = j; i < dim(); ++i) factor[i * dim() + j] *= -1;
  }
}

Plan make_plan(Index dim, double smoothness, const BlackBoxOptions& options) {
  check_range(dim, 1, kMaxDim, "dim");
  check_range(options.iterations, 0, kMaxIterations, "iterations");
  if (const std::optional<double> nu = options.degrees_of_freedom) {
    require(*nu > 2 && *nu <= kMaxDegreesOfFreedom, "degrees_of_freedom", *nu,
            "above 2, so that the base has a covariance, and at most 1e6; leave it out for a Gaussian base");
  }
  // On -log p = M |z|² / 2, a step of 1 / M multiplies C by I - mean(u uᵀ), and so its expected square by
  // (dim + 1) / pairs. These samples make that 1 / 2. Student-t's weighted draws have up to twice the variance.
  const Index steady_samples = (options.degrees_of_freedom ? 8 : 4) * (dim + 1);
  const Index samples = options.samples.value_or(std::max(steady_samples, kFewestDefaultSamples));
  check_range(samples, 2, kMaxSamples, "samples");
  require(samples % 2 == 0, "samples", static_cast<double>(samples), "even, as the points come in mirrored pairs");
  const auto side = static_cast<double>(dim);
  const double doubles = (4 * side + 3) * static_cast<double>(samples) + 13 * side * side;
  check_fits_in_memory(sizeof(double) * (doubles + 2 * static_cast<double>(options.iterations)), "the descent",
                       "lower samples, dim or iterations");

  Plan plan;
  plan.dim = dim;
  plan.smoothness = positive("smoothness", smoothness);
  plan.method = method_of(options.method);
  plan.iterations = options.iterations;
  plan.pairs = samples / 2;
  const double share = std::min(1.0, static_cast<double>(samples) / static_cast<double>(steady_samples));
  const double full_step = (plan.method == Method::kProjected ? 0.5 : 1) / smoothness;
  plan.step = positive("step", options.step.value_or(share * full_step));
  plan.degrees_of_freedom = options.degrees_of_freedom;
  plan.tolerance = positive("tolerance", options.tolerance.value_or(std::min(0.01 * std::sqrt(side), 0.1)));
  plan.seed = options.seed;
  plan.start = start_of(plan, options);
  return plan;
}

}  // namespace haarflow::black_box
