#pragma once

#include <istream>
#include <string>
#include <vector>

namespace haarflow::cli {

struct ConfigEntry {
  std::string name;                 ///< The option's, without its leading dashes.
  std::vector<std::string> values;  ///< As they would be written on the command line.
  bool is_array = false;
};

/// The options of `command` in a TOML file: those at the top, and those in the table of its name, which win, such
/// as [sweep], or [flow] and [flow.train]. Keys may have _ for -. Other commands' tables are passed over. Throws
/// InvalidArgument, with the line.
std::vector<ConfigEntry> read_config(std::istream& input, const std::string& command);

}  // namespace haarflow::cli
