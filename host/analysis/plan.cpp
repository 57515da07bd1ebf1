#include "host/analysis/plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "host/core/limits.hpp"
#include "host/core/monitor.hpp"
#include "host/core/s_floor.hpp"
#include "host/inputs/factorizer.hpp"

namespace haarflow {
namespace {

constexpr double kNegligible = 0.01;  ///< Nats.

Inputs only_one(const Inputs& inputs) {
  if (inputs.count() == 1) return inputs;
  if (!inputs.parts().source) {
    throw InvalidArgument(fmt::format(
        "analyze takes one input, and there are {}; give --data FILE, --covariance FILE or --spectra FILE, or one "
        "built-in spectrum with --family NAME --vary 1",
        inputs.count()));
  }
  const bool spectra = !inputs.parts().spectra.empty();
  throw InvalidArgument(fmt::format("{}: holds {} {}, and analyze takes one input; {}use `haarflow sweep` for many",
                                    inputs.parts().source->path, inputs.count(), spectra ? "spectra" : "covariances",
                                    spectra ? "if the rows are samples, give it as --data; otherwise " : ""));
}

double noise_floor(const Inputs& inputs) {
  const std::optional<Index> samples = inputs.parts().first.samples;
  return samples ? s_floor_of(static_cast<double>(inputs.dim()), static_cast<double>(*samples)) : kNaN;
}

double checked_target(std::optional<double> target, double s_floor) {
  if (!target) return std::fmax(kNegligible, s_floor);
  if (!(*target >= kLowestStop) || std::isinf(*target)) {
    throw InvalidArgument(
        fmt::format("--target is {}, but must be auto, or finite and at least {:g}", *target, kLowestStop));
  }
  return *target;
}

/// The correlation matrix: its factor is the covariance's with every row scaled to unit length.
Inputs after_actnorm(const Inputs& inputs) {
  const Index dim = inputs.dim();
  check_fits_in_memory(static_cast<double>(dim * dim) * (inputs.is_complex() ? sizeof(Complex) : sizeof(double)),
                       "the correlation matrix", "give fewer columns");
  auto parts = std::make_shared<Inputs::Parts>(inputs.parts());
  std::visit(
      [&](auto& values) {
        const auto l = blas::dense(values.data(), dim, dim);
        parts->s = {correlation_part(blas::read(l))};
        for (Index i = 0; i < dim; ++i) {
          double square = 0;
          for (Index j = 0; j <= i; ++j) square += abs2(l(i, j));
          for (Index j = 0; j <= i; ++j) l(i, j) = l(i, j) / std::sqrt(square);
        }
      },
      parts->factors);
  return Inputs(std::move(parts));
}

SweepOptions sweep_options(const AnalyzeOptions& options, Index dim, double target) {
  return {.layers = options.layers,
          .rotations = options.rotations.value_or(dim > 256 ? 4 : 32),
          .active = options.active,
          .group = options.group,
          .stop = target,
          .seed = options.seed,
          .keep_trajectories = true,
          .no_bounds = true};
}

}  // namespace

AnalysisPlan::AnalysisPlan(const Inputs& given_inputs, const AnalyzeOptions& options, const Monitor& monitor)
    : inputs(only_one(given_inputs)),
      s_floor(noise_floor(inputs)),
      target(checked_target(options.target, s_floor)),
      actnorm(!options.no_actnorm && inputs.parts().spectra.empty()),
      sweep(actnorm ? after_actnorm(inputs) : inputs, sweep_options(options, inputs.dim(), target)) {
  if (!options.no_actnorm && !actnorm) {
    warn(monitor,
         "a spectrum has no columns to scale, so it is analysed as with --no-actnorm; for the effect of an ActNorm, "
         "give --data or --covariance");
  }
  if (target < s_floor) {
    warn(monitor, fmt::format("--target {:g} is below {:.3g}, the S that {} samples of pure noise show; blocks past "
                              "that fit this sample's noise, and do not whiten new data further",
                              target, s_floor, *given().samples));
  } else if (target < kNegligible) {
    warn(monitor, fmt::format("--target {:g} is below the {:g} nats of auto; blocks past that hardly change a loss",
                              target, kNegligible));
  }
}

std::vector<double> AnalysisPlan::scale() const {
  const std::vector<double>& deviations = given().deviations;
  const double largest = std::ranges::max(deviations);
  double squares = 0;
  for (const double deviation : deviations) squares += abs2(deviation / largest);
  const double common = largest * std::sqrt(squares / static_cast<double>(inputs.dim()));

  std::vector<double> factors(inputs.dim());
  for (Index j = 0; j < inputs.dim(); ++j) factors[j] = 1 / (actnorm ? deviations[j] : common) / given().units[j];
  return factors;
}

}  // namespace haarflow
