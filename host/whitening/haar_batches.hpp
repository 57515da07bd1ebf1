#pragma once

#include <algorithm>

#include "haarflow/haar.hpp"
#include "host/core/limits.hpp"
#include "kernels/api/whitening.hpp"

namespace haarflow {

inline void check_haar_options(const HaarOptions& options) {
  check_dim(options.dim, "--dim");
  check_range(options.count, 0, kMaxRotations, "--count");
  if (options.layers) check_range(*options.layers, 1, kMaxLayers, "--layers");
}

/// The batch of at most `capacity` rotations that follows the first `done`: part of one layer, or several whole layers.
template <class T>
HaarArgs<T> haar_batch(const HaarOptions& options, Index done, Index capacity, T* out) {
  const Index left = options.layers.value_or(1) * options.count - done;
  const Index first = done % options.count;
  const Index per_layer = std::min(options.count - first, capacity);
  const Index count = per_layer < options.count ? per_layer : std::min(left, capacity / per_layer * per_layer);
  return {.group = options.group,
          .seed = options.seed,
          .dim = options.dim,
          .range = {.first_layer = done / options.count, .first = first, .per_layer = per_layer},
          .count = count,
          .rotations = {out, count * options.dim * options.dim}};
}

}  // namespace haarflow
