#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "host/flow/network.hpp"

namespace haarflow {

/// With the parameters, all that the next step depends on.
struct AdamState {
  Index step = 0;                         ///< Steps taken.
  std::vector<float> first_moments = {};  ///< Of the trained parameters; both empty for a new run.
  std::vector<float> second_moments = {};
};

struct OptimizerOptions {
  Index batch = 0;  ///< At most the network's max_rows().
  Schedule schedule = {};
  double divisor = 1;                     ///< The loss is a batch's mean of |z|² / 2 - J, over this.
  Index first_trained = 0;                ///< The parameters before this one stay as they are,
  std::optional<Index> end_trained = {};  ///< and so do those from this one on.
  bool guarded = false;                   ///< See AdamStep.
};

/// Trains a network with Adam. The whole step is recorded once, and replayed without a word from the host.
class Optimizer {
 public:
  /// The most steps of one run().
  static constexpr Index kMaxSteps = 1024;

  /// The network, and the memory behind `source`, must outlive it.
  Optimizer(Network& network, const Source& source, const OptimizerOptions& options, const AdamState& state = {});
  Optimizer(const Optimizer&) = delete;
  Optimizer& operator=(const Optimizer&) = delete;

  /// Takes these steps, and returns the loss that each started from.
  std::vector<double> run(Index steps);
  /// The loss that the next step will start from. It changes nothing.
  double next_loss();

  Index step() const { return step_; }
  AdamState state() const { return {step_, first_moments_.read(), second_moments_.read()}; }

 private:
  Rows batch() const { return {.count = options_.batch, .step = counter_.view()}; }
  double scale() const { return 1 / (options_.divisor * static_cast<double>(options_.batch)); }
  void queue_step();

  Network& network_;
  Source source_;
  OptimizerOptions options_;
  Index step_;
  Buffer<Index> counter_;  ///< The back end's copy of step_.
  Buffer<float> first_moments_, second_moments_;
  Buffer<double> losses_;
  std::function<void()> replay_;
};

}  // namespace haarflow
