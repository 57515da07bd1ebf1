// The two experiments with trained flows of Draxler, Schnörr and Köthe (2022): appendices A.1 and A.2.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "haarflow/cluster.hpp"
#include "haarflow/dataset.hpp"
#include "haarflow/device.hpp"
#include "haarflow/export.hpp"
#include "haarflow/fields.hpp"
#include "haarflow/flow.hpp"
#include "haarflow/monitor.hpp"
#include "haarflow/output.hpp"

namespace haarflow {

struct StudyOptions {
  std::vector<std::int64_t> depths = {};  ///< By default 1 to 20.
  std::int64_t runs = 8;                  ///< Networks of each coupling and depth.
  /// Of every network, but a size applies only to the couplings that have it. `depth` is not used. Each network's seed
  /// is derived from `seed`, its depth and its run, so all couplings meet the same rotations and the same batches.
  TrainOptions train = TrainOptions();
  std::vector<std::string> coupling = {};  ///< Names, or "all". By default that of `train`.

  Fields fields() {
    return {{"coupling", &coupling, "Some of those of `haarflow flow train`, or all [affine]"},
            {"depths", &depths, "Such as 1-6 or 1,2,4-8 [1-20]"},
            {"runs", &runs, "Networks of each coupling and depth"}};
  }
};

/// One network's scores, as in an Evaluation. All are NaN if it diverged.
struct StudyRow {
  std::int64_t depth = 0;
  std::int64_t run = 0;  ///< From 0.
  double loss = 0;
  double s = 0;
  /// For a table, and wherever rows are held out, the entropy is that of the data in its own units, since each network
  /// may then have its own normalisation. So it is the same for all rows.
  double g_plus_entropy = 0;
  double next_bound = 0;
  std::string coupling = {};

  Fields fields() {
    return {{"depth", &depth},
            {"run", &run},
            {"loss", &loss},
            {"s", &s},
            {"g_plus_entropy", &g_plus_entropy},
            {"next_bound", &next_bound},
            {"coupling", &coupling}};
  }
};

struct Study {
  std::vector<StudyRow> rows;  ///< Every finished network of the folder, by coupling, depth and run.
  std::int64_t trained = 0;    ///< Those of them that this call worked on.
  std::int64_t diverged = 0;
  std::int64_t test_rows = 0;  ///< The rows that each is scored on.
  double s_floor = 0;          ///< The S that as many samples of pure noise show. NaN if they are too few for an S.
  double noise = 0;
  double seconds = 0;

  Fields fields() {
    return {{"trained", &trained}, {"diverged", &diverged}, {"test_rows", &test_rows},
            {"s_floor", &s_floor}, {"noise", &noise},       {"seconds", &seconds}};
  }
};

struct StudyRun {
  Study result;
  std::filesystem::path folder;
  std::string run_json;  ///< The text of the folder's run.json.
};

/// Trains a flow for each coupling, depth and run, and scores it on the first 10 000 rows of `test`, or else of `data`.
HAARFLOW_API Study study_flows(Device& device, const Dataset& data, const std::optional<Dataset>& test = {},
                               const StudyOptions& options = {}, const Monitor& monitor = {});

/// The same, into a run folder. It goes on with what an earlier call left in the folder, which by default is named
/// after the data and the options. Only `coupling`, `depths` and `runs` may have changed: anything else throws
/// InvalidArgument, or with `output.force` replaces that study. A network that diverges is warned of, and the others go
/// on.
HAARFLOW_API StudyRun write_study(Device& device, const Dataset& data, const std::optional<Dataset>& test = {},
                                  const StudyOptions& options = {}, const OutputOptions& output = {},
                                  const JobOptions& job = {}, const Monitor& monitor = {});

struct LinearOptions {
  std::int64_t steps = 512;
  std::int64_t batch = 2048;  ///< New Gaussian samples for each step.
  double lr = 0.05;
  std::string schedule = "constant";  ///< Or "thirds", as in TrainOptions.
  std::uint64_t seed = 0;

  Fields fields() {
    return {{"steps", &steps, "Adam's steps"},
            {"batch", &batch, "New Gaussian samples in a step"},
            {"lr", &lr, "Adam's rate"},
            {"schedule", &schedule, "constant, or thirds: tenfold lower after each third"},
            {"seed", &seed}};
  }
};

/// Each S is a non-Standardness, and each loss an expectation of |z|² / 2 - J: nats a sample, not divided by D.
struct LinearFit {
  /// (D, D): the second moments of the standardised data, plus 0.01 I, over 1.01. Images have their pixels as stored,
  /// and one mean and deviation for all of them; a table has those of each column.
  Array before;
  Array predicted;  ///< What the best linear block makes of it (Proposition 2).
  Array trained;    ///< What the trained block does.
  double s_before = 0;
  double s_predicted = 0;
  double s_trained = 0;
  double loss = 0;  ///< Of the trained block, from its parameters.
  double loss_optimal = 0;
  double largest_gap = 0;      ///< Between an entry of `trained` and that of `predicted`.
  std::vector<double> losses;  ///< Of each step's batch, before its update.
  double seconds = 0;

  Fields fields() {
    return {{"before", &before},
            {"predicted", &predicted},
            {"trained", &trained},
            {"s_before", &s_before},
            {"s_predicted", &s_predicted},
            {"s_trained", &s_trained},
            {"loss", &loss},
            {"loss_optimal", &loss_optimal},
            {"largest_gap", &largest_gap},
            {"losses", &losses},
            {"seconds", &seconds}};
  }
};

/// Trains one coupling block with a linear subnet on Gaussian samples. Throws InvalidArgument for a bad option or for
/// constant data, and RuntimeFailure if the loss diverges.
HAARFLOW_API LinearFit fit_linear(Device& device, const Dataset& data, const LinearOptions& options = {},
                                  const Monitor& monitor = {});

struct LinearRun {
  LinearFit result;
  std::filesystem::path folder;
  std::string run_json;  ///< The text of the folder's run.json.
};

/// The same, into the run folder `output.out`; by default a new one under runs/.
HAARFLOW_API LinearRun write_linear(Device& device, const Dataset& data, const LinearOptions& options = {},
                                    const OutputOptions& output = {}, const Monitor& monitor = {});

}  // namespace haarflow
