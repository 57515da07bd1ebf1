#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "haarflow/device.hpp"
#include "haarflow/export.hpp"
#include "haarflow/fields.hpp"
#include "haarflow/group.hpp"
#include "haarflow/inputs.hpp"
#include "haarflow/monitor.hpp"
#include "haarflow/output.hpp"
#include "haarflow/sweep.hpp"

namespace haarflow {

struct AnalyzeOptions {
  std::optional<double> target = {};           ///< The S to reach, in nats; default the larger of 0.01 and `s_floor`.
  std::optional<std::int64_t> rotations = {};  ///< Trajectories; default 32, or 4 above dimension 256.
  std::int64_t layers = 200;                   ///< Blocks of each trajectory, at most.
  std::optional<std::int64_t> active = {};     ///< The last coordinates, which a coupling changes; default dim / 2.
  Group group = Group::kOrthogonal;            ///< A complex covariance needs kUnitary.
  bool no_actnorm = false;                     ///< Scale all columns by one number, instead of each to unit variance.
  std::uint64_t seed = 0;
  std::optional<std::int64_t> reflections = {};  ///< As in SweepOptions.
  std::optional<std::int64_t> best_of = {};      ///< Likewise.

  Fields fields() {
    return {{"target", &target, "The S to reach; auto is 0.01, or the S of pure noise if that is larger [auto]"},
            {"rotations", &rotations, "Simulated trajectories [32, or 4 above D = 256]"},
            {"layers", &layers, "Blocks of each trajectory, at most"},
            {"active", &active, "Coordinates that a coupling changes; 0 only scales each [D/2]"},
            {"group", &group, kSweepGroups},
            {"reflections", &reflections, "Of a householder rotation [D]"},
            {"best_of", &best_of, "Try so many rotations at each block, and keep the best [1]"},
            {"no_actnorm", &no_actnorm, "Do not scale each column to unit variance first"},
            {"seed", &seed}};
  }
};

/// The blocks that it takes for S to be at or below the target. A count is empty if `layers` are too few for it.
struct BlockCounts {
  std::optional<std::int64_t> fewest;  ///< By which one trajectory is there.
  std::optional<std::int64_t> median;  ///< By which half of them are.
  std::optional<std::int64_t> q95;     ///< By which 95% are.
  /// log10 of the count, at least 1, by which Theorem 3 puts the mean of S there. NaN but for the paper's blocks.
  double guaranteed_log10 = 0;

  Fields fields() {
    return {{"fewest", &fewest}, {"median", &median}, {"q95", &q95}, {"guaranteed_log10", &guaranteed_log10}};
  }
};

/// S after some blocks. Trajectories go on past the target, so each row is over all that did not break down.
struct DepthStatistics {
  std::int64_t count = 0;
  Summary s;
  double s_min = 0;
  double s_max = 0;
  double reached = 0;   ///< The share of all trajectories that are at or below the target by now.
  double theorem3 = 0;  ///< The bound on `s.mean`. NaN but for the paper's blocks.

  Fields fields() {
    return {{"count", &count}, {"s_mean", &s.mean}, {"s_q25", &s.q25},     {"s_median", &s.median}, {"s_q75", &s.q75},
            {"s_min", &s_min}, {"s_max", &s_max},   {"reached", &reached}, {"theorem3", &theorem3}};
  }
};

/// Each S is a non-Standardness in nats. Those of the input as given include its `standardize` and `noise`.
struct Analysis {
  std::int64_t dim = 0;
  std::optional<std::int64_t> samples;  ///< Empty for a spectrum or a covariance.
  double condition = 0;                 ///< Of the covariance as given.
  double target = 0;
  double s_floor = 0;  ///< D (D + 3) / 4n, the S that n samples of pure noise show. NaN without samples.

  double s = 0;  ///< As given: the sum of the next three (Proposition 1). Infinite if it is past a double's range.
  double s_mean = 0;
  double s_diagonal = 0;
  double s_correlation = 0;  ///< What an ActNorm leaves.
  double s_normalized = 0;   ///< Centred and divided by the mean eigenvalue: where a run without an ActNorm starts.

  bool actnorm = false;  ///< Never for a spectrum, which has no columns.
  BlockCounts blocks;
  std::vector<DepthStatistics> layers;  ///< From 0 blocks to where the last trajectory arrives, or to the limit.
  std::int64_t rotations = 0;
  std::int64_t failed = 0;  ///< Trajectories that broke down.
  double seconds = 0;

  Fields fields() {
    return {{"dim", &dim},
            {"samples", &samples},
            {"condition", &condition},
            {"target", &target},
            {"s_floor", &s_floor},
            {"s", &s},
            {"s_mean", &s_mean},
            {"s_diagonal", &s_diagonal},
            {"s_correlation", &s_correlation},
            {"s_normalized", &s_normalized},
            {"actnorm", &actnorm},
            {"rotations", &rotations},
            {"failed", &failed},
            {"seconds", &seconds}};
  }
};

/// How many blocks of a random rotation and the best linear coupling whiten one input, after an ActNorm. This concerns
/// the mean and the covariance only. Throws InvalidArgument for a bad option, or unless there is exactly one input.
HAARFLOW_API Analysis analyze(Device& device, const Inputs& inputs, const AnalyzeOptions& options = {},
                              const Monitor& monitor = {});

/// The same, and into `file`, a name that ends in .npz, the blocks of the first trajectory to arrive. Throws
/// InvalidArgument if none does. `force` replaces an earlier export. An empty name exports nothing.
HAARFLOW_API Analysis export_blocks(Device& device, const Inputs& inputs, const AnalyzeOptions& options,
                                    const std::filesystem::path& file, bool force = false, const Monitor& monitor = {});

struct AnalysisRun {
  Analysis result;
  std::filesystem::path folder;
  std::string run_json;  ///< The text of the folder's run.json.
};

/// The same, into the run folder `output.out`; by default a new one under runs/. With `export_file`, as
/// export_blocks().
HAARFLOW_API AnalysisRun write_analysis(Device& device, const Inputs& inputs, const AnalyzeOptions& options = {},
                                        const OutputOptions& output = {}, const std::filesystem::path& export_file = {},
                                        const Monitor& monitor = {});

}  // namespace haarflow
