#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "haarflow/export.hpp"
#include "haarflow/monitor.hpp"

namespace haarflow {

struct ReportRun {
  std::vector<std::string> files;  ///< The names of what was written into the folder: the figures, then report.html.
  std::string run_json;            ///< The text of the folder's run.json, which now lists them.
};

/// Draws the figures and report.html of a finished run, from the files of its folder alone. It replaces only files that
/// run.json lists. Throws InvalidArgument for a folder that is foreign, incomplete, damaged or in use, and
/// RuntimeFailure if gnuplot is missing or fails; the folder is then as it was.
HAARFLOW_API ReportRun report(const std::filesystem::path& folder, const Monitor& monitor = {});

}  // namespace haarflow
