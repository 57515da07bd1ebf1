// The command line. This is the only file that includes CLI11, which is slow to compile.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <algorithm>

#include "host/cli/commands.hpp"
#include "host/cli/config.hpp"
#include "host/cli/numbers.hpp"

namespace haarflow::cli {
namespace {

constexpr const char* kOverview = R"(haarflow: how fast do coupling blocks whiten a covariance?

Usage: haarflow COMMAND [OPTIONS]

Commands:
  sweep     Run trajectories of random rotations and best linear couplings, and summarise them
  haar      Write the random rotations of a seed to a .npy file
  devices   List the back ends, and say why one is unusable

`haarflow COMMAND --help` lists a command's options, and `haarflow --version` prints the version.

Example:
  haarflow sweep --dim 48 --layers 32 --out runs/paper
)";

std::string version_line() { return fmt::format("haarflow {}\n", version()); }

/// Hands CLI11 what a real TOML parser has read; its own takes only a part of the language.
class Config : public CLI::ConfigTOML {
 public:
  Config(const CLI::App& app, std::string command) : app_(app), command_(std::move(command)) {}

  std::vector<CLI::ConfigItem> from_config(std::istream& input) const override {
    std::vector<CLI::ConfigItem> accepted;
    for (const ConfigEntry& entry : read_config(input, command_)) {
      const CLI::Option* option = app_.get_option_no_throw("--" + entry.name);
      if (option == nullptr || !option->get_configurable()) {
        throw InvalidArgument(fmt::format("--config sets '{}', which is not one of the options in `{} --help`",
                                          entry.name, app_.get_name()));
      }
      if (entry.is_array && option->get_items_expected_max() <= 1) {
        throw InvalidArgument(fmt::format("--config gives {} a list, but it takes one value", entry.name));
      }
      if (entry.values.empty()) continue;
      accepted.emplace_back().name = entry.name;
      accepted.back().inputs = entry.values;
    }
    return accepted;
  }

 private:
  const CLI::App& app_;
  std::string command_;
};

/// One command's options.
class Parser {
 public:
  Parser(const std::string& command, const std::string& purpose, const std::string& example)
      : app_(purpose, "haarflow " + command) {
    app_.footer("Example:\n  haarflow " + example);
    app_.set_version_flag("--version", version_line(), "Print the version");
    app_.config_formatter(std::make_shared<Config>(app_, command));
    app_.set_config("--config", "", "Read options from a TOML file; the command line wins")->type_name("FILE");
    app_.get_formatter()->column_width(32);
    app_.option_defaults()->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
  }

  /// The heading in --help of the options that follow.
  void section(const std::string& title) { app_.option_defaults()->group(title); }

  CLI::Option* flag(const std::string& name, bool& value, const std::string& help) {
    return app_.add_flag(name, value, help);
  }

  template <class Value>
  CLI::Option* text(const std::string& name, const std::string& type, Value& value, const std::string& help) {
    const auto set = [&value, name](const std::string& word) {
      if (word.empty()) throw InvalidArgument(name + " is empty");
      value = word;
    };
    return app_.add_option_function<std::string>(name, set, help)->type_name(type);
  }

  template <class Number>
  CLI::Option* number(const std::string& name, Number& value, const std::string& help) {
    const auto set = [&value, name](const std::string& word) { value = parse_number<Number>(word, name); };
    return app_.add_option_function<std::string>(name, set, fmt::format("{} [{}]", help, value))
        ->type_name(std::is_integral_v<Number> ? "N" : "X");
  }

  CLI::Option* number(const std::string& name, std::optional<std::int64_t>& value, const std::string& help) {
    const auto set = [&value, name](const std::string& word) { value = parse_number<std::int64_t>(word, name); };
    return app_.add_option_function<std::string>(name, set, help)->type_name("N");
  }

  CLI::Option* list(const std::string& name, const std::string& type, const std::string& help,
                    const std::function<void(const std::string&)>& add) {
    const auto set = [add](const std::vector<std::string>& words) { std::ranges::for_each(words, add); };
    return app_.add_option_function<std::vector<std::string>>(name, set, help)
        ->delimiter(',')
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
        ->type_name(type);
  }

  CLI::Option* group(Group& value) {
    const auto set = [&value](const std::string& word) {
      for (const Group known : {Group::kOrthogonal, Group::kUnitary, Group::kSpecialOrthogonal, Group::kPermutation}) {
        value = known;
        if (word == name_of(known)) return;
      }
      throw InvalidArgument(fmt::format("--group is '{}', but must be {}", word, kGroups));
    };
    return app_.add_option_function<std::string>("--group", set, fmt::format("{} [{}]", kGroups, name_of(value)))
        ->type_name("G");
  }

  /// Returns the option --out.
  CLI::Option* common(CommonArguments& common, const std::string& out_help) {
    section("Every command");
    text("--backend", "NAME", common.device.backend, "auto, cpu, cuda or cuda:N; only auto falls back [auto]");
    number("--threads", common.device.threads, "0 is every core that this process may use");
    number("--seed", common.seed, "Fixes every random number");
    CLI::Option* out = text("--out", "PATH", common.output.out, out_help);
    flag("--force", common.output.force, "Replace an earlier result");
    flag("--json", common.json, "Print one JSON object instead of a table");
    flag("--quiet", common.quiet, "Print no table and no progress; warnings and errors remain");
    return out;
  }

  bool given(const std::string& name) const { return app_.count(name) > 0; }

  /// Returns the text of --help or --version if one was asked for.
  std::optional<PrintCommand> parse(std::span<const std::string> words) {
    try {
      app_.parse(std::vector<std::string>(words.rbegin(), words.rend()));
    } catch (const CLI::CallForHelp&) {
      return PrintCommand{app_.help()};
    } catch (const CLI::CallForVersion&) {
      return PrintCommand{version_line()};
    } catch (const CLI::ParseError& error) {
      throw InvalidArgument(fmt::format("{}; see `{} --help`", error.what(), app_.get_name()));
    }
    return std::nullopt;
  }

 private:
  static constexpr const char* kGroups = "orthogonal, unitary, special-orthogonal or permutation";

  CLI::App app_;
};

void add_inputs(Parser& parser, InputArguments& input) {
  parser.section("Input: the paper's families, unless a file is given");
  FamilyOptions& families = input.families;
  parser.list("--family", "NAME", "Any of one, all-but-one, halves, uniform, log-uniform [all]",
              [&families](const std::string& name) { families.family.push_back(name); });
  parser.number("--dim", families.dim, "The dimension D, from 2 to 8192");
  parser.number("--vary", families.vary, "Spectra in each family");
  parser.number("--vmax", families.vmax, "The varied eigenvalue runs from 1/vmax to vmax");
  parser.number("--epsilon", families.epsilon, "Parts equal eigenvalues by this share");

  parser.section("Input: one file (text, .npy or IDX; gzipped or not; - is standard input)");
  parser.text("--spectra", "FILE", input.spectra, "One spectrum a row; a single column is one spectrum");
  parser.text("--covariance", "FILE", input.covariance, "One D x D matrix, or shape (N, D, D)");
  parser.text("--data", "FILE", input.data, "One sample a row; further axes are flattened");
  parser.flag("--standardize", input.file_options.standardize, "Scale each coordinate to unit variance");
  parser.number("--noise", input.file_options.noise, "Then add the square of this to the diagonal");
  FileOptions& file = input.file_options;
  parser.list("--columns", "C,...", "Read only these columns: names, or numbers from 1",
              [&file](const std::string& column) { file.columns.push_back(column); });
  parser.list("--drop", "C,...", "Leave out these columns",
              [&file](const std::string& column) { file.drop.push_back(column); });
  parser.text("--delimiter", "C", file.delimiter, "',', ';', '|', tab or space [told from the text]");
  parser.text("--decimal", "C", file.decimal, "'.' or ',' [told from the text]");
  parser.flag("--header", file.header, "The table's first row holds names, even if they are numbers");
  parser.flag("--no-header", file.no_header, "The table's first row is data");
}

/// An option that would have no effect is a mistake, and is refused.
void check_one_input(const Parser& parser) {
  const char* file = nullptr;
  for (const char* name : {"--spectra", "--covariance", "--data"}) {
    if (!parser.given(name)) continue;
    if (file) throw InvalidArgument(fmt::format("{} and {} are two inputs; give one", file, name));
    file = name;
  }
  for (const char* name : {"--family", "--dim", "--vary", "--vmax", "--epsilon"}) {
    if (file && parser.given(name)) {
      throw InvalidArgument(fmt::format("{} sets up the built-in families, so it cannot go with {}", name, file));
    }
  }
  for (const char* name :
       {"--standardize", "--noise", "--columns", "--drop", "--delimiter", "--decimal", "--header", "--no-header"}) {
    if (!file && parser.given(name)) throw InvalidArgument(fmt::format("{} needs an input file, such as --data", name));
  }
}

Command parse_sweep(std::span<const std::string> words) {
  SweepCommand command;
  SweepOptions& options = command.options;
  Parser parser("sweep", "Run trajectories of random rotations and best linear couplings, and summarise them.",
                "sweep --data images.npy --noise 0.1 --rotations 4 --out runs/images");
  add_inputs(parser, command.input);
  parser.section("Trajectories");
  parser.number("--layers", options.layers, "Steps of each trajectory, at most");
  parser.number("--rotations", options.rotations, "Trajectories from each input");
  parser.number("--active", options.active, "Coordinates that a coupling changes [D/2]");
  parser.group(options.group);
  parser.number("--stop", options.stop, "End a trajectory once S is at or below this; 0 acts as 1e-24");
  parser.flag("--independent", options.independent, "Give every trajectory its own rotations");
  parser.text("--rotation-file", "FILE", command.rotation_file, "Replay rotations of shape (layers, rotations, D, D)");
  parser.number("--chunk", options.chunk, "Trajectories in flight; 0 lets the back end choose");
  parser.section("Files");
  parser.flag("--keep-trajectories", options.keep_trajectories, "Write trajectories.npy past 2^18 trajectories too");
  parser.list("--keep-covariances", "L,...", "Write covariances.npy at these layers", [&](const std::string& word) {
    options.keep_covariances.push_back(parse_number<std::int64_t>(word, "--keep-covariances"));
  });
  bool no_effect = false;
  parser.flag("--no-bounds", no_effect, "Leave the columns of the bounds empty, as this version always does");
  parser.flag("--no-figures", no_effect, "Draw no figures, as this version always does");
  parser.common(command.common, "The run folder [a new one under runs/]");
  if (auto print = parser.parse(words)) return *print;

  check_one_input(parser);
  options.seed = command.input.families.seed = command.common.seed;
  command.layers_given = parser.given("--layers");
  command.rotations_given = parser.given("--rotations");
  command.group_given = parser.given("--group");
  return command;
}

Command parse_haar(std::span<const std::string> words) {
  HaarCommand command;
  Parser parser("haar", "Write the rotations that `haarflow sweep` draws from a seed.",
                "haar --dim 48 --count 32 --layers 8 --out Q.npy");
  parser.section("Rotations");
  parser.number("--dim", command.options.dim, "The dimension D, from 2 to 8192");
  parser.number("--count", command.options.count, "Rotations in each layer");
  parser.number("--layers", command.options.layers, "Write shape (layers, count, D, D) instead of (count, D, D)");
  parser.group(command.options.group);
  parser.common(command.common, "The .npy file")->required();
  if (auto print = parser.parse(words)) return *print;
  command.options.seed = command.common.seed;
  return command;
}

Command parse_devices(std::span<const std::string> words) {
  DevicesCommand command;
  Parser parser("devices", "List the back ends, and say why one is unusable.", "devices --json");
  parser.common(command.common, "Not used: this command writes no file");
  if (auto print = parser.parse(words)) return *print;
  return command;
}

}  // namespace

Command parse_arguments(std::span<const std::string> words) {
  if (words.empty()) throw InvalidArgument("no command was given; try `haarflow sweep`, or see `haarflow --help`");
  const std::string& name = words.front();
  if (name == "sweep") return parse_sweep(words.subspan(1));
  if (name == "haar") return parse_haar(words.subspan(1));
  if (name == "devices") return parse_devices(words.subspan(1));
  if (name == "--help" || name == "-h" || name == "help") return PrintCommand{kOverview};
  if (name == "--version") return PrintCommand{version_line()};
  throw InvalidArgument(fmt::format("'{}' is not a command; the first word must be one of {}, and options follow it",
                                    name, fmt::join(kCommands, ", ")));
}

}  // namespace haarflow::cli
