#pragma once

#include <memory>
#include <span>
#include <vector>

#include "host/flow/architecture.hpp"
#include "kernels/api/buffer.hpp"
#include "kernels/api/flow.hpp"

namespace haarflow {

/// Some samples of a Source, as DrawArgs picks them.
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
  void score(const Source& source, const Rows& rows);
  /// Writes each row's |x|² / 2.
  void score_without_blocks(const Source& source, const Rows& rows);
  /// After score(): writes the gradient of the sum of those losses.
  void backward(Index rows);
  /// Writes each row's loss, and its latent as the output.
  void forward(const Source& source, const Rows& rows);
  /// Takes the samples as latents, and writes what the flow maps to them as the output.
  void inverse(const Source& source, const Rows& rows);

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
  void push(const Source& source, const Rows& rows, bool last_rotation);

  Backend& backend_;
  Architecture architecture_;
  Index max_rows_;
  std::unique_ptr<FlowKernels> kernels_;
  Buffer<float> parameters_, rotations_, gradients_;
  std::vector<Stage> stages_;
  Buffer<float> z_, spare_, by_raw_, log_dets_, output_;
  Buffer<double> losses_;
};

}  // namespace haarflow
