// The pens that figures share, and how much a figure shows of a large run. The colours are those of Okabe and Ito,
// which colour-blind readers can tell apart; the bounds differ in their dashes too.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <string>

#include "host/report/figure.hpp"
#include "kernels/common/scalar.hpp"

namespace haarflow::figures {

inline constexpr std::uint32_t kBlue = 0x0072B2;
inline constexpr std::uint32_t kOrange = 0xE69F00;
inline constexpr std::uint32_t kGreen = 0x009E73;
inline constexpr std::uint32_t kPink = 0xCC79A7;
inline constexpr std::uint32_t kSky = 0x56B4E9;
inline constexpr std::uint32_t kRed = 0xD55E00;
inline constexpr std::uint32_t kInk = 0x222222;
inline constexpr std::array kColours = {kBlue, kOrange, kGreen, kPink, kSky, kRed};

inline constexpr const char* kLayerAxis = "layer $L$";
inline constexpr const char* kDepthAxis = "coupling blocks $L$";

inline constexpr Pen kMeasuredPen = {kBlue, Stroke::kSolid, 1.9};
inline constexpr Pen kLevelPen = {kInk, Stroke::kDotted, 1.1};

struct BoundStyle {
  const char* column;
  const char* label;
  Pen pen;
};

inline constexpr std::array<BoundStyle, 3> kBoundStyles = {
    {{"unitary", "Theorem 1, U($D$)", {kRed, Stroke::kDashed}},
     {"var_max", "Theorem 2, var-max", {kGreen, Stroke::kDashDot}},
     {"loss_only", "Theorem 2, loss only", {kPink, Stroke::kSolid}}}};

/// From dark blue at 0 to yellow at 1, ever lighter: stops of the viridis map.
inline std::uint32_t gradient(double share) {
  constexpr std::array<std::uint32_t, 6> kStops = {0x440154, 0x424086, 0x2C718E, 0x1F9F88, 0x65CB5E, 0xD8E219};
  const double place = (share > 0 ? std::min(share, 1.0) : 0) * (kStops.size() - 1);
  const auto below = std::min(static_cast<std::size_t>(place), kStops.size() - 2);
  std::uint32_t colour = 0;
  for (const int shift : {16, 8, 0}) {
    const double level = std::lerp((kStops[below] >> shift) & 0xFF, (kStops[below + 1] >> shift) & 0xFF, place - below);
    colour |= static_cast<std::uint32_t>(std::lround(level)) << shift;
  }
  return colour;
}

/// Which of `count` items are drawn: the first 32, where curves bend most; at most 256 at even steps; and the last.
struct Thinning {
  explicit Thinning(Index items) : count(items), step(std::max<Index>((items + 255) / 256, 1)) {}
  bool keeps(Index item) const { return item < 32 || item % step == 0 || item == count - 1; }
  /// A sentence for the caption, with a space before it; nothing if all are drawn.
  std::string note(std::string_view many) const {
    return step == 1 ? "" : fmt::format(" After the first 32 {}, one in {} is drawn.", many, step);
  }

  Index count;
  Index step;
};

}  // namespace haarflow::figures
