#include "haarflow/bounds.hpp"

#include <algorithm>
#include <numbers>

#include "host/cli/console.hpp"
#include "host/cli/inputs.hpp"
#include "host/cli/json.hpp"
#include "host/cli/signals.hpp"
#include "host/cli/text.hpp"

namespace haarflow::cli {
namespace {

Json json_rows(const Inputs& inputs, const std::vector<Bounds>& rows) {
  Json array = Json::array();
  for (std::int64_t input = 0; input < inputs.count(); ++input) {
    const Bounds& row = rows[input];
    array.push_back({{"label", inputs.label(input)},
                     {"s", row.s},
                     {"unitary", row.unitary},
                     {"var_max", row.var_max},
                     {"loss_only", row.loss_only},
                     {"gamma", row.gamma},
                     {"log_gap", row.log_gap}});
  }
  return array;
}

/// Of many inputs it shows some at even distances, from the first to the last.
std::string table(const Inputs& inputs, const std::vector<Bounds>& rows) {
  constexpr std::int64_t kAllUpTo = 40;
  constexpr std::int64_t kRowsOfMany = 20;
  const std::int64_t shown = inputs.count() <= kAllUpTo ? inputs.count() : kRowsOfMany;
  std::string text = fmt::format("{:<26}{:>12}{:>12}{:>12}{:>12}{:>12}\n", "input", "S", "unitary", "var_max",
                                 "loss_only", "1 - gamma");
  for (std::int64_t line = 0; line < shown; ++line) {
    const std::int64_t input = line * (inputs.count() - 1) / std::max<std::int64_t>(shown - 1, 1);
    const Bounds& row = rows[input];
    text += fmt::format("{:<26}{:>12.6g}{:>12.6g}{:>12.6g}{:>12.6g}{:>12}\n", inputs.label(input), row.s, row.unitary,
                        row.var_max, row.loss_only, format_power_of_ten(row.log_gap / std::numbers::ln10));
  }
  if (shown < inputs.count()) {
    text += fmt::format("These are {} of {} inputs; --json and --out FILE.csv list all.\n", shown, inputs.count());
  }
  return text + '\n' +
         paragraph(
             "Each bound is on the mean of S after one block, in nats: unitary is Theorem 1, for U(D); var_max and "
             "loss_only are Theorem 2, for O(D). By Theorem 3 the mean after L blocks is at most gamma^L S.");
}

}  // namespace

std::string bounds_command(Words words) {
  CommonArguments common;
  InputArguments input;
  BoundsOptions options;
  Parser parser("bounds", "--spectra eigenvalues.csv --out bounds.csv");
  add_inputs(parser, input);
  parser.section("Block");
  parser.active(options.active);
  parser.common(common, "A .csv file with a row for each input [none]");
  if (auto text = parser.parse(words)) return *text;
  check_one_input(parser);

  Console console(common);
  Device& device = console.open_device();
  const Inputs inputs = load_inputs(input, common.seed, device, console.monitor());
  const std::string out = common.output.out.string();
  if (!out.empty()) defer_signals();
  const std::vector<Bounds> rows = out.empty()
                                       ? bounds(device, inputs, options, console.monitor())
                                       : write_bounds(device, inputs, options, common.output, console.monitor());
  const std::int64_t active = options.active.value_or(inputs.dim() / 2);
  if (common.json) {
    return to_text({{"version", version()},
                    {"command", "bounds"},
                    {"out", out.empty() ? Json() : Json(out)},
                    {"backend", device.backend()},
                    {"device", device.name()},
                    {"dim", inputs.dim()},
                    {"active", active},
                    {"inputs", json_rows(inputs, rows)}});
  }
  if (common.quiet) return "";
  return fmt::format("inputs: {}, dimension: {}, active: {}\n\n{}{}", inputs.count(), inputs.dim(), active,
                     table(inputs, rows), out.empty() ? "" : fmt::format("Wrote {}\n", printable(out)));
}

}  // namespace haarflow::cli
