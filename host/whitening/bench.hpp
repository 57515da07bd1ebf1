// What bench() and the benchmarks measure alike.
#pragma once

#include "haarflow/sweep.hpp"
#include "host/core/common.hpp"

namespace haarflow {

template <class Work>
double seconds_of(const Work& work) {
  const Stopwatch stopwatch;
  work();
  return stopwatch.seconds();
}

/// The flop that the device executes for a step of a sweep over the paper's families.
double step_flop(Device& device, Index dim, Group group);

/// The device's peak in flop a second, measured now.
double peak_rate(Device& device);

/// The size of a sweep over the paper's families.
struct SweepSize {
  Index vary = 0;
  Index layers = 0;
  Index rotations = 0;
};

/// The size for which `run`, which returns its seconds, takes about `seconds`. Sizes grow to the paper's 32 layers,
/// then to its 640 inputs, and then in their rotations.
SweepSize size_to_last(double seconds, const std::function<double(const SweepSize&)>& run);

/// Runs a sweep of that size with no stop rule. Throws RuntimeFailure if a trajectory breaks down or S does not fall.
SweepResult sweep_of_size(Device& device, Index dim, const SweepSize& size, SweepOptions options,
                          const Monitor& monitor = {});

}  // namespace haarflow
