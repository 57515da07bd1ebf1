// What the commands share. Each describes its options, calls the library, and returns what goes to standard output.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <algorithm>
#include <chrono>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <span>
#include "haarflow/haarflow.hpp"
#include "host/cli/launcher.hpp"

namespace haarflow::cli {

using Json = nlohmann::ordered_json;
class Console;
class Parser;
using Run = std::string(Parser& parser, Console& console);

Run analyze_command, bench_command, bounds_command, haar_command, scan_command, sweep_command, vi_command;
Run flow_evaluate_command, flow_linear_command, flow_sample_command, flow_study_command, flow_train_command;

struct Command {
  std::string_view name;
  Run* run;
  std::string_view purpose;
  std::string_view example;  ///< The rest of a command line.
  std::string_view out = "The run folder [a new one under runs/]";
  std::string_view if_interrupted = "nothing was written";
  bool has_ranks = false;  ///< Whether the processes of an MPI job share its work.
};

/// Null if there is none of this name.
const Command* find_command(std::string_view name);

template <class... Values>
[[noreturn]] void reject(fmt::format_string<Values...> text, Values&&... values) {
  throw InvalidArgument(fmt::format(text, std::forward<Values>(values)...));
}

/// The text of --help or --version, thrown in place of the work.
struct Help {
  std::string text;
};

/// One command's options, from its words and from --config. Names are those of the fields; an option is a flag, and a
/// name in capitals is a word of its own.
class Parser {
 public:
  Parser(const Command& command, std::span<const std::string> words, Console& console)
      : command_(command), words_(words), console_(console) {}

  /// Under that heading in --help. What they point to must outlive parse().
  void add(const std::string& heading, const Fields& fields) { sections_.emplace_back(heading, fields); }
  /// Adds the options of every command, and sets all. Throws Help, or InvalidArgument for bad usage.
  void parse(std::initializer_list<std::string_view> required = {});
  bool given(std::string_view name) const { return std::ranges::count(given_, name) > 0; }

 private:
  const Command& command_;
  std::span<const std::string> words_;
  Console& console_;
  std::vector<std::pair<std::string, Fields>> sections_;
  std::vector<std::string_view> given_;
};

/// The options of every command, the device, and standard error: progress, notes and warnings. Progress is a bar on a
/// terminal, and elsewhere a line now and then.
class Console {
 public:
  Console();
  Console(const Console&) = delete;
  Console& operator=(const Console&) = delete;
  ~Console() { erase_bar(); }

  /// Reports here, and cancels the work once a signal is pending.
  const Monitor& monitor() const { return monitor_; }

  enum class Precision { kSingle, kDouble };
  /// Opens the device for such work, and says what "auto" passed over. It lasts as long as the console.
  Device& open_device(Precision precision = Precision::kDouble);
  /// Defers signals. Until now a follower has kept its warnings to itself, since rank 0 has the same about the inputs.
  void begin_work();
  void warn(std::string_view message);

  /// What goes to standard output: `record` under --json, nothing under --quiet, and else the text.
  std::string answer(const std::string& record, const std::function<std::string()>& text) const {
    return is_follower() || (quiet && !json) ? "" : json ? record : text();
  }
  /// The same for a run folder, with the lines that name it and its report.
  template <class Folder>
  std::string answer_of(const Folder& run, const std::function<std::string()>& text) const {
    return answer(run.run_json, [&] { return text() + wrote(run.folder); });
  }
  /// The record of a command without a run folder: the version, the command, the device and `rest`.
  std::string record(std::string_view command, const Json& rest) const;
  /// Such as "0.82 s, on cpu: AMD EPYC" or "..., on 8 ranks, the first on cuda:0: NVIDIA H100", with a line feed.
  std::string took(double seconds, const std::string& rate = "") const;

  DeviceOptions device_options;
  OutputOptions output;
  bool json = false;
  bool quiet = false;

 private:
  std::string wrote(const std::filesystem::path& folder) const;
  using Clock = std::chrono::steady_clock;

  bool is_silent() const { return quiet || is_follower(); }
  void show(const Progress& progress);
  void draw_bar(const std::string& line);
  void erase_bar();

  bool terminal_;
  bool is_working_ = false;
  bool bar_shown_ = false;
  std::string unit_;
  Clock::time_point stage_start_;
  Clock::time_point next_update_;
  Monitor monitor_;
  std::optional<Device> device_;
  Device* used_ = nullptr;
};

/// Prints "haarflow: KIND: MESSAGE" to standard error.
void print_message(std::string_view kind, std::string_view message);

/// From here on Ctrl-C, SIGTERM and SIGHUP end the program with status 128 + the signal: at once, or after
/// Console::begin_work() once the work has tidied up.
void handle_signals();
/// The signal that was noted, or 0.
int pending_signal();

/// The paper's families, or one file.
struct InputArguments {
  void add_to(Parser& parser,
              const std::string& families_heading = "Input: the paper's families, unless a file is given");
  /// Opens the device too. An option that would have no effect is a mistake, and is refused.
  std::pair<Device&, Inputs> load(const Parser& parser, Console& console);

  FamilyOptions families;
  FileOptions file;
  std::filesystem::path spectra, covariance, data;
  std::optional<std::vector<std::int64_t>> dims;  ///< If it is set, --dim is a list, and load() takes its first.
};

/// Strict JSON even if a path is not UTF-8.
inline std::string to_text(const Json& json) { return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n'; }

/// The numbers and texts among them.
Json json_of(const Fields& fields, Json object = Json::object());

/// Such as "412 k".
std::string format_rate(double per_second);
/// A dash for NaN.
std::string format_fixed(double value, int decimals);
/// 10^exponent to three digits, such as "3.16e-1787", past the range of a double too. A dash for NaN.
std::string format_power_of_ten(double exponent);
/// Such as "1 block" or "3 blocks".
std::string counted(std::int64_t count, std::string_view noun);
/// Broken at spaces into lines of 80 characters, each with its line feed.
std::string paragraph(std::string text);

}  // namespace haarflow::cli
