// The flow's SIMD kernels, each one thread's share of a call.
//
// A batch is (tiles, features, kTileRows), with a sample in each lane. So every loop is vectorised whatever the count
// of channels, and a convolution skips its padding. The last tile's spare lanes repeat its last sample, and their
// gradients are set to zero before anything sums over lanes.
#pragma once

#include <algorithm>
#include <string_view>

#include "kernels/api/flow.hpp"
#include "kernels/common/flow/actnorm.hpp"

namespace haarflow::cpu {

/// A feature of a tile is one cache line.
inline constexpr Index kTileRows = 16;

constexpr Index tiles_of(Index rows) { return ceil_div(rows, kTileRows); }
constexpr Index rows_in_tile(Index rows, Index tile) { return std::min(kTileRows, rows - tile * kTileRows); }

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
  Index output_step;  ///< Among the weights, as are the next two.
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

/// The gradient by a layer's weights and biases, summed over a batch. It is cut into pieces, of which each sums over
/// all the tiles in their order.
struct LayerGradient {
  /// The channels of a convolution's piece, both in and out. A matrix's has kTileRows inputs, and every output.
  static constexpr Index kPieceChannels = 4;

  LayerShape layer = {};
  Index side = 1;
  Index rows = 0;
  Tiles<const float> in = {};
  Tiles<const float> by_out = {};
  float* by_parameters = nullptr;  ///< The block's.

  Index pieces() const {
    if (side == 1) return ceil_div(layer.inputs, kTileRows);
    return ceil_div(layer.inputs, kPieceChannels) * ceil_div(layer.outputs, kPieceChannels);
  }
};

/// One tile of a block, with what its coupling and its ActNorm read.
struct BlockTile {
  BlockShape shape;
  Index rows;
  const float* raw;
  const Gain* gains;
  const float* offsets;
};

class TileKernels {
 public:
  virtual ~TileKernels() = default;

  /// Writes a tile of samples as they are before `source.matrix`.
  virtual void draw(const DrawArgs& args, Index dim, Index tile, float* x) const = 0;
  /// Each output is one sum in one order, whatever the share.
  virtual void multiply(const Product& product, Index tile, Share share) const = 0;
  virtual void sum_gradient(const LayerGradient& gradient, Index piece) const = 0;

  /// Writes v = g (p, c(a)) + o, and for each row `log_gains` plus the sum of its log-slopes.
  virtual void couple(const BlockTile& block, const float* x, double log_gains, float* v, float* log_dets) const = 0;
  /// Replaces the gradient by v with that by x, and writes that by raw. `sums` is (2, channels): the gradients by g,
  /// without the log-determinant's share, and by o.
  virtual void couple_backward(const BlockTile& block, const float* x, float* by, float* by_raw, float* sums) const = 0;
  /// Replaces c(a) with a.
  virtual void uncouple(const BlockTile& block, float* x) const = 0;

  virtual void adam(const AdamArgs& args, const AdamStep& step, Range parameters) const = 0;
};

/// Those for the VectorCode of this name.
const TileKernels& tile_kernels(std::string_view instruction_set);

}  // namespace haarflow::cpu
