#include "haarflow/bench.hpp"

#include <fmt/format.h>

#include "haarflow/error.hpp"
#include "host/bench/measure.hpp"
#include "host/core/limits.hpp"
#include "host/core/monitor.hpp"
#include "kernels/api/blas.hpp"

namespace haarflow {
namespace {

std::vector<BenchRow> rows_of(const BenchOptions& options) {
  constexpr double kMostSeconds = 3600;
  if (!(options.seconds > 0 && options.seconds <= kMostSeconds)) {
    throw InvalidArgument(
        fmt::format("--seconds is {}, but must be above 0 and at most {}", options.seconds, kMostSeconds));
  }
  std::vector<BenchRow> rows;
  for (const Index dim : options.dim) {
    check_range(dim, kMinDim, kMaxDim, "--dim");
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
    note(monitor,
         fmt::format("OpenBLAS does not know this processor, which slows large matrices; set OPENBLAS_CORETYPE={}",
                     better));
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
