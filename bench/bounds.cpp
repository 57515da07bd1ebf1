// The bounds on one block, and what they add to a sweep. For figures of one core, run under taskset.
#include <cmath>

#include "bench/bench.hpp"

namespace haarflow::benchmarks {
namespace {

/// Compares Theorem 1 at D = 784 with its value from mpmath.
void check_theorem_1() {
  std::vector<double> spectrum(784);
  for (Index i = 0; i < 784; ++i) spectrum[i] = std::pow(3000, i / 783.0);
  const double unitary = bounds(device(), Inputs::from_spectra(spectrum, 784)).front().unitary;
  require(std::abs(unitary / 377.583063533785 - 1) < 1e-12, "Theorem 1");
}

void bounds_of_spectra(benchmark::State& state, const FamilyOptions& families) {
  check_theorem_1();
  const Inputs inputs = Inputs::families(families);
  time_items(state, inputs.count(), [&] { benchmark::DoNotOptimize(bounds(device(), inputs)); });
}

/// Covariances with entries rho^|i - j|, for rho up to `most`. Their determinant is (1 - rho²)^(D - 1).
void bounds_of_covariances(benchmark::State& state, Index dim, Index count, double most) {
  std::vector<double> matrices;
  std::vector<double> powers(dim);
  for (Index item = 1; item <= count; ++item) {
    for (Index k = 0; k < dim; ++k) powers[k] = std::pow(most * item / count, k);
    for (Index k = 0; k < dim * dim; ++k) matrices.push_back(powers[std::abs(k / dim - k % dim)]);
  }
  const Inputs inputs = Inputs::from_covariances(matrices, dim);
  const Bounds last = bounds(device(), inputs).back();
  require(std::abs(-2 * last.s / ((dim - 1) * std::log1p(-most * most)) - 1) < 1e-9, "S");
  require(last.unitary > 0 && last.unitary < last.s, "Theorem 1 lies between 0 and S");
  time_items(state, count, [&] { benchmark::DoNotOptimize(bounds(device(), inputs)); });
}

/// The two sweeps take turns, so that a machine whose speed drifts moves both sides of the ratio.
void sweep_with_bounds(benchmark::State& state, Index dim, SweepOptions options) {
  check_theorem_1();
  const Inputs inputs = Inputs::families({.dim = dim});
  const auto seconds = [&](bool no_bounds) {
    options.no_bounds = no_bounds;
    return seconds_of([&] { require(sweep(device(), inputs, options).failed == 0, "a trajectory broke down"); });
  };
  for ([[maybe_unused]] auto iteration : state) {
    state.counters["seconds_with"] = seconds(false);
    state.counters["seconds_without"] = seconds(true);
  }
  state.counters["ratio"] = state.counters["seconds_with"] / state.counters["seconds_without"];
}

}  // namespace

void add_bounds() {
  repeat(benchmark::RegisterBenchmark("bounds_of_spectra/d48",
                                      [](benchmark::State& state) { bounds_of_spectra(state, {.vary = 10'000}); }));
  repeat(benchmark::RegisterBenchmark(
      "bounds_of_spectra/d784", [](benchmark::State& state) { bounds_of_spectra(state, {.dim = 784, .vary = 64}); }));
  repeat(benchmark::RegisterBenchmark("bounds_of_covariances/d16",
                                      [](benchmark::State& state) { bounds_of_covariances(state, 16, 100'000, 0.9); }));
  repeat(benchmark::RegisterBenchmark("bounds_of_covariances/d48",
                                      [](benchmark::State& state) { bounds_of_covariances(state, 48, 5'000, 0.9); }));
  repeat(benchmark::RegisterBenchmark("bounds_of_covariances/d784",
                                      [](benchmark::State& state) { bounds_of_covariances(state, 784, 1, 0.9); }));
  repeat(benchmark::RegisterBenchmark("bounds_of_covariances/d784_ill_conditioned",
                                      [](benchmark::State& state) { bounds_of_covariances(state, 784, 1, 0.9999); }));
  repeat(benchmark::RegisterBenchmark("sweep_with_bounds/d48",
                                      [](benchmark::State& state) { sweep_with_bounds(state, 48, {.rotations = 8}); }));
}

}  // namespace haarflow::benchmarks
