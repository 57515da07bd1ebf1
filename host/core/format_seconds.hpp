#pragma once

#include <fmt/format.h>

#include <string>

namespace haarflow {

/// Such as "0.82 s" or "3 h 05 min".
inline std::string format_seconds(double seconds) {
  if (seconds < 10) return fmt::format("{:.2f} s", seconds);
  if (seconds > 100 * 3600) return fmt::format("{:.0f} days", seconds / (24 * 3600));
  const auto whole = static_cast<int>(seconds);
  if (whole < 60) return fmt::format("{} s", whole);
  if (whole < 3600) return fmt::format("{} min {:02} s", whole / 60, whole % 60);
  return fmt::format("{} h {:02} min", whole / 3600, whole / 60 % 60);
}

}  // namespace haarflow
