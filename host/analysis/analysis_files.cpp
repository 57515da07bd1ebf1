// The run folder of an analysis. docs/analyze.md describes each file.
#include <fmt/format.h>

#include "haarflow/error.hpp"
#include "host/analysis/analyze.hpp"
#include "host/analysis/blocks_file.hpp"
#include "host/io/csv_writer.hpp"
#include "host/report/report.hpp"

namespace haarflow {
namespace {

void write_depths(AtomicFile& file, const Analysis& analysis) {
  CsvWriter csv(file, "layer,count,s_mean,s_q25,s_median,s_q75,s_min,s_max,reached,theorem3");
  for (Index layer = 0; layer < std::ssize(analysis.layers); ++layer) {
    const auto& [count, s, s_min, s_max, reached, theorem3] = analysis.layers[layer];
    csv.row(layer, count, s.mean, s.q25, s.median, s.q75, s_min, s_max, reached, theorem3);
  }
  csv.flush();
}

RecordValue or_null(std::optional<Index> value) { return value ? RecordValue(*value) : RecordValue(); }

RecordFields options_of(const AnalysisPlan& plan, const std::filesystem::path& export_file, const Device& device) {
  const SweepOptions& options = plan.sweep.options;
  RecordFields fields = plan.inputs.parts().options;
  fields.insert(fields.end(), {{"target", plan.target},
                               {"rotations", options.rotations},
                               {"layers", options.layers},
                               {"active", *options.active},
                               {"group", std::string(name_of(options.group))},
                               {"no_actnorm", !plan.actnorm},
                               {"export", export_file.empty() ? RecordValue() : RecordValue(export_file.string())},
                               {"seed", options.seed},
                               {"threads", std::int64_t{device.threads()}}});
  return fields;
}

RecordFields results_of(const Analysis& analysis) {
  return {{"dim", analysis.dim},
          {"samples", or_null(analysis.samples)},
          {"condition", analysis.condition},
          {"target", analysis.target},
          {"s_floor", analysis.s_floor},
          {"s", analysis.s},
          {"s_mean", analysis.s_mean},
          {"s_diagonal", analysis.s_diagonal},
          {"s_correlation", analysis.s_correlation},
          {"s_normalized", analysis.s_normalized},
          {"blocks.fewest", or_null(analysis.blocks.fewest)},
          {"blocks.median", or_null(analysis.blocks.median)},
          {"blocks.q95", or_null(analysis.blocks.q95)},
          {"blocks.guaranteed_log10", analysis.blocks.guaranteed_log10},
          {"failed", analysis.failed}};
}

[[noreturn]] void refuse_export(const Analysis& analysis) {
  throw InvalidArgument(
      fmt::format("there is nothing to --export: after {} block(s) the best trajectory has S = {:.3g}, above the "
                  "target of {:.3g}; raise --layers or --target",
                  analysis.layers.size() - 1, analysis.layers.back().s_min, analysis.target));
}

}  // namespace

AnalysisRun write_analysis(Device& given_device, const Inputs& inputs, const AnalyzeOptions& options,
                           const OutputOptions& output, const std::filesystem::path& export_file,
                           const Monitor& monitor) {
  Device& device = given_device.for_double_precision();
  const AnalysisPlan plan(inputs, options, monitor);
  std::vector<SourceFile> sources;
  if (inputs.parts().source) sources.push_back(*inputs.parts().source);
  RunFolder folder("analyze", output, sources);
  AtomicFile& depth_file = folder.add("depth.csv");
  std::optional<AtomicFile> blocks_file;
  if (!export_file.empty()) {
    check_export_path(export_file, output.force);
    blocks_file.emplace(export_file, "choose another --export");
  }

  auto [analysis, first_to_arrive] = run_analysis(device, plan, monitor);
  write_depths(depth_file, analysis);
  if (blocks_file) {
    if (!first_to_arrive) refuse_export(analysis);
    write_blocks(device, plan, *first_to_arrive, *analysis.blocks.fewest, *blocks_file, monitor);
    depth_file.flush();  // A full disk shows before any file has its name.
    check_export_path(export_file, output.force);
    blocks_file->commit();
  }
  std::string run_json = commit_with_figures(folder,
                                             {.options = options_of(plan, export_file, device),
                                              .backend = device.backend(),
                                              .device = device.name(),
                                              .inputs = sources,
                                              .seconds = analysis.seconds,
                                              .results = results_of(analysis)},
                                             output, monitor);
  return {std::move(analysis), folder.path(), std::move(run_json)};
}

}  // namespace haarflow
