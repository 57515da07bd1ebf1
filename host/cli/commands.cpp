#include "host/cli/commands.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "haarflow/device.hpp"
#include "haarflow/error.hpp"
#include "host/cli/console.hpp"
#include "host/cli/launcher.hpp"

namespace haarflow::cli {
namespace {

std::string overview() {
  std::string commands;
  for (const Command& command : kCommands) commands += fmt::format("  {:<14} {}\n", command.name, command.purpose);
  return fmt::format(R"(haarflow: how fast do coupling blocks whiten a covariance?

Usage: haarflow COMMAND [OPTIONS]

Commands:
{}
`haarflow COMMAND --help` lists a command's options, and `haarflow --version` prints the version.

Example:
  haarflow analyze --data table.csv
)",
                     commands);
}

}  // namespace

const Command* find_command(std::string_view name) {
  const auto* command = std::ranges::find(kCommands, name, &Command::name);
  return command == kCommands.end() ? nullptr : command;
}

std::string run_command(Words words) {
  if (words.empty()) throw InvalidArgument("no command was given; try `haarflow sweep`, or see `haarflow --help`");
  const std::size_t length = words.front() == kFlow && words.size() > 1 ? 2 : 1;
  const std::string& last = words[length - 1];
  const std::string name = length == 1 ? last : words.front() + ' ' + last;
  if (const Command* command = find_command(name)) {
    if (command->has_ranks) join_world();
    try {
      return command->run(words.subspan(length));
    } catch (const Cancelled&) {
      if (!is_follower()) print_message("interrupted", command->if_interrupted);
      throw;
    }
  }
  if (last == "--help" || last == "-h" || last == "help") return overview();
  if (last == "--version") return version_line();
  std::string names;
  for (const Command& command : kCommands) names += fmt::format("{}, ", command.name);
  throw InvalidArgument(
      fmt::format("'{}' is not a command; it must begin with one of {}and options follow it", name, names));
}

std::string version_line() { return fmt::format("haarflow {}\n", version()); }

}  // namespace haarflow::cli
