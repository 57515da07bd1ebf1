#include "haarflow/bench.hpp"
#include "host/core/device.hpp"
#include "host/whitening/bench.hpp"
#include "kernels/api/blas.hpp"

namespace haarflow {

double step_flop(Device& device, Index dim, Group group) {
  Backend& backend = *device.for_double_precision().parts().backend;
  const SweepShape shape = {.dim = dim, .active = dim / 2, .group = group};
  return group == Group::kUnitary ? backend.whitening<Complex>().step_flop(shape)
                                  : backend.whitening<double>().step_flop(shape);
}

double peak_rate(Device& device) {
  constexpr double kSeconds = 0.04;
  const Device::Parts& parts = device.for_double_precision().parts();
  double rate = peak_rate(*parts.backend, kSeconds);
  for (const Device& other : parts.other_cards) rate += peak_rate(*other.parts().backend, kSeconds);
  return rate;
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
    fail_with("a sweep on {} gave a wrong answer, so its speed means nothing", device.backend());
  }
  return result;
}

namespace {

std::vector<BenchRow> rows_of(const BenchOptions& options) {
  constexpr double kMostSeconds = 3600;
  check_value(options.seconds > 0 && options.seconds <= kMostSeconds, "⟨seconds⟩", options.seconds,
              fmt::format("above 0 and at most {}", kMostSeconds));
  std::vector<BenchRow> rows;
  for (const Index dim : options.dim) {
    check_range(dim, kMinDim, kMaxDim, "⟨dim⟩");
    rows.push_back({.dim = dim});
  }
  if (!rows.empty()) return rows;
  return {{.dim = 16},
          {.dim = 32},
          {.dim = 48},
          {.dim = 64},
          {.dim = 128},
          {.dim = 48, .bounds = true},
          {.dim = 48, .independent = true},
          {.dim = 48, .group = Group::kUnitary}};
}

}  // namespace

BenchResult bench(Device& device, const BenchOptions& options, const Monitor& monitor) {
  BenchResult result{.rows = rows_of(options)};
  if (const char* better = blas::better_core_type();
      better != nullptr && device.for_double_precision().backend() == "cpu") {
    note(monitor, "OpenBLAS does not know this processor, which slows large matrices; set OPENBLAS_CORETYPE={}",
         better);
  }
  for (Index done = 0; BenchRow & row : result.rows) {
    const Progress progress{"sweep(s)", done++, std::ssize(result.rows)};
    const Monitor inner{[&](const Progress&) { return !monitor.progress || monitor.progress(progress); },
                        monitor.warning};
    const auto run = [&](const SweepSize& size) {
      return sweep_of_size(
          device, row.dim, size,
          {.group = row.group, .independent = row.independent, .seed = options.seed, .no_bounds = !row.bounds}, inner);
    };
    run({1, 2, 1});  // Loads and checks the kernels.
    const SweepResult timed =
        run(size_to_last(options.seconds, [&](const SweepSize& size) { return run(size).seconds; }));
    row.steps = timed.steps;
    row.steps_per_second = static_cast<double>(timed.steps) / timed.seconds;
    row.gflops = row.steps_per_second * step_flop(device, row.dim, row.group) / 1e9;
    // After each sweep, so that a moment at which the machine is busy cannot lower it.
    result.peak_gflops = std::max(result.peak_gflops, peak_rate(device) / 1e9);
  }
  for (BenchRow& row : result.rows) row.share_of_peak = row.gflops / result.peak_gflops;
  report(monitor, {"sweep(s)", std::ssize(result.rows), std::ssize(result.rows)});
  return result;
}

}  // namespace haarflow
