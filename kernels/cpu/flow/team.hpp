#pragma once

#include <atomic>
#include <span>
#include <vector>

#include "kernels/api/thread_pool.hpp"
#include "kernels/cpu/flow/tiles.hpp"

namespace haarflow::cpu {

/// Refers to a function of a task's number, or to none. Unlike std::function it never allocates.
class Task {
 public:
  constexpr Task() = default;
  template <class Function>
  Task(const Function& function)
      : function_(&function), call_([](const void* f, Index task) { (*static_cast<const Function*>(f))(task); }) {}

  bool empty() const { return call_ == nullptr; }
  void operator()(Index task) const {
    if (!empty()) call_(function_, task);
  }

 private:
  const void* function_ = nullptr;
  void (*call_)(const void*, Index) = nullptr;
};

/// Spreads the flow's work over the threads. It decides who computes a number, and never how, so the bits are the same
/// for any count of them. Work is measured in multiply-adds of a line of lanes, each of which takes about a cycle.
class Team {
 public:
  Team(ThreadPool& pool, const TileKernels& kernels, const FlowShape& shape);

  /// Runs tasks 0 to count - 1, which together are this much work. Each thread starts on its own stretch of them, so
  /// that a tile stays in one core's cache from call to call, and then helps the others.
  void for_each(Index count, Index work, Task body);

  /// For each tile: before(tile), the products in their order, and after(tile). `work` is that of the two functions
  /// for one tile. One thread takes a small tile all the way; several share each product of a large one.
  void chain(Index rows, Index work, Task before, std::span<const Product> products, Task after);

  /// Writes the gradient by the weights and biases of these layers, which are all of `out`.
  void sum_gradients(std::span<const LayerGradient> layers, View<float> out);

 private:
  struct alignas(64) Stretch {
    std::atomic<Index> next;
    Index end;
  };

  /// How many parts to cut each of `count` tasks of this much work into, so that the threads finish together.
  Index balanced_parts(Index count, Index work) const;
  Index parts_of(const Product& product, Index tiles) const;
  void sum_matrix_gradients(std::span<const LayerGradient> layers, Index work, View<float> out);
  void sum_convolution_gradients(std::span<const LayerGradient> layers, Index work, View<float> out);

  ThreadPool& pool_;
  const TileKernels& kernels_;
  std::vector<Stretch> stretches_;
  std::vector<float> tile_gradients_;  ///< (tiles, a convolutional subnet's parameters).
};

}  // namespace haarflow::cpu
