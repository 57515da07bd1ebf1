#include <fmt/format.h>

#include "host/cli/json.hpp"
#include "host/cli/parser.hpp"

namespace haarflow::cli {

std::string devices_command(Words words) {
  CommonArguments common;
  Parser parser("devices", "--json");
  parser.common(common, "Not used: this command writes no file");
  if (auto text = parser.parse(words)) return *text;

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
  if (common.json) return to_text({{"devices", rows}});
  return common.quiet ? "" : table;
}

}  // namespace haarflow::cli
