// What a figure shows, apart from how it is drawn. Every text here is in the notation of notation.hpp, and is made of
// haarflow's own words and of numbers: no text from a run folder ever reaches a plot script.
#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

namespace haarflow::figures {

inline constexpr double kNone = std::numeric_limits<double>::quiet_NaN();

/// A curve breaks where `y` is NaN, and its band where `low` or `high` is.
struct Point {
  double x = kNone;
  double y = kNone;
  double low = kNone;
  double high = kNone;
};

enum class Stroke { kSolid, kDashed, kDotted, kDashDot, kMarks };

struct Pen {
  std::uint32_t colour = 0;  ///< 0xRRGGBB.
  Stroke stroke = Stroke::kSolid;
  double width = 1.6;  ///< In hundredths of an inch, as all lengths are.
  double opacity = 1;
  bool error_bars = false;  ///< Each point is marked, and has a bar in place of the band.
};

struct Series {
  std::string label = {};  ///< For the legend; empty for no entry. Entries with one label are merged.
  Pen pen = {};
  std::vector<Point> points = {};  ///< Without any, this is only an entry of the legend.
};

/// A horizontal line across a panel. NaN is left out.
struct Level {
  std::string label;
  Pen pen;
  double y = kNone;
};

enum class Scale {
  kLinear,
  kWhole,  ///< Linear, with ticks at whole numbers.
  kShare,  ///< Linear, from 0 to 1.
  kLog,    ///< Zeros are drawn at a tick of their own, below the others.
};

struct Axis {
  std::string label;
  Scale scale = Scale::kLinear;
};

struct Panel {
  std::string title;
  Axis x;
  Axis y;
  std::vector<Series> series = {};  ///< Later ones lie on top.
  std::vector<Level> levels = {};
  std::string if_empty = "nothing to show";
};

struct Tick {
  double place = 0;
  std::string label;  ///< Empty for a minor tick.
};

/// A matrix, drawn with square cells and its first row at the top.
struct Picture {
  std::string title;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::vector<double> values = {};   ///< NaN is white.
  std::vector<Tick> row_ticks = {};  ///< The middle of the first row is at 0.
  std::vector<Tick> column_ticks = {};
};

enum class Palette {
  kInk,        ///< From white at 0 to black at 1.
  kDiverging,  ///< From blue at -1 through white to red at 1, with a key below the pictures.
};

/// Pictures of one size in a row, on one scale. Values beyond it take the colour of its end.
struct Gallery {
  std::vector<Picture> pictures = {};
  Palette palette = Palette::kInk;
  std::string row_label = {};
  std::string key_label = {};
};

struct Figure {
  std::string name;  ///< Of its files, without .svg and .png.
  std::string title;
  std::string caption;
  std::vector<Panel> panels = {};
  /// The panels show like things: they have one legend, and are not lettered.
  bool alike = false;
  bool same_y = false;          ///< They have one range of y.
  Gallery gallery = Gallery();  ///< In place of panels.
};

}  // namespace haarflow::figures
