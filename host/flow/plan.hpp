// A training run's options, checked, and with the defaults that depend on the data.
#pragma once

#include <optional>
#include <vector>

#include "host/flow/model.hpp"
#include "kernels/common/flow/adam.hpp"

namespace haarflow {

/// How the warning starts that a flow is worse than a Gaussian.
inline constexpr std::string_view kWorseThanGaussian = "the flow's validation loss";

Coupling coupling_of(const TrainOptions& options);
void set_coupling(TrainOptions& options, const Coupling& coupling);
/// A size that is not set is null.
RecordFields size_fields(const Coupling& coupling);

struct TrainPlan {
  TrainOptions options;     ///< With `hidden`, `noise`, `validation`, `whiten` and the coupling's sizes set.
  Index rows = 0;           ///< The first rows of the data, which are all that is used.
  Index held_out = 0;       ///< Those of them that are not trained on.
  bool keeps_best = false;  ///< Whether held-out rows, or else the test rows, choose the model and end the run.
  Index batch = 0;
  Index epoch_steps = 0;
  Index steps = 0;
  Schedule schedule;

  /// For data with this many usable columns.
  Design design(bool images, Index dim) const {
    return {images, dim, options.depth, *options.hidden, coupling_of(options)};
  }
  /// The options that a resumed run must keep.
  RecordFields fixed_options() const;
};

/// Throws InvalidArgument for a bad option, or if `test` is not of the kind of `data`.
TrainPlan plan_training(const Dataset& data, const std::optional<Dataset>& test, const TrainOptions& options);

/// Throws InvalidArgument for a bad --schedule or --lr.
Schedule schedule_of(const std::string& name, double lr, Index steps);

struct SplitData {
  Dataset training;
  std::optional<Dataset> held_out;
};

/// The rows that are held out are drawn from the seed.
SplitData split_data(const Dataset& data, const TrainPlan& plan);

/// The first `limit` rows, or all; without a copy if that is all. Throws InvalidArgument for a limit below 1.
Dataset first_rows(const Dataset& data, std::optional<Index> limit);

}  // namespace haarflow
