#pragma once

#include <cstdint>
#include <vector>

#include "haarflow/device.hpp"
#include "haarflow/export.hpp"
#include "haarflow/group.hpp"
#include "haarflow/monitor.hpp"

namespace haarflow {

struct BenchOptions {
  std::vector<std::int64_t> dim = {};  ///< Time the plain sweep at these dimensions; empty for the usual sweeps.
  double seconds = 1;                  ///< About how long each sweep is timed.
  std::uint64_t seed = 0;
};

/// One sweep over the paper's families, with no stop rule.
struct BenchRow {
  std::int64_t dim = 0;
  Group group = Group::kOrthogonal;
  bool independent = false;
  bool bounds = false;
  std::int64_t steps = 0;
  double steps_per_second = 0;
  double gflops = 0;  ///< Counting 1.83 D³ for a step and four times that on U(D), whatever the device executes.
  double share_of_dgemm = 0;
};

struct BenchResult {
  double dgemm_gflops = 0;  ///< The device's rate on large real matrix products, by OpenBLAS or cuBLAS.
  std::vector<BenchRow> rows;
};

/// Measures the device. Throws InvalidArgument for a bad option, and RuntimeFailure for a wrong answer.
HAARFLOW_API BenchResult bench(Device& device, const BenchOptions& options = {}, const Monitor& monitor = {});

}  // namespace haarflow
