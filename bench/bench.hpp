// What the benchmarks share. Each checks its answer before it is timed, and throws if that is wrong.
#pragma once

#include <benchmark/benchmark.h>

#include <chrono>
#include <stdexcept>
#include <string>

#include "haarflow/haarflow.hpp"

namespace haarflow::bench {

/// The device under test: that of --backend, on every core.
Device& device();

inline void require(bool condition, const std::string& what) {
  if (!condition) throw std::runtime_error("wrong answer: " + what);
}

template <class Work>
double seconds_of(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// The flop a second of OpenBLAS's DGEMM on the device's threads, measured now.
double dgemm_rate();

/// Adds the counters of `steps` that took `seconds`. On the CPU they include the share of dgemm_rate(), which is
/// measured anew each time, so that a machine whose speed drifts moves both sides of the ratio.
void count_steps(benchmark::State& state, std::int64_t dim, Group group, double steps, double seconds);

/// Wall-clock time, and the median and spread of five runs.
void repeat(benchmark::internal::Benchmark* benchmark);

}  // namespace haarflow::bench
