#include "host/whitening/self_check.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "host/core/first_use.hpp"
#include "kernels/api/buffer.hpp"

namespace haarflow {
namespace {

/// From here on, every back end takes the kernels that it takes at any larger size.
constexpr Index kLargestDim = 384;
constexpr double kTolerance = 1e-8;

/// Near the identity, far from it, and past what Cholesky and an eigensolver are trusted with.
constexpr std::array kLogConditions = {0.01, 8.0, 40.0};

/// S after each layer and the bounds of the last, as shares of the input's S. The last layer has a call of its own, so
/// that it starts from stored factors.
template <class T>
std::vector<Reading> try_kernels(Backend& backend, SweepShape shape) {
  const bool is_cheap = shape.dim <= 128;
  const Index layers = is_cheap ? 3 : 2;
  shape.inputs = std::ssize(kLogConditions) * (is_cheap ? 3 : 1);  // Nine fill the widest SIMD group.
  shape.rotations = 1;
  std::vector<double> spectra;
  std::vector<double> initial_s;
  for (Index input = 0; input < shape.inputs; ++input) {
    const double log_condition =
        kLogConditions[input % kLogConditions.size()] * (1 - 0.01 * static_cast<double>(input));
    initial_s.push_back(add_trial_spectrum(shape.dim, log_condition, spectra));
  }
  const Buffer<double> resident_spectra(backend, spectra);
  const Buffer<double> resident_s(backend, initial_s);
  const Buffer<double> s(backend, layers * shape.inputs);
  const Buffer<double> bounds(backend, shape.bounds ? kBoundKinds * s.size() : 0);
  const auto chunk = backend.whitening<T>().make_chunk(
      {.shape = shape, .stop = -1, .initial_s = resident_s.view(), .spectra = resident_spectra.view()},
      {shape.inputs, layers});
  chunk->start(0, shape.inputs);
  for (const auto& [first, end] : {std::pair{Index{0}, layers - 1}, {layers - 1, layers}}) {
    const auto part = [&, from = first, to = end](const Buffer<double>& all) {
      return View<double>{all.data() + all.size() / layers * from, all.size() / layers * (to - from)};
    };
    chunk->advance({first, end - first, end == layers, part(s), part(bounds)});
  }
  std::vector<double> values = s.read();
  const std::vector<double> more = bounds.read();
  values.insert(values.end(), more.end() - std::ssize(more) / layers, more.end());
  std::vector<Reading> readings(values.size());
  for (Index i = 0; i < std::ssize(values); ++i)
    readings[i] = {{values[i] / initial_s[i % shape.inputs]}, 0, kTolerance};
  return readings;
}

}  // namespace

void check_kernels(Device::Parts& device, const SweepShape& shape, const Monitor& monitor) {
  SweepShape trial = shape;
  trial.dim = std::min(shape.dim, kLargestDim);
  trial.active = std::max<Index>(shape.active * trial.dim / shape.dim, 1);
  if (trial.source == RotationSource::kReplayed) trial.source = RotationSource::kShared;
  if (trial.inputs == 1) trial.source = RotationSource::kIndependent;  // As the kernels see it.
  const auto run = trial.group == Group::kUnitary ? try_kernels<Complex> : try_kernels<double>;
  check_first_use(
      device,
      fmt::format("sweeps at dimension {} with {} active, {} {} rotations and {}bounds", trial.dim, trial.active,
                  trial.source == RotationSource::kShared ? "shared" : "independent", name_of(trial.group),
                  trial.bounds ? "" : "no "),
      [&](Backend& backend) { return run(backend, trial); }, monitor);
}

}  // namespace haarflow
