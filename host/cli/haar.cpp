#include <fmt/format.h>
#include <fmt/ranges.h>

#include "host/cli/console.hpp"
#include "host/cli/json.hpp"
#include "host/cli/signals.hpp"

namespace haarflow::cli {

std::string run(const HaarCommand& command) {
  const auto& [common, options] = command;
  Console console(common);
  Device device = console.open_device();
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
