#include "haarflow/bench.hpp"

#include "host/cli/console.hpp"
#include "host/cli/json.hpp"
#include "host/cli/text.hpp"

namespace haarflow::cli {

std::string bench_command(Words words) {
  CommonArguments common;
  BenchOptions options;
  Parser parser("bench", "--backend cpu --threads 4 --dim 48 96");
  parser.section("Sweeps");
  parser.list("--dim", "N", "Time the plain sweep at these dimensions [eight sweeps from D = 16 to 128]",
              [&](const std::string& word) { options.dim.push_back(parse_number<std::int64_t>(word, "--dim")); });
  parser.number("--seconds", options.seconds, "About how long each sweep is timed");
  parser.common(common, "Not used: this command writes no file");
  if (auto text = parser.parse(words)) return *text;
  options.seed = common.seed;

  Console console(common);
  Device& device = console.open_device();
  const BenchResult result = bench(device, options, console.monitor());

  constexpr auto kRow = "{:<9}{:<13}{:<8}{:>16}{:>10}{:>16}\n";
  std::string table = fmt::format(kRow, "group", "rotations", "bounds", "steps a second", "GFLOP/s", "share of peak");
  Json rows = Json::array();
  for (const BenchRow& row : result.rows) {
    table += fmt::format(kRow, fmt::format("{}({})", row.group == Group::kUnitary ? 'U' : 'O', row.dim),
                         row.independent ? "independent" : "shared", row.bounds ? "yes" : "no",
                         format_rate(row.steps_per_second), format_fixed(row.gflops, 1),
                         format_fixed(100 * row.share_of_peak, 1) + '%');
    rows.push_back({{"dim", row.dim},
                    {"group", name_of(row.group)},
                    {"independent", row.independent},
                    {"bounds", row.bounds},
                    {"steps", row.steps},
                    {"steps_per_second", row.steps_per_second},
                    {"gflops", row.gflops},
                    {"share_of_peak", row.share_of_peak}});
  }
  if (common.json) {
    return to_text({{"version", version()},
                    {"command", "bench"},
                    {"backend", device.backend()},
                    {"device", device.name()},
                    {"threads", device.threads()},
                    {"peak_gflops", result.peak_gflops},
                    {"rows", rows}});
  }
  if (common.quiet) return "";
  return fmt::format("{}: {}, {}\nMeasured peak: {:.1f} GFLOP/s in double precision\n\n{}\n{}", device.backend(),
                     device.name(), counted(device.threads(), "thread"), result.peak_gflops, table,
                     paragraph("A step is one trajectory through one block. GFLOP/s are those that the steps execute; "
                               "drawing rotations and the bounds take time, and are not counted."));
}

}  // namespace haarflow::cli
