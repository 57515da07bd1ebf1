// Sweeps that compare dimensions, splits, rotations and counts of candidates.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "haarflow/sweep.hpp"

namespace haarflow {

/// Each list that is not empty takes the place of the like-named one of SweepOptions.
struct GridOptions {
  std::vector<std::int64_t> active = {};
  std::vector<Group> group = {};
  std::vector<std::int64_t> best_of = {};

  Fields fields() {
    return {{"active", &active, "Coordinates that a coupling changes; 0 only scales each [D/2]"},
            {"group", &group, kSweepGroups},
            {"best_of", &best_of, "Try so many rotations at each layer, and keep the best [1]"}};
  }
};

/// One combination.
struct GridCell {
  std::int64_t dim = 0;
  std::int64_t active = 0;
  Group group = Group::kOrthogonal;
  std::int64_t best_of = 1;
  SweepResult result = SweepResult();

  /// That of its folder, such as "dim64-active32-hadamard-best1".
  std::string name() const {
    return "dim" + std::to_string(dim) + "-active" + std::to_string(active) + '-' + name_of(group) + "-best" +
           std::to_string(best_of);
  }
  Fields fields() { return {{"dim", &dim}, {"active", &active}, {"group", &group}, {"best_of", &best_of}}; }
};

/// A sweep() for each combination, up to 1000; `best_of` varies fastest. `inputs` has one entry for each dimension.
/// Throws InvalidArgument, before any work, if a combination is bad or repeated.
HAARFLOW_API std::vector<GridCell> sweep_grid(Device& device, const std::vector<Inputs>& inputs,
                                              const GridOptions& grid, const SweepOptions& options = {},
                                              const Monitor& monitor = {});

struct GridRun {
  std::vector<GridCell> result;
  std::filesystem::path folder;
  std::string run_json;  ///< The text of the folder's run.json.
};

/// The same into the run folder `output.out`, which gets grid.csv, and a folder of write_sweep() for each combination.
HAARFLOW_API GridRun write_sweep_grid(Device& device, const std::vector<Inputs>& inputs, const GridOptions& grid,
                                      const SweepOptions& options = {}, const OutputOptions& output = {},
                                      const JobOptions& job = {}, const Monitor& monitor = {});

}  // namespace haarflow
