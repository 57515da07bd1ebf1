// sweep() and haar(), called as a library.
#include <cmath>

#include "bench/bench.hpp"
#include "tests/reference/whitening.hpp"

namespace haarflow::bench {
namespace {

/// Compares the first step of one trajectory with the textbook formula.
void check_a_step(Index dim, SweepOptions options) {
  std::vector<double> spectrum(dim);
  for (Index i = 0; i < dim; ++i) spectrum[i] = 1.0 + static_cast<double>(i);
  options.layers = options.rotations = 1;
  const double s = sweep(device(), Inputs::from_spectra(spectrum, dim), options).trajectories.values[1];
  const reference::Matrix after = reference::step(reference::unit_trace(reference::Matrix::diagonal(spectrum)),
                                                  reference::haar(options.group, options.seed, {}, dim), dim / 2);
  require(std::abs(s / reference::non_standardness(after) - 1) < 1e-9, "S after one step");
}

void sweep_of(benchmark::State& state, Index dim, Index vary, SweepOptions options) {
  options.stop = 0;
  check_a_step(dim, options);
  const Inputs inputs = Inputs::families({.dim = dim, .vary = vary});
  SweepResult result;
  double seconds = 0;
  for ([[maybe_unused]] auto iteration : state)
    seconds = seconds_of([&] { result = sweep(device(), inputs, options); });
  require(result.failed == 0, "a trajectory broke down");
  count_steps(state, dim, options.group, static_cast<double>(result.steps), seconds);
}

BENCHMARK_CAPTURE(sweep_of, d16, 16, 128, {.rotations = 256})->Apply(repeat);
BENCHMARK_CAPTURE(sweep_of, d48, 48, 128, {})->Apply(repeat);
BENCHMARK_CAPTURE(sweep_of, d48_unitary, 48, 128, {.rotations = 8, .group = Group::kUnitary})->Apply(repeat);
BENCHMARK_CAPTURE(sweep_of, d48_independent, 48, 128, {.rotations = 4, .independent = true})->Apply(repeat);
BENCHMARK_CAPTURE(sweep_of, d128, 128, 128, {.rotations = 2})->Apply(repeat);
BENCHMARK_CAPTURE(sweep_of, d320, 320, 16, {.layers = 16, .rotations = 1})->Apply(repeat);

void haar_of(benchmark::State& state, const HaarOptions& options) {
  std::vector<double> expected;
  reference::haar(options.group, options.seed, {0, options.count - 1, 0}, options.dim).append_to(expected);
  require(std::abs(haar(device(), options).values.back() - expected.back()) < 1e-12, "the last rotation");
  for ([[maybe_unused]] auto iteration : state) benchmark::DoNotOptimize(haar(device(), options));
  state.SetItemsProcessed(state.iterations() * options.count);
}

BENCHMARK_CAPTURE(haar_of, d48, {.dim = 48, .count = 10'000})->Apply(repeat);

}  // namespace
}  // namespace haarflow::bench
