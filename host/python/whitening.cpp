// The work of sweep, bounds, haar, scan, analyze, report, merge and bench. Each takes its Python function's arguments
// as a dict.
#include "host/python/call.hpp"
#include "host/python/options.hpp"

namespace haarflow::python {
namespace {

Inputs families(nb::handle watcher, const nb::dict& given) {
  const auto options = read_options<FamilyOptions>(given);
  return Call(watcher).run([&] { return Inputs::families(options); });
}

Inputs read_inputs(nb::handle watcher, const char* name, nb::handle file, const nb::dict& given) {
  const std::filesystem::path path = to_path(file, name);
  const auto options = read_options<FileOptions>(given);
  Call call(watcher);
  return call.run([&, kind = std::string_view(name)] {
    if (kind == "spectra") return Inputs::read_spectra(path, options, call.monitor());
    if (kind == "covariance") return Inputs::read_covariances(path, options, call.monitor());
    return Inputs::read_data(call.device(), path, options, call.monitor());
  });
}

nb::list labels(const Inputs& inputs) {
  nb::list list;
  for (std::int64_t input = 0; input < inputs.count(); ++input) list.append(to_python(inputs.label(input)));
  return list;
}

Rotations read_rotations(nb::handle watcher, nb::handle file) {
  const std::filesystem::path path = to_path(file, "rotation_file");
  Call call(watcher);
  return call.run([&] { return Rotations::read(path, call.monitor()); });
}

nb::dict table_of(const std::vector<Bounds>& rows) {
  return dict_of({{"s", column(rows, &Bounds::s)},
                  {"unitary", column(rows, &Bounds::unitary)},
                  {"var_max", column(rows, &Bounds::var_max)},
                  {"loss_only", column(rows, &Bounds::loss_only)},
                  {"gamma", column(rows, &Bounds::gamma)},
                  {"log_gap", column(rows, &Bounds::log_gap)}});
}

/// Adds NAME_mean, NAME_se if there is one, NAME_q25, NAME_median and NAME_q75.
template <class Row>
void add_summary(nb::dict& table, const std::string& name, const std::vector<Row>& rows, Summary Row::* summary,
                 double Row::* se = nullptr) {
  const auto add = [&](const char* suffix, double Summary::* part) {
    table[(name + suffix).c_str()] = column(rows, [&](const Row& row) { return row.*summary.*part; });
  };
  add("_mean", &Summary::mean);
  if (se != nullptr) table[(name + "_se").c_str()] = column(rows, se);
  add("_q25", &Summary::q25);
  add("_median", &Summary::median);
  add("_q75", &Summary::q75);
}

nb::dict table_of(const std::vector<LayerStatistics>& rows) {
  nb::dict table = dict_of({{"count", column(rows, &LayerStatistics::count)}});
  add_summary(table, "s", rows, &LayerStatistics::s);
  add_summary(table, "ratio", rows, &LayerStatistics::ratio, &LayerStatistics::ratio_se);
  add_summary(table, "unitary", rows, &LayerStatistics::unitary);
  add_summary(table, "var_max", rows, &LayerStatistics::var_max);
  add_summary(table, "loss_only", rows, &LayerStatistics::loss_only);
  return table;
}

/// A table with a row for each input, for each layer that was reached.
nb::list tables_by_layer(const std::vector<LayerStatistics>& layers) {
  nb::list tables;
  for (const LayerStatistics& layer : layers) {
    if (layer.inputs.empty()) break;
    tables.append(dict_of({{"count", column(layer.inputs, &InputStatistics::count)},
                           {"s_mean", column(layer.inputs, &InputStatistics::s_mean)},
                           {"s_se", column(layer.inputs, &InputStatistics::s_se)}}));
  }
  return tables;
}

nb::dict run_sweep(nb::handle watcher, const Inputs& inputs, const nb::dict& given) {
  auto options = read_options<SweepOptions>(given);
  if (given.contains("replay")) options.replay = nb::cast<Rotations>(given["replay"]);
  const auto output = read_options<OutputOptions>(given);
  const auto job = read_options<JobOptions>(given);
  if (output.out.empty() && (job.shard || job.resume || job.checkpoint_seconds)) {
    throw InvalidArgument("`shard`, `resume` and `checkpoint_seconds` need `out`, the folder of the run");
  }
  Call call(watcher);
  SweepRun run = call.run([&]() -> SweepRun {
    if (output.out.empty()) return {sweep(call.device(), inputs, options, call.monitor()), {}, {}};
    return write_sweep(call.device(), inputs, options, output, job, call.monitor());
  });
  SweepResult& r = run.result;
  return dict_of({{"layers", table_of(r.layers)},
                  {"by_layer", tables_by_layer(r.layers)},
                  {"bounds", table_of(r.bounds)},
                  {"theorem3_share", r.theorem3_share},
                  {"exact_quartiles", r.exact_quartiles},
                  {"limiting_ratio", r.limiting_ratio},
                  {"steps", r.steps},
                  {"failed", r.failed},
                  {"seconds", r.seconds},
                  {"trajectories", to_numpy(std::move(r.trajectories))},
                  {"covariances", to_numpy(std::move(r.covariances))},
                  {"folder", run.folder},
                  {"run_json", run.run_json}});
}

nb::dict run_bounds(nb::handle watcher, const Inputs& inputs, const nb::dict& given) {
  const auto options = read_options<BoundsOptions>(given);
  const auto output = read_options<OutputOptions>(given);
  Call call(watcher);
  return table_of(call.run([&] {
    return output.out.empty() ? bounds(call.device(), inputs, options, call.monitor())
                              : write_bounds(call.device(), inputs, options, output, call.monitor());
  }));
}

void run_haar(nb::handle watcher, const nb::dict& given) {
  const auto options = read_options<HaarOptions>(given);
  const auto output = read_options<OutputOptions>(given);
  Call call(watcher);
  call.perform([&] { write_haar(call.device(), options, output, call.monitor()); });
}

nb::dict run_scan(nb::handle watcher, const nb::dict& given) {
  const auto options = read_options<ScanOptions>(given);
  const auto output = read_options<OutputOptions>(given);
  Call call(watcher);
  ScanRun run = call.run([&]() -> ScanRun {
    if (output.out.empty()) return {scan(call.device(), options, call.monitor()), {}, {}};
    return write_scan(call.device(), options, output, call.monitor());
  });
  ScanResult& r = run.result;
  const auto entry = [&](const char* name, double ScanRow::* field) { return Entry(name, column(r.rows, field)); };
  const nb::dict rows = dict_of({{"shape", column(r.rows, &ScanRow::shape)},
                                 entry("scale", &ScanRow::scale),
                                 entry("s", &ScanRow::s),
                                 entry("ratio_mean", &ScanRow::ratio_mean),
                                 entry("ratio_se", &ScanRow::ratio_se),
                                 entry("ratio_q25", &ScanRow::ratio_q25),
                                 entry("ratio_q75", &ScanRow::ratio_q75),
                                 entry("ratio_unitary_mean", &ScanRow::ratio_unitary_mean),
                                 entry("ratio_unitary_se", &ScanRow::ratio_unitary_se),
                                 entry("unitary", &ScanRow::unitary),
                                 entry("var_max", &ScanRow::var_max),
                                 entry("loss_only", &ScanRow::loss_only)});
  return dict_of({{"rows", rows},
                  {"spectra", to_numpy(std::move(r.spectra))},
                  {"steps", r.steps},
                  {"failed", r.failed},
                  {"seconds", r.seconds},
                  {"folder", run.folder}});
}

nb::dict run_analyze(nb::handle watcher, const Inputs& inputs, const nb::dict& given) {
  const auto options = read_options<AnalyzeOptions>(given);
  const auto output = read_options<OutputOptions>(given);
  const std::filesystem::path export_file = to_path(given["export"], "export");
  Call call(watcher);
  const AnalysisRun run = call.run([&]() -> AnalysisRun {
    if (output.out.empty()) return {analyze(call.device(), inputs, options, call.monitor()), {}, {}};
    return write_analysis(call.device(), inputs, options, output, export_file, call.monitor());
  });
  const Analysis& r = run.result;
  nb::dict layers = dict_of({{"count", column(r.layers, &DepthStatistics::count)}});
  add_summary(layers, "s", r.layers, &DepthStatistics::s);
  layers["s_min"] = column(r.layers, &DepthStatistics::s_min);
  layers["s_max"] = column(r.layers, &DepthStatistics::s_max);
  layers["reached"] = column(r.layers, &DepthStatistics::reached);
  layers["theorem3"] = column(r.layers, &DepthStatistics::theorem3);
  const nb::dict blocks = dict_of({{"fewest", r.blocks.fewest},
                                   {"median", r.blocks.median},
                                   {"q95", r.blocks.q95},
                                   {"guaranteed_log10", r.blocks.guaranteed_log10}});
  return dict_of({{"dim", r.dim},
                  {"samples", r.samples},
                  {"condition", r.condition},
                  {"target", r.target},
                  {"s_floor", r.s_floor},
                  {"s", r.s},
                  {"s_mean", r.s_mean},
                  {"s_diagonal", r.s_diagonal},
                  {"s_correlation", r.s_correlation},
                  {"s_normalized", r.s_normalized},
                  {"actnorm", r.actnorm},
                  {"blocks", blocks},
                  {"layers", layers},
                  {"rotations", r.rotations},
                  {"failed", r.failed},
                  {"seconds", r.seconds},
                  {"folder", run.folder}});
}

nb::object run_report(nb::handle watcher, nb::handle folder) {
  const std::filesystem::path path = to_path(folder, "folder");
  Call call(watcher);
  return to_python(call.run([&] { return report(path, call.monitor()); }).files);
}

nb::object run_merge(nb::handle watcher, const nb::list& folders, const nb::dict& given) {
  std::vector<std::filesystem::path> shards;
  for (const nb::handle folder : folders) shards.push_back(to_path(folder, "shards"));
  const auto output = read_options<OutputOptions>(given);
  Call call(watcher);
  return to_python(call.run([&] { return merge(shards, output, call.monitor()); }).folder);
}

nb::dict run_bench(nb::handle watcher, const nb::dict& given) {
  const auto options = read_options<BenchOptions>(given);
  Call call(watcher);
  const BenchResult r = call.run([&] { return bench(call.device(), options, call.monitor()); });
  const nb::dict rows = dict_of({{"dim", column(r.rows, &BenchRow::dim)},
                                 {"group", column(r.rows, &BenchRow::group)},
                                 {"independent", column(r.rows, &BenchRow::independent)},
                                 {"bounds", column(r.rows, &BenchRow::bounds)},
                                 {"steps", column(r.rows, &BenchRow::steps)},
                                 {"steps_per_second", column(r.rows, &BenchRow::steps_per_second)},
                                 {"gflops", column(r.rows, &BenchRow::gflops)},
                                 {"share_of_peak", column(r.rows, &BenchRow::share_of_peak)}});
  return dict_of({{"peak_gflops", r.peak_gflops}, {"rows", rows}});
}

}  // namespace

void bind_whitening(nb::module_& module) {
  nb::class_<Inputs>(module, "Inputs").def("labels", labels);
  nb::class_<Rotations>(module, "Rotations")
      .def_prop_ro("layers", &Rotations::layers)
      .def_prop_ro("count", &Rotations::count)
      .def_prop_ro("is_complex", &Rotations::is_complex);
  module.def("families", families);
  module.def("read_inputs", read_inputs);
  module.def("read_rotations", read_rotations);
  module.def("sweep", run_sweep);
  module.def("bounds", run_bounds);
  module.def("write_haar", run_haar);
  module.def("scan", run_scan);
  module.def("analyze", run_analyze);
  module.def("report", run_report);
  module.def("merge", run_merge);
  module.def("bench", run_bench);
}

}  // namespace haarflow::python
