// The limits of a job. Each check throws InvalidArgument, and is made before the allocation that it guards.
#pragma once

#include <fmt/format.h>
#include <algorithm>
#include <optional>
#include <string>
#include "haarflow/group.hpp"
#include "kernels/common/scalar.hpp"

namespace haarflow {

inline constexpr Index kMinDim = 2;
inline constexpr Index kMaxDim = 8192;
inline constexpr Index kMaxLayers = 100'000;
inline constexpr Index kMaxInputs = Index{1} << 32;     ///< The room in a Philox counter.
inline constexpr Index kMaxRotations = Index{1} << 47;  ///< Likewise.
inline constexpr double kMaxCondition = 1e24;
inline constexpr Index kImageSide = 28;
inline constexpr Index kImageDim = kImageSide * kImageSide;

/// `what` is the option or the file that gave the dimension.
void check_dim(Index dim, std::string_view what);

void check_range(Index value, Index low, Index high, std::string_view option);

/// `wanted` says what `holds` means, to follow "must be".
void check_value(bool holds, std::string_view option, double value, std::string_view wanted);

/// Sizes are doubles here, so that a product of hostile sizes cannot wrap. `way_out` says what to change.
void check_fits_in_memory(double bytes, std::string_view what, std::string_view way_out);

/// Such as "1.5 GiB".
std::string format_bytes(double bytes);

/// --active as it takes effect. Throws InvalidArgument unless it is at least `least`, and leaves a passive coordinate.
inline Index checked_active(std::optional<Index> given, Index dim, Index least = 1) {
  const Index active = given.value_or(dim / 2);
  check_range(active, least, dim - 1, fmt::format("⟨active⟩ (at dimension {})", dim));
  return active;
}

/// --reflections as it takes effect: nothing for the other groups, which refuse it.
std::optional<Index> checked_reflections(std::optional<Index> given, Group group, Index dim);

/// The most dim x dim matrices in one call to a back end. Vendor libraries index a batch with 32 bits.
inline Index max_batch(Index dim) { return ((Index{1} << 31) - 1) / (dim * dim); }

/// The matrices of a batch that is to take about `bytes`; at least one.
template <class T>
Index batch_of(Index dim, Index bytes) {
  return std::clamp<Index>(bytes / (dim * dim * Index{sizeof(T)}), 1, max_batch(dim));
}

/// The S that n samples of pure noise show. To first order in 1/n, each of the D + D (D + 1) / 2 estimated moments
/// adds 1 / 2n.
inline double s_floor_of(double dim, double samples) { return dim * (dim + 3) / (4 * samples); }

}  // namespace haarflow
