#pragma once

#include <string>

#include "host/report/figure.hpp"
#include "host/report/gnuplot.hpp"

namespace haarflow::figures {

/// A gnuplot script, with its data inside, that writes the figure to standard output. A figure of several panels is 7
/// inches wide, and a PNG has 300 dots to the inch. Legends stand below the panels, where they cover nothing.
std::string plot_script(const Figure& figure, Format format);

/// The same for a figure that is a gallery. It is 7 inches wide.
std::string gallery_script(const Gallery& gallery, Format format);

}  // namespace haarflow::figures
