#include <fmt/format.h>

#include "host/cli/commands.hpp"
#include "host/cli/json.hpp"

namespace haarflow::cli {

std::string run(const DevicesCommand& command) {
  Json rows = Json::array();
  std::string table;
  for (const DeviceInfo& device : list_devices()) {
    rows.push_back({{"backend", device.backend},
                    {"name", device.name.empty() ? Json() : Json(device.name)},
                    {"usable", device.usable},
                    {"reason", device.usable ? Json() : Json(device.reason)}});
    const std::string gap = device.name.empty() || device.usable ? "" : ": ";
    table += fmt::format("{:<8} {:<9} {}{}{}\n", device.backend, device.usable ? "usable" : "unusable", device.name,
                         gap, device.reason);
  }
  return command.common.json ? to_text({{"devices", rows}}) : table;
}

}  // namespace haarflow::cli
