#include "host/bench/measure.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "haarflow/error.hpp"
#include "host/core/device.hpp"
#include "kernels/api/buffer.hpp"

namespace haarflow {

double step_flop(Index dim, Group group) { return 1.83 * std::pow(dim, 3) * (group == Group::kUnitary ? 4 : 1); }

double dgemm_rate(Device& device) {
  constexpr int kTries = 3;
  Backend& backend = *device.parts().backend;
  const auto [side, count] = backend.best_products();
  std::vector<double> a(side * side);
  for (Index i = 0; i < side * side; ++i) a[i] = static_cast<double>(i * i % 1021) / 509 - 1;
  const Buffer<double> matrix(backend, a);
  const Buffer<double> products(backend, count * side * side);
  double best = INFINITY;
  for (int i = 0; i <= kTries; ++i) {  // The first one warms up.
    const double seconds = seconds_of([&, shape = Products{side, count}] {
      backend.square(shape, matrix.data(), products.data());
      backend.wait();
    });
    if (i > 0) best = std::min(best, seconds);
  }
  double found = 0;
  products.read({&found, 1});
  double corner = 0;
  for (Index k = 0; k < side; ++k) corner += a[k] * a[k * side];
  if (!(std::abs(found - corner) < 1e-9)) throw RuntimeFailure("the matrix product on " + backend.id() + " is wrong");
  return 2 * std::pow(side, 3) * static_cast<double>(count) / best;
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
