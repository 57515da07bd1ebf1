// What report.html says of a run. A command that draws figures has one function here, in a file of its own, and a line
// in report.cpp.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "host/report/figure.hpp"
#include "host/report/saved_run.hpp"

namespace haarflow::figures {

/// Like a figure's, these texts are in the notation of notation.hpp, and hold no text from the run folder.
struct Table {
  std::string caption;
  std::vector<std::string> header;
  std::vector<std::vector<std::string>> rows = {};  ///< The first cell names the row.
  std::string title = "Key numbers";
  bool names_are_users = false;  ///< The first cells are text from the run folder after all, and are shown as they are.
};

struct Page {
  std::string title;
  std::vector<std::string> paragraphs = {};  ///< The answer first.
  /// Never from bare braces: if a later member throws, g++ 12 then destroys its texts twice.
  Table table = Table();
  std::vector<Figure> figures = {};  ///< The same names for every run of a command, so that none goes stale.
  std::vector<Table> more_tables = {};
  /// HTML: the paper that the page follows.
  std::string_view credit =
      "Theorems, propositions and figures are numbered as in Felix Draxler, Christoph Schnörr and Ullrich Köthe "
      "(2022), "
      "<cite>Whitening Convergence Rate of Coupling-based Normalizing Flows</cite>, NeurIPS, arXiv 2210.14032.";
};

// Each throws InvalidArgument if a file of the run is missing or damaged.
Page analyze_page(const SavedRun& run);
Page linear_page(const SavedRun& run);
Page scan_page(const SavedRun& run);
Page study_page(const SavedRun& run);
Page sweep_page(const SavedRun& run);
Page train_page(const SavedRun& run);
Page vi_page(const SavedRun& run);

}  // namespace haarflow::figures
