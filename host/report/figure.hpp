// What a figure shows, apart from how it is drawn. Every text here is in the notation given below, and is made of
// haarflow's own words and of numbers: no text from a run folder ever reaches a plot script.
#pragma once

#include "host/core/common.hpp"

namespace haarflow::figures {

inline constexpr double kNone = kNaN;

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
  std::string name;  ///< Of its files, without .svg, .png and .pdf.
  std::string title;
  std::string caption;
  std::vector<Panel> panels = {};
  /// The panels show like things: they have one legend, and are not lettered.
  bool alike = false;
  bool same_y = false;          ///< They have one range of y.
  Gallery gallery = Gallery();  ///< In place of panels.
};

// The pens that figures share, and how much a figure shows of a large run. The colours are those of Okabe and Ito,
// which colour-blind readers can tell apart; the bounds differ in their dashes too.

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

// Texts of figures and pages are written in one small notation: $S$ is italic, x^{2} raised, and x_{i} lowered.

/// A gnuplot string, with its quotes. Characters that could end it, or start a command or a macro, are left out.
std::string to_gnuplot(std::string_view notation);

std::string to_html(std::string_view notation);

/// Without the notation's marks.
std::string to_plain(std::string_view notation);

// Numbers in the notation. NaN is a dash.

/// To `digits` significant digits, such as 0.0123 or 1.23 × 10^{−9}.
std::string number_text(double value, int digits = 3);
std::string fixed_text(double value, int decimals);
/// A whole number, its thousands parted from 10 000 on.
std::string count_text(double value);
/// Such as "1 input" or "640 inputs".
std::string counted(double count, std::string_view one, std::string_view many);

}  // namespace haarflow::figures
