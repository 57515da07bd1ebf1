#include "haarflow/analyze.hpp"

#include "host/cli/analyze_answer.hpp"
#include "host/cli/console.hpp"
#include "host/cli/signals.hpp"
#include "host/cli/text.hpp"

namespace haarflow::cli {

std::string analyze_command(Words words) {
  CommonArguments common;
  InputArguments input;
  AnalyzeOptions options;
  std::filesystem::path export_file;
  Parser parser("analyze", "--data table.csv --drop id --export blocks.npz");
  add_inputs(parser, input, "Input: one spectrum of the paper's families, with one --family and --vary 1");
  parser.section("Blocks");
  parser.option(
      "--target", "X", "The S to reach; auto is 0.01, or the S of pure noise if that is larger [auto]",
      [&](const std::string& word) {
        options.target = word == "auto" ? std::nullopt : parse_whole_word<double>(word);
        if (word == "auto" || options.target) return;
        throw InvalidArgument(fmt::format("--target is '{}', but must be auto or a number, such as 0.1", word));
      });
  parser.number("--rotations", options.rotations, "Simulated trajectories [32, or 4 above D = 256]");
  parser.number("--layers", options.layers, "Blocks of each trajectory, at most");
  parser.active(options.active);
  parser.group(options.group);
  parser.flag("--no-actnorm", options.no_actnorm, "Do not scale each column to unit variance first");
  parser.section("Files");
  parser.text("--export", "FILE", export_file, "Write the blocks of the first trajectory to arrive, as .npz");
  parser.common_with_folder(common);
  if (auto text = parser.parse(words)) return *text;
  check_one_input(parser);
  options.seed = common.seed;

  Console console(common);
  Device& device = console.open_device();
  const Inputs inputs = load_inputs(input, common.seed, device, console.monitor());
  defer_signals();
  const AnalysisRun run = write_analysis(device, inputs, options, common.output, export_file, console.monitor());
  if (common.json) return run.run_json;
  if (common.quiet) return "";

  std::string text = analysis_answer(run.result, options, input.file_options) + '\n';
  if (!export_file.empty()) {
    const std::int64_t blocks = *run.result.blocks.fewest;
    text += fmt::format("Wrote {}: {}\n", printable(export_file.string()),
                        blocks == 0 ? "the centring and scaling alone"
                                    : counted(blocks, "block") + ", from the first trajectory to arrive");
  }
  return text + wrote_folder(run.folder, common.output);
}

}  // namespace haarflow::cli
