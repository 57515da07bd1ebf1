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
  Device device = console.open_device();
  const BenchResult result = bench(device, options, console.monitor());

  constexpr auto kRow = "{:<9}{:<13}{:<8}{:>16}{:>10}{:>16}\n";
  std::string table = fmt::format(kRow, "group", "rotations", "bounds", "steps a second", "GFLOP/s", "share of DGEMM");
  Json rows = Json::array();
  for (const BenchRow& row : result.rows) {
    table += fmt::format(kRow, fmt::format("{}({})", row.group == Group::kUnitary ? 'U' : 'O', row.dim),
                         row.independent ? "independent" : "shared", row.bounds ? "yes" : "no",
                         format_rate(row.steps_per_second), format_fixed(row.gflops, 1),
                         format_fixed(100 * row.share_of_dgemm, 1) + '%');
    rows.push_back({{"dim", row.dim},
                    {"group", name_of(row.group)},
                    {"independent", row.independent},
                    {"bounds", row.bounds},
                    {"steps", row.steps},
                    {"steps_per_second", row.steps_per_second},
                    {"gflops", row.gflops},
                    {"share_of_dgemm", row.share_of_dgemm}});
  }
  if (common.json) {
    return to_text({{"version", version()},
                    {"command", "bench"},
                    {"backend", device.backend()},
                    {"device", device.name()},
                    {"threads", device.threads()},
                    {"dgemm_gflops", result.dgemm_gflops},
                    {"rows", rows}});
  }
  if (common.quiet) return "";
  return fmt::format("{}: {}, {}\nDGEMM: {:.1f} GFLOP/s\n\n{}\n{}", device.backend(), device.name(),
                     counted(device.threads(), "thread"), result.dgemm_gflops, table,
                     paragraph("A step is one trajectory through one block, and counts as 1.83 D^3 flop, or four times "
                               "that on U(D). The fast kernels execute fewer, so a share can pass 100%."));
}

}  // namespace haarflow::cli
