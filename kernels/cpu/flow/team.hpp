#pragma once

#include <algorithm>
#include <span>
#include <type_traits>

#include "kernels/api/thread_pool.hpp"
#include "kernels/cpu/flow/tiles.hpp"

namespace haarflow::cpu {

/// Spreads the flow's work over the threads. It decides who computes a number, and never how, so the bits are the same
/// for any count of them. Work is measured in multiply-adds for each lane, of which a core does about one a cycle.
class Team {
 public:
  Team(ThreadPool& pool, const TileKernels& kernels) : pool_(pool), kernels_(kernels) {}

  /// Runs body(0) to body(count - 1), which together are this much work.
  template <class Body>
  void for_each(Index count, Index work, const Body& body) const {
    if (work < kLeastShared) {
      for (Index task = 0; task < count; ++task) body(task);
    } else {
      pool_.parallel_for(count, [&](Index task, int /*worker*/) { body(task); });
    }
  }

  /// Runs before(tile), the products in their order, and after(tile), for each tile. `work` is that of the two
  /// functions for one tile. One thread takes a small tile all the way; a large one's products are shared.
  template <class Before, class After>
  void chain(Index rows, Index work, const Before& before, std::span<const Product> products,
             const After& after) const {
    const Index tiles = tiles_of(rows);
    if (std::ranges::all_of(products, [&](const Product& p) { return parts_of(p, tiles) == 1; })) {
      for (const Product& product : products) work += product.multiply_adds();
      return for_each(tiles, tiles * work, [&](Index tile) {
        before(tile);
        for (const Product& product : products) kernels_.multiply(product, tile, {});
        after(tile);
      });
    }
    if constexpr (!std::is_same_v<Before, Nothing>) for_each(tiles, tiles * work, before);
    for (const Product& product : products) {
      const Index parts = parts_of(product, tiles);
      for_each(tiles * parts, tiles * product.multiply_adds(),
               [&](Index task) { kernels_.multiply(product, task % tiles, {task / tiles, parts}); });
    }
    if constexpr (!std::is_same_v<After, Nothing>) for_each(tiles, tiles * work, after);
  }

  struct Nothing {
    void operator()(Index /*tile*/) const {}
  };

 private:
  /// Less than this is done sooner than another thread could fetch its data.
  static constexpr Index kLeastShared = 30'000;
  static constexpr Index kLeastPart = 20'000;
  /// A part's weights stay in the second-level cache for all the tiles.
  static constexpr Index kMostWeights = 40'000;
  static constexpr Index kTasksPerThread = 8;

  Index parts_of(const Product& product, Index tiles) const {
    const Index for_cache = ceil_div(product.outputs * product.inputs, kMostWeights);
    const Index for_balance = pool_.size() == 1 ? 1 : ceil_div(kTasksPerThread * pool_.size(), tiles);
    return std::max(for_cache, std::min(for_balance, product.multiply_adds() / kLeastPart));
  }

  ThreadPool& pool_;
  const TileKernels& kernels_;
};

}  // namespace haarflow::cpu
