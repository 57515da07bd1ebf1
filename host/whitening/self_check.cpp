#include "host/whitening/self_check.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "haarflow/error.hpp"
#include "host/core/monitor.hpp"
#include "kernels/api/buffer.hpp"
#include "kernels/api/factories.hpp"

namespace haarflow {
namespace {

constexpr Index kLargestDim = 256;
constexpr Index kLayers = 2;
constexpr double kTolerance = 1e-8;

/// One spectrum near the identity and one far from it, so that both forms of Theorem 1 run.
constexpr double kLogConditions[] = {0.01, 8};

/// S after each layer and the bounds of the last, as shares of the input's S.
template <class T>
std::vector<double> try_kernels(Backend& backend, SweepShape shape) {
  shape.inputs = std::ssize(kLogConditions);
  shape.rotations = 1;
  std::vector<double> spectra;
  std::vector<double> initial_s;
  const auto dim = static_cast<double>(shape.dim);
  for (const double log_condition : kLogConditions) {
    const double step = log_condition / dim;
    const double mean = std::expm1(log_condition) / std::expm1(step) / dim;
    for (Index i = 0; i < shape.dim; ++i) spectra.push_back(std::exp(step * static_cast<double>(i)) / mean);
    initial_s.push_back(dim * (std::log(mean) - step * (dim - 1) / 2) / 2);
  }
  const Buffer<double> resident_spectra(backend, spectra);
  const Buffer<double> resident_s(backend, initial_s);
  const Buffer<double> s(backend, kLayers * shape.inputs);
  const Buffer<double> bounds(backend, shape.bounds ? kBoundKinds * s.size() : 0);
  const auto chunk = backend.whitening<T>().make_chunk(
      {.shape = shape, .stop = -1, .initial_s = resident_s.view(), .spectra = resident_spectra.view()},
      {shape.inputs, kLayers});
  chunk->start(0, shape.inputs);
  chunk->advance({.layers = kLayers, .last = true, .s = s.view(), .bounds = bounds.view()});
  std::vector<double> values = s.read();
  const std::vector<double> more = bounds.read();
  values.insert(values.end(), more.end() - std::ssize(more) / kLayers, more.end());
  for (Index i = 0; i < std::ssize(values); ++i) values[i] /= initial_s[i % shape.inputs];
  return values;
}

}  // namespace

void check_kernels(Device::Parts& device, const SweepShape& shape, const Monitor& monitor) {
  SweepShape trial = shape;
  if (trial.source == RotationSource::kReplayed) trial.source = RotationSource::kShared;
  if (trial.inputs == 1) trial.source = RotationSource::kIndependent;  // As the kernels see it.
  const std::array<Index, 5> key = {trial.dim, trial.active, static_cast<Index>(trial.source),
                                    static_cast<Index>(trial.group), Index{trial.bounds}};
  if (trial.dim > kLargestDim || device.checked_kernels.contains(key)) return;

  const auto run = trial.group == Group::kUnitary ? try_kernels<Complex> : try_kernels<double>;
  const std::unique_ptr<Backend> judge = make_cpu_backend(device.pool);
  judge->fall_back();
  const std::vector<double> expected = run(*judge, trial);
  const auto agrees = [&] {
    return std::ranges::equal(run(*device.backend, trial), expected,
                              [](double a, double b) { return std::abs(a - b) <= kTolerance; });
  };
  if (!agrees()) {
    const std::string where =
        fmt::format("{} ({}) at dimension {}", device.backend->id(), device.backend->name(), trial.dim);
    if (!device.backend->fall_back() || !agrees()) {
      throw RuntimeFailure(
          fmt::format("the kernels give wrong results on {}; choose another --backend, and please report this", where));
    }
    warn(monitor,
         fmt::format("the fast kernels give wrong results on {}, so the slower plain ones are used; please report this",
                     where));
  }
  device.checked_kernels.insert(key);
}

}  // namespace haarflow
