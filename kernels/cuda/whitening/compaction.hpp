#pragma once

#include "kernels/api/buffer.hpp"
#include "kernels/cuda/card.hpp"

namespace haarflow::gpu {

/// Lists the trajectories that go on, so that no block, rotation or library call is spent on the others.
class Compaction {
 public:
  static Index bytes(Index capacity);

  Compaction(Card& card, Index capacity);

  /// Finds the slots below `count` whose S is above `stop`, and returns how many there are. It waits for the stream.
  Index select(const double* last_s, Index count, double stop);

  /// On the card: the slots that select() found, ascending.
  const int* slots() const { return slots_.data(); }

 private:
  Card& card_;
  Buffer<int> slots_;
  Buffer<char> scratch_;
};

}  // namespace haarflow::gpu
