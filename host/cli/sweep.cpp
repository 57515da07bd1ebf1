#include <fmt/format.h>

#include <bit>
#include <cmath>

#include "host/cli/console.hpp"
#include "host/cli/signals.hpp"

namespace haarflow::cli {
namespace {

Inputs load_inputs(const InputArguments& input, Device& device, const Monitor& monitor) {
  if (input.spectra) return Inputs::read_spectra(*input.spectra, input.file_options, monitor);
  if (input.covariance) return Inputs::read_covariances(*input.covariance, input.file_options, monitor);
  if (input.data) return Inputs::read_data(device, *input.data, input.file_options, monitor);
  return Inputs::families(input.families);
}

SweepOptions options_with_replay(const SweepCommand& command, Console& console) {
  SweepOptions options = command.options;
  if (!command.rotation_file) return options;
  const Rotations& replay = options.replay.emplace(Rotations::read(*command.rotation_file, console.monitor()));
  if (replay.is_complex() && !command.group_given) options.group = Group::kUnitary;
  if ((command.layers_given && options.layers != replay.layers()) ||
      (command.rotations_given && options.rotations != replay.count())) {
    console.warn(fmt::format("--rotation-file sets {} layers and {} rotations; --layers and --rotations have no effect",
                             replay.layers(), replay.count()));
  }
  return options;
}

std::string cell(double value, int decimals) {
  return std::isnan(value) ? "-" : fmt::format("{:.{}f}", value, decimals);
}

/// The first layers, then ever fewer, and the last one reached.
std::string layer_table(const SweepResult& result) {
  std::size_t last = result.layers.size() - 1;
  while (result.layers[last].count == 0) --last;
  constexpr auto kRow = "{:>6} {:>12} {:>11} {:>11} {:>8} {:>7} {:>7} {:>7}\n";
  std::string table = fmt::format(kRow, "layer", "count", "mean S", "mean ratio", "+/-", "q25", "median", "q75");
  for (std::size_t layer = 0; layer <= last; ++layer) {
    if (layer > 0 && !std::has_single_bit(layer) && layer != 24 && layer != last) continue;
    const LayerStatistics& row = result.layers[layer];
    table +=
        fmt::format(kRow, layer, row.count, fmt::format("{:.3e}", row.s.mean), cell(row.ratio.mean, 4),
                    cell(row.ratio_se, 4), cell(row.ratio.q25, 3), cell(row.ratio.median, 3), cell(row.ratio.q75, 3));
  }
  return table;
}

std::string summary(const SweepRun& run, const Inputs& inputs, const SweepOptions& options, const Device& device) {
  const SweepResult& result = run.result;
  const std::int64_t trajectories = result.layers.front().count;
  std::string text = fmt::format("inputs: {}, rotations: {} ({}), dimension: {}\n\n{}\n", inputs.count(),
                                 trajectories / inputs.count(), options.replay ? "replayed" : name_of(options.group),
                                 inputs.dim(), layer_table(result));
  if (result.steps == 0 && result.failed == 0) {
    text += "Every input is at or below --stop already.\n";
  } else if (!std::isnan(result.limiting_ratio)) {
    text += fmt::format("As S tends to 0, the mean ratio tends to {:.6f}.\n", result.limiting_ratio);
  }
  text += fmt::format("{} steps in {}, {} steps/s, on {}: {}\nWrote {}\n", result.steps, format_seconds(result.seconds),
                      format_rate(static_cast<double>(result.steps) / result.seconds), device.backend(), device.name(),
                      printable(run.folder.string()));
  return text;
}

}  // namespace

std::string run(const SweepCommand& command) {
  Console console(command.common);
  Device device = console.open_device();
  const SweepOptions options = options_with_replay(command, console);
  const Inputs inputs = load_inputs(command.input, device, console.monitor());
  defer_signals();
  const SweepRun run = write_sweep(device, inputs, options, command.common.output, console.monitor());
  if (command.common.json) return run.run_json;
  return command.common.quiet ? "" : summary(run, inputs, options, device);
}

}  // namespace haarflow::cli
