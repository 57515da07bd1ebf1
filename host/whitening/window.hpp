#pragma once

#include <span>

#include "kernels/api/bounds.hpp"

namespace haarflow {

/// One call of a chunk: trajectories `first` to `first + count - 1`, from layer `done` to layer `end`.
struct Window {
  Index first = 0;
  Index count = 0;
  Index done = 0;
  Index end = 0;
};

/// What that call gave, on the host.
struct WindowValues : Window {
  std::span<const double> before;  ///< (count): S at layer `done`.
  std::span<const double> s;       ///< As in AdvanceArgs.
  std::span<const double> bounds;  ///< Likewise.

  /// S at a layer from `done` to `end`.
  std::span<const double> row(Index layer) const {
    return layer == done ? before : s.subspan((layer - done - 1) * count, count);
  }
};

}  // namespace haarflow
