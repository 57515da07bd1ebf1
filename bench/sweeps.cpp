// sweep(), called as a library: sweep/O48/shared/no_bounds and its kin.
#include <cmath>

#include "bench/bench.hpp"
#include "tests/reference/whitening.hpp"

namespace haarflow::benchmarks {
namespace {

/// Compares a step with the textbook formula, and its bound with that of the covariance before it. Large matrices take
/// a step of the CPU back end instead of the formula, whose plain loops would take a minute.
void check_a_step(Index dim, SweepOptions options) {
  constexpr Index kLargestByFormula = 128;
  std::vector<double> spectrum(dim);
  for (Index i = 0; i < dim; ++i) spectrum[i] = 1.0 + static_cast<double>(i);
  const Inputs inputs = Inputs::from_spectra(spectrum, dim);
  options.layers = 2;
  options.rotations = 1;
  const SweepResult result = sweep(device(), inputs, options);

  Device cpu({.backend = "cpu"});
  const SweepResult kept = sweep(
      cpu, inputs, {.layers = 1, .rotations = 1, .group = options.group, .keep_covariances = {1}, .no_bounds = true});
  const std::vector<double>& values = kept.covariances.values;
  const std::span complex_values(reinterpret_cast<const std::complex<double>*>(values.data()), values.size() / 2);
  const Bounds expected = bounds(cpu, kept.covariances.is_complex ? Inputs::from_covariances(complex_values, dim)
                                                                  : Inputs::from_covariances(values, dim))
                              .front();
  const double s = dim > kLargestByFormula ? expected.s
                                           : reference::non_standardness(reference::step(
                                                 reference::unit_trace(reference::Matrix::diagonal(spectrum)),
                                                 reference::haar(options.group, options.seed, {}, dim), dim / 2));
  require(std::abs(result.layers[1].s.mean / s - 1) < 1e-9, "S after one step");
  require(options.no_bounds || std::abs(result.layers[2].unitary.mean * s / expected.unitary - 1) < 1e-9, "Theorem 1");
}

SweepSize choose_size(Index dim, const SweepOptions& options) {
  check_a_step(dim, options);
  return size_to_last(run_seconds(),
                      [&](const SweepSize& size) { return sweep_of_size(device(), dim, size, options).seconds; });
}

void add_sweep(Index dim, const SweepOptions& options) {
  const std::string name = "sweep/" + case_name(dim, options.group) +
                           (options.independent ? "/independent" : "/shared") +
                           (options.no_bounds ? "/no_bounds" : "/bounds");
  add_sized(
      name, [=] { return choose_size(dim, options); },
      [=](benchmark::State& state, const SweepSize& size) {
        SweepResult result;
        for ([[maybe_unused]] auto iteration : state) result = sweep_of_size(device(), dim, size, options);
        count_steps(state, dim, options.group, static_cast<double>(result.steps), result.seconds);
      });
}

}  // namespace

void add_sweeps() {
  for (const Group group : {Group::kOrthogonal, Group::kUnitary}) {
    for (const bool independent : {false, true}) {
      for (const bool no_bounds : {true, false}) {
        for (const Index dim : {8, 16, 32, 48, 64, 128, 784}) {
          add_sweep(dim, {.group = group, .independent = independent, .no_bounds = no_bounds});
        }
      }
    }
  }
  // Either side of the CPU's switch from a trajectory in each lane to a row in each.
  for (const Index dim : {192, 256, 257, 384}) add_sweep(dim, {.no_bounds = true});
}

}  // namespace haarflow::benchmarks
