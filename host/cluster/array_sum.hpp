// The checksum of a kept array. It is a sum over its words, so they may come in any order and in any pieces.
#pragma once

#include <bit>
#include <cstdint>
#include <span>

#include "kernels/common/scalar.hpp"

namespace haarflow {

/// Of the words from the array's `first` on. Each is mixed with its place by SplitMix64 (Steele, Lea and Flood 2014).
inline std::uint64_t array_sum(Index first, std::span<const double> words) {
  std::uint64_t sum = 0;
  for (const double word : words) {
    std::uint64_t z = std::bit_cast<std::uint64_t>(word) + static_cast<std::uint64_t>(++first) * 0x9E3779B97F4A7C15;
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9;
    z = (z ^ z >> 27) * 0x94D049BB133111EB;
    sum += z ^ z >> 31;
  }
  return sum;
}

}  // namespace haarflow
