// The flow's SIMD kernels, each one thread's share of a call.
//
// A batch is (tiles, features, kTileRows), with a sample in each lane. So every loop is vectorised whatever the count
// of channels, and a convolution skips its padding. The last tile's spare lanes repeat its last sample, and their
// gradients are set to zero before anything sums over lanes.
#pragma once

#include <algorithm>

#include "kernels/api/flow.hpp"
#include "kernels/common/flow/actnorm.hpp"

namespace haarflow::cpu {

/// A feature of a tile is one cache line.
inline constexpr Index kTileRows = 16;
/// A matrix's gradient takes so many tiles at a time, whose strips stay in the first-level cache.
inline constexpr Index kTilesAtOnce = 16;

constexpr Index tiles_of(Index rows) { return ceil_div(rows, kTileRows); }
constexpr Index rows_in_tile(Index rows, Index tile) { return std::min(kTileRows, rows - tile * kTileRows); }
constexpr Index strips_of(const LayerShape& layer) { return ceil_div(layer.inputs, kTileRows); }

template <class T>
struct Tiles {
  T* data = nullptr;
  Index features = 0;

  T* operator[](Index tile) const { return data + tile * features * kTileRows; }
};

struct Range {
  Index first;
  Index end;

  Index size() const { return end - first; }
};

/// One of some nearly equal parts of a tile's work.
struct Share {
  Index part = 0;
  Index parts = 1;

  Range of(Index count) const { return {count * part / parts, count * (part + 1) / parts}; }
};

/// A matrix at each position, or a 3 x 3 cross-correlation, from the channels of `in` to those of `out`.
struct Product {
  enum class Finish { kStore, kAdd, kRelu, kGate };

  const float* weights;  ///< Of the centre tap, from input 0 to output 0.
  Index outputs;
  Index inputs;
  Index output_step;  ///< The steps are among the weights.
  Index input_step;
  Index tap_step = 0;  ///< 0 for a matrix.
  Index side = 1;
  const float* biases = nullptr;
  Finish finish = Finish::kStore;
  Tiles<const float> in = {};
  Tiles<float> out = {};
  Tiles<const float> gate = {};  ///< kGate writes 0 where this is not positive.

  Index multiply_adds() const { return outputs * inputs * (tap_step == 0 ? 1 : 9) * side * side; }
};

/// What the gradient by a layer's weights and biases is made of.
struct LayerGradient {
  LayerShape layer;
  Index side;
  Index rows;
  Tiles<const float> in;
  Tiles<const float> grad_out;

  Index multiply_adds() const { return layer.outputs * layer.inputs * layer.taps * side * side; }
};

/// One tile of a block, with what its coupling and its ActNorm read.
struct BlockTile {
  BlockShape shape;
  Index rows;
  const float* raw;
  const Gain* gains;
  const float* offsets;
  const float* shared;  ///< The coupling's own parameters.
};

class TileKernels {
 public:
  virtual ~TileKernels() = default;

  /// Writes a tile of samples as they are before `source.matrix`.
  virtual void draw(const DrawArgs& args, Index dim, Index tile, float* x) const = 0;
  /// Each output is one sum in one order, whatever the share.
  virtual void multiply(const Product& product, Index tile, Share share) const = 0;
  /// Sums over all the tiles, for the weights from a strip of kTileRows inputs to these outputs, and for that strip's
  /// share of their biases. `out` is laid out as the block's parameters are.
  virtual void sum_matrix_gradient(const LayerGradient& gradient, Index strip, Range outputs, float* out) const = 0;
  /// Sums over one tile, for the weights and biases of these outputs.
  virtual void sum_convolution_gradient(const LayerGradient& gradient, Index tile, Range outputs, float* out) const = 0;

  /// Writes v = g (p, c(a)) + o, and for each row `log_gains` plus the sum of its log-slopes.
  virtual void couple(const BlockTile& block, const float* x, double log_gains, float* v, float* log_dets) const = 0;
  /// Replaces the gradient by v with that by x, and writes that by raw. `sums` gets the gradients by each g, without
  /// the log-determinant's share, by each o, and by the coupling's own parameters.
  virtual void couple_backward(const BlockTile& block, const float* x, float* by, float* grad_raw,
                               float* sums) const = 0;
  /// Replaces c(a) with a.
  virtual void uncouple(const BlockTile& block, float* x) const = 0;

  virtual void adam(const AdamArgs& args, const AdamStep& step, Range parameters) const = 0;
};

}  // namespace haarflow::cpu
