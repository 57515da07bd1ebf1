#include "kernels/cpu/flow/team.hpp"

#include <algorithm>
#include <functional>

namespace haarflow::cpu {
namespace {

/// Less work than this is done sooner than another thread could fetch its data.
constexpr Index kLeastForThread = 20'000;
constexpr Index kTileTasksPerThread = 8;
/// So many floats stay in the second-level cache, beside those that stream past them.
constexpr Index kMostKept = 40'000;
/// More of a gradient is worth it, because each part transposes the inputs again.
constexpr Index kMostGradientKept = 100'000;

}  // namespace

Team::Team(ThreadPool& pool, const TileKernels& kernels, const FlowShape& shape)
    : pool_(pool), kernels_(kernels), stretches_(pool.size()) {
  Index most = 0;
  for (const BlockShape& block : shape.blocks) {
    if (shape.backward && !block.is_dense()) most = std::max(most, block.gammas());
  }
  tile_gradients_.resize(tiles_of(shape.max_rows) * most);
}

void Team::for_each(Index count, Index work, Task body) {
  const Index threads = std::min({Index{pool_.size()}, count, work / kLeastForThread});
  if (threads <= 1) {
    for (Index task = 0; task < count; ++task) body(task);
    return;
  }
  for (Index thread = 0; thread < threads; ++thread) {
    const Range tasks = Share{thread, threads}.of(count);
    stretches_[thread].next.store(tasks.first, std::memory_order_relaxed);
    stretches_[thread].end = tasks.end;
  }
  const auto take_tasks = [&](Index /*turn*/, int worker) {
    for (Index k = 0; k < threads; ++k) {
      Stretch& stretch = stretches_[(worker + k) % threads];
      while (stretch.next < stretch.end) {
        if (const Index task = stretch.next++; task < stretch.end) body(task);
      }
    }
  };
  pool_.parallel_for(threads, std::cref(take_tasks));
}

Index Team::balanced_parts(Index count, Index work) const {
  if (pool_.size() == 1) return 1;
  return std::clamp<Index>(work / kLeastForThread, 1, ceil_div(kTileTasksPerThread * pool_.size(), count));
}

Index Team::parts_of(const Product& product, Index tiles) const {
  return std::max(ceil_div(product.outputs * product.inputs, kMostKept),
                  balanced_parts(tiles, product.multiply_adds()));
}

void Team::chain(Index rows, Index work, Task before, std::span<const Product> products, Task after) {
  const Index tiles = tiles_of(rows);
  if (std::ranges::all_of(products, [&](const Product& product) { return parts_of(product, tiles) == 1; })) {
    for (const Product& product : products) work += product.multiply_adds();
    return for_each(tiles, tiles * work, [&](Index tile) {
      before(tile);
      for (const Product& product : products) kernels_.multiply(product, tile, {});
      after(tile);
    });
  }
  if (!before.empty()) for_each(tiles, tiles * work, before);
  for (const Product& product : products) {
    // A thread keeps to some rows of a large matrix, and otherwise to some tiles.
    const bool large = product.outputs * product.inputs > kMostKept;
    const Index parts = parts_of(product, tiles);
    for_each(tiles * parts, tiles * product.multiply_adds(), [&](Index task) {
      kernels_.multiply(product, large ? task % tiles : task / parts, {large ? task / tiles : task % parts, parts});
    });
  }
  if (!after.empty()) for_each(tiles, tiles * work, after);
}

void Team::sum_gradients(std::span<const LayerGradient> layers, View<float> out) {
  Index work = 0;
  for (const LayerGradient& layer : layers) work += layer.multiply_adds();
  if (layers.front().side == 1) return sum_matrix_gradients(layers, work, out);
  sum_convolution_gradients(layers, work, out);
}

void Team::sum_matrix_gradients(std::span<const LayerGradient> layers, Index work, View<float> out) {
  const Index tiles = tiles_of(layers.front().rows);
  const Index most_outputs = kMostGradientKept / (std::min(tiles, kTilesAtOnce) * kTileRows);
  const auto parts = [&](const LayerGradient& g) { return ceil_div(g.layer.outputs, most_outputs); };
  const auto tasks = [&](const LayerGradient& g) { return parts(g) * strips_of(g.layer); };
  Index count = 0;
  for (const LayerGradient& g : layers) count += tasks(g);
  for_each(count, tiles * work, [&](Index task) {
    const LayerGradient* g = layers.data();
    while (task >= tasks(*g)) task -= tasks(*g++);
    const Index strips = strips_of(g->layer);
    kernels_.sum_matrix_gradient(*g, task % strips, Share{task / strips, parts(*g)}.of(g->layer.outputs), out.data);
  });
}

// The weights are few and the tiles large, so each tile is summed where it lies, and only the sums travel.
void Team::sum_convolution_gradients(std::span<const LayerGradient> layers, Index work, View<float> out) {
  const Index tiles = tiles_of(layers.front().rows);
  const Index parts = balanced_parts(tiles, work);
  for_each(tiles * parts, tiles * work, [&](Index task) {
    const Index tile = task / parts;
    for (const LayerGradient& g : layers) {
      kernels_.sum_convolution_gradient(g, tile, Share{task % parts, parts}.of(g.layer.outputs),
                                        &tile_gradients_[tile * out.size]);
    }
  });
  const Index pieces = ceil_div(out.size, 1024);
  for_each(pieces, tiles * out.size, [&](Index piece) {
    const Range own = Share{piece, pieces}.of(out.size);
    std::fill(out.data + own.first, out.data + own.end, 0.0F);
    for (Index tile = 0; tile < tiles; ++tile) {
      for (Index i = own.first; i < own.end; ++i) out.data[i] += tile_gradients_[tile * out.size + i];
    }
  });
}

}  // namespace haarflow::cpu
