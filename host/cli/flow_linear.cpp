#include "haarflow/study.hpp"
#include "host/cli/console.hpp"
#include "host/cli/flow_arguments.hpp"
#include "host/cli/signals.hpp"
#include "host/cli/text.hpp"

namespace haarflow::cli {

std::string flow_linear_command(Words words) {
  CommonArguments common;
  DataArguments data;
  LinearOptions options;
  Parser parser("flow linear", "--data gzip.zip --schedule thirds --steps 1024");
  add_data(parser, data, false);
  parser.section("Training");
  parser.number("--steps", options.steps, "Adam's steps");
  parser.number("--batch", options.batch, "New Gaussian samples in a step");
  parser.number("--lr", options.lr, "Adam's rate");
  parser.text("--schedule", "NAME", options.schedule, "constant, or thirds: tenfold lower after each third [constant]");
  parser.common_with_folder(common);
  if (auto text = parser.parse(words)) return *text;
  options.seed = common.seed;

  Console console(common);
  if (data.options.transpose) console.warn("--transpose and --no-transpose have no effect: pixels are taken as stored");
  Device& device = console.open_device(Console::Precision::kSingle);
  const Dataset rows = load_data(data, console.monitor());
  defer_signals();
  const LinearRun run = write_linear(device, rows, options, common.output, console.monitor());
  if (common.json) return run.run_json;
  if (common.quiet) return "";

  const LinearFit& fit = run.result;
  constexpr auto kRow = "{:<26}{:>12.6g}{:>12.6g}\n";
  return fmt::format("{:<26}{:>12}{:>12}\n{:<26}{:>12.6g}\n", "nats a sample", "S", "loss", "before the block",
                     fit.s_before) +
         fmt::format(kRow, "predicted (Proposition 2)", fit.s_predicted, fit.loss_optimal) +
         fmt::format(kRow, "trained", fit.s_trained, fit.loss) +
         fmt::format("\nThe trained covariance is within {:.2g} of the predicted one.\n{} in {}, on {}: {}\n",
                     fit.largest_gap, counted(options.steps, "step"), format_seconds(fit.seconds), device.backend(),
                     device.name()) +
         wrote_folder(run.folder, common.output);
}

}  // namespace haarflow::cli
