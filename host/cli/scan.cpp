#include "haarflow/scan.hpp"

#include <algorithm>

#include "host/cli/console.hpp"
#include "host/cli/signals.hpp"
#include "host/cli/text.hpp"

namespace haarflow::cli {
namespace {

/// Of each shape, the first scale, the middle one and the last.
std::string table(const std::vector<ScanRow>& rows, std::int64_t scales) {
  constexpr auto kRow = "{:<6}{:>10}{:>11}{:>8}{:>8}{:>8}{:>8}{:>9}{:>9}{:>11}\n";
  std::string text = fmt::format("{:>48}{:>31}\n", "mean ratio", "its bounds");
  text += fmt::format(kRow, "shape", "scale", "S", "O(D)", "+/-", "U(D)", "+/-", "unitary", "var_max", "loss_only");
  for (std::int64_t index = 0; index < std::ssize(rows); ++index) {
    const std::int64_t place = index % scales;
    if (place != 0 && place != scales / 2 && place != scales - 1) continue;
    const ScanRow& row = rows[index];
    text += fmt::format(kRow, row.shape, fmt::format("{:.4g}", row.scale), fmt::format("{:.3e}", row.s),
                        format_fixed(row.ratio_mean, 4), format_fixed(row.ratio_se, 4),
                        format_fixed(row.ratio_unitary_mean, 4), format_fixed(row.ratio_unitary_se, 4),
                        format_fixed(row.unitary, 4), format_fixed(row.var_max, 4), format_fixed(row.loss_only, 4));
  }
  return text;
}

}  // namespace

std::string scan_command(Words words) {
  CommonArguments common;
  ScanOptions options;
  Parser parser("scan", "--shape x2 exp --dim 16 --out runs/scan");
  parser.section("Spectra");
  parser.list("--shape", "NAME", options.shape, "Any of x, x2, x5, x8, pole, exp [all]");
  parser.number("--dim", options.dim, "The dimension D, from 2 to 8192");
  parser.number("--scales", options.scales, "Spectra of each shape, from nearly flat to nearly singular");
  parser.section("Block");
  parser.number("--rotations", options.rotations, "Rotations from each of O(D) and U(D)");
  parser.active(options.active);
  parser.section("Files");
  parser.common_with_folder(common);
  if (auto text = parser.parse(words)) return *text;
  options.seed = common.seed;

  Console console(common);
  Device& device = console.open_device();
  defer_signals();
  const ScanRun run = write_scan(device, options, common.output, console.monitor());
  if (common.json) return run.run_json;
  if (common.quiet) return "";
  return fmt::format(
      "spectra: {}, rotations: {} of each group, dimension: {}\n\n{}\n"
      "A ratio is S after one block over S before it.\n{} steps in {}, on {}: {}\n{}",
      run.result.rows.size(), options.rotations, options.dim, table(run.result.rows, options.scales), run.result.steps,
      format_seconds(run.result.seconds), device.backend(), device.name(), wrote_folder(run.folder, common.output));
}

}  // namespace haarflow::cli
