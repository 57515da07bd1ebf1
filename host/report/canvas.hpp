#pragma once

#include <span>
#include <string>
#include <string_view>

#include "host/report/axis.hpp"
#include "host/report/gnuplot.hpp"

namespace haarflow::figures {

/// A gnuplot script of several plots, as it is written. Places are in hundredths of an inch from the top left corner.
class Canvas {
 public:
  Canvas(int width, int height, Format format);

  void add(std::string_view commands) { text_ += commands; }
  /// Returns the name by which a plot takes these lines. gnuplot 6 allows no inline data in a multiplot, so they become
  /// a datablock in front of it.
  std::string add_data(std::string_view rows);
  /// It is drawn with each later plot, until "unset label".
  void add_label(std::string_view notation, double x, double y, std::string_view how);
  /// Of the next plot.
  void set_frame(double left, double right, double top, double bottom);
  /// `axis` is 'x' or 'y', and runs from `first` at the left or the bottom.
  void set_axis(char axis, double first, double last, std::span<const Tick> ticks);

  std::string script() && { return std::move(data_) + text_ + "unset multiplot\nunset output\n"; }

 private:
  int width_;
  int height_;
  Format format_;
  int blocks_ = 0;
  std::string data_;
  std::string text_;
};

}  // namespace haarflow::figures
