#include <fmt/format.h>

#include <bit>
#include <cmath>

#include "haarflow/sweep.hpp"
#include "host/cli/console.hpp"
#include "host/cli/inputs.hpp"
#include "host/cli/job_arguments.hpp"
#include "host/cli/text.hpp"

namespace haarflow::cli {
namespace {

/// The rotation file decides what the user did not set.
void read_replay(const std::string& file, const Parser& parser, SweepOptions& options, Console& console) {
  const Rotations& replay = options.replay.emplace(Rotations::read(file, console.monitor()));
  if (replay.is_complex() && !parser.given("--group")) options.group = Group::kUnitary;
  if ((parser.given("--layers") && options.layers != replay.layers()) ||
      (parser.given("--rotations") && options.rotations != replay.count())) {
    console.warn(fmt::format("--rotation-file sets {} layers and {} rotations; --layers and --rotations have no effect",
                             replay.layers(), replay.count()));
  }
}

/// The first layers, then ever fewer, and the last one reached.
std::string layer_table(const SweepResult& result) {
  std::size_t last = result.layers.size() - 1;
  while (result.layers[last].count == 0) --last;
  constexpr auto kRow = "{:>5} {:>10} {:>10} {:>10} {:>7} {:>6} {:>6} {:>6}";
  constexpr auto kBounds = " {:>8} {:>8} {:>9}";
  const bool has_bounds = !result.bounds.empty();
  std::string table = fmt::format(kRow, "layer", "count", "mean S", "mean ratio", "+/-", "q25", "median", "q75");
  if (has_bounds) table += fmt::format(kBounds, "unitary", "var_max", "loss_only");
  table += '\n';
  for (std::size_t layer = 0; layer <= last; ++layer) {
    if (layer > 0 && !std::has_single_bit(layer) && layer != 24 && layer != last) continue;
    const LayerStatistics& row = result.layers[layer];
    table += fmt::format(kRow, layer, row.count, fmt::format("{:.3e}", row.s.mean), format_fixed(row.ratio.mean, 4),
                         format_fixed(row.ratio_se, 4), format_fixed(row.ratio.q25, 3),
                         format_fixed(row.ratio.median, 3), format_fixed(row.ratio.q75, 3));
    if (has_bounds) {
      table += fmt::format(kBounds, format_fixed(row.unitary.mean, 4), format_fixed(row.var_max.mean, 4),
                           format_fixed(row.loss_only.mean, 4));
    }
    table += '\n';
  }
  if (result.layers[last].count < result.layers[0].count) {
    table +=
        "\nMean S is over all trajectories, with 0 for those that stopped. The rest is over the `count` that stepped.";
  }
  if (has_bounds) {
    table += std::isnan(result.limiting_ratio)
                 ? "\nThe last three columns are a reference: they bound the mean ratio for Haar rotations, not for a "
                   "replay."
                 : "\nThe last three columns bound the mean ratio: Theorem 1 on U(D), and Theorem 2 on O(D).";
  }
  if (!table.ends_with('\n')) table += '\n';
  return table;
}

std::string summary(const SweepResult& result, const Inputs& inputs, const SweepOptions& options,
                    const Device& device) {
  const std::int64_t trajectories = result.layers.front().count;
  std::string text = fmt::format("inputs: {}, rotations: {} ({}), dimension: {}\n\n{}\n", inputs.count(),
                                 trajectories / inputs.count(), options.replay ? "replayed" : name_of(options.group),
                                 inputs.dim(), layer_table(result));
  if (result.steps == 0 && result.failed == 0) {
    text += "Every input is at or below --stop already.\n";
  } else if (!std::isnan(result.limiting_ratio)) {
    text += fmt::format("As S tends to 0, the mean ratio tends to {:.6f}.\n", result.limiting_ratio);
  }
  text += fmt::format("{} steps in {}, {} steps/s, on {}\n", result.steps, format_seconds(result.seconds),
                      format_rate(static_cast<double>(result.steps) / result.seconds), describe_workers(device));
  return text;
}

}  // namespace

std::string sweep_command(Words words) {
  CommonArguments common;
  InputArguments input;
  SweepOptions options;
  JobOptions job;
  std::optional<std::string> rotation_file;
  Parser parser("sweep", "--data images.npy --noise 0.1 --rotations 4 --out runs/images");
  add_inputs(parser, input);
  parser.section("Trajectories");
  parser.number("--layers", options.layers, "Steps of each trajectory, at most");
  parser.number("--rotations", options.rotations, "Trajectories from each input");
  parser.active(options.active);
  parser.group(options.group);
  parser.number("--stop", options.stop, "End a trajectory at this S, and count it as 0; the paper has 1e-9 [1e-24]");
  parser.flag("--independent", options.independent, "Give every trajectory its own rotations");
  parser.text("--rotation-file", "FILE", rotation_file, "Replay rotations of shape (layers, rotations, D, D)");
  parser.number("--chunk", options.chunk, "Trajectories in flight; 0 lets the back end choose");
  add_job(parser, job, "rotations", "Go on from the checkpoint, or start, or do nothing if it is finished", "5");
  parser.section("Files");
  parser.flag("--keep-trajectories", options.keep_trajectories,
              "Write trajectories.npy even if it takes more than 66 MiB");
  parser.list("--keep-covariances", "L,...", "Write covariances.npy at these layers", [&](const std::string& word) {
    options.keep_covariances.push_back(parse_number<std::int64_t>(word, "--keep-covariances"));
  });
  parser.flag("--no-bounds", options.no_bounds, "Leave the columns of the bounds empty, which is faster");
  parser.common_with_folder(common);
  if (auto text = parser.parse(words)) return *text;
  check_one_input(parser);
  options.seed = common.seed;

  Console console(common);
  Device& device = console.open_device();
  if (rotation_file) read_replay(*rotation_file, parser, options, console);
  const Inputs inputs = load_inputs(input, common.seed, device, console.monitor());
  console.begin_work();
  const SweepRun run = write_sweep(device, inputs, options, common.output, job, console.monitor());
  if (is_follower()) return "";
  if (common.json) return run.run_json;
  if (common.quiet) return "";
  if (run.result.layers[0].count == 0) return fmt::format("Wrote the empty shard {}\n", printable(run.folder.string()));
  return summary(run.result, inputs, options, device) + wrote_folder(run.folder, common.output);
}

}  // namespace haarflow::cli
