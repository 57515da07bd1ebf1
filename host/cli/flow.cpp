#include <numeric>
#include "host/cli/cli.hpp"

namespace haarflow::cli {
namespace {

constexpr const char* kModelHelp = "The folder that `haarflow flow train` wrote, or its model.safetensors";

struct DataArguments {
  void add_to(Parser& parser, bool has_test) {
    const std::string heading = "Data: an EMNIST download or its CSV, 28 x 28 images in IDX or .npy, or a table";
    parser.add(heading, {{"data", &data, "The file or folder"},
                         {"test", &test, has_test ? "Rows that are not trained on [a download's test images]" : ""}});
    parser.add(heading, options.fields());
    parser.add(heading, without(options.file.fields(), {"standardize", "noise"}));
  }

  /// The rows, and those of --test, or else the test images of a download in --data, if there are any.
  std::pair<Dataset, std::optional<Dataset>> load_for_training(const Parser& parser, Console& console, bool goes_on) {
    const Monitor& monitor = console.monitor();
    if (goes_on && !console.output.out.empty())
      options.file = options_to_resume(options.file, data, console.output.out);
    if (parser.given("epochs") && parser.given("steps"))
      reject("--epochs and --steps both set the run's length; give one");
    const Dataset rows = Dataset::read(data, options, monitor);
    if (test.empty() && !Dataset::has_test_images(data, options)) return {rows, std::nullopt};
    return {rows, rows.read_test(test.empty() ? data : test, options, monitor)};
  }

  std::filesystem::path data, test;
  DatasetOptions options;
};

std::string training_summary(const Training& result, bool tested) {
  constexpr std::int64_t kAveraged = 20;
  const Flow& flow = result.flow;
  std::string text =
      fmt::format("{} on {} dimensions, {} trained parameters\n{}{}", counted(flow.depth(), flow.coupling() + " block"),
                  flow.dim(), flow.parameters(), counted(result.steps, "step"),
                  result.stopped_early ? ", then the validation loss had not improved for 30 epochs" : "");
  if (!std::isnan(result.samples_per_second))
    text += fmt::format("; {} samples/s", format_rate(result.samples_per_second));
  text += "\n\nLoss, in nats a dimension; lower is better\n";
  const auto line = [&](const std::string& label, double loss) {
    if (!std::isnan(loss)) text += fmt::format("  {:<46}{:>10.4g}\n", label, loss);
  };
  const std::int64_t last = std::min(kAveraged, result.steps);
  line("training, the last " + counted(last, "step"),
       std::accumulate(result.losses.end() - last, result.losses.end(), 0.0) / static_cast<double>(last));
  const bool only_tested = tested && result.validation_loss == result.test_loss;
  line(fmt::format("{} rows, the model of step {} (kept)", only_tested ? "test" : "held-out", result.kept_step),
       result.validation_loss);
  line("the same rows, a full-covariance Gaussian", result.gaussian_loss);
  if (!only_tested) line("test rows", result.test_loss);
  return text + '\n';
}

/// The mean over the networks in which `field` is finite.
double mean(const std::vector<StudyRow>& rows, double StudyRow::* field) {
  double sum = 0;
  double count = 0;
  for (const StudyRow& row : rows) {
    if (!std::isfinite(row.*field)) continue;
    sum += row.*field;
    ++count;
  }
  return sum / count;
}

std::string study_table(const Study& study) {
  std::map<std::pair<std::string, std::int64_t>, std::vector<StudyRow>> groups;
  for (const StudyRow& row : study.rows) groups[{row.coupling, row.depth}].push_back(row);
  const auto cell = [](double value) { return std::isnan(value) ? "-" : fmt::format("{:.4g}", value); };
  constexpr auto kRow = "{:<17}{:>5}{:>6}{:>11}{:>11}{:>11}{:>13}\n";
  std::string text = fmt::format(kRow, "coupling", "depth", "runs", "loss", "S", "Theorem 1", "G + entropy");
  for (const StudyRow& first : study.rows) {
    const std::vector<StudyRow>& rows = groups[{first.coupling, first.depth}];
    if (first.run != rows.front().run) continue;
    text += fmt::format(kRow, first.coupling, first.depth,
                        std::ranges::count_if(rows, [](const StudyRow& row) { return std::isfinite(row.loss); }),
                        cell(mean(rows, &StudyRow::loss)), cell(mean(rows, &StudyRow::s)),
                        cell(mean(groups[{first.coupling, first.depth - 1}], &StudyRow::next_bound)),
                        cell(mean(rows, &StudyRow::g_plus_entropy)));
  }
  return text + '\n' +
         paragraph(fmt::format("Means over the runs, on {} with noise {}. Theorem 1 predicts S from the depth before. "
                               "The sampling floor of S is {}.",
                               counted(study.test_rows, "row"), study.noise, cell(study.s_floor)));
}

}  // namespace

std::string flow_train_command(Parser& parser, Console& console) {
  DataArguments data;
  TrainOptions options;
  CheckpointOptions checkpoints;
  data.add_to(parser, true);
  parser.add("Network and training", options.fields());
  parser.add("Network and training", checkpoints.fields());
  parser.parse({"data"});
  Device& device = console.open_device(Console::Precision::kSingle);
  data.options.categories = options.network != "paper" && options.whiten != false;
  const auto [rows, test] = data.load_for_training(parser, console, checkpoints.resume);
  console.begin_work();
  const TrainingRun run = write_flow(device, rows, test, options, console.output, checkpoints, console.monitor());
  return console.answer_of(run, [&, tested = test.has_value()] { return training_summary(run.result, tested); });
}

std::string flow_study_command(Parser& parser, Console& console) {
  DataArguments data;
  StudyOptions options;
  JobOptions job = {.ranks = world()};
  data.add_to(parser, true);
  parser.add("Networks and training", options.fields());
  parser.add("Networks and training", without(options.train.paper_fields(), {"depth", "coupling"}));
  data.options.categories = false;
  parser.add("Long runs; under mpirun the ranks share the work", job.fields());
  parser.parse({"data"});
  Device& device = console.open_device(Console::Precision::kSingle);
  const auto [rows, test] = data.load_for_training(parser, console, job.resume || !console.output.force);
  console.begin_work();
  const StudyRun run = write_study(device, rows, test, options, console.output, job, console.monitor());
  return console.answer_of(run, [&] {
    const Study& study = run.result;
    return study.rows.empty() ? "This is an empty shard.\n"
                              : fmt::format("{}Trained {} of {} in {}", study_table(study), study.trained,
                                            counted(std::ssize(study.rows), "network"), console.took(study.seconds));
  });
}

std::string flow_linear_command(Parser& parser, Console& console) {
  DataArguments data;
  LinearOptions options;
  data.add_to(parser, false);
  data.options.categories = false;
  parser.add("Training", options.fields());
  parser.parse({"data"});
  if (data.options.transpose) console.warn("--transpose and --no-transpose have no effect: pixels are taken as stored");
  Device& device = console.open_device(Console::Precision::kSingle);
  const Dataset rows = Dataset::read(data.data, data.options, console.monitor());
  console.begin_work();
  const LinearRun run = write_linear(device, rows, options, console.output, console.monitor());
  return console.answer_of(run, [&] {
    const LinearFit& fit = run.result;
    constexpr auto kRow = "{:<26}{:>12.6g}{:>12.6g}\n";
    return fmt::format("{:<26}{:>12}{:>12}\n{:<26}{:>12.6g}\n", "nats a sample", "S", "loss", "before the block",
                       fit.s_before) +
           fmt::format(kRow, "predicted (Proposition 2)", fit.s_predicted, fit.loss_optimal) +
           fmt::format(kRow, "trained", fit.s_trained, fit.loss) +
           fmt::format("\nThe trained covariance is within {:.2g} of the predicted one.\n{} in {}", fit.largest_gap,
                       counted(options.steps, "step"), console.took(fit.seconds));
  });
}

std::string flow_evaluate_command(Parser& parser, Console& console) {
  std::filesystem::path model;
  DataArguments data;
  EvaluateOptions options;
  EvaluationFiles files;
  parser.add("Flow", {{"DIR", &model, kModelHelp}});
  data.add_to(parser, false);
  parser.add("Scores", options.fields());
  parser.add("Scores", files.fields());
  parser.parse({"DIR", "data"});
  files.out = console.output.out;
  files.force = console.output.force;
  data.options.test = true;
  const Flow flow = Flow::load(model);
  Device& device = console.open_device(Console::Precision::kSingle);
  const Dataset rows = flow.read_data(data.data, data.options, console.monitor());
  console.begin_work();
  Evaluation e = write_evaluation(device, flow, rows, options, files, console.monitor());

  std::string text = fmt::format("{} of {} dimensions, noise {}\n\n", counted(e.count, "row"), flow.dim(), e.noise);
  for (const Field& line : e.fields()) {
    const double value =
        line.help.empty() || (line.name == "flow_loss" && e.outliers == 0) ? NAN : *std::get<double*>(line.value);
    if (!std::isnan(value)) text += fmt::format("{:<15}{:>12.6g}  {}\n", line.name, value, line.help);
  }
  if (e.flagged > 0)
    text += fmt::format("\nFlagged: {}, for breaking a rule that the training rows kept.\n", counted(e.flagged, "row"));
  if (e.outliers > 0) {
    text += '\n' +
            paragraph(fmt::format("For {} the flow's density is under a millionth of the Gaussian's, which stands in "
                                  "for it. Such rows can decide flow_loss and S.",
                                  counted(e.outliers, "row")));
  }
  for (const std::filesystem::path* path : {&files.latents, &files.log_density, &files.out}) {
    if (!path->empty()) text += fmt::format("Wrote {}\n", printable(path->string()));
  }
  return console.answer(console.record("flow evaluate", json_of(e.fields(), {{"dim", flow.dim()}})),
                        [&] { return text; });
}

std::string flow_sample_command(Parser& parser, Console& console) {
  std::filesystem::path model;
  std::filesystem::path latents, given;
  SampleOptions options;
  parser.add("Flow", {{"DIR", &model, kModelHelp}});
  parser.add("Latents", options.fields());
  parser.add("Latents",
             {{"latents", &latents, "Take these instead, as `haarflow flow evaluate --latents` writes them"}});
  parser.add("Flow", {{"given", &given, "A table with the columns that the flow is conditioned on"}});
  parser.parse({"DIR", "out"});
  for (const char* name : {"count", "temperature"}) {
    if (!latents.empty() && parser.given(name))
      reject("--{} is for drawing new latents, so it cannot go with --latents", name);
  }
  const Flow flow = Flow::load(model);
  Device& device = console.open_device(Console::Precision::kSingle);
  if (!given.empty()) options.given = flow.read_given(given, {}, console.monitor());
  console.begin_work();
  const std::int64_t count = write_samples(device, flow, options, console.output, latents, console.monitor());
  const double temperature = options.temperature.value_or(flow.default_temperature());
  const std::string out = console.output.out.string();
  const Json record = {{"out", out},
                       {"dim", flow.dim()},
                       {"count", count},
                       {"temperature", latents.empty() ? Json(temperature) : Json()}};
  return console.answer(console.record("flow sample", record), [&] {
    const std::string origin = latents.empty() ? fmt::format("at temperature {}", temperature) : "from the latents";
    return fmt::format("Wrote {}: {} {}\n", printable(out), counted(count, flow.is_images() ? "image" : "row"), origin);
  });
}

}  // namespace haarflow::cli
