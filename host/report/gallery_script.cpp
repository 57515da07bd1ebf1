// Pictures reach gnuplot as text: a matrix of whole numbers, each a level of the palette.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <iterator>

#include "host/report/canvas.hpp"
#include "host/report/layout.hpp"
#include "host/report/plot_script.hpp"

namespace haarflow::figures {
namespace {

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

}  // namespace haarflow::figures
