#include <cmath>

#include "host/cli/console.hpp"
#include "host/cli/flow_arguments.hpp"
#include "host/cli/json.hpp"
#include "host/cli/signals.hpp"
#include "host/cli/text.hpp"

namespace haarflow::cli {

std::string flow_evaluate_command(Words words) {
  CommonArguments common;
  std::filesystem::path folder;
  DataArguments data;
  EvaluateOptions options;
  EvaluationFiles files;
  Parser parser("flow evaluate", "runs/mine --data new.csv --log-density p.npy");
  parser.text("DIR", "", folder, "The folder that `haarflow flow train` wrote, or its model.safetensors");
  parser.require("DIR");
  add_data(parser, data, false);
  parser.number("--limit", options.limit, "Use only the first rows");
  parser.number("--noise", options.noise, "The deviation of what is added to the data [that of the training]");
  parser.section("Files");
  parser.text("--latents", "FILE", files.latents, "Write each row's latent, as .npy");
  parser.text("--log-density", "FILE", files.log_density,
              "Write each row's log-density in the file's own units, as .npy");
  parser.common(common, "A .csv file with the numbers [none]");
  if (auto text = parser.parse(words)) return *text;
  options.seed = common.seed;
  files.out = common.output.out;
  files.force = common.output.force;
  data.options.test = true;

  Console console(common);
  const Flow flow = Flow::load(folder);
  Device& device = console.open_device(Console::Precision::kSingle);
  const Dataset rows = flow.read_data(data.data, data.options, console.monitor());
  defer_signals();
  const Evaluation e = write_evaluation(device, flow, rows, options, files, console.monitor());

  struct Line {
    std::string_view key;
    double value;
    const char* meaning;
  };
  const std::array<Line, 9> lines = {{
      {"loss", e.loss, "(|z|^2 / 2 - J) / D, in nats a dimension"},
      {"nll", e.nll, "of the normalised data, in nats a row"},
      {"bits_per_dim", e.bits_per_dim, "of the noisy pixels, on the scale from 0 to 255"},
      {"log_likelihood", e.log_likelihood, "the mean log-density, in the file's own units"},
      {"flow_loss", e.flow_loss, "the loss without a table's millionth of a Gaussian"},
      {"s", e.s, "the latents' non-Standardness"},
      {"s_floor", e.s_floor, "the S of as many samples of pure noise"},
      {"g_plus_entropy", e.g_plus_entropy, "their non-Gaussianity, plus the data's entropy"},
      {"next_bound", e.next_bound, "Theorem 1's bound on S after one more block"},
  }};
  if (common.json) {
    Json json = {{"version", version()},    {"command", "flow evaluate"}, {"backend", device.backend()},
                 {"device", device.name()}, {"dim", flow.dim()},          {"count", e.count},
                 {"noise", e.noise},        {"outliers", e.outliers}};
    for (const Line& line : lines) json[std::string(line.key)] = line.value;
    return to_text(json);
  }
  if (common.quiet) return "";
  std::string text = fmt::format("{} of {} dimensions, noise {}\n\n", counted(e.count, "row"), flow.dim(), e.noise);
  for (const Line& line : lines) {
    if (std::isnan(line.value) || (line.key == "flow_loss" && e.outliers == 0)) continue;
    text += fmt::format("{:<15}{:>12.6g}  {}\n", line.key, line.value, line.meaning);
  }
  if (e.outliers > 0) {
    text += '\n' +
            paragraph(fmt::format("For {} the flow's density is under a millionth of the Gaussian's, which stands in "
                                  "for it. Such rows can decide flow_loss and S.",
                                  counted(e.outliers, "row")));
  }
  for (const std::filesystem::path* path : {&files.latents, &files.log_density, &files.out}) {
    if (!path->empty()) text += fmt::format("Wrote {}\n", printable(path->string()));
  }
  return text;
}

}  // namespace haarflow::cli
