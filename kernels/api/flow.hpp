// The seam of the flow trainer: the parts of a coupling block, forward, backward and inverse, in float32.
//
// Calls queue on the back end's stream, allocate nothing, and overwrite their outputs unless they say otherwise.
// A *batch* holds some features of each of `rows` samples, in an order that is the back end's own; only draw() and
// read() translate. It may hold anything before it is first written. Nothing depends on the count of threads, and no
// sample's forward or inverse result on another sample, even one that is NaN.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "kernels/api/view.hpp"
#include "kernels/common/flow/adam.hpp"
#include "kernels/common/flow/block_shape.hpp"
#include "kernels/common/random.hpp"

namespace haarflow {

/// What one FlowKernels will be asked for, so that it can claim its scratch memory at the start.
struct FlowShape {
  Index dim = 0;
  Index max_rows = 0;
  std::vector<BlockShape> blocks = {};  ///< Each has `dim` features.
  bool backward = false;
};

/// Samples x = matrix (scale v + offset + noise e), with v a row of data and e standard normal. Any part may be empty,
/// and is then left out. The rows of data are in `bytes` or in `floats`.
struct RowSource {
  Index count = 0;                      ///< Rows of data; at least 1, even without data.
  View<const std::uint8_t> bytes = {};  ///< (count, dim).
  View<const float> floats = {};        ///< (count, dim).
  View<const float> scale = {};         ///< (dim).
  View<const float> offset = {};        ///< (dim).
  View<const float> noise = {};         ///< (dim).
  View<const float> matrix = {};        ///< (dim, dim).
  std::uint64_t seed = 0;
  Purpose purpose = Purpose::kEvaluationNoise;  ///< Of e; see noise_counter().
};

/// Without `step`, sample i is row first + i, and that is also the number of its noise. With it, the row is
/// training_row(seed, count, rows, step, i), and the noise's number step * rows + i.
struct DrawArgs {
  RowSource source;
  Index rows = 0;
  Index first = 0;
  View<const Index> step = {};  ///< (1).
  View<float> x = {};           ///< A batch.
};

/// What every call on a block takes.
struct BlockArgs {
  BlockShape shape;
  Index rows = 0;
  View<const float> parameters = {};  ///< The block's own, as `shape` lays them out; aligned only as floats.
  View<const float> rotation = {};    ///< (channels, channels): Q. Empty for the identity.
};

/// What a block leaves for its backward pass.
struct BlockTape {
  View<float> x = {};       ///< A batch: the input.
  View<float> raw = {};     ///< A batch of shape.raw_features(): net(p), without the factor kRawScale.
  View<float> hidden = {};  ///< hidden_size() floats, or empty if no backward pass follows.
};

/// The gradients are of the sum over the rows of |z|² / 2 - J.
struct BlockGradients {
  View<float> x = {};           ///< A batch.
  View<float> raw = {};         ///< A batch, by BlockTape::raw.
  View<float> parameters = {};  ///< The block's own.
};

struct LossArgs {
  Index rows = 0;
  Index blocks = 0;                 ///< May be 0.
  View<const float> z = {};         ///< A batch.
  View<const float> log_dets = {};  ///< (blocks, max_rows).
  View<double> losses = {};         ///< (rows): |z|² / 2 - J, J being the sum of a column of `log_dets`.
  Index context = 0;                ///< The first features, which are no part of z.
};

/// Step t = `step[0]`, counted from 0, of Adam on `scale` times the gradients. It also writes `scale` times the sum of
/// `row_losses` to `losses[t % losses.size]`, and raises `step[0]` by 1.
struct AdamArgs {
  Schedule schedule;
  double scale = 1;
  View<const float> gradients = {};  ///< These four have one size, and are aligned only as floats.
  View<float> parameters = {};
  View<float> first_moments = {};
  View<float> second_moments = {};
  View<const double> row_losses = {};
  View<double> losses = {};
  View<Index> step = {};
  bool guarded = false;  ///< See AdamStep.
};

/// `rows` is from 1 to FlowShape::max_rows, and the same in the call that writes a batch and in those that read it.
/// The arguments of one call do not overlap.
class FlowKernels {
 public:
  virtual ~FlowKernels() = default;

  /// Whether a RowSource may point into the host's memory.
  virtual bool reads_host_memory() const = 0;
  /// Floats in a batch of this many features.
  virtual Index batch_size(Index features) const = 0;
  /// Floats in BlockTape::hidden; may be 0.
  virtual Index hidden_size(const BlockShape& shape) const = 0;

  virtual void draw(const DrawArgs& args) = 0;
  /// Writes the batch as a row-major (rows, dim) array.
  virtual void read(Index rows, View<const float> batch, View<float> array) = 0;
  /// Feature j of `to` is feature order[j] of `from`.
  virtual void permute(Index rows, View<const std::int32_t> order, View<const float> from, View<float> to) = 0;

  /// Writes `tape.raw` and `tape.hidden` from the passive channels of `tape.x`.
  virtual void subnet(const BlockArgs& block, const BlockTape& tape) = 0;
  /// The rest of the block: y = Q (g (p, c(a)) + o), and each row's log-determinant, g's share included.
  virtual void couple(const BlockArgs& block, const BlockTape& tape, View<float> y, View<float> log_dets) = 0;
  virtual void loss(const LossArgs& args) = 0;

  /// From the gradient by y, and -1 by each log-determinant: `gradients.x` with `raw` held fixed, `gradients.raw`, and
  /// the ActNorm's and the coupling's parts of `gradients.parameters`.
  virtual void couple_backward(const BlockArgs& block, const BlockTape& tape, View<const float> grad_y,
                               const BlockGradients& gradients) = 0;
  /// From `gradients.raw`: writes the subnet's part of `gradients.parameters`, and adds to the passive channels of
  /// `gradients.x` unless that is empty. It may destroy `tape.hidden` and `gradients.raw`.
  virtual void subnet_backward(const BlockArgs& block, const BlockTape& tape, const BlockGradients& gradients) = 0;
  virtual void adam(const AdamArgs& args) = 0;

  /// u = (Q^T y - o) / g.
  virtual void unrotate(const BlockArgs& block, View<const float> y, View<float> u) = 0;
  /// Replaces the active channels of `tape.x` by their inverse under the coupling that `tape.raw` gives, and by
  /// NaN where a numerical inverse fails.
  virtual void uncouple(const BlockArgs& block, const BlockTape& tape) = 0;

  /// Returns a function that queues what `calls` would, each time it is called; nothing is queued now. `calls` makes
  /// only the calls above, always with the same arguments. The function must not outlive this object.
  virtual std::function<void()> record(std::function<void()> calls) = 0;
};

}  // namespace haarflow
