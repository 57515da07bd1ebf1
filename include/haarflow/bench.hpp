#pragma once

#include <cstdint>
#include <vector>

#include "haarflow/device.hpp"
#include "haarflow/export.hpp"
#include "haarflow/fields.hpp"
#include "haarflow/group.hpp"
#include "haarflow/monitor.hpp"

namespace haarflow {

struct BenchOptions {
  std::vector<std::int64_t> dim = {};  ///< Time the plain sweep at these dimensions; empty for the usual sweeps.
  double seconds = 1;                  ///< About how long each sweep is timed.
  std::uint64_t seed = 0;

  Fields fields() {
    return {{"dim", &dim, "Time the plain sweep at these dimensions [eight sweeps from D = 16 to 128]"},
            {"seconds", &seconds, "About how long each sweep is timed"},
            {"seed", &seed}};
  }
};

/// One sweep over the paper's families, with no stop rule.
struct BenchRow {
  std::int64_t dim = 0;
  Group group = Group::kOrthogonal;
  bool independent = false;
  bool bounds = false;
  std::int64_t steps = 0;
  double steps_per_second = 0;
  /// What the steps execute: 1.17 D³ each, or on a card without the tensor cores 1.83 D³, and four times that on U(D).
  /// Drawing rotations and the bounds are not counted.
  double gflops = 0;
  double share_of_peak = 0;

  Fields fields() {
    return {{"dim", &dim},
            {"group", &group},
            {"independent", &independent},
            {"bounds", &bounds},
            {"steps", &steps},
            {"steps_per_second", &steps_per_second},
            {"gflops", &gflops},
            {"share_of_peak", &share_of_peak}};
  }
};

struct BenchResult {
  double peak_gflops = 0;  ///< The device's measured rate of multiply-adds in double precision, on registers alone.
  std::vector<BenchRow> rows;
};

/// Measures the device. Throws InvalidArgument for a bad option, and RuntimeFailure for a wrong answer.
HAARFLOW_API BenchResult bench(Device& device, const BenchOptions& options = {}, const Monitor& monitor = {});

}  // namespace haarflow
