#include <cmath>
#include <numeric>

#include "host/cli/console.hpp"
#include "host/cli/flow_arguments.hpp"
#include "host/cli/signals.hpp"
#include "host/cli/text.hpp"

namespace haarflow::cli {
namespace {

std::string summary(const Training& result, bool tested) {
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

}  // namespace

std::string flow_train_command(Words words) {
  CommonArguments common;
  DataArguments data;
  TrainOptions options;
  CheckpointOptions checkpoints;
  Parser parser("flow train", "--data gzip.zip --depth 4 --epochs 3 --out digits");
  add_data(parser, data, true);
  parser.section("Network");
  parser.number("--depth", options.depth, "Coupling blocks; at most 20 for images");
  parser.text("--coupling", "NAME", options.coupling, "One of " + coupling_list() + " [affine]");
  add_training(parser, options);
  parser.flag("--resume", checkpoints.resume, "Go on from the checkpoint in --out, if there is one");
  parser.number("--checkpoint-seconds", checkpoints.checkpoint_seconds, "Between checkpoints");
  parser.common_with_folder(common);
  if (auto text = parser.parse(words)) return *text;
  check_training(parser);
  options.seed = common.seed;

  Console console(common);
  Device& device = console.open_device(Console::Precision::kSingle);
  const Dataset rows = load_data(data, console.monitor());
  const std::optional<Dataset> test = load_test(data, rows, console.monitor());
  defer_signals();
  const TrainingRun run = write_flow(device, rows, test, options, common.output, checkpoints, console.monitor());
  if (common.json) return run.run_json;
  if (common.quiet) return "";
  return summary(run.result, test.has_value()) + wrote_folder(run.folder, common.output);
}

}  // namespace haarflow::cli
