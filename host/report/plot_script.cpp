#include <iterator>
#include "host/report/plot.hpp"

namespace haarflow::figures {
namespace {

/// A gnuplot script of several plots, as it is written. Places are in hundredths of an inch from the top left corner.
class Canvas {
 public:
  Canvas(int width, int height, Format format) : width_(width), height_(height), format_(format) {
    const std::array<std::string, 3> terminals = {
        fmt::format("svg dynamic size {},{}", width, height),
        fmt::format("pngcairo size {},{} fontscale 2.25 linewidth 3 pointscale 3.7 dashlength 2", 3 * width,
                    3 * height),
        fmt::format("pdfcairo size {}in,{}in fontscale 0.54 linewidth 1.4 pointscale 0.62", width / 100.0,
                    height / 100.0)};
    text_ = fmt::format("set encoding utf8\nset terminal {} enhanced font 'Arial,11' background '#ffffff'\n",
                        terminals[static_cast<int>(format)]);
    text_ +=
        "set multiplot\nunset key\nset border 3 back lw 0.8 lc rgb '#444444'\n"
        "set tics out nomirror scale 0.5,0.25 textcolor rgb '#222222'\n";
  }

  void add(std::string_view commands) { text_ += commands; }
  /// Returns the name by which a plot takes these lines. gnuplot 6 allows no inline data in a multiplot, so they become
  /// a datablock in front of it.
  std::string add_data(std::string_view rows) {
    std::string name = fmt::format("$data{}", blocks_++);
    data_ += fmt::format("{} << END\n{}END\n", name, rows);
    return name;
  }

  /// It is drawn with each later plot, until "unset label".
  void add_label(std::string_view notation, double x, double y, std::string_view how) {
    text_ += fmt::format("set label {} at screen {:.5f},{:.5f} {} textcolor rgb '#222222'\n", to_gnuplot(notation),
                         x / width_, 1 - y / height_, how);
  }

  /// Of the next plot.
  void set_frame(double left, double right, double top, double bottom) {
    text_ += fmt::format("set lmargin at screen {}\nset rmargin at screen {}\n", left / width_, right / width_);
    text_ +=
        fmt::format("set tmargin at screen {}\nset bmargin at screen {}\n", 1 - top / height_, 1 - bottom / height_);
  }

  /// `axis` is 'x' or 'y', and runs from `first` at the left or the bottom.
  void set_axis(char axis, double first, double last, std::span<const Tick> ticks) {
    text_ += fmt::format("set {}range [{}:{}]\n", axis, first, last);
    if (ticks.empty()) return add(fmt::format("unset {}tics\n", axis));
    std::vector<std::string> list;
    list.reserve(ticks.size());
    for (const auto& [place, label] : ticks) {
      list.push_back(fmt::format("{} {} {}", to_gnuplot(label), place, label.empty() ? 1 : 0));
    }
    const char* offset = axis == 'y' ? "0.4,0" : format_ == Format::kSvg ? "0,0.5" : "0,0.25";
    text_ += fmt::format("set {}tics offset {} ({})\n", axis, offset, fmt::join(list, ", "));
  }

  std::string script() && { return std::move(data_) + text_ + "unset multiplot\nunset output\n"; }

 private:
  int width_;
  int height_;
  Format format_;
  int blocks_ = 0;
  std::string data_;
  std::string text_;
};

constexpr double kBandOpacity = 0.2;

std::string colour_of(const Pen& pen) {
  return fmt::format("rgb '#{:02x}{:06x}'", std::lround(255 * (1 - pen.opacity)), pen.colour);
}

std::string line_style(const Pen& pen) {
  constexpr const char* kDashes[] = {"solid", "(8,5)", "(2,4)", "(12,4,2,4)", "solid"};
  return fmt::format("lc {} lw {} dt {}", colour_of(pen), pen.width, kDashes[static_cast<int>(pen.stroke)]);
}

std::string mark_style(const Pen& pen) { return fmt::format("pt 7 ps {:.3} lc {}", 0.3 * pen.width, colour_of(pen)); }

std::string fill_style(const Pen& pen) {
  return fmt::format("fc rgb '#{:06x}' fs transparent solid {} noborder", pen.colour, kBandOpacity);
}

/// Collects a panel's plot command. Its data go into the canvas.
class Plots {
 public:
  Plots(Canvas& canvas, const Ruler& x, const Ruler& y) : canvas_(canvas), x_(x), y_(y) {}

  void add_band(const Series& series) {
    if (series.pen.error_bars) return add_error_bars(series);
    std::string rows;
    for (const auto run : runs(series.points, has_band)) {
      const double half_width = run.size() == 1 ? 0.03 * (x_.high - x_.low) : 0;  // One point's band is a bar.
      for (const Point& point : run) {
        const auto row = [&](double shift) {
          rows += fmt::format("{:.7g} {:.6g} {:.6g}\n", x_.place(point.x) + shift, y_.place(point.low),
                              y_.place(point.high));
        };
        row(-half_width);
        if (half_width > 0) row(half_width);
      }
      rows += '\n';
    }
    add("using 1:2:3 with filledcurves " + fill_style(series.pen), rows);
  }

  void add_curve(const Series& series) {
    std::string lines;
    std::string marks;
    for (const auto run : runs(series.points, has_curve)) {
      std::string rows;
      for (const Point& point : run) rows += fmt::format("{:.7g} {:.6g}\n", x_.place(point.x), y_.place(point.y));
      const bool joined = series.pen.stroke != Stroke::kMarks && run.size() > 1;
      if (joined) lines += rows + '\n';
      if (!joined || series.pen.error_bars) marks += rows + '\n';
    }
    add("with lines " + line_style(series.pen), lines);
    add("with points " + mark_style(series.pen), marks);
  }

  void add_level(const Level& level) {
    if (!std::isfinite(level.y)) return;
    add("with lines " + line_style(level.pen), fmt::format("{1} {0}\n{2} {0}\n", y_.place(level.y), x_.low, x_.high));
  }

  std::string script() const {
    return clauses_.empty() ? "plot NaN\n" : fmt::format("plot {}\n", fmt::join(clauses_, ", "));
  }

 private:
  /// The stretches of `points` that are `drawn`.
  static std::vector<std::span<const Point>> runs(std::span<const Point> points, bool (*drawn)(const Point&)) {
    std::vector<std::span<const Point>> found;
    for (auto first = points.begin(); (first = std::find_if(first, points.end(), drawn)) != points.end();) {
      const auto last = std::find_if_not(first, points.end(), drawn);
      found.emplace_back(first, last);
      first = last;
    }
    return found;
  }

  void add_error_bars(const Series& series) {
    const double cap = 0.012 * (x_.high - x_.low);
    std::string rows;
    for (const Point& point : series.points) {
      if (!has_band(point)) continue;
      const double x = x_.place(point.x);
      rows += fmt::format("{1} {3}\n{2} {3}\n\n{0} {3}\n{0} {4}\n\n{1} {4}\n{2} {4}\n\n", x, x - cap, x + cap,
                          y_.place(point.low), y_.place(point.high));
    }
    add("with lines " + line_style({series.pen.colour, Stroke::kSolid, 0.9}), rows);
  }

  void add(const std::string& style, const std::string& rows) {
    if (!rows.empty()) clauses_.push_back(canvas_.add_data(rows) + ' ' + style);
  }

  Canvas& canvas_;
  const Ruler& x_;
  const Ruler& y_;
  std::vector<std::string> clauses_;
};

/// The swatches are one more plot, over the whole figure, so they are drawn exactly as the data are.
void add_legend(Canvas& canvas, const Layout& layout) {
  const Ruler lengths(Scale::kLinear, {}, 1);
  Plots plots(canvas, lengths, lengths);
  for (const auto& [label, pen, curve, band, x, y] : layout.legend) {
    Series swatch = {"", pen, {{x, y, y - 5, y + 5}, {x + kSwatchWidth, y, y - 5, y + 5}}};
    swatch.pen.error_bars = false;
    if (band && !pen.error_bars) plots.add_band(swatch);
    if (pen.stroke == Stroke::kMarks) swatch.points = {{x + kSwatchWidth / 2, y}};
    if (curve) plots.add_curve(swatch);
    canvas.add_label(label, x + kSwatchWidth + 6, y, "left");
  }
  canvas.set_frame(0, layout.width, 0, layout.height);
  canvas.add(fmt::format("unset border\nunset tics\nunset grid\nset xrange [0:{}]\nset yrange [{}:0]\n{}", layout.width,
                         layout.height, plots.script()));
}

void add_panel(Canvas& canvas, const Layout& layout, const Figure& figure, std::size_t index) {
  const Panel& panel = figure.panels[index];
  const auto& [left, right, top, bottom, x, y, empty, names_y] = layout.frames[index];
  canvas.set_frame(left, right, top, bottom);
  const std::string letter = figure.alike ? "" : fmt::format("({}) ", static_cast<char>('a' + index));
  canvas.add_label(letter + panel.title, left, top - 14, "left font ',12'");
  canvas.add_label(panel.x.label, (left + right) / 2, bottom + 32, "center");
  if (names_y) canvas.add_label(panel.y.label, left - 46, (top + bottom) / 2, "center rotate by 90");
  if (empty) canvas.add_label(panel.if_empty, (left + right) / 2, (top + bottom) / 2, "center front");
  if (!std::isnan(y.zero)) {  // The axis breaks above its 0.
    canvas.add_label("≈", left, std::lerp(bottom, top, (y.zero - y.low) / (y.high - y.low)) - 11,
                     "center front font ',16'");
  }
  canvas.set_axis('x', x.low, x.high, x.ticks);
  canvas.set_axis('y', y.low, y.high, y.ticks);

  Plots plots(canvas, x, y);
  for (const Series& series : panel.series) plots.add_band(series);
  for (const Level& level : panel.levels) plots.add_level(level);
  for (const Series& series : panel.series) plots.add_curve(series);
  canvas.add(plots.script() + "unset label\n");
}

// Pictures reach gnuplot as text: a matrix of whole numbers, each a level of the palette.

constexpr int kLevels = 127;  ///< From 0 to 1.
constexpr double kLeftOfNumbers = 44;
constexpr double kLeftOfWords = 104;
constexpr double kGap = 14;
constexpr double kKeyRoom = 62;

/// ColorBrewer's RdBu, which colour-blind readers can follow, with a white middle.
constexpr const char* kDiverging =
    "(-3 '#053061', -2 '#2f79b5', -1 '#a2cde3', 0 '#ffffff', 1 '#f7b799', 2 '#c33b3b', 3 '#67001f')";

void add_picture(Canvas& canvas, const Picture& picture, bool names_rows) {
  // gnuplot tells the size of a cell from its neighbours, so the matrix must have two rows and two columns.
  const auto end = [](std::int64_t count) { return static_cast<double>(count) - 0.5; };
  canvas.set_axis('x', -0.5, end(picture.columns), picture.column_ticks);
  canvas.set_axis('y', end(picture.rows), -0.5, names_rows ? picture.row_ticks : std::vector<Tick>());
  std::string text;
  for (std::int64_t i = 0; i < std::ssize(picture.values); ++i) {
    const double value = picture.values[i];
    fmt::format_to(std::back_inserter(text), "{}{}",
                   std::isnan(value) ? 0 : std::lround(kLevels * std::clamp(value, -1.0, 1.0)),
                   (i + 1) % picture.columns == 0 ? '\n' : ' ');
  }
  canvas.add(fmt::format("plot {} matrix with image\nunset label\n", canvas.add_data(text)));
}

Picture key() {
  Picture picture = {"", 2, 2 * kLevels + 1};
  for (int i = 0; i < 2 * picture.columns; ++i)
    picture.values.push_back((i % picture.columns - kLevels) * 1.0 / kLevels);
  picture.column_ticks = {
      {0, "≤ −1"}, {0.5 * kLevels, "−0.5"}, {kLevels, "0"}, {1.5 * kLevels, "0.5"}, {2 * kLevels, "≥ 1"}};
  return picture;
}

}  // namespace

std::string gallery_script(const Gallery& gallery, Format format) {
  const Picture& first = gallery.pictures.front();
  const bool keyed = gallery.palette == Palette::kDiverging;
  const bool worded = std::ranges::any_of(first.row_ticks, [](const Tick& tick) { return tick.label.size() > 4; });
  double left = worded ? kLeftOfWords : kLeftOfNumbers;
  const double width = (kFullWidth - left) / static_cast<double>(gallery.pictures.size()) - kGap;
  const double top = first.title.empty() ? 8 : 28;
  const double bottom = top + std::round(width * static_cast<double>(first.rows) / static_cast<double>(first.columns));
  Canvas canvas(kFullWidth, static_cast<int>(bottom + (keyed ? kKeyRoom : 8)), format);
  canvas.add(fmt::format("unset colorbox\nset border 15 front lw 0.6\nset palette defined {}\nset cbrange [{}:{}]\n",
                         keyed ? kDiverging : "(0 '#ffffff', 1 '#000000')", keyed ? -kLevels : 0, kLevels));

  canvas.add_label(gallery.row_label, 10, (top + bottom) / 2, "center rotate by 90");
  for (const Picture& picture : gallery.pictures) {
    canvas.set_frame(left, left + width, top, bottom);
    canvas.add_label(picture.title, left, top - 14, "left font ',12'");
    add_picture(canvas, picture, &picture == &first);
    left += width + kGap;
  }
  if (keyed) {
    const double middle = (kLeftOfNumbers + kFullWidth - kGap) / 2;
    canvas.set_frame(middle - 105, middle + 105, bottom + 30, bottom + 39);
    canvas.add_label(gallery.key_label, middle - 115, bottom + 34, "right");
    add_picture(canvas, key(), false);
  }
  return std::move(canvas).script();
}

std::string plot_script(const Figure& figure, Format format) {
  if (figure.panels.empty()) return gallery_script(figure.gallery, format);
  const Layout layout(figure);
  Canvas canvas(layout.width, layout.height, format);
  canvas.add("set grid back lt 1 lw 0.6 lc rgb '#e8e8e8'\n");
  for (std::size_t i = 0; i < figure.panels.size(); ++i) add_panel(canvas, layout, figure, i);
  add_legend(canvas, layout);
  return std::move(canvas).script();
}

}  // namespace haarflow::figures
