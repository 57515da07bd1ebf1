// A warp's collectives, all on one exchange. None of them orders memory: on a card only the barriers promise that.
#pragma once

#include <type_traits>

#include "tests/simt/scheduler.hpp"

namespace haarflow::simt {

/// Waits for the whole warp, and returns the 32 lanes' values in order. They last until the lane's next collective.
template <class T>
const T* warp_exchange(Site site, const T& mine) {
  static_assert(std::is_trivially_copyable_v<T> && sizeof(T) <= kMaxExchangeBytes);
  static_assert(sizeof(T) % sizeof(unsigned) == 0 && alignof(T) >= alignof(unsigned));
  return static_cast<const T*>(exchange_bytes(site, &mine, sizeof(T)));
}

inline unsigned lane() { return place().thread.x % kWarpSize; }

template <class T>
concept Register = std::is_arithmetic_v<T>;

/// The value of lane `source`, counted modulo `width` within this lane's group of `width`.
template <Register T>
T shuffle(Site site, unsigned mask, T value, int source, int width = kWarpSize) {
  require_whole_warp(site, mask, width);
  const unsigned within = width - 1;
  return warp_exchange(site, value)[(lane() & ~within) | (source & within)];
}

/// A lane whose partner lies in a later group keeps its own value.
template <Register T>
T shuffle_xor(Site site, unsigned mask, T value, int flip, int width = kWarpSize) {
  require_whole_warp(site, mask, width);
  const unsigned partner = (lane() ^ flip) % kWarpSize;
  return warp_exchange(site, value)[partner > (lane() | (width - 1)) ? lane() : partner];
}

inline unsigned ballot(Site site, unsigned mask, bool vote) {
  require_whole_warp(site, mask, kWarpSize);
  const unsigned* bits = warp_exchange(site, static_cast<unsigned>(vote) << lane());
  unsigned votes = 0;
  for (unsigned other = 0; other < kWarpSize; ++other) votes |= bits[other];
  return votes;
}

}  // namespace haarflow::simt
