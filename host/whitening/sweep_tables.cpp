#include "host/run/saved.hpp"
#include "host/whitening/bounds.hpp"
#include "host/whitening/sweep_folder.hpp"

namespace haarflow {
namespace {

/// The last layer of inputs.csv: the sweep's, unless the rows of layers that nothing reached would be very many.
Index last_input_layer(const SweepResult& result, Index inputs) {
  constexpr Index kMostIdleRows = Index{1} << 18;
  const Index idle = std::ranges::count(result.layers.begin() + 1, result.layers.end(), 0, &LayerStatistics::count);
  return std::ssize(result.layers) - 1 - (idle * inputs > kMostIdleRows ? idle : 0);
}

void write_inputs(AtomicFile& file, const std::vector<std::string>& labels, const SweepResult& result, Index last,
                  const Monitor& monitor) {
  CsvWriter csv(file, "input,label,layer,count,s_mean,s_se,theorem3");
  for (Index input = 0; input < std::ssize(labels); ++input) {
    const InputStatistics idle = input_statistics({}, result.layers[0].count / std::ssize(labels));
    for (Index layer = 0; layer <= last; ++layer) {
      const std::vector<InputStatistics>& rows = result.layers[layer].inputs;
      const InputStatistics row = rows.empty() ? idle : rows[input];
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
  const double count = csv.number("count");
  if (!(count >= 0 && count < 0x1p62)) csv.refuse("has no count");
  return static_cast<Index>(count);
}

/// From S over the trajectories that took each step, to S over all.
void count_stopped_as_zero(const figures::SavedRun& run, bool has_trajectories, SweepResult& result) {
  const Index all = result.layers[0].count;
  const Index length = std::ssize(result.layers);
  if (result.layers.back().count == all) return;
  const Index inputs = std::ssize(result.layers[0].inputs);
  const std::vector<double> kept =
      has_trajectories ? read_all<double>(*open_saved_array(run, kTrajectoriesName, {inputs, all / inputs, length}))
                       : std::vector<double>();
  bool lacks_quartiles = false;
  for (Index l = 1; l < length; ++l) {
    LayerStatistics& layer = result.layers[l];
    if (layer.count == all) continue;
    for (InputStatistics& row : layer.inputs) {
      const auto count = static_cast<double>(row.count);
      const double squares = row.count > 1 ? row.s_se * row.s_se * count * (count - 1) : 0;
      row = input_statistics({count, row.s_mean, squares}, all / inputs - row.count);
    }
    // Without the array, a quartile is known only if it falls among the zeros.
    Distribution s(Distribution::Kind::kExact);
    for (Index at = l; at < std::ssize(kept); at += length) {
      if (!std::isnan(kept[at])) s.add(kept[at]);
    }
    std::array<double, 3> quartiles = s.quartiles(all - layer.count);
    for (Index quarter = 1; quarter <= 3 && !has_trajectories; ++quarter) {
      if (ceil_div((all - 1) * quarter, 4) < all - layer.count) continue;
      quartiles[quarter - 1] = kNaN;
      lacks_quartiles = true;
    }
    layer.s = {mean_over_all(layer.s.mean, static_cast<double>(layer.count), static_cast<double>(all)), quartiles[0],
               quartiles[1], quartiles[2]};
  }
  warn(run.monitor(),
       correction_note(run) + (lacks_quartiles ? " Its quartiles cannot be corrected, and are left out." : ""));
}

}  // namespace

Index rows_of_each_input(const figures::SavedRun& run, Index layers) {
  const double last = run.number_or_nan("last_input_layer");
  return 1 + (last >= 0 && last < static_cast<double>(layers) ? static_cast<Index>(last) : layers);
}

std::string correction_note(const figures::SavedRun& run) {
  std::string text =
      "An earlier release wrote this run, and its CSV files give S over only the trajectories that had not stopped. "
      "Here S is corrected: it is over all, and a stopped one counts as 0.";
  if (run.number("failed") > 0) text += " So does one that broke down, as the files do not tell them apart.";
  return text;
}

bool keeps_trajectories(const RunRecord& record, bool exact_quartiles) {
  const RecordValue kept = field(record.results, "kept_trajectories");
  if (const bool* stated = std::get_if<bool>(&kept)) return *stated;
  return exact_quartiles || field(record.options, "keep_trajectories") == RecordValue(true);
}

void add_sweep_tables(RunFolder& folder, RunRecord& record, const SweepResult& result,
                      const std::vector<std::string>& labels, const Monitor& monitor) {
  write_table(folder.add(kLayersName), result.layers, "layer");
  const Index last = last_input_layer(result, std::ssize(labels));
  write_inputs(folder.add(kInputsName), labels, result, last, monitor);
  if (!result.quantiles.empty()) write_table(folder.add(kQuantilesName), result.quantiles);
  if (!result.histograms.empty()) write_table(folder.add(kHistogramsName), result.histograms);
  record.seconds = result.seconds;
  for (auto& [key, value] : RecordFields{{"trajectories", result.layers[0].count},
                                         {"finished_trajectories", result.layers[0].count},
                                         {"rotations", result.rotations},
                                         {"largest_se", result.largest_se},
                                         {"target_met", result.target_met ? *result.target_met : RecordValue()},
                                         {"steps", result.steps},
                                         {"steps_per_second", static_cast<double>(result.steps) / result.seconds},
                                         {"failed", result.failed},
                                         {"exact_quartiles", result.exact_quartiles},
                                         {"s_over_all", true},
                                         {"last_input_layer", last},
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
    next_count(by_layer);
    by_layer.read(layer.fields());
    if (&layer != result.layers.data()) result.steps += layer.count;
  }
  figures::SavedCsv by_input(run, kInputsName);
  const Index rows_each = rows_of_each_input(run, layers);
  for (Index input = 0; input < inputs; ++input) {
    for (LayerStatistics& layer : std::span(result.layers).first(rows_each)) {
      const Index count = next_count(by_input);
      if (layer.count == 0) continue;
      layer.inputs.push_back({count, by_input.number("s_mean"), by_input.number("s_se")});
    }
  }
  if (!run.is_set("s_over_all")) count_stopped_as_zero(run, folder.has(kTrajectoriesName), result);
  result.quantiles = read_table<LayerQuantile>(run, kQuantilesName);
  result.histograms = read_table<HistogramBin>(run, kHistogramsName);
  result.rotations = result.layers[0].count / inputs;
  result.largest_se = largest_se(result.layers);
  result.exact_quartiles = run.is_set("exact_quartiles");
  result.limiting_ratio = run.number_or_nan("limiting_ratio");
  result.failed = static_cast<Index>(std::clamp(run.number("failed"), 0.0, 0x1p62));
  result.seconds = run.number("seconds");
  return result;
}

}  // namespace haarflow
