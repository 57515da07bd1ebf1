// Every run folder ends here, with its figures and report.html.
#include "haarflow/report.hpp"
#include "host/flow/study.hpp"
#include "host/report/page.hpp"
#include "host/report/plot.hpp"
#include "host/vi/model.hpp"
#include "host/whitening/analysis.hpp"
#include "host/whitening/sweep_folder.hpp"

namespace haarflow {
namespace {

using namespace figures;

struct Command {
  std::string_view name;
  Page (*page)(const SavedRun& run);
};

constexpr std::array<Command, 8> kCommands = {{{"analyze", analyze_page},
                                               {"flow linear", linear_page},
                                               {"flow study", study_page},
                                               {"flow train", train_page},
                                               {"scan", scan_page},
                                               {"sweep", sweep_page},
                                               {kGridCommand, grid_page},
                                               {"vi", vi_page}}};

Page page_of(const SavedRun& run) {
  const std::string name = run.text("command");
  const auto* command = std::ranges::find(kCommands, name, &Command::name);
  if (command == kCommands.end()) {
    reject("{} is from the command {}, for which this version draws nothing", printable(run.folder().string()),
           quote(name));
  }
  return command->page(run);
}

/// Draws the committed run in `folder`, and returns the names of the files.
std::vector<std::string> draw(RunFolder& folder, const Monitor& monitor) {
  const SavedRun run(folder.path(), folder.record(), monitor);
  const Page page = page_of(run);

  std::vector<PlotJob> jobs;
  for (const Figure& figure : page.figures) {
    for (const Format format : {Format::kSvg, Format::kPng, Format::kPdf}) {
      jobs.push_back({figure.name + marks_of(format).extension, format, plot_script(figure, format)});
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

template <class Run>
Run with_figures(Run run, const OutputOptions& output, const Monitor& monitor) {
  if (!output.no_figures && !run.folder.empty()) add_figures(run.folder, run.run_json, monitor);
  return run;
}

MergeRun merge_into_folder(const std::vector<std::filesystem::path>& shards, const OutputOptions& output,
                           const Monitor& monitor) {
  for (const std::filesystem::path& shard : shards) {
    if (std::error_code ignored; equivalent(shard, output.out, ignored)) {
      reject("{} is both ⟨out⟩ and one of the shards; choose another ⟨out⟩", printable(shard.string()));
    }
  }
  const Shards all(shards);
  const bool is_study = all.command == "flow study";
  if (!is_study && all.command != "sweep" && all.command != kGridCommand) {
    reject("these shards are from {}, which this version cannot merge", quote(all.command));
  }
  JobFolder place(all.command, output, {}, false, {.remove_parts = [&](const std::filesystem::path& folder) {
                    is_study ? remove_networks(folder, {}) : remove_cells(folder);
                  }});
  place.begin(monitor);
  RunFolder& folder = place.work();
  RunRecord record = all.record;
  if (all.command == "sweep") {
    merge_sweeps(all, folder, record, monitor);
  } else {
    (is_study ? merge_studies : merge_grids)(all, folder, record, output.force, monitor);
  }
  note_mixed_devices(record, monitor);
  return {place.home().path(), place.commit(record)};
}

}  // namespace

void add_figures(const std::filesystem::path& path, std::string& run_json, const Monitor& monitor) {
  try {
    RunFolder folder(path);
    if (!folder.has("report.html")) draw(folder, monitor);
    run_json = folder.record();
  } catch (const std::exception& error) {
    warn(monitor, "the numbers are written, but not the figures: {}. To draw them later: haarflow report {}",
         error.what(), printable(path.string()));
  }
}

SweepRun write_sweep(Device& device, const Inputs& inputs, const SweepOptions& options, const OutputOptions& output,
                     const JobOptions& job, const Monitor& monitor) {
  SweepRun run = sweep_into_folder(device, inputs, options, output, job, monitor);
  if (run.folder.empty() || run.result.layers[0].count == 0) return run;
  return with_figures(std::move(run), output, monitor);
}

GridRun write_sweep_grid(Device& device, const std::vector<Inputs>& inputs, const GridOptions& grid,
                         const SweepOptions& options, const OutputOptions& output, const JobOptions& job,
                         const Monitor& monitor) {
  GridRun run = grid_into_folder(device, inputs, grid, options, output, job, monitor);
  if (run.folder.empty() || run.result[0].result.layers[0].count == 0) return run;
  return with_figures(std::move(run), output, monitor);
}

StudyRun write_study(Device& device, const Dataset& data, const std::optional<Dataset>& test,
                     const StudyOptions& options, const OutputOptions& output, const JobOptions& job,
                     const Monitor& monitor) {
  const StudyRun run = study_into_folder(device, data, test, options, output, job, monitor);
  return run.result.rows.empty() ? run : with_figures(run, output, monitor);
}

ScanRun write_scan(Device& device, const ScanOptions& options, const OutputOptions& output, const Monitor& monitor) {
  return with_figures(scan_into_folder(device, options, output, monitor), output, monitor);
}

AnalysisRun write_analysis(Device& device, const Inputs& inputs, const AnalyzeOptions& options,
                           const OutputOptions& output, const std::filesystem::path& export_file,
                           const Monitor& monitor) {
  return with_figures(analysis_into_folder(device, inputs, options, output, export_file, monitor), output, monitor);
}

TrainingRun write_flow(Device& device, const Dataset& data, const std::optional<Dataset>& test,
                       const TrainOptions& options, const OutputOptions& output, const CheckpointOptions& checkpoints,
                       const Monitor& monitor) {
  return with_figures(train_into_folder(device, data, test, options, output, checkpoints, monitor), output, monitor);
}

LinearRun write_linear(Device& device, const Dataset& data, const LinearOptions& options, const OutputOptions& output,
                       const Monitor& monitor) {
  return with_figures(linear_into_folder(device, data, options, output, monitor), output, monitor);
}

ViRun write_vi(Device& device, const Regression& regression, const ViOptions& options, const OutputOptions& output,
               const Monitor& monitor) {
  return with_figures(vi_into_folder(device, regression, options, output, monitor), output, monitor);
}

ReportRun report(const std::filesystem::path& folder, const Monitor& monitor) {
  RunFolder finished(folder);
  std::vector<std::string> files = draw(finished, monitor);
  return {std::move(files), finished.record()};
}

MergeRun merge(const std::vector<std::filesystem::path>& shards, const OutputOptions& output, const Monitor& monitor) {
  return with_figures(merge_into_folder(shards, output, monitor), output, monitor);
}

}  // namespace haarflow
