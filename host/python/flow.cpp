// The work of the flow commands. Each takes its Python function's arguments as a dict.
#include "host/python/call.hpp"
#include "host/python/options.hpp"

namespace haarflow::python {
namespace {

DatasetOptions dataset_options(const nb::dict& given, bool test) {
  auto options = read_options<DatasetOptions>(given);
  options.file = read_options<FileOptions>(given);
  options.test = test;
  return options;
}

Dataset read_dataset(nb::handle watcher, nb::handle file, const nb::dict& given) {
  const std::filesystem::path path = to_path(file, "data");
  const DatasetOptions options = dataset_options(given, false);
  Call call(watcher);
  return call.run([&] { return Dataset::read(path, options, call.monitor()); });
}

Dataset read_test(nb::handle watcher, const Dataset& data, nb::handle file, const nb::dict& given) {
  const std::filesystem::path path = to_path(file, "test");
  const DatasetOptions options = dataset_options(given, true);
  Call call(watcher);
  return call.run([&] { return data.read_test(path, options, call.monitor()); });
}

bool has_test_images(nb::handle file, const nb::dict& given) {
  return Dataset::has_test_images(to_path(file, "data"), dataset_options(given, true));
}

Dataset read_for_flow(const Flow& flow, nb::handle watcher, nb::handle file, const nb::dict& given) {
  const std::filesystem::path path = to_path(file, "data");
  const DatasetOptions options = dataset_options(given, true);
  Call call(watcher);
  return call.run([&] { return flow.read_data(path, options, call.monitor()); });
}

Flow load_flow(nb::handle watcher, nb::handle file) {
  const std::filesystem::path path = to_path(file, "flow");
  return Call(watcher).run([&] { return Flow::load(path); });
}

std::optional<Dataset> test_of(const nb::dict& given) {
  const nb::object test = given["test"];
  return test.is_none() ? std::nullopt : std::optional(nb::cast<Dataset>(test));
}

nb::dict train(nb::handle watcher, const Dataset& data, const nb::dict& given) {
  const std::optional<Dataset> test = test_of(given);
  const auto options = read_options<TrainOptions>(given);
  const auto output = read_options<OutputOptions>(given);
  const auto checkpoints = read_options<CheckpointOptions>(given);
  Call call(watcher);
  const Training r = call.run(
      [&] { return write_flow(call.device(), data, test, options, output, checkpoints, call.monitor()).result; });
  return dict_of({{"steps", r.steps},
                  {"kept_step", r.kept_step},
                  {"stopped_early", r.stopped_early},
                  {"validation_loss", r.validation_loss},
                  {"gaussian_loss", r.gaussian_loss},
                  {"test_loss", r.test_loss},
                  {"samples_per_second", r.samples_per_second},
                  {"seconds", r.seconds}});
}

nb::dict evaluate(nb::handle watcher, const Flow& flow, const Dataset& data, const nb::dict& given) {
  const auto options = read_options<EvaluateOptions>(given);
  const auto files = read_options<EvaluationFiles>(given);
  const bool writes = !files.latents.empty() || !files.log_density.empty() || !files.out.empty();
  Call call(watcher);
  Evaluation r = call.run([&] {
    return writes ? write_evaluation(call.device(), flow, data, options, files, call.monitor())
                  : evaluate_flow(call.device(), flow, data, options, call.monitor());
  });
  return dict_of({{"count", r.count},
                  {"noise", r.noise},
                  {"loss", r.loss},
                  {"nll", r.nll},
                  {"bits_per_dim", r.bits_per_dim},
                  {"log_likelihood", r.log_likelihood},
                  {"flow_loss", r.flow_loss},
                  {"outliers", r.outliers},
                  {"s", r.s},
                  {"s_floor", r.s_floor},
                  {"g_plus_entropy", r.g_plus_entropy},
                  {"next_bound", r.next_bound},
                  {"log_density", to_numpy(std::move(r.log_density))},
                  {"latents", to_numpy(std::move(r.latents))}});
}

nb::object sample(nb::handle watcher, const Flow& flow, const nb::dict& given) {
  const auto options = read_options<SampleOptions>(given);
  Call call(watcher);
  return to_numpy(call.run([&] { return sample_flow(call.device(), flow, options, call.monitor()); }));
}

void save_samples(nb::handle watcher, const Flow& flow, const nb::dict& given) {
  const auto options = read_options<SampleOptions>(given);
  const auto output = read_options<OutputOptions>(given);
  const std::filesystem::path latents = to_path(given["latents"], "latents");
  Call call(watcher);
  call.perform([&] { write_samples(call.device(), flow, options, output, latents, call.monitor()); });
}

nb::dict study(nb::handle watcher, const Dataset& data, const nb::dict& given) {
  const std::optional<Dataset> test = test_of(given);
  auto options = read_options<StudyOptions>(given);
  nb::dict shared;
  shared.update(given);
  nb::del(shared["coupling"]);  // Here it is a list.
  options.train = read_options<TrainOptions>(shared);
  const auto output = read_options<OutputOptions>(given);
  const auto job = read_options<JobOptions>(given);
  Call call(watcher);
  const Study r =
      call.run([&] { return write_study(call.device(), data, test, options, output, job, call.monitor()).result; });
  const nb::dict rows = dict_of({{"depth", column(r.rows, &StudyRow::depth)},
                                 {"run", column(r.rows, &StudyRow::run)},
                                 {"loss", column(r.rows, &StudyRow::loss)},
                                 {"s", column(r.rows, &StudyRow::s)},
                                 {"g_plus_entropy", column(r.rows, &StudyRow::g_plus_entropy)},
                                 {"next_bound", column(r.rows, &StudyRow::next_bound)},
                                 {"coupling", column(r.rows, &StudyRow::coupling)}});
  return dict_of({{"rows", rows},
                  {"trained", r.trained},
                  {"diverged", r.diverged},
                  {"test_rows", r.test_rows},
                  {"s_floor", r.s_floor},
                  {"noise", r.noise},
                  {"seconds", r.seconds}});
}

nb::dict linear(nb::handle watcher, const Dataset& data, const nb::dict& given) {
  const auto options = read_options<LinearOptions>(given);
  const auto output = read_options<OutputOptions>(given);
  Call call(watcher);
  LinearFit r = call.run([&] {
    return output.out.empty() ? fit_linear(call.device(), data, options, call.monitor())
                              : write_linear(call.device(), data, options, output, call.monitor()).result;
  });
  return dict_of({{"before", to_numpy(std::move(r.before))},
                  {"predicted", to_numpy(std::move(r.predicted))},
                  {"trained", to_numpy(std::move(r.trained))},
                  {"s_before", r.s_before},
                  {"s_predicted", r.s_predicted},
                  {"s_trained", r.s_trained},
                  {"loss", r.loss},
                  {"loss_optimal", r.loss_optimal},
                  {"largest_gap", r.largest_gap},
                  {"losses", to_numpy(std::move(r.losses))},
                  {"seconds", r.seconds},
                  {"folder", output.out}});
}

}  // namespace

void bind_flow(nb::module_& module) {
  const nb::class_<Dataset> dataset(module, "Dataset");
  nb::class_<Flow>(module, "Flow")
      .def_prop_ro("dim", &Flow::dim)
      .def_prop_ro("depth", &Flow::depth)
      .def_prop_ro("parameters", &Flow::parameters)
      .def_prop_ro("is_images", &Flow::is_images)
      .def_prop_ro("coupling", [](const Flow& flow) { return to_python(flow.coupling()); })
      .def("read_data", read_for_flow);
  module.def("read_dataset", read_dataset);
  module.def("read_test", read_test);
  module.def("has_test_images", has_test_images);
  module.def("load_flow", load_flow);
  module.def("train", train);
  module.def("evaluate", evaluate);
  module.def("sample", sample);
  module.def("write_samples", save_samples);
  module.def("study", study);
  module.def("linear", linear);
}

}  // namespace haarflow::python
