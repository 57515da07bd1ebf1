#include "host/core/common.hpp"
#include "kernels/api/host_resources.hpp"

namespace haarflow {

void check_dim(Index dim, std::string_view what) {
  if (dim < kMinDim) {
    reject("{}: the dimension is {}, but a coupling needs at least 2: one passive coordinate and one active", what,
           dim);
  }
  if (dim > kMaxDim) reject("{}: the dimension is {}, above the limit of {}", what, dim, kMaxDim);
}

void check_range(Index value, Index low, Index high, std::string_view option) {
  if (value < low || value > high) reject("{} is {}, but must be from {} to {}", option, value, low, high);
}

void check_value(bool holds, std::string_view option, double value, std::string_view wanted) {
  if (!holds) reject("{} is {}, but must be {}", option, value, wanted);
}

std::optional<Index> checked_reflections(std::optional<Index> given, Group group, Index dim) {
  constexpr Index kMost = Index{1} << 14;  // The room in a Philox counter.
  if (group != Group::kHouseholder) {
    if (given) reject("⟨reflections⟩ is only for ⟨group⟩ householder");
    return std::nullopt;
  }
  check_range(given.value_or(dim), 1, kMost, "⟨reflections⟩");
  return given.value_or(dim);
}

void check_fits_in_memory(double bytes, std::string_view what, std::string_view way_out) {
  constexpr double kAlwaysFits = 1 << 20;
  if (bytes <= kAlwaysFits) return;
  const auto available = static_cast<double>(free_host_memory());
  if (bytes > available) {
    reject("{} would take {} of memory, and {} is free; {}", what, format_bytes(bytes), format_bytes(available),
           way_out);
  }
}

std::string format_bytes(double bytes) {
  constexpr std::array kUnits = {"bytes", "KiB", "MiB", "GiB", "TiB", "PiB"};
  std::size_t unit = 0;
  for (; bytes >= 1024 && unit + 1 < kUnits.size(); ++unit) bytes /= 1024;
  return fmt::format("{:.4g} {}", bytes, kUnits[unit]);
}

}  // namespace haarflow
