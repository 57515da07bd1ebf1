// Each command has a file that parses its words, calls the library, and returns what goes to standard output.
#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>

namespace haarflow::cli {

/// What follows the command's name.
using Words = std::span<const std::string>;

std::string analyze_command(Words words);
std::string bench_command(Words words);
std::string bounds_command(Words words);
std::string devices_command(Words words);
std::string flow_evaluate_command(Words words);
std::string flow_linear_command(Words words);
std::string flow_sample_command(Words words);
std::string flow_study_command(Words words);
std::string flow_train_command(Words words);
std::string haar_command(Words words);
std::string merge_command(Words words);
std::string report_command(Words words);
std::string scan_command(Words words);
std::string sweep_command(Words words);
std::string vi_command(Words words);

struct Command {
  std::string_view name;
  std::string_view purpose;
  std::string (*run)(Words);
  std::string_view if_interrupted = "nothing was written";
  bool has_ranks = false;  ///< Whether the processes of an MPI job share its work.
};

/// The first word of the commands that have two.
inline constexpr std::string_view kFlow = "flow";

/// In the order of --help.
inline constexpr std::array kCommands = {
    Command{"analyze", "Find how many coupling blocks whiten one data set, and export them", analyze_command},
    Command{"sweep", "Run trajectories of random rotations and best linear couplings, and summarise them",
            sweep_command, "to go on, run the same command with --resume", true},
    Command{"bounds", "Give the paper's bounds on the mean of S after one block", bounds_command},
    Command{"scan", "Measure the share of S that one block leaves, beside the bounds", scan_command},
    Command{"flow train", "Fit a coupling flow to images or to a table", flow_train_command,
            "to go on, run the same command with --resume, and the run's folder as --out"},
    Command{"flow evaluate", "Score rows under a flow, and split its loss into S and G", flow_evaluate_command},
    Command{"flow sample", "Draw new rows or images from a flow", flow_sample_command},
    Command{"flow study", "Train flows of many depths, and set their S beside Theorem 1's prediction",
            flow_study_command, "to go on, run the same command again", true},
    Command{"flow linear", "Train one linear block, and compare it with Proposition 2", flow_linear_command},
    Command{"vi", "Fit a Bayesian regression by naive, projected and proximal variational inference", vi_command},
    Command{"merge", "Join the shards of a sweep or a study into one run folder", merge_command},
    Command{"report", "Draw the figures and report.html of a run folder again", report_command},
    Command{"haar", "Write the rotations that `haarflow sweep` draws from a seed", haar_command},
    Command{"bench", "Measure this device's steps a second, beside its peak", bench_command},
    Command{"devices", "List the back ends, and say why one is unusable", devices_command}};

/// Null if there is none of this name.
const Command* find_command(std::string_view name);

/// `words` follow the program's name. Throws InvalidArgument for bad usage.
std::string run_command(Words words);

std::string version_line();

}  // namespace haarflow::cli
