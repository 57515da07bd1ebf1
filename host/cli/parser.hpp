#pragma once

#include <fmt/format.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "haarflow/device.hpp"
#include "haarflow/group.hpp"
#include "haarflow/output.hpp"
#include "host/cli/commands.hpp"
#include "host/cli/numbers.hpp"

namespace CLI {
class App;
}

namespace haarflow::cli {

struct CommonArguments {
  DeviceOptions device;
  OutputOptions output;
  std::uint64_t seed = 0;
  bool json = false;
  bool quiet = false;
};

/// One command's options, from the command line and from --config. What an option sets must outlive parse().
class Parser {
 public:
  using Setter = std::function<void(const std::string& word)>;

  /// `command` is one of kCommands, and `example` is the rest of a command line.
  Parser(const std::string& command, const std::string& example);
  ~Parser();

  /// The heading in --help of the options that follow.
  void section(const std::string& title);
  void flag(const std::string& name, bool& value, const std::string& help);
  /// The flags --NAME and --no-NAME.
  void choice(const std::string& name, std::optional<bool>& value, const std::string& help);
  /// An option with one value, or, if `name` has no dashes, a word of its own.
  void option(const std::string& name, const std::string& type, const std::string& help, const Setter& set);
  /// An option that may be repeated, with values parted by commas or spaces; or, if `name` has no dashes, whole words.
  void list(const std::string& name, const std::string& type, const std::string& help, const Setter& add);
  void require(const std::string& name);

  void list(const std::string& name, const std::string& type, std::vector<std::string>& values,
            const std::string& help) {
    list(name, type, help, [&values](const std::string& word) { values.push_back(word); });
  }

  template <class Value>
  void text(const std::string& name, const std::string& type, Value& value, const std::string& help) {
    option(name, type, help, [&value, name](const std::string& word) {
      if (word.empty()) throw InvalidArgument(name + " is empty");
      value = word;
    });
  }

  template <class Number>
  void number(const std::string& name, Number& value, const std::string& help) {
    option(name, std::is_integral_v<Number> ? "N" : "X", fmt::format("{} [{}]", help, value),
           [&value, name](const std::string& word) { value = parse_number<Number>(word, name); });
  }

  template <class Number>
  void number(const std::string& name, std::optional<Number>& value, const std::string& help) {
    option(name, std::is_integral_v<Number> ? "N" : "X", help,
           [&value, name](const std::string& word) { value = parse_number<Number>(word, name); });
  }

  void active(std::optional<std::int64_t>& value);
  void group(Group& value);
  /// The options of every command.
  void common(CommonArguments& common, const std::string& out_help);
  /// Those, for a command that writes a run folder.
  void common_with_folder(CommonArguments& common);

  /// Returns the text of --help or --version if one was asked for. Throws InvalidArgument for bad usage.
  std::optional<std::string> parse(Words words);
  bool given(const std::string& name) const;

 private:
  std::unique_ptr<CLI::App> app_;
  std::vector<std::string> single_;  ///< The options that take one value.
};

}  // namespace haarflow::cli
