// Where the parts of a figure stand, in hundredths of an inch from its top left corner. gnuplot can only guess the
// width of text in an SVG, so nothing is left to its own layout, and both formats show the same picture.
#pragma once

#include <cmath>
#include <string>
#include <vector>

#include "host/report/axis.hpp"
#include "host/report/figure.hpp"

namespace haarflow::figures {

inline constexpr int kFullWidth = 700;
inline constexpr double kSwatchWidth = 26;

inline bool has_curve(const Point& point) { return std::isfinite(point.x) && std::isfinite(point.y); }
inline bool has_band(const Point& point) {
  return std::isfinite(point.x) && std::isfinite(point.low) && std::isfinite(point.high);
}

struct Frame {
  double left, right, top, bottom;
  Ruler x, y;
  bool empty;    ///< No series has anything to draw.
  bool names_y;  ///< Of like panels, only the first of a row does.
};

struct LegendEntry {
  std::string label;
  Pen pen;
  bool curve = false;
  bool band = false;
  double x = 0;  ///< The left end of the swatch.
  double y = 0;
};

struct Layout {
  explicit Layout(const Figure& figure);

  int width = 0;
  int height = 0;
  std::vector<Frame> frames;  ///< One for each panel.
  std::vector<LegendEntry> legend;
};

}  // namespace haarflow::figures
