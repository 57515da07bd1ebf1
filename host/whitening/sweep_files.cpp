// The run folder of a sweep. docs/sweep.md describes each file.
#include "host/bounds/theorem3.hpp"
#include "host/core/monitor.hpp"
#include "host/inputs/parts.hpp"
#include "host/io/csv_writer.hpp"
#include "host/io/run_folder.hpp"
#include "host/report/report.hpp"
#include "host/whitening/driver.hpp"
#include "host/whitening/tally.hpp"

namespace haarflow {
namespace {

void write_layers(AtomicFile& file, const SweepResult& result) {
  CsvWriter csv(file,
                "layer,count,s_mean,s_q25,s_median,s_q75,ratio_mean,ratio_se,ratio_q25,ratio_median,ratio_q75,"
                "unitary_mean,unitary_q25,unitary_median,unitary_q75,var_max_mean,var_max_q25,var_max_median,"
                "var_max_q75,loss_only_mean,loss_only_q25,loss_only_median,loss_only_q75");
  for (Index layer = 0; layer < std::ssize(result.layers); ++layer) {
    const auto& [count, s, ratio, ratio_se, unitary, var_max, loss_only, inputs] = result.layers[layer];
    csv.row(layer, count, s.mean, s.q25, s.median, s.q75, ratio.mean, ratio_se, ratio.q25, ratio.median, ratio.q75,
            unitary.mean, unitary.q25, unitary.median, unitary.q75, var_max.mean, var_max.q25, var_max.median,
            var_max.q75, loss_only.mean, loss_only.q25, loss_only.median, loss_only.q75);
  }
  csv.flush();
}

void write_inputs(AtomicFile& file, const Inputs& inputs, const SweepResult& result, const Monitor& monitor) {
  CsvWriter csv(file, "input,label,layer,count,s_mean,s_se,theorem3");
  for (Index input = 0; input < inputs.count(); ++input) {
    const std::string label = inputs.label(input);
    for (Index layer = 0; layer < std::ssize(result.layers); ++layer) {
      const std::vector<InputStatistics>& rows = result.layers[layer].inputs;
      const InputStatistics row = rows.empty() ? InputStatistics() : rows[input];
      csv.row(input, label, layer, row.count, row.s_mean, row.s_se,
              result.bounds.empty() ? kNaN : theorem3_bound(result.bounds[input], layer));
    }
    report(monitor, {"inputs written", input + 1, inputs.count()});
  }
  csv.flush();
}

std::vector<SourceFile> source_files(const SweepPlan& plan) {
  std::vector<SourceFile> files;
  if (const auto& source = plan.inputs.parts().source) files.push_back(*source);
  if (plan.options.replay && plan.options.replay->parts().source) files.push_back(*plan.options.replay->parts().source);
  return files;
}

RecordFields options_of(const SweepPlan& plan, const Device& device) {
  const SweepOptions& options = plan.options;
  RecordValue rotation_file;
  if (options.replay && options.replay->parts().source) rotation_file = options.replay->parts().source->path;
  RecordFields fields = plan.inputs.parts().options;
  fields.insert(fields.end(), {{"layers", options.layers},
                               {"rotations", options.rotations},
                               {"active", *options.active},
                               {"group", std::string(name_of(options.group))},
                               {"stop", options.stop},
                               {"independent", options.independent},
                               {"rotation_file", rotation_file},
                               {"seed", options.seed},
                               {"no_bounds", options.no_bounds},
                               {"keep_trajectories", options.keep_trajectories},
                               {"keep_covariances", options.keep_covariances},
                               {"chunk", options.chunk},
                               {"threads", std::int64_t{device.threads()}}});
  return fields;
}

}  // namespace

SweepRun write_sweep(Device& device, const Inputs& inputs, const SweepOptions& options, const OutputOptions& output,
                     const Monitor& monitor) {
  const SweepPlan plan(inputs, options);
  const std::vector<SourceFile> sources = source_files(plan);
  RunFolder folder("sweep", output, sources);
  AtomicFile& layers_file = folder.add("layers.csv");
  AtomicFile& inputs_file = folder.add("inputs.csv");
  SweepWriters writers;
  if (const auto layout = plan.trajectories_layout()) {
    writers.trajectories.emplace(*layout, folder.add("trajectories.npy"));
  }
  if (const auto layout = plan.covariances_layout()) {
    writers.covariances.emplace(*layout, folder.add("covariances.npy"));
  }

  SweepResult result = run_sweep(device, plan, writers, monitor);
  write_layers(layers_file, result);
  write_inputs(inputs_file, inputs, result, monitor);
  std::string run_json =
      commit_with_figures(folder,
                          {.options = options_of(plan, device),
                           .backend = device.backend(),
                           .device = device.name(),
                           .inputs = sources,
                           .seconds = result.seconds,
                           .results = {{"dim", plan.shape.dim},
                                       {"trajectories", plan.trajectories()},
                                       {"steps", result.steps},
                                       {"steps_per_second", static_cast<double>(result.steps) / result.seconds},
                                       {"failed", result.failed},
                                       {"exact_quartiles", result.exact_quartiles},
                                       {"limiting_ratio", result.limiting_ratio},
                                       {"theorem3_share", result.theorem3_share}}},
                          output, monitor);
  return {std::move(result), folder.path(), std::move(run_json)};
}

}  // namespace haarflow
