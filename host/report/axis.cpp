#include "host/report/axis.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "host/report/notation.hpp"

namespace haarflow::figures {
namespace {

/// The share of an axis that is left free at each end, so that no curve lies on the frame.
constexpr double kMargin = 0.03;

/// Beyond any real run's numbers, and small enough for gnuplot's arithmetic.
constexpr double kLargest = 1e100;

/// The smallest of 1, 2 and 5 times a power of ten that is at least `step`.
double round_step(double step) {
  const double power = std::pow(10, std::floor(std::log10(step)));
  for (const double factor : {1, 2, 5}) {
    if (factor * power >= step * (1 - 1e-9)) return factor * power;
  }
  return 10 * power;
}

/// The multiples of `step` from `low` to `high`.
std::vector<double> multiples(double step, double low, double high) {
  std::vector<double> values;
  const double first = std::ceil(low / step);
  for (int k = 0; (first + k) * step <= high; ++k) values.push_back((first + k) * step + 0.0);  // Never -0.
  return values;
}

void rule_linear(Ruler& ruler, bool whole, double low, double high, int most) {
  // A range of next to nothing is widened, rather than shown with labels of many digits.
  const double least = std::max(whole ? 1 : 0.1, 1e-6 * std::max(std::abs(low), std::abs(high)));
  if (high - low < least) {
    const double middle = (low + high) / 2;
    const double half = whole ? least : least / 2;
    low = low >= 0 ? std::max(middle - half, 0.0) : middle - half;
    high = low + 2 * half;
  }
  if (high >= 1000) most = most * 3 / 4;  // Long labels need more room.
  const double step = std::max(round_step((high - low) / most), whole ? 1.0 : 0.0);
  ruler.low = low - kMargin * (high - low);
  ruler.high = high + kMargin * (high - low);
  const int decimals = std::max(0, -static_cast<int>(std::floor(std::log10(step) + 1e-9)));
  for (const double value : multiples(step, ruler.low, ruler.high)) {
    ruler.ticks.push_back({value, decimals == 0 ? count_text(value) : fixed_text(value, decimals)});
  }
}

void rule_log(Ruler& ruler, const Extent& extent, int most) {
  const bool positive = extent.high > 0;
  double low = positive ? std::log10(extent.lowest_positive) : 0;
  double high = positive ? std::log10(extent.high) : 0;
  while (std::floor(high) - std::ceil(low) < 1) {  // Out to the nearer decade, until there are two labels.
    const double below = std::ceil(low) - 1;
    const double above = std::floor(high) + 1;
    if (low - below <= above - high) {
      low = below;
    } else {
      high = above;
    }
  }
  const double span = high - low;
  const double rough = std::max(span / most, 1.0);
  const double step = rough <= 5 ? std::ceil(rough) : round_step(rough);
  ruler.low = low - kMargin * span;
  ruler.high = high + kMargin * span;
  for (const double decade : multiples(step <= 5 ? 1 : step, ruler.low, ruler.high)) {
    const bool major = std::fmod(decade, step) == 0;
    ruler.ticks.push_back({decade, major ? fmt::format("10^{{{}}}", fixed_text(decade, 0)) : ""});
  }
  if (step == 1) {
    for (const double decade : multiples(1, ruler.low - 1, ruler.high)) {
      for (int factor = 2; factor < 10; ++factor) {
        const double place = decade + std::log10(factor);
        if (place >= ruler.low && place <= ruler.high) ruler.ticks.push_back({place, ""});
      }
    }
  }
  if (extent.low <= 0) {
    constexpr double kGap = 0.16;
    ruler.zero = low - kGap * span;
    ruler.low = ruler.zero - kMargin * span;
    ruler.ticks.push_back({ruler.zero, "0"});
  }
}

}  // namespace

void Extent::include(double value) {
  if (!std::isfinite(value)) return;
  value = std::clamp(value, -kLargest, kLargest);
  low = std::min(low, value);
  high = std::max(high, value);
  if (value > 0) lowest_positive = std::min(lowest_positive, value);
}

Ruler::Ruler(Scale scale, Extent extent, int most) : log(scale == Scale::kLog) {
  if (scale == Scale::kShare || extent.empty()) {
    extent.include(log ? 0.1 : 0);
    extent.include(1);
  }
  if (log) {
    rule_log(*this, extent, most);
  } else {
    rule_linear(*this, scale == Scale::kWhole, extent.low, extent.high, most);
  }
}

double Ruler::place(double value) const {
  if (!std::isfinite(value)) return kNone;
  value = std::clamp(value, -kLargest, kLargest);
  if (!log) return value;
  return value > 0 ? std::log10(value) : zero;
}

}  // namespace haarflow::figures
