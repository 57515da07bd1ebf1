// From a figure to its pictures: axes, layout, the script, and gnuplot.
#pragma once

#include "host/report/figure.hpp"

namespace haarflow::figures {

/// The values that an axis must hold.
struct Extent {
  /// Values that are not finite are passed over.
  void include(double value);
  bool empty() const { return low > high; }

  double low = std::numeric_limits<double>::infinity();
  double high = -std::numeric_limits<double>::infinity();
  double lowest_positive = std::numeric_limits<double>::infinity();
};

/// An axis as it is drawn. Places are linear: on a log axis they are decades.
struct Ruler {
  /// Makes about `most` labelled ticks, at most.
  Ruler(Scale scale, Extent extent, int most);

  double place(double value) const;

  bool log = false;
  double low = 0;
  double high = 1;
  double zero = kNone;  ///< Where a log axis puts 0, if it holds one.
  std::vector<Tick> ticks;
};

// Where the parts of a figure stand, in hundredths of an inch from its top left corner. gnuplot can only guess the
// width of text in an SVG, so nothing is left to its own layout, and all formats show the same picture.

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

enum class Format { kSvg, kPng, kPdf };

struct FormatMarks {
  const char* extension;
  std::string_view start;  ///< Of a file.
  std::string_view end;    ///< Among its last bytes.
};

inline constexpr std::array<FormatMarks, 3> kFormatMarks = {
    {{".svg", "<?xml", "</svg>"}, {".png", "\x89PNG", "IEND"}, {".pdf", "%PDF", "%%EOF"}}};
inline const FormatMarks& marks_of(Format format) { return kFormatMarks[static_cast<int>(format)]; }

struct PlotJob {
  std::string name;  ///< Of the picture, for messages.
  Format format;
  std::string script;  ///< Writes the picture to standard output.
};

/// Runs the gnuplot on the PATH once for each job, all side by side, and returns the pictures. There is no shell and no
/// file on disk, and neither the user's start-up files nor the locale have a say. Throws RuntimeFailure if gnuplot is
/// missing, fails or hangs, and Cancelled if the monitor asks; no process is left behind.
std::vector<std::string> run_gnuplot(const std::vector<PlotJob>& jobs, const Monitor& monitor);

/// A gnuplot script, with its data inside, that writes the figure to standard output. A figure of several panels is 7
/// inches wide, and a PNG has 300 dots to the inch. Legends stand below the panels, where they cover nothing.
std::string plot_script(const Figure& figure, Format format);

/// The same for a figure that is a gallery. It is 7 inches wide.
std::string gallery_script(const Gallery& gallery, Format format);

}  // namespace haarflow::figures
