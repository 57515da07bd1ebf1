// What report.html says of a run. A command that draws figures has one function here, and a line in report.cpp.
#pragma once

#include "host/report/figure.hpp"
#include "host/run/saved.hpp"

namespace haarflow::figures {

/// Like a figure's, these texts are in the notation of figure.hpp, and hold no text from the run folder.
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
  std::vector<Figure> figures = {};  ///< A run's options alone decide their names, so that none goes stale.
  std::vector<Table> more_tables = {};
  /// HTML: the paper that the page follows.
  std::string_view credit =
      "Theorems, propositions and figures are numbered as in Felix Draxler, Christoph Schnörr and Ullrich Köthe "
      "(2022), <cite>Whitening Convergence Rate of Coupling-based Normalizing Flows</cite>, NeurIPS, arXiv 2210.14032.";
};

// Each throws InvalidArgument if a file of the run is missing or damaged.
Page analyze_page(const SavedRun& run);
Page grid_page(const SavedRun& run);
Page linear_page(const SavedRun& run);
Page scan_page(const SavedRun& run);
Page study_page(const SavedRun& run);
Page sweep_page(const SavedRun& run);
Page train_page(const SavedRun& run);
Page vi_page(const SavedRun& run);

/// Those of a sweep's quantiles and histograms, as far as it has them.
std::vector<Figure> distribution_figures(const SavedRun& run);

/// report.html: one file, with no script and nothing to fetch. `svgs` holds a picture for each of the page's figures.
std::string html_page(const SavedRun& run, const Page& page, const std::vector<std::string>& svgs);

}  // namespace haarflow::figures

namespace haarflow {

/// Draws a run that has ended, unless it is drawn already, and brings `run_json` up to date. Its numbers are in place,
/// so a failure is only a warning.
void add_figures(const std::filesystem::path& path, std::string& run_json, const Monitor& monitor);

}  // namespace haarflow
