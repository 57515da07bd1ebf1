// The network on a device, and its training step.
#pragma once

#include "host/core/device.hpp"
#include "host/flow/architecture.hpp"
#include "kernels/api/flow.hpp"

namespace haarflow {

/// The one failure of a training run that is not the machine's, so that another network may well train.
class Diverged : public RuntimeFailure {
 public:
  using RuntimeFailure::RuntimeFailure;
};

/// A numerical inverse found no root. That is the flow's fault and not the machine's, so its scores still hold.
class NoInverse : public RuntimeFailure {
 public:
  using RuntimeFailure::RuntimeFailure;
};

/// Some samples of a RowSource, as DrawArgs picks them.
struct Rows {
  Index count = 0;
  Index first = 0;
  View<const Index> step = {};
};

/// A flow on a back end: the one place that says how blocks are chained. The passes only queue work.
class Network {
 public:
  enum class Use { kInference, kTraining };

  /// Throws InvalidArgument if it cannot fit in the back end's memory.
  Network(Backend& backend, Architecture architecture, const Weights& weights, Index max_rows, Use use);

  /// Writes each row's loss, |z|² / 2 - J. The last rotation cannot change it, and is left out.
  void score(const RowSource& source, const Rows& rows);
  /// Writes each row's |x|² / 2.
  void score_without_blocks(const RowSource& source, const Rows& rows);
  /// After score(): writes the gradient of the sum of those losses.
  void backward(Index rows);
  /// Writes each row's loss, and its latent as the output.
  void forward(const RowSource& source, const Rows& rows);
  /// Takes the samples as latents, and writes what the flow maps to them as the output.
  void inverse(const RowSource& source, const Rows& rows);

  /// Each waits for the last pass.
  std::vector<float> read_output(Index rows) const;  ///< (rows, dim).
  std::vector<double> read_losses(Index rows) const;
  /// read_output() after inverse(). Throws RuntimeFailure if a numerical inverse failed for a row with finite latents;
  /// the message counts the rows from `first` + 1.
  std::vector<float> read_inverse(Index rows, Index first);

  Backend& backend() const { return backend_; }
  FlowKernels& kernels() const { return *kernels_; }
  const Architecture& architecture() const { return architecture_; }
  Index max_rows() const { return max_rows_; }
  const Buffer<float>& parameters() const { return parameters_; }
  const Buffer<float>& gradients() const { return gradients_; }
  const Buffer<double>& losses() const { return losses_; }

 private:
  /// What one block keeps on the back end.
  struct Stage {
    Buffer<float> x, raw, hidden;
    Buffer<std::int32_t> order, inverse_order;

    BlockTape tape() const { return {x.view(), raw.view(), hidden.view()}; }
    bool reorders() const { return order.size() > 0; }
  };

  BlockArgs block_args(Index block, Index rows, bool rotate) const;
  /// Where what comes before this block writes; past the last block, the latents.
  View<float> entrance(Index block) const;
  void push(const RowSource& source, const Rows& rows, bool last_rotation);

  Backend& backend_;
  Architecture architecture_;
  Index max_rows_;
  std::unique_ptr<FlowKernels> kernels_;
  Buffer<float> parameters_, rotations_, gradients_;
  std::vector<Stage> stages_;
  Buffer<float> z_, spare_, grad_raw_, log_dets_, output_;
  Buffer<double> losses_;
};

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
  Optimizer(Network& network, const RowSource& source, const OptimizerOptions& options, const AdamState& state = {});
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
  RowSource source_;
  OptimizerOptions options_;
  Index step_;
  Buffer<Index> counter_;  ///< The back end's copy of step_.
  Buffer<float> first_moments_, second_moments_;
  Buffer<double> losses_;
  std::function<void()> replay_;
};

/// The first time that a card meets a shape of block with a coupling, compares it with the CPU on a few rows: forward,
/// backward and inverse. Throws RuntimeFailure if they differ.
void check_flow_kernels(Device::Parts& device, const Architecture& architecture);

}  // namespace haarflow
