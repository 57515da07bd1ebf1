#include "host/report/canvas.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "host/report/notation.hpp"

namespace haarflow::figures {

Canvas::Canvas(int width, int height, Format format) : width_(width), height_(height), format_(format) {
  constexpr int kPngZoom = 3;
  const int zoom = format == Format::kPng ? kPngZoom : 1;
  text_ =
      fmt::format("set encoding utf8\nset terminal {} size {},{} enhanced font 'Arial,11' background '#ffffff' {}\n",
                  format == Format::kPng ? "pngcairo" : "svg dynamic", zoom * width, zoom * height,
                  format == Format::kPng ? "fontscale 2.25 linewidth 3 pointscale 3.7 dashlength 2" : "");
  text_ +=
      "set multiplot\nunset key\nset border 3 back lw 0.8 lc rgb '#444444'\n"
      "set tics out nomirror scale 0.5,0.25 textcolor rgb '#222222'\n";
}

std::string Canvas::add_data(std::string_view rows) {
  std::string name = fmt::format("$data{}", blocks_++);
  data_ += fmt::format("{} << END\n{}END\n", name, rows);
  return name;
}

void Canvas::add_label(std::string_view notation, double x, double y, std::string_view how) {
  text_ += fmt::format("set label {} at screen {:.5f},{:.5f} {} textcolor rgb '#222222'\n", to_gnuplot(notation),
                       x / width_, 1 - y / height_, how);
}

void Canvas::set_frame(double left, double right, double top, double bottom) {
  text_ += fmt::format("set lmargin at screen {}\nset rmargin at screen {}\n", left / width_, right / width_);
  text_ += fmt::format("set tmargin at screen {}\nset bmargin at screen {}\n", 1 - top / height_, 1 - bottom / height_);
}

void Canvas::set_axis(char axis, double first, double last, std::span<const Tick> ticks) {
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

}  // namespace haarflow::figures
