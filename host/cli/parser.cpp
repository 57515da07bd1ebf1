// This is the only file that includes CLI11, which is slow to compile.
#include <toml++/toml.h>
#include <CLI/CLI.hpp>
#include <charconv>
#include "host/cli/cli.hpp"

namespace haarflow::cli {
namespace {

template <class Number>
std::optional<Number> parse_whole_word(std::string_view word) {
  if (word.starts_with('+')) word.remove_prefix(1);
  Number value{};
  const auto [end, error] = std::from_chars(word.begin(), word.end(), value);
  if (error != std::errc() || end != word.end()) return std::nullopt;
  return value;
}

/// An option's value, in decimal. An integer may be written as 1e9. Unlike CLI11's own reading, 010 is ten, and a value
/// out of range is an error instead of the nearest one.
template <class Number>
Number parse_number(std::string_view word, std::string_view option) {
  if (const std::optional<Number> value = parse_whole_word<Number>(word)) return *value;
  if constexpr (std::is_integral_v<Number>) {
    using Limits = std::numeric_limits<Number>;
    const double value = parse_whole_word<double>(word).value_or(NAN);
    const bool fits = value >= static_cast<double>(Limits::min()) && value <= static_cast<double>(Limits::max());
    if (fits && std::abs(value) < 0x1p53 && value == std::trunc(value)) return static_cast<Number>(value);
    if (value == std::trunc(value)) reject("{} is {}, which is out of its range", option, word);
    reject("{} is '{}', but must be a whole number", option, word);
  }
  reject("{} is '{}', but must be a number, such as 0.5 or 1e-9", option, word);
}

/// `word` is one number, or a rising range such as 4-8.
void add_range(std::string_view word, const std::string& flag, std::vector<std::int64_t>& values) {
  constexpr std::int64_t kLongest = 100'000;
  const std::size_t dash = word.find('-', 1);
  if (dash == std::string_view::npos || parse_whole_word<double>(word))
    return values.push_back(parse_number<std::int64_t>(word, flag));
  const auto first = parse_whole_word<std::int64_t>(word.substr(0, dash));
  const auto last = parse_whole_word<std::int64_t>(word.substr(dash + 1));
  if (!first || !last || *first < 0 || *first > *last || *last > kLongest) {
    reject("{} has {}, but takes numbers, and rising ranges up to {}, such as 1,2,4-8", flag, quote(word), kLongest);
  }
  for (std::int64_t value = *first; value <= *last; ++value) values.push_back(value);
}

/// Overwrites `value`, or adds to a list.
template <class T>
void read_word(const std::string& word, const std::string& flag, T& value) {
  if constexpr (requires { value.has_value(); }) {
    if (word != "auto" || flag != "--target") read_word(word, flag, value.emplace());
  } else if constexpr (std::is_arithmetic_v<T>) {
    value = parse_number<T>(word, flag);
  } else if constexpr (std::is_same_v<T, Group>) {
    const std::optional<Group> group = group_named(word);
    if (!group)
      reject("{} is '{}', but must be {}; for haar also special-unitary or symplectic", flag, word, kSweepGroups);
    value = *group;
  } else if constexpr (std::is_same_v<T, Shard>) {
    const std::size_t slash = word.find('/');
    const auto index = parse_whole_word<std::int64_t>(word.substr(0, slash));
    const auto count = parse_whole_word<std::int64_t>(slash == std::string::npos ? "" : word.substr(slash + 1));
    if (!index || !count) reject("{} is {}, but must be I/N, such as 0/8", flag, quote(word));
    value = {*index, *count};
  } else if constexpr (std::is_same_v<T, std::vector<std::int64_t>>) {
    add_range(word, flag, value);
  } else if constexpr (std::is_same_v<T, std::vector<double>> || std::is_same_v<T, std::vector<Group>>) {
    read_word(word, flag, value.emplace_back());
  } else if constexpr (std::is_same_v<T, std::vector<std::string>>) {
    value.push_back(word);
  } else if constexpr (!std::is_same_v<T, Array>) {
    if (word.empty()) throw InvalidArgument(flag + " is empty");
    value = word;
  }
}

template <class T>
constexpr bool kIsList = requires(T list) { list.emplace_back(); };

/// What stands for a value in --help.
template <class T>
std::string placeholder() {
  if constexpr (kIsList<T> || requires(T value) { value.has_value(); })
    return placeholder<typename T::value_type>() + (kIsList<T> ? ",..." : "");
  if (std::is_arithmetic_v<T>) return std::is_integral_v<T> ? "N" : "X";
  return std::is_same_v<T, Shard> ? "I/N" : std::is_same_v<T, std::filesystem::path> ? "PATH" : "NAME";
}

template <class T>
CLI::Option* add_option(CLI::App& app, const std::string& flag, T& value, const std::string& help) {
  if constexpr (std::is_same_v<T, bool>) {
    return app.add_flag(flag, value, help);
  } else if constexpr (std::is_same_v<T, std::optional<bool>>) {
    CLI::Option* yes = app.add_flag_function(flag, [&value](std::int64_t count) { value = count > 0; }, help);
    return yes->excludes(app.add_flag_function(
        "--no" + flag.substr(1), [&value](std::int64_t count) { value = count <= 0; }, "The opposite"));
  } else if constexpr (kIsList<T>) {
    const auto set = [&value, flag](const std::vector<std::string>& words) {
      for (const std::string& word : words) read_word(word, flag, value);
    };
    return app.add_option_function<std::vector<std::string>>(flag, set, help)
        ->delimiter(flag.starts_with('-') ? ',' : '\0')
        ->take_all()
        ->type_name(placeholder<T>());
  } else {
    std::string preset;
    if constexpr (std::is_same_v<T, Group>) preset = name_of(value);
    if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) preset = fmt::to_string(value);
    const std::string text = preset.empty() || help.ends_with(']') ? help : fmt::format("{} [{}]", help, preset);
    return app
        .add_option_function<std::string>(
            flag, [&value, flag](const std::string& word) { read_word(word, flag, value); }, text)
        ->type_name(placeholder<T>());
  }
}

[[noreturn]] void refuse(const toml::source_region& place, std::string_view cause) {
  reject("--config, line {}: {}", place.begin.line, cause);
}

std::string word_of(const toml::node& node) {
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* integer = node.as_integer()) return fmt::format("{}", integer->get());
  if (const auto* number = node.as_floating_point()) return fmt::format("{}", number->get());
  if (const auto* flag = node.as_boolean()) return fmt::format("{}", flag->get());
  refuse(node.source(), "an option is a number, a string, true or false, or a list of those; a table names a command");
}

/// Hands CLI11 what a real TOML parser has read; its own takes only a part of the language. A command's options are
/// those at the top, and those in the table of its name, which win, such as [sweep], or [flow] and [flow.train].
class Config : public CLI::ConfigTOML {
 public:
  Config(const CLI::App& app, std::string_view command) : app_(app), command_(command) {}

  std::vector<CLI::ConfigItem> from_config(std::istream& input) const override {
    toml::table file;
    try {
      file = toml::parse(std::string(std::istreambuf_iterator<char>(input), {}));
    } catch (const toml::parse_error& error) {
      refuse(error.source(), fmt::format("this is not TOML: {}", error.description()));
    }
    std::map<std::string, const toml::node*> entries;
    std::istringstream words(command_);
    std::string prefix;
    for (const toml::table* table = &file; table != nullptr;) {
      std::set<std::string> names;
      for (const auto& [key, node] : *table) {
        std::string name(key.str());
        if (node.is_table() && (prefix + name == "flow" || find_command(prefix + name) != nullptr)) continue;
        std::ranges::replace(name, '_', '-');
        if (!names.insert(name).second) refuse(node.source(), name + " is set twice, with - and with _; keep one");
        entries[name] = &node;
      }
      std::string word;
      table = words >> word ? (*table)[word].as_table() : nullptr;
      prefix += word + ' ';
    }
    std::vector<CLI::ConfigItem> accepted;
    for (const auto& [name, node] : entries) {
      if (CLI::ConfigItem item = item_of(name, *node); !item.inputs.empty()) accepted.push_back(std::move(item));
    }
    return accepted;
  }

 private:
  CLI::ConfigItem item_of(const std::string& name, const toml::node& node) const {
    CLI::ConfigItem item;
    item.name = name;
    if (!node.is_array()) item.inputs = {word_of(node)};
    if (node.is_array()) std::ranges::transform(*node.as_array(), std::back_inserter(item.inputs), word_of);
    const CLI::Option* option = app_.get_option_no_throw("--" + name);
    if (option == nullptr || !option->get_configurable()) {
      reject("--config sets '{}', which is not one of the options in `{} --help`", name, app_.get_name());
    }
    if (node.is_array() && option->get_items_expected_max() <= 1) {
      reject("--config gives {} a list, but it takes one value", name);
    }
    return item;
  }

  const CLI::App& app_;
  std::string command_;
};

}  // namespace

void Parser::parse(std::initializer_list<std::string_view> required) {
  CLI::App app(fmt::format("{}.", command_.purpose), fmt::format("haarflow {}", command_.name));
  app.footer(fmt::format("Example:\n  haarflow {} {}", command_.name, command_.example));
  app.set_version_flag("--version", fmt::format("haarflow {}\n", version()), "Print the version");
  app.config_formatter(std::make_shared<Config>(app, command_.name));
  std::vector<CLI::Option*> single = {
      app.set_config("--config", "", "Read options from a TOML file; the command line wins")->type_name("FILE")};
  app.get_formatter()->column_width(32);
  app.option_defaults()->take_last();

  std::uint64_t seed = 0;
  Fields output = console_.output.fields();
  output.front().help = command_.out;
  add("Every command", console_.device_options.fields());
  add("Every command", command_.out.starts_with("The run folder") ? output : without(output, {"no_figures"}));
  add("Every command", {{"seed", &seed, "Fixes every random number"},
                        {"json", &console_.json, "Print one JSON object instead of a table"},
                        {"quiet", &console_.quiet, "Print no table and no progress; warnings and errors remain"}});
  std::map<std::string_view, CLI::Option*> options;
  std::vector<std::uint64_t*> seeds;
  for (const auto& [heading, fields] : sections_) {
    app.option_defaults()->group(heading);
    for (const Field& field : fields) {
      if (field.name == "seed") seeds.push_back(std::get<std::uint64_t*>(field.value));
      if (field.help.empty()) continue;
      const std::string flag = std::isupper(field.name[0]) != 0 ? std::string(field.name) : as_flag(field.name);
      CLI::Option* option = options[field.name] =
          std::visit([&](auto* value) { return add_option(app, flag, *value, std::string(field.help)); }, field.value);
      if (option->get_items_expected_max() == 1) single.push_back(option);
    }
  }
  for (const std::string_view name : required) options.at(name)->required();

  try {
    app.parse(std::vector<std::string>(words_.rbegin(), words_.rend()));
  } catch (const CLI::CallForHelp&) {
    throw Help{app.help()};
  } catch (const CLI::CallForVersion& shown) {
    throw Help{shown.what()};
  } catch (const CLI::ParseError& error) {
    reject("{}; see `{} --help`", error.what(), app.get_name());
  }
  for (const CLI::Option* option : single) {
    if (const std::vector<std::string>& values = option->results(); values.size() > 1) {
      reject("{} takes one value, but is given {} times: '{}'; keep one", option->get_name(), values.size(),
             fmt::join(values, "', '"));
    }
  }
  for (std::uint64_t* own : seeds) *own = seed;
  for (const auto& [name, option] : options) {
    if (option->count() > 0) given_.push_back(name);
  }
  const bool is_about_the_node = command_.name == "devices" || command_.name == "bench";
  if (!is_about_the_node && !given("out") && !given("shard") && !given("latents") && !given("log_density")) {
    refuse_repeated_work(
        "start one, use mpirun or `srun --mpi=pmix` for a sweep or a study, or give each its own --out");
  }
}

}  // namespace haarflow::cli
