// This is the only file that includes CLI11, which is slow to compile.
#include "host/cli/parser.hpp"

#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <algorithm>

#include "host/cli/config.hpp"
#include "host/cli/launcher.hpp"

namespace haarflow::cli {
namespace {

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

}  // namespace

Parser::Parser(const std::string& command, const std::string& example)
    : app_(std::make_unique<CLI::App>(fmt::format("{}.", find_command(command)->purpose), "haarflow " + command)) {
  app_->footer(fmt::format("Example:\n  haarflow {} {}", command, example));
  app_->set_version_flag("--version", version_line(), "Print the version");
  app_->config_formatter(std::make_shared<Config>(*app_, command));
  app_->set_config("--config", "", "Read options from a TOML file; the command line wins")->type_name("FILE");
  single_.emplace_back("--config");
  app_->get_formatter()->column_width(32);
  app_->option_defaults()->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
}

Parser::~Parser() = default;

void Parser::section(const std::string& title) { app_->option_defaults()->group(title); }

void Parser::flag(const std::string& name, bool& value, const std::string& help) { app_->add_flag(name, value, help); }

void Parser::choice(const std::string& name, std::optional<bool>& value, const std::string& help) {
  const auto add = [&](const std::string& flag, bool meaning, const std::string& text) {
    return app_->add_flag_function(
        flag, [&value, meaning](std::int64_t count) { value = (count > 0) == meaning; }, text);
  };
  CLI::Option* yes = add("--" + name, true, help);
  yes->excludes(add("--no-" + name, false, "The opposite"));
}

void Parser::option(const std::string& name, const std::string& type, const std::string& help, const Setter& set) {
  app_->add_option_function<std::string>(name, set, help)->type_name(type);
  single_.push_back(name);
}

void Parser::list(const std::string& name, const std::string& type, const std::string& help, const Setter& add) {
  const auto set = [add](const std::vector<std::string>& words) { std::ranges::for_each(words, add); };
  app_->add_option_function<std::vector<std::string>>(name, set, help)
      ->delimiter(name.starts_with('-') ? ',' : '\0')
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
      ->type_name(type);
}

void Parser::require(const std::string& name) { app_->get_option(name)->required(); }

void Parser::active(std::optional<std::int64_t>& value) {
  number("--active", value, "Coordinates that a coupling changes [D/2]");
}

void Parser::group(Group& value) {
  static constexpr const char* kGroups = "orthogonal, unitary, special-orthogonal or permutation";
  option("--group", "G", fmt::format("{} [{}]", kGroups, name_of(value)), [&value](const std::string& word) {
    for (const Group known : {Group::kOrthogonal, Group::kUnitary, Group::kSpecialOrthogonal, Group::kPermutation}) {
      value = known;
      if (word == name_of(known)) return;
    }
    throw InvalidArgument(fmt::format("--group is '{}', but must be {}", word, kGroups));
  });
}

void Parser::common(CommonArguments& common, const std::string& out_help) {
  section("Every command");
  text("--backend", "NAME", common.device.backend, "auto, cpu, cuda or cuda:N; only auto falls back [auto]");
  number("--threads", common.device.threads, "0 is every core that this process may use");
  number("--seed", common.seed, "Fixes every random number");
  text("--out", "PATH", common.output.out, out_help);
  flag("--force", common.output.force, "Replace an earlier result");
  flag("--json", common.json, "Print one JSON object instead of a table");
  flag("--quiet", common.quiet, "Print no table and no progress; warnings and errors remain");
}

void Parser::common_with_folder(CommonArguments& common) {
  flag("--no-figures", common.output.no_figures, "Write no figures and no report.html");
  this->common(common, "The run folder [a new one under runs/]");
}

std::optional<std::string> Parser::parse(Words words) {
  try {
    app_->parse(std::vector<std::string>(words.rbegin(), words.rend()));
  } catch (const CLI::CallForHelp&) {
    return app_->help();
  } catch (const CLI::CallForVersion&) {
    return version_line();
  } catch (const CLI::ParseError& error) {
    throw InvalidArgument(fmt::format("{}; see `{} --help`", error.what(), app_->get_name()));
  }
  for (const std::string& name : single_) {
    if (const std::vector<std::string>& values = app_->get_option(name)->results(); values.size() > 1) {
      throw InvalidArgument(fmt::format("{} takes one value, but is given {} times: '{}'; keep one", name,
                                        values.size(), fmt::join(values, "', '")));
    }
  }
  const auto is_given = [&](const char* name) { return app_->get_option_no_throw(name) != nullptr && given(name); };
  const bool is_about_the_node = app_->get_name() == "haarflow devices" || app_->get_name() == "haarflow bench";
  if (!is_about_the_node &&
      std::ranges::none_of(std::array{"--out", "--shard", "--latents", "--log-density"}, is_given)) {
    refuse_repeated_work(
        "start one, use mpirun or `srun --mpi=pmix` for a sweep or a study, or give each its own --out");
  }
  return std::nullopt;
}

bool Parser::given(const std::string& name) const { return app_->count(name) > 0; }

}  // namespace haarflow::cli
