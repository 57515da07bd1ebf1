// The sizes of one coupling block, and the order of its parameters. Checkpoints depend on both.
#pragma once

#include "kernels/common/flow/coupling_shape.hpp"
#include "kernels/common/scalar.hpp"

namespace haarflow {

/// A coupling takes the subnet's outputs times this.
inline constexpr float kRawScale = 0.1F;

/// One layer of a subnet: a matrix, or a 3 x 3 cross-correlation with stride 1 and zero padding.
struct LayerShape {
  Index inputs;   ///< Channels.
  Index outputs;  ///< Channels.
  Index taps;     ///< 1 or 9.
  Index weights;  ///< Where (outputs, inputs, taps) starts among the block's parameters; the biases follow it.

  HAARFLOW_HD constexpr Index biases() const { return weights + outputs * inputs * taps; }
  HAARFLOW_HD constexpr Index end() const { return biases() + outputs; }
};

/// A sample is (channels, side, side). The first channels are passive, and the subnet maps them to
/// (outputs, active, side, side), with a ReLU after each layer but the last. The parameters are each layer's weights
/// and biases, then the ActNorm's gamma and offset for each channel, then the coupling's own.
///
/// A block is dense, with a side of 1 and any widths, or has the channels, side and hidden width of kWideBlock or
/// kNarrowBlock.
struct BlockShape {
  Index channels = 2;
  Index side = 1;
  Index hidden = 0;   ///< Channels of both hidden layers; 0 for a subnet that is one matrix.
  Index outputs = 2;  ///< The subnet's, for each active element: as many as the coupling takes.
  CouplingShape coupling = {};
  /// Of a dense block: the first channels, which the others are conditioned on. They are passive, no gradient reaches
  /// their ActNorm, and the rotation must leave them alone.
  Index context = 0;

  HAARFLOW_HD constexpr bool is_dense() const { return side == 1; }
  HAARFLOW_HD constexpr Index positions() const { return side * side; }
  HAARFLOW_HD constexpr Index features() const { return channels * positions(); }
  HAARFLOW_HD constexpr Index active() const { return channels - context == 1 ? 1 : (channels - context) / 2; }
  HAARFLOW_HD constexpr Index passive() const { return channels - active(); }
  HAARFLOW_HD constexpr Index raw_features() const { return outputs * active() * positions(); }

  HAARFLOW_HD constexpr int layers() const { return hidden > 0 ? 3 : 1; }
  HAARFLOW_HD constexpr LayerShape layer(int index) const {
    LayerShape shape = {0, 0, is_dense() ? 1 : 9, 0};
    for (int i = 0; i <= index; ++i) {
      shape = {i == 0 ? passive() : hidden, i == layers() - 1 ? outputs * active() : hidden, shape.taps, shape.end()};
    }
    return shape;
  }

  HAARFLOW_HD constexpr Index gammas() const { return layer(layers() - 1).end(); }
  HAARFLOW_HD constexpr Index offsets() const { return gammas() + channels; }
  HAARFLOW_HD constexpr Index shared() const { return offsets() + channels; }
  HAARFLOW_HD constexpr Index parameters() const { return shared() + coupling.shared; }
};

/// The convolutional blocks of the network for 28 x 28 images, after its first down-sampling and after its second.
inline constexpr BlockShape kWideBlock = {.channels = 4, .side = 14, .hidden = 16};
inline constexpr BlockShape kNarrowBlock = {.channels = 16, .side = 7, .hidden = 32};

}  // namespace haarflow
