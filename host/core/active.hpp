#pragma once

#include <fmt/format.h>

#include <optional>

#include "host/core/limits.hpp"

namespace haarflow {

/// --active as it takes effect. Throws InvalidArgument unless it leaves both blocks a coordinate.
inline Index checked_active(std::optional<Index> given, Index dim) {
  const Index active = given.value_or(dim / 2);
  check_range(active, 1, dim - 1, fmt::format("--active (at dimension {})", dim));
  return active;
}

}  // namespace haarflow
