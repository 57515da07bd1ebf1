#pragma once

#include <string_view>
#include <vector>

#include "haarflow/vi.hpp"
#include "kernels/common/vi/member.hpp"

namespace haarflow {

/// The options with their defaults filled in and repeats left out. Throws InvalidArgument for a bad one.
ViOptions checked(ViOptions options);

/// Throws InvalidArgument for any other name.
ViMethod method_named(std::string_view name);

/// 0, 1, 2, 5, 10, 20, 50, ... and the last.
std::vector<Index> recorded_iterations(Index last);

}  // namespace haarflow
