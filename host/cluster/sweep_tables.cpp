#include "host/cluster/sweep_tables.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "host/bounds/theorem3.hpp"
#include "host/core/monitor.hpp"
#include "host/io/csv_writer.hpp"
#include "host/report/saved_csv.hpp"

namespace haarflow {
namespace {

/// Calls `visit(column, cell)` for the cells of layers.csv that follow the layer and the count.
template <class Layer, class Visit>
void each_cell(Layer& layer, Visit visit) {
  const auto summary = [&](const std::string& name, auto& cells) {
    visit(name + "_mean", cells.mean);
    if (name == "ratio") visit("ratio_se", layer.ratio_se);
    visit(name + "_q25", cells.q25);
    visit(name + "_median", cells.median);
    visit(name + "_q75", cells.q75);
  };
  summary("s", layer.s);
  summary("ratio", layer.ratio);
  summary("unitary", layer.unitary);
  summary("var_max", layer.var_max);
  summary("loss_only", layer.loss_only);
}

void write_layers(AtomicFile& file, const SweepResult& result) {
  std::string header = "layer,count";
  each_cell(result.layers[0], [&](const std::string& column, double) { header += ',' + column; });
  CsvWriter csv(file, header);
  for (Index layer = 0; layer < std::ssize(result.layers); ++layer) {
    std::vector<double> cells;
    each_cell(result.layers[layer], [&](const std::string&, double cell) { cells.push_back(cell); });
    csv.start_row(layer, result.layers[layer].count).row_of(cells);
  }
  csv.flush();
}

void write_inputs(AtomicFile& file, const std::vector<std::string>& labels, const SweepResult& result,
                  const Monitor& monitor) {
  CsvWriter csv(file, "input,label,layer,count,s_mean,s_se,theorem3");
  for (Index input = 0; input < std::ssize(labels); ++input) {
    for (Index layer = 0; layer < std::ssize(result.layers); ++layer) {
      const std::vector<InputStatistics>& rows = result.layers[layer].inputs;
      const InputStatistics row = rows.empty() ? InputStatistics() : rows[input];
      csv.row(input, labels[input], layer, row.count, row.s_mean, row.s_se,
              result.bounds.empty() ? kNaN : theorem3_bound(result.bounds[input], layer));
    }
    report(monitor, {"inputs written", input + 1, std::ssize(labels)});
  }
  csv.flush();
}

/// Moves to the next row, and returns its count.
Index next_count(figures::SavedCsv& csv) {
  if (!csv.next()) csv.refuse("is missing");
  const double count = csv.number(csv.column("count"));
  if (!(count >= 0 && count < 0x1p62)) csv.refuse("has no count");
  return static_cast<Index>(count);
}

}  // namespace

void add_sweep_tables(RunFolder& folder, RunRecord& record, const SweepResult& result,
                      const std::vector<std::string>& labels, const Monitor& monitor) {
  write_layers(folder.add(kLayersName), result);
  write_inputs(folder.add(kInputsName), labels, result, monitor);
  record.seconds = result.seconds;
  for (auto& [key, value] : RecordFields{{"trajectories", result.layers[0].count},
                                         {"finished_trajectories", result.layers[0].count},
                                         {"steps", result.steps},
                                         {"steps_per_second", static_cast<double>(result.steps) / result.seconds},
                                         {"failed", result.failed},
                                         {"exact_quartiles", result.exact_quartiles},
                                         {"theorem3_share", result.theorem3_share}}) {
    set_field(record.results, key, std::move(value));
  }
}

SweepResult read_sweep_tables(const RunFolder& folder, Index inputs, Index layers, const Monitor& monitor) {
  const figures::SavedRun run(folder.path(), folder.record(), monitor);
  SweepResult result;
  result.layers.resize(layers + 1);
  figures::SavedCsv by_layer(run, kLayersName);
  for (LayerStatistics& layer : result.layers) {
    layer.count = next_count(by_layer);
    each_cell(layer, [&](const std::string& column, double& cell) { cell = by_layer.number(by_layer.column(column)); });
    if (&layer != result.layers.data()) result.steps += layer.count;
  }
  figures::SavedCsv by_input(run, kInputsName);
  for (Index input = 0; input < inputs; ++input) {
    for (LayerStatistics& layer : result.layers) {
      const Index count = next_count(by_input);
      if (layer.count == 0) continue;
      layer.inputs.push_back(
          {count, by_input.number(by_input.column("s_mean")), by_input.number(by_input.column("s_se"))});
    }
  }
  result.theorem3_share = run.number_or_nan("theorem3_share");
  result.exact_quartiles = run.is_set("exact_quartiles");
  result.limiting_ratio = run.number_or_nan("limiting_ratio");
  result.failed = static_cast<Index>(std::clamp(run.number("failed"), 0.0, 0x1p62));
  result.seconds = run.number("seconds");
  return result;
}

}  // namespace haarflow
