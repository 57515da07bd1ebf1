// sweep(), called as a library: sweep/O48/shared/no_bounds, precision/paper/bounds, and their kin.
#include <cmath>

#include "bench/bench.hpp"
#include "bench/rotated.hpp"

namespace haarflow::benchmarks {
namespace {

/// S after one step, from determinants by LAPACK: with A = Q Σ Q*, the Schur complement's is det A / det A_pp.
template <class T>
double first_s(const std::vector<double>& spectrum, const std::vector<T>& q) {
  const Index dim = std::ssize(spectrum);
  const Index passive = dim - dim / 2;
  std::vector<T> values = rotated(spectrum, q.data());
  const auto a = blas::dense(values.data(), dim, dim);
  require(blas::cholesky(a) == 0, "the rotated covariance is not positive");
  double s = 0;
  for (Index i = 0; i < dim; ++i) {
    double variance = 0;
    for (Index j = i < passive ? 0 : passive; j <= i; ++j) variance += abs2(a(i, j));
    s += std::log(variance / abs2(a(i, i))) / 2;
  }
  return s;
}

/// Compares a step with that, and its bound with that of the covariance before it. Nine inputs share a rotation, as in
/// the timed sweep; the first one's is that of haar() even if they do not.
void check_a_step(Index dim, SweepOptions options) {
  const Index count = dim <= 128 ? 9 : 2;
  std::vector<double> spectra(count * dim);
  for (Index i = 0; i < count * dim; ++i) spectra[i] = 1.0 + static_cast<double>(i % dim);
  options.layers = 2;
  options.rotations = 1;
  options.keep_covariances = {1};
  const SweepResult result = sweep(device(), Inputs::from_spectra(spectra, dim), options);

  Device cpu({.backend = "cpu"});
  spectra.resize(dim);
  const std::vector<double> q = haar(cpu, {.dim = dim, .count = 1, .group = options.group}).values;
  const bool is_complex = options.group == Group::kUnitary;
  const auto* complex_q = reinterpret_cast<const Complex*>(q.data());
  const double s = is_complex ? first_s(spectra, std::vector(complex_q, complex_q + dim * dim)) : first_s(spectra, q);
  require(std::abs(result.trajectories.values[1] / s - 1) < 1e-9, "S after one step");
  if (options.no_bounds) return;

  const std::vector<double>& kept = result.covariances.values;
  const std::span complex_kept(reinterpret_cast<const std::complex<double>*>(kept.data()), kept.size() / 2);
  double mean = 0;
  for (const Bounds& one :
       bounds(cpu, is_complex ? Inputs::from_covariances(complex_kept, dim) : Inputs::from_covariances(kept, dim))) {
    mean += one.unitary / one.s / static_cast<double>(count);
  }
  require(std::abs(result.layers[2].unitary.mean / mean - 1) < 1e-9, "Theorem 1");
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

/// The time in which grouped trajectories reach a standard error, beside that of another sweep. If that has no target,
/// its own error is the one to reach.
void add_precision(const std::string& name, const FamilyOptions& families, const SweepOptions& other) {
  const auto body = [=](benchmark::State& state) {
    const Inputs inputs = Inputs::families(families);
    // A stopping point is a matter of chance, so each run sums over several seeds.
    constexpr int kSeeds = 4;
    double seconds[2] = {};
    double trajectories[2] = {};
    sweep(device(), inputs, {.target_se = 1});  // The checks at first use.
    for ([[maybe_unused]] auto iteration : state) {
      for (SweepOptions options = other; options.seed < kSeeds; ++options.seed) {
        const SweepResult theirs = sweep(device(), inputs, options);
        const SweepResult ours = sweep(device(), inputs,
                                       {.seed = options.seed,
                                        .no_bounds = other.no_bounds,
                                        .target_se = other.target_se.value_or(theirs.largest_se)});
        const double gap = ours.layers[8].ratio.mean - theirs.layers[8].ratio.mean;
        require(ours.target_met == true && std::abs(gap) < 6 * std::hypot(ours.largest_se, theirs.largest_se),
                "a mean ratio");
        for (int side = 0; const SweepResult* result : {&ours, &theirs}) {
          seconds[side] += result->seconds / kSeeds;
          trajectories[side++] += static_cast<double>(result->layers[0].count) / kSeeds;
        }
      }
    }
    state.counters["seconds"] = seconds[0];
    state.counters["other_seconds"] = seconds[1];
    state.counters["times_sooner"] = seconds[1] / seconds[0];
    state.counters["trajectories"] = trajectories[0];
    state.counters["other_trajectories"] = trajectories[1];
  };
  repeat(benchmark::RegisterBenchmark(("precision/" + name).c_str(), body));
}

}  // namespace

void add_sweeps() {
  add_precision("paper/bounds", {}, {});
  add_precision("paper/no_bounds", {}, {.no_bounds = true});
  for (const Index dim : {6, 16, 48}) {
    for (const bool no_bounds : {false, true}) {
      add_precision(fmt::format("O{}/one_input/{}bounds", dim, no_bounds ? "no_" : ""),
                    {.family = {"log-uniform"}, .dim = dim, .vary = 1},
                    {.independent = true, .no_bounds = no_bounds, .target_se = dim == 48 ? 4e-4 : 5e-4});
    }
  }
  for (const Group group : {Group::kOrthogonal, Group::kUnitary}) {
    for (const bool independent : {false, true}) {
      for (const bool no_bounds : {true, false}) {
        for (const Index dim : {4, 8, 16, 32, 48, 64, 128, 784}) {
          add_sweep(dim, {.group = group, .independent = independent, .no_bounds = no_bounds});
        }
      }
    }
  }
  // Either side of the CPU's switch from a trajectory in each lane to a row in each.
  for (const Index dim : {192, 256, 257, 384}) add_sweep(dim, {.no_bounds = true});
}

}  // namespace haarflow::benchmarks
