#include "host/cli/config.hpp"

#include <fmt/format.h>
#include <toml++/toml.h>

#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <sstream>

#include "haarflow/error.hpp"
#include "host/cli/commands.hpp"

namespace haarflow::cli {
namespace {

[[noreturn]] void refuse(const toml::source_region& place, std::string_view cause) {
  throw InvalidArgument(fmt::format("--config, line {}: {}", place.begin.line, cause));
}

std::string word_of(const toml::node& node) {
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* integer = node.as_integer()) return fmt::format("{}", integer->get());
  if (const auto* number = node.as_floating_point()) return fmt::format("{}", number->get());
  if (const auto* flag = node.as_boolean()) return fmt::format("{}", flag->get());
  refuse(node.source(), "an option is a number, a string, true or false, or a list of those; a table names a command");
}

/// `prefix` is the words that lead to `table`, each with a space.
void add_entries(const toml::table& table, const std::string& prefix, std::map<std::string, ConfigEntry>& entries) {
  std::set<std::string> names;
  for (const auto& [key, node] : table) {
    const std::string name = prefix + std::string(key.str());
    if (node.is_table() && (name == kFlow || find_command(name) != nullptr)) continue;
    ConfigEntry entry{std::string(key.str()), {}, node.is_array()};
    std::ranges::replace(entry.name, '_', '-');
    if (!names.insert(entry.name).second)
      refuse(node.source(), entry.name + " is set twice, with - and with _; keep one");
    if (entry.is_array) {
      std::ranges::transform(*node.as_array(), std::back_inserter(entry.values), word_of);
    } else {
      entry.values = {word_of(node)};
    }
    entries[entry.name] = entry;
  }
}

}  // namespace

std::vector<ConfigEntry> read_config(std::istream& input, const std::string& command) {
  toml::table file;
  try {
    file = toml::parse(std::string(std::istreambuf_iterator<char>(input), {}));
  } catch (const toml::parse_error& error) {
    refuse(error.source(), fmt::format("this is not TOML: {}", error.description()));
  }
  std::map<std::string, ConfigEntry> by_name;
  std::istringstream words(command);
  std::string prefix;
  for (const toml::table* table = &file; table != nullptr;) {
    add_entries(*table, prefix, by_name);
    std::string word;
    table = words >> word ? (*table)[word].as_table() : nullptr;
    prefix += word + ' ';
  }
  std::vector<ConfigEntry> entries;
  entries.reserve(by_name.size());
  for (const auto& [name, entry] : by_name) entries.push_back(entry);
  return entries;
}

}  // namespace haarflow::cli
