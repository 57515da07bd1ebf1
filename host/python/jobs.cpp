// The work of each command. A function takes its Python function's arguments as a dict.
#include "host/python/bindings.hpp"

namespace haarflow::python {
namespace {

using Given = const nb::dict&;
using Path = std::filesystem::path;

template <class T>
std::optional<T> object_at(Given given, const char* name) {
  return given.contains(name) && !given[name].is_none() ? std::optional(nb::cast<T>(given[name])) : std::nullopt;
}

/// Runs `to_folder` if there is an `out`, and else `in_memory`.
template <class InMemory, class ToFolder>
auto run_job(Call& call, Given given, const InMemory& in_memory, const ToFolder& to_folder) {
  const auto output = options_of<OutputOptions>(given);
  using Run = decltype(to_folder(output));
  return call.run([&] { return output.out.empty() ? Run{in_memory(), {}, {}} : to_folder(output); });
}

/// The result's fields, the folder, and these tables.
template <class Run>
nb::dict result_of(Run& run, std::initializer_list<std::pair<const char*, nb::object>> tables = {}) {
  nb::dict fields = dict_of(run.result.fields(), {{"folder", &run.folder}});
  for (const auto& [name, table] : tables) fields[name] = table;
  return fields;
}

/// `goes_on` is among the arguments if a stored run may go on.
FileOptions file_options(Given given, const char* name) {
  const auto options = options_of<FileOptions>(given);
  return given.contains("goes_on")
             ? options_to_resume(options, source_of(given, name).path, argument<Path>(given, "goes_on"))
             : options;
}

/// From the argument `name`, or the families if that is empty.
Inputs read_inputs(Call& call, const char* name, Given given) {
  const std::string_view kind = name;
  if (kind.empty()) return call.run([options = options_of<FamilyOptions>(given)] { return Inputs::families(options); });
  return call.run([&, source = source_of(given, name), file = file_options(given, name)] {
    if (kind == "spectra") return Inputs::read_spectra(source, file, call.monitor());
    if (kind == "covariance") return Inputs::read_covariances(source, file, call.monitor());
    return Inputs::read_data(call.device(), source, file, call.monitor());
  });
}

std::pair<SweepOptions, JobOptions> sweep_options(Call& call, Given given, const Fields& apart = {}) {
  SweepOptions options;
  Fields fields = options.fields();
  for (const Field& field : apart) fields = without(fields, {field.name});
  read_fields(given, fields);
  const auto job = options_of<JobOptions>(given);
  if (given["out"].is_none() && (job.shard || job.resume || job.checkpoint_seconds)) {
    throw InvalidArgument("`shard`, `resume` and `checkpoint_seconds` need `out`, the folder of the run");
  }
  if (const Source replay = source_of(given, "rotation_file"); !replay.path.empty())
    options.replay = call.run([&] { return Rotations::read(replay, call.monitor()); });
  return {options, job};
}

nb::dict sweep_fields(SweepResult& result, Path folder) {
  nb::list by_layer;
  for (LayerStatistics& layer : result.layers) {
    if (!layer.inputs.empty()) by_layer.append(table_of(layer.inputs));
  }
  nb::dict fields = dict_of(result.fields(), {{"folder", &folder}});
  fields["layers"] = table_of(result.layers);
  fields["bounds"] = table_of(result.bounds);
  fields["quantiles"] = table_of(result.quantiles);
  fields["histograms"] = table_of(result.histograms);
  fields["_by_layer"] = by_layer;
  return fields;
}

nb::dict run_sweep(Call& call, const Inputs& inputs, Given given) {
  const std::pair<SweepOptions, JobOptions> both = sweep_options(call, given);
  SweepRun run = run_job(
      call, given, [&] { return sweep(call.device(), inputs, both.first, call.monitor()); },
      [&](const OutputOptions& output) {
        return write_sweep(call.device(), inputs, both.first, output, both.second, call.monitor());
      });
  return sweep_fields(run.result, run.folder);
}

/// For each cell its options, and its result under "result".
nb::list run_grid(Call& call, const nb::list& listed, Given given) {
  std::vector<Inputs> inputs;
  for (const nb::handle some : listed) inputs.push_back(nb::cast<Inputs>(some));
  auto grid = options_of<GridOptions>(given);
  const std::pair<SweepOptions, JobOptions> both = sweep_options(call, given, grid.fields());
  GridRun run = run_job(
      call, given, [&] { return sweep_grid(call.device(), inputs, grid, both.first, call.monitor()); },
      [&](const OutputOptions& output) {
        return write_sweep_grid(call.device(), inputs, grid, both.first, output, both.second, call.monitor());
      });
  nb::list cells;
  for (GridCell& cell : run.result) {
    const nb::dict fields = dict_of(cell.fields());
    fields["result"] = sweep_fields(cell.result, run.folder.empty() ? Path() : run.folder / cell.name());
    cells.append(fields);
  }
  return cells;
}

nb::dict run_bounds(Call& call, const Inputs& inputs, Given given) {
  std::vector<Bounds> rows =
      call.run([&, options = options_of<BoundsOptions>(given), output = options_of<OutputOptions>(given)] {
        return output.out.empty() ? bounds(call.device(), inputs, options, call.monitor())
                                  : write_bounds(call.device(), inputs, options, output, call.monitor());
      });
  return table_of(rows);
}

void run_haar(Call& call, Given given) {
  call.perform([&, options = options_of<HaarOptions>(given), output = options_of<OutputOptions>(given)] {
    write_haar(call.device(), options, output, call.monitor());
  });
}

nb::dict run_scan(Call& call, Given given) {
  const auto options = options_of<ScanOptions>(given);
  ScanRun run = run_job(
      call, given, [&] { return scan(call.device(), options, call.monitor()); },
      [&](const OutputOptions& output) { return write_scan(call.device(), options, output, call.monitor()); });
  return result_of(run, {{"rows", table_of(run.result.rows)}});
}

nb::dict run_analyze(Call& call, const Inputs& inputs, Given given) {
  const auto options = options_of<AnalyzeOptions>(given);
  const auto file = argument<Path>(given, "export");
  const auto force = argument<bool>(given, "force");
  AnalysisRun run = run_job(
      call, given, [&] { return export_blocks(call.device(), inputs, options, file, force, call.monitor()); },
      [&](const OutputOptions& output) {
        return write_analysis(call.device(), inputs, options, output, file, call.monitor());
      });
  return result_of(run, {{"blocks", dict_of(run.result.blocks.fields())}, {"layers", table_of(run.result.layers)}});
}

nb::dict run_bench(Call& call, Given given) {
  BenchResult result = call.run(
      [&, options = options_of<BenchOptions>(given)] { return bench(call.device(), options, call.monitor()); });
  nb::dict fields = dict_of({{"peak_gflops", &result.peak_gflops}});
  fields["rows"] = table_of(result.rows);
  return fields;
}

nb::object run_report(Call& call, Given given) {
  ReportRun run = call.run([&, folder = argument<Path>(given, "folder")] { return report(folder, call.monitor()); });
  return take({"", &run.files});
}

nb::object run_merge(Call& call, const nb::list& folders, Given given) {
  std::vector<Path> shards;
  for (const nb::handle folder : folders) {
    given["shards"] = folder;
    shards.push_back(argument<Path>(given, "shards"));
  }
  MergeRun run =
      call.run([&, output = options_of<OutputOptions>(given)] { return merge(shards, output, call.monitor()); });
  return take({"", &run.folder});
}

DatasetOptions dataset_options(Given given) {
  auto options = options_of<DatasetOptions>(given);
  options.file = options_of<FileOptions>(given);
  return options;
}

/// The argument `data`, for the argument `flow` if there is one; or `test`, for the Dataset in `data`.
Dataset read_dataset(Call& call, const char* name, Given given) {
  DatasetOptions options = dataset_options(given);
  options.file = file_options(given, name);
  const auto flow = object_at<Flow>(given, "flow");
  const auto data = std::string_view(name) == "test" ? object_at<Dataset>(given, "data") : std::nullopt;
  options.test = flow.has_value();
  read_fields(given, {{"with_categories", &options.categories}});
  return call.run([&, source = source_of(given, name)] {
    if (std::string_view(name) == "given") return flow.value().read_given(source, options, call.monitor());
    if (data) return data->read_test(source, options, call.monitor());
    return flow ? flow->read_data(source, options, call.monitor()) : Dataset::read(source, options, call.monitor());
  });
}

Flow load_flow(Call& call, Given given) {
  if (!given.contains("model")) return call.run([path = argument<Path>(given, "flow")] { return Flow::load(path); });
  const nb::bytes model = given["model"];
  return call.run(
      [bytes = std::string_view(model.c_str(), model.size())] { return Flow::from_bytes(bytes, "`model`"); });
}

nb::dict run_train(Call& call, const Dataset& data, Given given) {
  const auto test = object_at<Dataset>(given, "test");
  const auto options = options_of<TrainOptions>(given);
  const auto checkpoints = options_of<CheckpointOptions>(given);
  TrainingRun run = run_job(
      call, given, [&] { return train_flow(call.device(), data, test, options, call.monitor()); },
      [&](const OutputOptions& output) {
        return write_flow(call.device(), data, test, options, output, checkpoints, call.monitor());
      });
  return result_of(run, {{"flow", nb::cast(run.result.flow)}, {"history", table_of(run.result.history)}});
}

nb::dict run_evaluate(Call& call, const Flow& flow, const Dataset& data, Given given) {
  return dict_of(
      call.run([&, options = options_of<EvaluateOptions>(given), files = options_of<EvaluationFiles>(given)] {
            return write_evaluation(call.device(), flow, data, options, files, call.monitor());
          })
          .fields());
}

nb::object run_log_prob(Call& call, const Flow& flow, const Dataset& data) {
  Array values = call.run([&] { return log_prob(call.device(), flow, data, call.monitor()); });
  return take({"", &values});
}

/// Each one's name, kind and levels.
nb::list columns_of(const Flow& flow) {
  nb::list all;
  for (Flow::Column& column : flow.columns())
    all.append(nb::make_tuple(to_python(column.name), to_python(column.kind), take({"", &column.levels})));
  return all;
}

/// None if they go to `out`.
nb::object run_sample(Call& call, const Flow& flow, Given given) {
  auto options = options_of<SampleOptions>(given);
  options.given = object_at<Dataset>(given, "given");
  Array rows = call.run([&, output = options_of<OutputOptions>(given), latents = source_of(given, "latents")] {
    if (!output.out.empty())
      return write_samples(call.device(), flow, options, output, latents, call.monitor()), Array();
    return latents.path.empty() ? sample_flow(call.device(), flow, options, call.monitor())
                                : invert_flow(call.device(), flow, latents, call.monitor(), options.given);
  });
  return take({"", &rows});
}

nb::dict run_study(Call& call, const Dataset& data, Given given) {
  const auto test = object_at<Dataset>(given, "test");
  auto options = options_of<StudyOptions>(given);
  read_fields(given, without(options.train.paper_fields(), {"coupling"}));
  const auto job = options_of<JobOptions>(given);
  StudyRun run = run_job(
      call, given, [&] { return study_flows(call.device(), data, test, options, call.monitor()); },
      [&](const OutputOptions& output) {
        return write_study(call.device(), data, test, options, output, job, call.monitor());
      });
  return result_of(run, {{"rows", table_of(run.result.rows)}});
}

nb::dict run_linear(Call& call, const Dataset& data, Given given) {
  const auto options = options_of<LinearOptions>(given);
  LinearRun run = run_job(
      call, given, [&] { return fit_linear(call.device(), data, options, call.monitor()); },
      [&](const OutputOptions& output) { return write_linear(call.device(), data, options, output, call.monitor()); });
  return result_of(run);
}

nb::dict run_vi(Call& call, Given given) {
  const auto options = options_of<ViOptions>(given);
  const auto model = options_of<RegressionOptions>(given);
  const Regression regression =
      call.run([&, source = source_of(given, "data"), response = argument<std::string>(given, "response"),
                file = options_of<FileOptions>(given)] {
        return Regression::read(source, response, model, file, call.monitor());
      });
  ViRun run = run_job(
      call, given, [&] { return vi(call.device(), regression, options, call.monitor()); },
      [&](const OutputOptions& output) {
        return write_vi(call.device(), regression, options, output, call.monitor());
      });
  std::vector<std::string> names = regression.names();
  return result_of(run, {{"n", nb::cast(regression.rows())},
                         {"name", take({"", &names})},
                         {"positive", to_python(regression.positive())},
                         {"descents", table_of(run.result.descents)},
                         {"effects", dict_of(run.result.effects.fields())},
                         {"_predictor", dict_of(run.result.predictor.fields())},
                         {"theorem7", dict_of(run.result.theorem7.fields())},
                         {"theorem10", dict_of(run.result.theorem10.fields())}});
}

nb::dict run_predict(Call& call, Given predictor, Given given) {
  return dict_of(
      call.run([&, model = options_of<Predictor>(predictor), source = source_of(given, "data"),
                file = options_of<FileOptions>(given)] { return predict(model, source, file, call.monitor()); })
          .fields());
}

void copy_from(nb::handle given, std::span<double> out) {
  const auto array = nb::cast<nb::ndarray<const double, nb::c_contig, nb::device::cpu>>(given);
  if (array.size() != out.size()) throw InvalidArgument("an array is not of the size that the descent needs");
  std::copy_n(array.data(), out.size(), out.begin());
}

std::string summary_of(const nb::python_error& error) {
  const nb::object lines = nb::module_::import_("traceback").attr("format_exception_only")(error.value());
  return nb::bytes(nb::str("").attr("join")(lines).attr("strip")().attr("encode")("utf-8", "backslashreplace")).c_str();
}

/// Python has wrapped the user's function, so that it returns two arrays of the right shapes.
nb::dict run_black_box(Call& call, nb::handle function, std::int64_t dim, Given given) {
  const auto options = options_of<BlackBoxOptions>(given);
  const auto smoothness = argument<std::optional<double>>(given, "smoothness");
  std::optional<nb::python_error> raised;
  const auto log_density = [&](std::span<const double> points, std::span<double> log_p, std::span<double> gradients) {
    const nb::gil_scoped_acquire gil;
    try {
      Array copy = {.shape = {std::ssize(log_p), dim},
                    .values = {points.begin(), points.end()}};  // It may keep or change it.
      const nb::object outputs = function(take({"", &copy}));
      copy_from(outputs[0], log_p);
      copy_from(outputs[1], gradients);
    } catch (nb::python_error& error) {
      throw std::runtime_error(summary_of(raised.emplace(std::move(error))));
    }
  };

  try {
    return dict_of(
        call.run([&] { return black_box_vi(log_density, dim, smoothness, options, call.monitor()); }).fields());
  } catch (const RuntimeFailure& failure) {
    if (!raised) throw;
    if (!raised->matches(PyExc_Exception)) throw std::move(*raised);  // Such as KeyboardInterrupt.
    nb::raise_from(*raised, nb::module_::import_("haarflow._errors").attr("RuntimeFailure"), "%s", failure.what());
  }
}

nb::dict defaults() {
  nb::dict all;
  const auto add = [&](const char* name, auto options) { all[name] = dict_of(options.fields()); };
  add("device", DeviceOptions());
  add("output", OutputOptions());
  add("family", FamilyOptions());
  add("file", FileOptions());
  add("sweep", SweepOptions());
  add("job", JobOptions());
  add("haar", HaarOptions());
  add("bounds", BoundsOptions());
  add("scan", ScanOptions());
  add("analyze", AnalyzeOptions());
  add("bench", BenchOptions());
  add("batch", BatchOptions());
  add("black_box", BlackBoxOptions());
  add("dataset", DatasetOptions());
  add("train", TrainOptions());
  add("checkpoint", CheckpointOptions());
  add("evaluate", EvaluateOptions());
  add("evaluation_files", EvaluationFiles());
  add("sample", SampleOptions());
  add("study", StudyOptions());
  add("linear", LinearOptions());
  add("regression", RegressionOptions());
  add("vi", ViOptions());
  return all;
}

nb::dict devices() {
  std::vector<DeviceInfo> found = [] {
    const nb::gil_scoped_release released;
    return list_devices(as_keyword);
  }();
  return table_of(found);
}

}  // namespace

void bind_jobs(nb::module_& module) {
  nb::class_<Inputs>(module, "Inputs").def("labels", [](const Inputs& inputs) {
    nb::list list;
    for (std::int64_t input = 0; input < inputs.count(); ++input) list.append(to_python(inputs.label(input)));
    return list;
  });
  const nb::class_<Dataset> dataset(module, "Dataset");
  nb::class_<Flow>(module, "Flow")
      .def_prop_ro("dim", &Flow::dim)
      .def_prop_ro("depth", &Flow::depth)
      .def_prop_ro("parameters", &Flow::parameters)
      .def_prop_ro("is_images", &Flow::is_images)
      .def_prop_ro("columns", columns_of)
      .def_prop_ro("given",
                   [](const Flow& flow) {
                     std::vector<std::string> names = flow.given();
                     return take({"", &names});
                   })
      .def_prop_ro("coupling", [](const Flow& flow) { return to_python(flow.coupling()); })
      .def("save", [](const Flow& flow,
                      Given given) { flow.save(argument<Path>(given, "path"), argument<bool>(given, "force")); })
      .def("to_bytes", [](const Flow& flow) {
        const std::string bytes = flow.to_bytes();
        return nb::bytes(bytes.data(), bytes.size());
      });
  module.def("version", version).def("defaults", defaults).def("devices", devices);
  module.def("has_test_images", [](Given given) {
    return Dataset::has_test_images(argument<Path>(given, "data"), dataset_options(given));
  });
  bind_with_call(module, "read_inputs", read_inputs);
  bind_with_call(module, "read_dataset", read_dataset);
  bind_with_call(module, "load_flow", load_flow);
  bind_with_call(module, "sweep", run_sweep);
  bind_with_call(module, "sweep_grid", run_grid);
  bind_with_call(module, "bounds", run_bounds);
  bind_with_call(module, "haar", run_haar);
  bind_with_call(module, "scan", run_scan);
  bind_with_call(module, "analyze", run_analyze);
  bind_with_call(module, "bench", run_bench);
  bind_with_call(module, "report", run_report);
  bind_with_call(module, "merge", run_merge);
  bind_with_call(module, "train", run_train);
  bind_with_call(module, "evaluate", run_evaluate);
  bind_with_call(module, "sample", run_sample);
  bind_with_call(module, "study", run_study);
  bind_with_call(module, "log_prob", run_log_prob);
  bind_with_call(module, "linear", run_linear);
  bind_with_call(module, "vi", run_vi);
  bind_with_call(module, "predict", run_predict);
  bind_with_call(module, "black_box", run_black_box);
}

}  // namespace haarflow::python

NB_MODULE(_core, module) {             // NOLINT: nanobind's macro.
  nanobind::set_leak_warnings(false);  // A traceback that is alive at exit holds its call's objects.
  haarflow::python::bind_call(module);
  haarflow::python::bind_batched(module);
  haarflow::python::bind_jobs(module);
}
