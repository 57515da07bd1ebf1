// What the benchmarks share. Each checks its answer before it is timed, and throws if that is wrong.
#pragma once

#include <benchmark/benchmark.h>

#include <cmath>
#include <filesystem>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>

#include "haarflow/haarflow.hpp"
#include "host/core/device.hpp"
#include "host/whitening/bench.hpp"

namespace haarflow::benchmarks {

/// The device under test: that of --backend and --threads.
Device& device();
inline Backend& backend() { return *device().parts().backend; }
inline bool on_card() { return device().backend() != "cpu"; }

/// --seconds: about how long one run lasts, where a benchmark chooses its own size.
double run_seconds();

/// --export: where a flow's benchmark leaves its weights, inputs and first losses for a peer; or empty.
const std::filesystem::path& export_folder();

inline void require(bool condition, const std::string& what) {
  if (!condition) throw std::runtime_error("wrong answer: " + what);
}

/// Such as "O48" or "U16".
inline std::string case_name(Index dim, Group group) {
  return (group == Group::kUnitary ? 'U' : 'O') + std::to_string(dim);
}

/// Adds the counters of `steps` that took `seconds`. The peak is measured anew each time, so that a machine whose
/// speed drifts moves both sides of the share.
void count_steps(benchmark::State& state, Index dim, Group group, double steps, double seconds);

/// Wall-clock time, and the median and spread of --runs runs.
void repeat(benchmark::internal::Benchmark* benchmark);

/// Times `work` on `count` items, for about --seconds, after a call that warms it up.
template <class Work>
void time_items(benchmark::State& state, Index count, const Work& work) {
  const double calls = std::ceil(run_seconds() / seconds_of(work));
  double seconds = 0;
  for ([[maybe_unused]] auto iteration : state) {
    for (int call = 0; call < calls; ++call) seconds += seconds_of(work) / calls;
  }
  state.counters["items_per_second"] = static_cast<double>(count) / seconds;
  state.counters["microseconds_each"] = 1e6 * seconds / static_cast<double>(count);
}

/// Registers time(state, size), with the size that choose() gives at the first run.
template <class Choose, class Time>
void add_sized(const std::string& name, const Choose& choose, const Time& time) {
  const auto body = [=, size = std::make_shared<std::optional<SweepSize>>()](benchmark::State& state) {
    if (!*size) *size = choose();
    state.counters["inputs"] = 5 * static_cast<double>((*size)->vary);
    state.counters["layers"] = static_cast<double>((*size)->layers);
    state.counters["rotations"] = static_cast<double>((*size)->rotations);
    time(state, **size);
  };
  repeat(benchmark::RegisterBenchmark(name.c_str(), body));
}

// Each file registers its benchmarks once the device is open.
void add_batched();
void add_bounds();
void add_cluster();
void add_commands();
void add_flows();
void add_operations();
void add_sweeps();
void add_vendor_dense();
void add_vendor_sweeps();
void add_vi();

}  // namespace haarflow::benchmarks
