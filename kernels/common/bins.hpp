// The bins of a sweep's histograms. Checkpoints hold their counts, so they never change.
#pragma once

#include <cstring>

#include "kernels/common/scalar.hpp"

namespace haarflow {

/// Of a ratio, up to 2.
inline constexpr double kBinsPerUnit = 1 << 14;
inline constexpr Index kLinearBins = 2 * (1 << 14) + 1;

/// Of the 52 mantissa bits of S; the rest order it as an integer.
inline constexpr int kDroppedBits = 42;
/// That of 2^-200, which takes any lower S but 0 too; and that of 2^20, which no S reaches.
inline constexpr Index kLowestLogBin = Index{1023 - 200} << (52 - kDroppedBits);
inline constexpr Index kHighestLogBin = Index{1023 + 20} << (52 - kDroppedBits);

/// `value` is not negative, here and below.
HAARFLOW_HD Index linear_bin(double value) { return static_cast<int>((value < 2 ? value : 2) * kBinsPerUnit); }

HAARFLOW_HD std::uint64_t bits_of(double value) {
  std::uint64_t bits = 0;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

HAARFLOW_HD Index log_bin(double value) {
  const auto bin = static_cast<Index>(bits_of(value) >> kDroppedBits);
  return value == 0 ? 0 : bin < kLowestLogBin ? kLowestLogBin : bin;
}

// A reducer holds a layer's counts densely: those of S, with its 0 just below its lowest bin, and then those of each
// ratio.

inline constexpr Index kLogSlots = kHighestLogBin - kLowestLogBin + 2;

/// Of series 0, which is S, or of a later one.
HAARFLOW_HD Index slot_of(Index series, double value) {
  if (series > 0) return kLogSlots + (series - 1) * kLinearBins + linear_bin(value);
  const Index bin = log_bin(value);
  return bin == 0 ? 0 : (bin < kHighestLogBin ? bin : kHighestLogBin) - kLowestLogBin + 1;
}

}  // namespace haarflow
