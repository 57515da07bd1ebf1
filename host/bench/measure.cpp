#include "host/bench/measure.hpp"

#include <algorithm>
#include <cmath>

#include "haarflow/error.hpp"
#include "host/core/device.hpp"

namespace haarflow {

double step_flop(Device& device, Index dim, Group group) {
  Backend& backend = *device.for_double_precision().parts().backend;
  const SweepShape shape = {.dim = dim, .active = dim / 2, .group = group};
  return group == Group::kUnitary ? backend.whitening<Complex>().step_flop(shape)
                                  : backend.whitening<double>().step_flop(shape);
}

double peak_rate(Device& device) {
  constexpr double kSeconds = 0.04;
  return peak_rate(*device.for_double_precision().parts().backend, kSeconds);
}

SweepSize size_to_last(double seconds, const std::function<double(const SweepSize&)>& run) {
  constexpr Index kLayers = 32;
  constexpr Index kVary = 128;
  constexpr Index kLeastLayers = 4;
  constexpr Index kLeastVary = 4;
  const auto size_of = [&](double work) {
    const auto units = static_cast<Index>(std::ceil(work));
    return SweepSize{std::clamp(units / kLayers, kLeastVary, kVary),
                     std::clamp(units / kLeastVary, kLeastLayers, kLayers),
                     std::max<Index>(units / (kLayers * kVary), 1)};
  };
  // Fixed costs make a short run look slow, so the estimate is taken from one of at least a quarter of the time.
  for (double work = kLeastLayers * kLeastVary;;) {
    const double factor = seconds / run(size_of(work));
    if (factor < 4) return size_of(work * factor);
    work *= std::min(factor / 2, 32.0);
  }
}

SweepResult sweep_of_size(Device& device, Index dim, const SweepSize& size, SweepOptions options,
                          const Monitor& monitor) {
  options.layers = size.layers;
  options.rotations = size.rotations;
  options.stop = 0;
  SweepResult result =
      sweep(device, Inputs::families({.dim = dim, .vary = size.vary, .seed = options.seed}), options, monitor);
  if (result.failed > 0 || !(result.layers[1].ratio.mean < 1)) {
    throw RuntimeFailure("a sweep on " + device.backend() + " gave a wrong answer, so its speed means nothing");
  }
  return result;
}

}  // namespace haarflow
