// A block's layers, as the tile kernels take them.
#pragma once

#include <algorithm>
#include <utility>

#include "kernels/cpu/flow/tiles.hpp"

namespace haarflow::cpu {

inline Index hidden_features(const BlockShape& shape) { return shape.hidden * shape.positions(); }

inline Tiles<const float> read_only(Tiles<float> tiles) { return {tiles.data, tiles.features}; }

/// A square row-major matrix at each position.
inline Product matrix_product(const float* matrix, Index channels, Index side, Tiles<const float> in,
                              Tiles<float> out) {
  return {.weights = matrix,
          .outputs = channels,
          .inputs = channels,
          .output_step = channels,
          .input_step = 1,
          .side = side,
          .in = in,
          .out = out};
}

inline Product layer_product(const BlockArgs& block, int index, Tiles<const float> in, Tiles<float> out) {
  const LayerShape layer = block.shape.layer(index);
  return {.weights = block.parameters.data + layer.weights + layer.taps / 2,
          .outputs = layer.outputs,
          .inputs = layer.inputs,
          .output_step = layer.inputs * layer.taps,
          .input_step = layer.taps,
          .tap_step = layer.taps == 1 ? 0 : 1,
          .side = block.shape.side,
          .biases = block.parameters.data + layer.biases(),
          .in = in,
          .out = out};
}

/// From the gradient by its outputs to that by its inputs; `in` and `out` stay as they are.
inline Product transposed(Product product) {
  std::swap(product.outputs, product.inputs);
  std::swap(product.output_step, product.input_step);
  product.tap_step = -product.tap_step;
  product.biases = nullptr;
  return product;
}

inline void clear_spare_lanes(Index rows, Tiles<float> tiles) {
  const Index used = rows % kTileRows;
  if (used == 0) return;
  for (Index j = 0; j < tiles.features; ++j) {
    std::fill_n(tiles[rows / kTileRows] + j * kTileRows + used, kTileRows - used, 0.0F);
  }
}

}  // namespace haarflow::cpu
