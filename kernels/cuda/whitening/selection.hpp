#pragma once

#include "kernels/common/scalar.hpp"

namespace haarflow::gpu {

/// The items that a batch takes from an array. The list may be older than `s`, so that the host need not wait for a
/// new one at each layer: kernels pass over an item that has stopped since.
struct Selection {
  Index count = 0;
  const int* slots = nullptr;  ///< (count): where each item lies. Null for the first `count`.
  const double* s = nullptr;   ///< By slot, or null if every item is wanted.
  double stop = 0;

  HAARFLOW_HD Index slot(Index n) const { return slots != nullptr ? slots[n] : n; }
  HAARFLOW_HD bool wants(Index n) const { return n < count && (s == nullptr || s[slot(n)] > stop); }
};

}  // namespace haarflow::gpu
