// The limits of a job. Each check throws InvalidArgument, and is made before the allocation that it guards.
#pragma once

#include <string>
#include <string_view>

#include "kernels/common/scalar.hpp"

namespace haarflow {

inline constexpr Index kMinDim = 2;
inline constexpr Index kMaxDim = 8192;
inline constexpr Index kMaxLayers = 100'000;
inline constexpr Index kMaxInputs = Index{1} << 32;     ///< The room in a Philox counter.
inline constexpr Index kMaxRotations = Index{1} << 47;  ///< Likewise.
inline constexpr double kMaxCondition = 1e24;

/// `what` is the option or the file that gave the dimension.
void check_dim(Index dim, std::string_view what);

void check_range(Index value, Index low, Index high, std::string_view option);

/// Sizes are doubles here, so that a product of hostile sizes cannot wrap. `way_out` says what to change.
void check_fits_in_memory(double bytes, std::string_view what, std::string_view way_out);

/// Such as "1.5 GiB".
std::string format_bytes(double bytes);

}  // namespace haarflow
