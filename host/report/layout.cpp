#include "host/report/plot.hpp"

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

constexpr double kLeft = 58;         ///< For the ticks of y and its name.
constexpr double kLeftOfTicks = 32;  ///< For the ticks alone.
constexpr double kRight = 14;
constexpr double kAbove = 28;
constexpr double kBelow = 44;
constexpr double kLegendRow = 17;

struct Extents {
  Extent x;
  Extent y;
};

Extents extents_of(std::span<const Panel> panels) {
  Extents extents;
  for (const Panel& panel : panels) {
    for (const Series& series : panel.series) {
      for (const Point& point : series.points) {
        if (!has_curve(point) && !has_band(point)) continue;
        extents.x.include(point.x);
        for (const double value : {point.y, point.low, point.high}) extents.y.include(value);
      }
    }
    for (const Level& level : panel.levels) extents.y.include(level.y);
  }
  return extents;
}

/// What is drawn and has a label, once each.
std::vector<LegendEntry> entries_of(std::span<const Panel> panels) {
  std::vector<LegendEntry> entries;
  const auto add = [&](const std::string& label, Pen pen, bool curve, bool band) {
    if (label.empty() || !(curve || band) || std::ranges::count(entries, label, &LegendEntry::label) > 0) return;
    pen.opacity = 1;
    pen.width = std::max(pen.width, pen.stroke == Stroke::kSolid ? 1.6 : 0);  // A hairline would not show its colour.
    entries.push_back({label, pen, curve, band});
  };
  for (const Panel& panel : panels) {
    for (const auto& [label, pen, points] : panel.series) {
      add(label, pen, points.empty() || std::ranges::any_of(points, has_curve), std::ranges::any_of(points, has_band));
    }
    for (const Level& level : panel.levels) add(level.label, level.pen, std::isfinite(level.y), false);
  }
  return entries;
}

/// Near to what it takes in Arial, with room for the next.
double width_of(const LegendEntry& entry) {
  double width = kSwatchWidth + 20;
  for (const char c : to_plain(entry.label)) {
    if (c == '^' || c == '_' || (c & 0xC0) == 0x80) continue;
    width += std::string_view(" ,.-()fijlrt").find(c) != std::string_view::npos ? 3.1 : c == 'm' ? 9.2 : 6.2;
  }
  return width;
}

/// Sets `entries` column by column, in the fewest rows that fit between `left` and `right`, and returns the rows.
int place_legend(std::vector<LegendEntry>& entries, double left, double right, double top) {
  const int count = static_cast<int>(entries.size());
  for (int rows = 1; rows <= count; ++rows) {
    double x = 0;
    for (int first = 0; first < count; first += rows) {
      double widest = 0;
      for (int i = first; i < std::min(first + rows, count); ++i) {
        entries[i].x = x;
        entries[i].y = top + kLegendRow * (i - first + 0.5);
        widest = std::max(widest, width_of(entries[i]));
      }
      x += widest;
    }
    if (x > right - left && rows < count) continue;
    for (LegendEntry& entry : entries) entry.x += (left + right - x) / 2;
    return rows;
  }
  return 0;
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

Layout::Layout(const Figure& figure) {
  const std::span panels(figure.panels);
  const int count = static_cast<int>(panels.size());
  const int columns = count == 4 ? 2 : std::min(count, count > 9 ? 4 : 3);
  width = columns == 1 ? kFullWidth / 2 : kFullWidth;
  const double between = kRight + (figure.alike ? kLeftOfTicks : kLeft);
  const double frame_width = (width - kLeft - kRight - (columns - 1) * between) / columns;
  const double frame_height = std::round(frame_width * (columns >= 3 ? 0.88 : 0.76));

  for (int i = 0; i < count; ++i) {
    const Panel& panel = panels[i];
    const Extents own = extents_of(panels.subspan(i, 1));
    const int row = i / columns;
    const double left = kLeft + (i % columns) * (frame_width + between);
    const double top = kAbove + row * (frame_height + kAbove + kBelow);
    frames.push_back({left, left + frame_width, top, top + frame_height,
                      Ruler(panel.x.scale, own.x, static_cast<int>(frame_width / 34)),
                      Ruler(panel.y.scale, figure.same_y ? extents_of(panels).y : own.y, 7), own.x.empty(),
                      !figure.alike || i % columns == 0});
  }

  // Unlike panels stand in one row, and each has its own legend below it.
  const double legend_top = frames.back().bottom + kBelow + 4;
  const bool shared = figure.alike || count > columns;
  int rows = 0;
  for (int i = 0; i < (shared ? 1 : count); ++i) {
    std::vector<LegendEntry> entries = entries_of(shared ? panels : panels.subspan(i, 1));
    const double right = shared ? width : frames[i].right + kRight;
    rows = std::max(rows, place_legend(entries, frames[i].left - kLeftOfTicks, right, legend_top));
    legend.insert(legend.end(), entries.begin(), entries.end());
  }
  height = static_cast<int>(legend_top + rows * kLegendRow + 4);
}

}  // namespace haarflow::figures
