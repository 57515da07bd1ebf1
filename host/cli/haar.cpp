#include <fmt/format.h>
#include <fmt/ranges.h>

#include "haarflow/haar.hpp"
#include "host/cli/console.hpp"
#include "host/cli/json.hpp"
#include "host/cli/signals.hpp"
#include "host/cli/text.hpp"

namespace haarflow::cli {

std::string haar_command(Words words) {
  CommonArguments common;
  HaarOptions options;
  Parser parser("haar", "--dim 48 --count 32 --layers 8 --out Q.npy");
  parser.section("Rotations");
  parser.number("--dim", options.dim, "The dimension D, from 2 to 8192");
  parser.number("--count", options.count, "Rotations in each layer");
  parser.number("--layers", options.layers, "Write shape (layers, count, D, D) instead of (count, D, D)");
  parser.group(options.group);
  parser.common(common, "The .npy file");
  parser.require("--out");
  if (auto text = parser.parse(words)) return *text;
  options.seed = common.seed;

  Console console(common);
  Device& device = console.open_device();
  defer_signals();
  const std::vector<std::int64_t> shape = write_haar(device, options, common.output, console.monitor());
  if (common.json) {
    return to_text({{"version", version()},
                    {"command", "haar"},
                    {"out", common.output.out.string()},
                    {"shape", shape},
                    {"group", name_of(options.group)},
                    {"seed", options.seed},
                    {"backend", device.backend()},
                    {"device", device.name()}});
  }
  if (common.quiet) return "";
  return fmt::format("Wrote {}: {} matrices, shape ({})\n", printable(common.output.out.string()),
                     name_of(options.group), fmt::join(shape, ", "));
}

}  // namespace haarflow::cli
