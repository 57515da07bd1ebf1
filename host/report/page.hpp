// What report.html says of a run. A command that draws figures has one function here, in a file of its own, and a line
// in report.cpp.
#pragma once

#include <string>
#include <vector>

#include "host/report/figure.hpp"
#include "host/report/saved_run.hpp"

namespace haarflow::figures {

/// Like a figure's, these texts are in the notation of notation.hpp, and hold no text from the run folder.
struct Table {
  std::string caption;
  std::vector<std::string> header;
  std::vector<std::vector<std::string>> rows = {};  ///< The first cell names the row.
};

struct Page {
  std::string title;
  std::vector<std::string> paragraphs = {};  ///< The answer first.
  Table table = {};
  std::vector<Figure> figures = {};  ///< The same names for every run of a command, so that none goes stale.
};

// Each throws InvalidArgument if a file of the run is missing or damaged.
Page analyze_page(const SavedRun& run);
Page linear_page(const SavedRun& run);
Page scan_page(const SavedRun& run);
Page study_page(const SavedRun& run);
Page sweep_page(const SavedRun& run);
Page train_page(const SavedRun& run);

}  // namespace haarflow::figures
