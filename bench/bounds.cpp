// Eigenvalues, the bounds on one block, and what they add to a sweep. For figures of one core, run under taskset.
#include <cmath>

#include "bench/bench.hpp"
#include "haarflow/bounds.hpp"
#include "host/core/device.hpp"
#include "kernels/api/buffer.hpp"
#include "tests/reference/whitening.hpp"

namespace haarflow::bench {
namespace {

/// Times `work` on `count` items, after a run that warms it up.
template <class Work>
void time_items(benchmark::State& state, Index count, const Work& work) {
  work();
  double seconds = 0;
  for ([[maybe_unused]] auto iteration : state) seconds = seconds_of(work);
  state.counters["microseconds_each"] = 1e6 * seconds / static_cast<double>(count);
}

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

BENCHMARK_CAPTURE(bounds_of_spectra, d48, {.vary = 10'000})->Apply(repeat);
BENCHMARK_CAPTURE(bounds_of_spectra, d784, {.dim = 784, .vary = 64})->Apply(repeat);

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

BENCHMARK_CAPTURE(bounds_of_covariances, d16, 16, 100'000, 0.9)->Apply(repeat);
BENCHMARK_CAPTURE(bounds_of_covariances, d48, 48, 5'000, 0.9)->Apply(repeat);
BENCHMARK_CAPTURE(bounds_of_covariances, d784, 784, 1, 0.9)->Apply(repeat);
BENCHMARK_CAPTURE(bounds_of_covariances, d784_ill_conditioned, 784, 1, 0.9999)->Apply(repeat);

template <class T>
void eigenvalues_of(benchmark::State& state, T /*scalar*/, Index dim, Index count) {
  constexpr Index kDistinct = 16;
  std::vector<double> spectrum(dim);
  for (Index i = 0; i < dim; ++i) spectrum[i] = std::pow(20, static_cast<double>(i) / dim);
  std::vector<T> matrices;
  for (Index item = 0; item < kDistinct; ++item) {
    const auto q = reference::haar(kIsComplex<T> ? Group::kUnitary : Group::kOrthogonal, item, {}, dim);
    (q * reference::Matrix::diagonal(spectrum) * adjoint(q)).append_to(matrices);
  }
  matrices.resize(count * dim * dim);
  for (Index i = kDistinct * dim * dim; i < std::ssize(matrices); ++i)
    matrices[i] = matrices[i - kDistinct * dim * dim];

  Backend& backend = *device().parts().backend;
  const Buffer<T> given(backend, matrices);
  const Buffer<double> values(backend, count * dim);
  const auto solve = [&] {
    backend.whitening<T>().eigenvalues({dim, count, given.view(), values.view()});
    backend.wait();
  };
  solve();
  const std::vector<double> found = values.read();
  for (Index i = 0; i < count * dim; ++i) require(std::abs(found[i] - spectrum[i % dim]) < 1e-12, "an eigenvalue");
  time_items(state, count, solve);
}

BENCHMARK_CAPTURE(eigenvalues_of, d16, 0.0, 16, 50'000)->Apply(repeat);
BENCHMARK_CAPTURE(eigenvalues_of, d48, 0.0, 48, 5'000)->Apply(repeat);
BENCHMARK_CAPTURE(eigenvalues_of, d48_complex, Complex(0), 48, 2'500)->Apply(repeat);
BENCHMARK_CAPTURE(eigenvalues_of, d128, 0.0, 128, 400)->Apply(repeat);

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

BENCHMARK_CAPTURE(sweep_with_bounds, d48, 48, {.rotations = 8})->Apply(repeat);

}  // namespace
}  // namespace haarflow::bench
