#include <thread>
#include "host/cli/cli.hpp"

namespace haarflow::cli {
namespace {

constexpr int kFailure = 1;
constexpr int kBadUsage = 2;

std::string devices_command(Parser& parser, Console& console) {
  parser.parse();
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
  return console.answer(to_text({{"devices", rows}}), [&] { return table; });
}

std::string merge_command(Parser& parser, Console& console) {
  std::vector<std::string> shards;
  parser.add("Shards", {{"DIR", &shards, "The folders of all the shards, in any order"}});
  parser.parse({"DIR"});
  console.begin_work();
  const MergeRun run = merge({shards.begin(), shards.end()}, console.output, console.monitor());
  return console.answer_of(run, [&] { return fmt::format("Merged {}.\n", counted(std::ssize(shards), "shard")); });
}

std::string report_command(Parser& parser, Console& console) {
  std::filesystem::path folder;
  parser.add("Run", {{"DIR", &folder, "The folder of a finished run"}});
  parser.parse({"DIR"});
  if (parser.given("out")) console.warn("--out has no effect: the report goes into the run's own folder");
  console.begin_work();
  const ReportRun run = report(folder, console.monitor());
  std::string text;
  for (const std::string& name : run.files) text += fmt::format("Wrote {}\n", printable((folder / name).string()));
  return console.answer(run.run_json, [&] { return text; });
}

constexpr std::string_view kNewFolder = Command().out;
constexpr std::string_view kNoFile = "Not used: this command writes no file";

/// In the order of --help.
constexpr std::array kCommands = {
    Command{"analyze", analyze_command, "Find how many coupling blocks whiten one data set, and export them",
            "--data table.csv --drop id --export blocks.npz"},
    Command{"sweep", sweep_command,
            "Run trajectories of random rotations and best linear couplings, and summarise them",
            "--data images.npy --noise 0.1 --rotations 4 --out runs/images", kNewFolder,
            "to go on, run the same command with --resume", true},
    Command{"bounds", bounds_command, "Give the paper's bounds on the mean of S after one block",
            "--spectra eigenvalues.csv --out bounds.csv", "A .csv file with a row for each input [none]"},
    Command{"scan", scan_command, "Measure the share of S that one block leaves, beside the bounds",
            "--shape x2 exp --dim 16 --out runs/scan"},
    Command{"flow train", flow_train_command, "Fit a coupling flow to images or to a table",
            "--data gzip.zip --depth 4 --epochs 3 --out digits", kNewFolder,
            "to go on, run the same command with --resume, and the run's folder as --out"},
    Command{"flow evaluate", flow_evaluate_command, "Score rows under a flow, and split its loss into S and G",
            "runs/mine --data new.csv --log-density p.npy", "A .csv file with the numbers [none]"},
    Command{"flow sample", flow_sample_command, "Draw new rows or images from a flow",
            "runs/mine --count 1000 --out new.csv", "The .npy, .csv or, for images, .png file to write"},
    Command{"flow study", flow_study_command,
            "Train flows of many depths, and set their S beside Theorem 1's prediction",
            "--data gzip.zip --depths 1-6 --runs 2 --epochs 3",
            "The run folder [under runs/, named after the data and the options]",
            "to go on, run the same command again", true},
    Command{"flow linear", flow_linear_command, "Train one linear block, and compare it with Proposition 2",
            "--data gzip.zip --schedule thirds --steps 1024"},
    Command{"vi", vi_command, "Fit a Bayesian regression by naive, projected and proximal variational inference",
            "--data ionosphere.csv --response 35 --model logistic --positive g"},
    Command{"merge", merge_command, "Join the shards of a sweep, a grid or a study into one run folder",
            "shards/* --out runs/whole"},
    Command{"report", report_command, "Draw the figures and report.html of a run folder again", "runs/paper",
            "Not used: the report goes into DIR"},
    Command{"haar", haar_command, "Write the rotations that `haarflow sweep` draws from a seed",
            "--dim 48 --count 32 --layers 8 --out Q.npy", "The .npy file"},
    Command{"bench", bench_command, "Measure this device's steps a second, beside its peak",
            "--backend cpu --threads 4 --dim 48 96", kNoFile},
    Command{"devices", devices_command, "List the back ends, and say why one is unusable", "--json", kNoFile}};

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

std::string run_command(std::span<const std::string> words) {
  if (words.empty()) reject("no command was given; try `haarflow sweep`, or see `haarflow --help`");
  const std::size_t length = words.front() == "flow" && words.size() > 1 ? 2 : 1;
  const std::string& last = words[length - 1];
  const std::string name = length == 1 ? last : words.front() + ' ' + last;
  if (const Command* command = find_command(name)) {
    if (command->has_ranks) join_world();
    try {
      Console console;
      Parser parser(*command, words.subspan(length), console);
      return command->run(parser, console);
    } catch (const Help& help) {
      return help.text;
    } catch (const Cancelled&) {
      if (!is_follower()) print_message("interrupted", command->if_interrupted);
      throw;
    }
  }
  if (last == "--help" || last == "-h" || last == "help") return overview();
  if (last == "--version") return fmt::format("haarflow {}\n", version());
  std::string names;
  for (const Command& command : kCommands) names += fmt::format("{}, ", command.name);
  reject("'{}' is not a command; it must begin with one of {}and options follow it", name, names);
}

/// Under MPI it ends the whole job.
int fail(int status, const std::string& message) {
  // If all ranks meet the same fault, rank 0 alone gets to tell of it.
  if (is_follower()) std::this_thread::sleep_for(std::chrono::seconds(1));
  print_message("error", rank_prefix() + message);
  if (world() != nullptr) world()->abort(status);
  return status;
}

int run_words(const std::vector<std::string>& words) {
  try {
    const std::string text = run_command(words);
    if (!is_follower() && (std::fputs(text.c_str(), stdout) < 0 || std::fflush(stdout) != 0)) {
      throw RuntimeFailure("cannot write to standard output: " + std::generic_category().message(errno));
    }
    return pending_signal() != 0 ? 128 + pending_signal() : 0;  // Such as one that cut the drawing short.
  } catch (const Cancelled&) {
    return 128 + pending_signal();
  } catch (const InvalidArgument& error) {
    return fail(kBadUsage, error.what());
  } catch (const std::bad_alloc&) {
    return fail(kFailure, "out of memory; use fewer inputs, --layers or --threads, or a smaller --chunk");
  } catch (const std::exception& error) {
    return fail(kFailure, error.what());
  }
}

}  // namespace

const Command* find_command(std::string_view name) {
  const auto* command = std::ranges::find(kCommands, name, &Command::name);
  return command == kCommands.end() ? nullptr : command;
}

}  // namespace haarflow::cli

int main(int argc, char** argv) {
  namespace cli = haarflow::cli;
  cli::handle_signals();
  const int status = cli::run_words({argv + 1, argv + argc});
  if (cli::world() == nullptr) return status;
  const int worst = cli::world()->finish(status);
  return cli::is_follower() ? 0 : worst;
}
