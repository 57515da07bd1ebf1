// A sweep's result in its run folder: layers.csv, inputs.csv, and the keys of run.json. docs/sweep.md describes each.
#pragma once

#include "haarflow/sweep.hpp"
#include "host/io/run_folder.hpp"

namespace haarflow {

inline constexpr const char* kLayersName = "layers.csv";
inline constexpr const char* kInputsName = "inputs.csv";
inline constexpr const char* kTrajectoriesName = "trajectories.npy";
inline constexpr const char* kCovariancesName = "covariances.npy";

/// Adds the two files to the folder, and the keys to the record.
void add_sweep_tables(RunFolder& folder, RunRecord& record, const SweepResult& result,
                      const std::vector<std::string>& labels, const Monitor& monitor);

/// The same back from a finished run of that size, without the bounds and what follows from them. S is over all
/// trajectories, also where the files have it over those that took a step. Throws InvalidArgument for damage.
SweepResult read_sweep_tables(const RunFolder& folder, Index inputs, Index layers, const Monitor& monitor);

/// Whether the sweep of this record keeps every S. Release 0.1 does not say, and kept it if the quartiles were exact.
bool keeps_trajectories(const RunRecord& record, bool exact_quartiles);

}  // namespace haarflow
