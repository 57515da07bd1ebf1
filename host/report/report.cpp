#include "host/report/report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "haarflow/error.hpp"
#include "haarflow/report.hpp"
#include "host/core/monitor.hpp"
#include "host/io/quote.hpp"
#include "host/report/gnuplot.hpp"
#include "host/report/html.hpp"
#include "host/report/page.hpp"
#include "host/report/plot_script.hpp"

namespace haarflow {
namespace figures {
namespace {

struct Command {
  std::string_view name;
  Page (*page)(const SavedRun& run);
};

constexpr std::array<Command, 7> kCommands = {{{"analyze", analyze_page},
                                               {"flow linear", linear_page},
                                               {"flow study", study_page},
                                               {"flow train", train_page},
                                               {"scan", scan_page},
                                               {"sweep", sweep_page},
                                               {"vi", vi_page}}};

Page page_of(const SavedRun& run) {
  const std::string name = run.text("command");
  const auto* command = std::ranges::find(kCommands, name, &Command::name);
  if (command == kCommands.end()) {
    throw InvalidArgument(fmt::format("{} is from the command {}, for which this version draws nothing",
                                      printable(run.folder().string()), quote(name)));
  }
  return command->page(run);
}

/// Draws the committed run in `folder`, and returns the names of the files.
std::vector<std::string> draw(RunFolder& folder, const Monitor& monitor) {
  const SavedRun run(folder.path(), folder.record(), monitor);
  const Page page = page_of(run);

  std::vector<PlotJob> jobs;
  for (const Figure& figure : page.figures) {
    for (const Format format : {Format::kSvg, Format::kPng}) {
      jobs.push_back({figure.name + (format == Format::kSvg ? ".svg" : ".png"), format, plot_script(figure, format)});
    }
  }
  std::vector<std::string> pictures = run_gnuplot(jobs, monitor);

  std::vector<FileContent> files;
  std::vector<std::string> svgs;
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    if (jobs[i].format == Format::kSvg) svgs.push_back(pictures[i]);
    files.push_back({jobs[i].name, std::move(pictures[i])});
  }
  files.push_back({"report.html", html_page(run, page, svgs)});
  folder.extend(files);
  std::vector<std::string> names(files.size());
  std::ranges::transform(files, names.begin(), &FileContent::name);
  return names;
}

}  // namespace
}  // namespace figures

std::string commit_with_figures(RunFolder& folder, const RunRecord& record, const OutputOptions& output,
                                const Monitor& monitor) {
  folder.commit(record);
  add_figures(folder, output, monitor);
  return folder.record();
}

std::string commit_with_figures(JobFolder& folder, const RunRecord& record, const OutputOptions& output,
                                const Monitor& monitor) {
  add_figures(folder.commit(record), output, monitor);
  return folder.home().record();
}

void add_figures(RunFolder& folder, const OutputOptions& output, const Monitor& monitor) {
  try {
    if (!output.no_figures) figures::draw(folder, monitor);
  } catch (const std::exception& error) {
    warn(monitor,
         fmt::format("the numbers are written, but not the figures: {}. To draw them later: haarflow report {}",
                     error.what(), printable(folder.path().string())));
  }
}

ReportRun report(const std::filesystem::path& folder, const Monitor& monitor) {
  RunFolder finished(folder);
  std::vector<std::string> files = figures::draw(finished, monitor);
  return {std::move(files), finished.record()};
}

}  // namespace haarflow
