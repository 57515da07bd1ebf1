#pragma once

#include <cstdint>
#include <filesystem>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "haarflow/bounds.hpp"
#include "haarflow/cluster.hpp"
#include "haarflow/device.hpp"
#include "haarflow/export.hpp"
#include "haarflow/fields.hpp"
#include "haarflow/group.hpp"
#include "haarflow/inputs.hpp"
#include "haarflow/monitor.hpp"
#include "haarflow/output.hpp"
#include "haarflow/rotations.hpp"

namespace haarflow {

struct SweepOptions {
  std::int64_t layers = 32;                    ///< Rotate-and-whiten steps for each trajectory, at most.
  std::optional<std::int64_t> rotations = {};  ///< Trajectories from each input; default 32. With a target, a cap.
  std::optional<std::int64_t> active = {};     ///< The last coordinates, which a coupling changes; default dim / 2.
  Group group = Group::kOrthogonal;            ///< Complex inputs need kUnitary; a complex replay implies it.
  std::optional<double> stop = {};             ///< A trajectory ends at an S this low; by default, and at least, 1e-24.
  bool independent = false;                    ///< Each trajectory has its own rotations; else all inputs share them.
  std::optional<Rotations> replay = {};        ///< Rotations to use instead of drawn ones; they set both counts.
  std::uint64_t seed = 0;                      ///< With the layer and the rotation's index, fixes every rotation.
  bool keep_trajectories = false;              ///< Keep every S even if that takes more than 66 MiB.
  std::vector<std::int64_t> keep_covariances = {};  ///< Layers, from 0, at which to keep Σ.
  std::int64_t chunk = 0;  ///< Trajectories in flight; 0 lets the back end choose. No result changes.
  bool no_bounds = false;  ///< Leave out the bounds, which cost more than the steps. Only the paper's blocks have any.
  /// Run until `ratio_se` is at most this at every layer that a tenth of the trajectories take.
  std::optional<double> target_se = {};
  /// A few trajectories share each rotation, and each flips signs of its own first. By default only with a target.
  std::optional<bool> grouped = {};
  std::optional<std::int64_t> reflections = {};  ///< For Group::kHouseholder; default dim.
  std::optional<std::int64_t> best_of = {};      ///< Each step tries so many rotations, and keeps the lowest S.
  std::vector<double> quantiles = {};            ///< From 0 to 1, for SweepResult::quantiles.
  bool histograms = false;                       ///< Fill SweepResult::histograms.

  Fields fields() {
    return {{"layers", &layers, "Steps of each trajectory, at most"},
            {"rotations", &rotations, "Trajectories from each input; with a target, at most so many [32]"},
            {"active", &active, "Coordinates that a coupling changes; 0 only scales each [D/2]"},
            {"group", &group, kSweepGroups},
            {"reflections", &reflections, "Of a householder rotation [D]"},
            {"best_of", &best_of, "Try so many rotations at each layer, and keep the best [1]"},
            {"target_se", &target_se, "Run until the standard error of each layer's mean ratio is at most this"},
            {"stop", &stop, "End a trajectory at this S, and count it as 0; the paper has 1e-9 [1e-24]"},
            {"independent", &independent, "Give every trajectory its own rotations"},
            {"grouped", &grouped, "Share each rotation among a few, each with its own signs [with a target]"},
            {"seed", &seed},
            {"quantiles", &quantiles, "Write these quantiles of S and of the ratio, such as 0.01,0.5,0.99"},
            {"histograms", &histograms, "Write histograms of S and of the ratio at each layer"},
            {"no_bounds", &no_bounds, "Leave the columns of the bounds empty, which is faster"},
            {"keep_trajectories", &keep_trajectories, "Write trajectories.npy even if it takes more than 66 MiB"},
            {"keep_covariances", &keep_covariances, "Write covariances.npy at these layers"},
            {"chunk", &chunk, "Trajectories in flight; 0 lets the back end choose"}};
  }
};

/// Each is NaN where it is undefined. Quartiles follow NumPy's default rule.
struct Summary {
  double mean = std::numeric_limits<double>::quiet_NaN();
  double q25 = std::numeric_limits<double>::quiet_NaN();
  double median = std::numeric_limits<double>::quiet_NaN();
  double q75 = std::numeric_limits<double>::quiet_NaN();
};

/// One input at one layer. S is over all of its trajectories, as in LayerStatistics.
struct InputStatistics {
  std::int64_t count = 0;  ///< Those that took the step.
  double s_mean = std::numeric_limits<double>::quiet_NaN();
  double s_se = std::numeric_limits<double>::quiet_NaN();

  Fields fields() { return {{"count", &count}, {"s_mean", &s_mean}, {"s_se", &s_se}}; }
};

struct LayerStatistics {
  std::int64_t count = 0;  ///< The trajectories that took this layer's step; at layer 0, all.
  /// Over all trajectories. One that has stopped counts as 0, so no value is more than `stop` too low. One that broke
  /// down is left out.
  Summary s;
  Summary ratio;  ///< Of S to the S of the layer before. This and the rest are over the `count` steps.
  /// The standard error of `ratio.mean`. Trajectories that share their rotations count as one draw.
  double ratio_se = std::numeric_limits<double>::quiet_NaN();
  /// The bounds (see Bounds) on this step, each divided by the S that it starts from, like `ratio`. They hold for Haar
  /// rotations, so beside a replay they are only a reference.
  Summary unitary;
  Summary var_max;
  Summary loss_only;
  std::vector<InputStatistics> inputs;  ///< One for each input; empty if `count` is 0, where every S is 0.

  Fields fields() {
    return {{"count", &count},
            {"s_mean", &s.mean},
            {"s_q25", &s.q25},
            {"s_median", &s.median},
            {"s_q75", &s.q75},
            {"ratio_mean", &ratio.mean},
            {"ratio_se", &ratio_se},
            {"ratio_q25", &ratio.q25},
            {"ratio_median", &ratio.median},
            {"ratio_q75", &ratio.q75},
            {"unitary_mean", &unitary.mean},
            {"unitary_q25", &unitary.q25},
            {"unitary_median", &unitary.median},
            {"unitary_q75", &unitary.q75},
            {"var_max_mean", &var_max.mean},
            {"var_max_q25", &var_max.q25},
            {"var_max_median", &var_max.median},
            {"var_max_q75", &var_max.q75},
            {"loss_only_mean", &loss_only.mean},
            {"loss_only_q25", &loss_only.q25},
            {"loss_only_median", &loss_only.median},
            {"loss_only_q75", &loss_only.q75}};
  }
};

/// One quantile at one layer, over the same trajectories as in LayerStatistics.
struct LayerQuantile {
  std::int64_t layer = 0;
  double quantile = 0;
  double s = 0;
  double ratio = 0;  ///< NaN at layer 0.

  Fields fields() { return {{"layer", &layer}, {"quantile", &quantile}, {"s", &s}, {"ratio", &ratio}}; }
};

/// How many values lie in [low, high). Trajectories that have stopped are in a bin of S from 0 to 0.
struct HistogramBin {
  std::int64_t layer = 0;
  std::string quantity;  ///< "s" or "ratio".
  double low = 0;
  double high = 0;
  std::int64_t count = 0;

  Fields fields() {
    return {{"layer", &layer}, {"quantity", &quantity}, {"low", &low}, {"high", &high}, {"count", &count}};
  }
};

struct SweepResult {
  std::vector<LayerStatistics> layers;  ///< From layer 0 to the last.
  std::vector<Bounds> bounds;           ///< Those of each input; empty without bounds.
  /// The largest share of Theorem 3's gamma^L s that an input's mean S takes after L >= 1 layers. On O(D) it is at
  /// most 1 but for sampling error. NaN without bounds, and for a replay.
  double theorem3_share = std::numeric_limits<double>::quiet_NaN();
  /// True up to 2^18 trajectories. Beyond, quartiles are within 1e-4 for ratios and 0.1% for S.
  bool exact_quartiles = true;
  double limiting_ratio = 0;  ///< What the mean ratio tends to as S -> 0; NaN unless the rotations are Haar.
  std::int64_t steps = 0;     ///< Taken by all trajectories together.
  std::int64_t failed = 0;    ///< Trajectories that broke down; each is NaN from there on.
  double seconds = 0;
  /// S, (inputs, rotations, layers + 1), NaN after a stop. Up to 66 MiB, or with `keep_trajectories`.
  Array trajectories;
  /// Σ, (inputs, rotations, K, dim, dim) at the K layers of `keep_covariances` in their order, NaN after a stop.
  Array covariances;
  std::vector<LayerQuantile> quantiles;  ///< Those asked for, at each layer that was reached.
  std::vector<HistogramBin> histograms;  ///< Likewise; empty bins are left out.
  std::int64_t rotations = 0;            ///< The trajectories from each input.
  std::int64_t group_size = 0;           ///< The most trajectories that shared a rotation.
  /// The largest `ratio_se` of the layers that a tenth of the trajectories took.
  double largest_se = std::numeric_limits<double>::quiet_NaN();
  std::optional<bool> target_met;  ///< Empty without a target.

  Fields fields() {
    return {{"rotations", &rotations},
            {"group_size", &group_size},
            {"largest_se", &largest_se},
            {"target_met", &target_met},
            {"theorem3_share", &theorem3_share},
            {"exact_quartiles", &exact_quartiles},
            {"limiting_ratio", &limiting_ratio},
            {"steps", &steps},
            {"failed", &failed},
            {"seconds", &seconds},
            {"trajectories", &trajectories},
            {"covariances", &covariances}};
  }
};

/// Algorithm 1 of Draxler, Schnörr and Köthe (2022): `options.rotations` trajectories from each input, each step a
/// random rotation and then the best linear coupling. A spectrum has no basis, so its first rotation is Haar whatever
/// the group. Throws InvalidArgument for a bad option or a job that cannot fit in memory. On one back end and machine,
/// the result depends on neither the threads nor the chunk.
HAARFLOW_API SweepResult sweep(Device& device, const Inputs& inputs, const SweepOptions& options = {},
                               const Monitor& monitor = {});

struct SweepRun {
  SweepResult result;  ///< Without the two arrays, which are in the folder.
  std::filesystem::path folder;
  std::string run_json;  ///< The text of the folder's run.json.
};

/// The same sweep, streamed into the run folder `output.out`; by default a new one under runs/. It takes checkpoints as
/// it goes, and one when it is cancelled. If it throws before the first, the folder is as it was.
HAARFLOW_API SweepRun write_sweep(Device& device, const Inputs& inputs, const SweepOptions& options = {},
                                  const OutputOptions& output = {}, const JobOptions& job = {},
                                  const Monitor& monitor = {});

}  // namespace haarflow
