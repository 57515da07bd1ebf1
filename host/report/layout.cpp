#include "host/report/layout.hpp"

#include <algorithm>
#include <span>

#include "host/report/notation.hpp"

namespace haarflow::figures {
namespace {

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
