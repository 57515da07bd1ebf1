#pragma once

#include <string>
#include <vector>

#include "haarflow/monitor.hpp"

namespace haarflow::figures {

enum class Format { kSvg, kPng };

struct PlotJob {
  std::string name;  ///< Of the picture, for messages.
  Format format;
  std::string script;  ///< Writes the picture to standard output.
};

/// Runs the gnuplot on the PATH once for each job, all side by side, and returns the pictures. There is no shell and no
/// file on disk, and neither the user's start-up files nor the locale have a say. Throws RuntimeFailure if gnuplot is
/// missing, fails or hangs, and Cancelled if the monitor asks; no process is left behind.
std::vector<std::string> run_gnuplot(const std::vector<PlotJob>& jobs, const Monitor& monitor);

}  // namespace haarflow::figures
