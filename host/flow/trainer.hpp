#pragma once

#include <functional>
#include <optional>

#include "host/core/device.hpp"
#include "host/flow/checkpoint.hpp"
#include "host/flow/plan.hpp"
#include "host/flow/scored_data.hpp"

namespace haarflow {

/// One run of training, from its start or from a checkpoint.
class Trainer {
 public:
  struct Saving {
    std::function<void(const Checkpoint&)> save = {};  ///< Empty for a run without checkpoints.
    double seconds = 0;
  };

  /// `earlier` is of the same data and fixed options. `monitor` must outlive the trainer.
  Trainer(Device::Parts& device, const Dataset& data, const std::optional<Dataset>& test, const TrainPlan& plan,
          std::optional<Checkpoint> earlier, const Monitor& monitor);

  /// Takes the steps that are left. It saves from time to time, before it throws Cancelled, and, when the loss
  /// diverges, the last state with a best validation loss. It does not save at the end.
  Training run(const Saving& saving);

  bool is_finished() const;
  /// Before run() or after it, when its flow is the one that is kept.
  const Checkpoint& checkpoint() const { return now_; }

 private:
  void start(Device::Parts& device, SplitData& split);
  void take_steps(Index steps);
  /// Whether it is the best so far.
  bool validate_epoch();
  bool lost_patience() const;
  Index best_epoch() const;
  /// Brings now_ up to the back end's state, and throws RuntimeFailure if that has diverged. Returns whether its
  /// flow is good enough to replace a checkpoint's.
  bool fetch_state();
  /// Whether a model is kept that is better than the start.
  bool has_better() const;
  /// Of the next step. So many wild losses in a row are a divergence.
  void check_loss(double loss, Index wild_steps) const;
  [[noreturn]] void diverge(double loss, Index step) const;
  void loop(const Saving& saving, std::optional<Checkpoint>& unsaved_best);
  Training conclude();
  Progress progress() const;

  TrainPlan plan_;
  const Monitor& monitor_;
  Checkpoint now_;
  Index first_step_ = 0;
  double step_seconds_ = 0;  ///< Of all this run's steps.
  std::optional<Network> network_;
  std::optional<ResidentData> training_;
  std::optional<ScoredData> validation_, test_;  ///< `test_` only beside held-out rows.
  std::optional<Optimizer> optimizer_;
};

}  // namespace haarflow
