// The whole command, as a user runs it: from the start of the process to its files on the disk.
#include <cmath>
#include <nlohmann/json.hpp>
#include <sstream>

#include "bench/bench.hpp"
#include "tests/support/files.hpp"
#include "tests/support/process.hpp"

namespace haarflow::benchmarks {
namespace {

/// A command runs this many times as long as other benchmarks, since a card takes most of a second to start.
constexpr double kLonger = 6;

struct Measured {
  double steps;
  double seconds;
  double peak_bytes;
  double first_s;  ///< The mean S after one step, from layers.csv.
};

/// A sweep over the paper's families without the stop rule.
Measured run_command(Index dim, const SweepSize& size, const SweepOptions& options = {},
                     int threads = device().threads()) {
  const test::TemporaryFolder folder;
  std::vector<std::string> words = {test::haarflow_command(),
                                    "sweep",
                                    "--no-bounds",
                                    "--no-figures",
                                    "--stop",
                                    "0",
                                    "--backend",
                                    device().backend(),
                                    "--group",
                                    std::string(name_of(options.group)),
                                    "--out",
                                    ".",
                                    "--json"};
  for (const auto& [name, value] : {std::pair{"--dim", dim},
                                    {"--vary", size.vary},
                                    {"--layers", size.layers},
                                    {"--rotations", size.rotations},
                                    {"--threads", threads}}) {
    words.insert(words.end(), {name, std::to_string(value)});
  }
  if (options.independent) words.emplace_back("--independent");
  test::Finished finished;
  const double seconds = seconds_of([&] { finished = test::Process(words, folder.path()).wait(); });
  require(finished.status == 0, finished.err);
  const nlohmann::json record = nlohmann::json::parse(finished.out);
  require(record.at("failed") == 0, "a trajectory broke down");

  std::istringstream table(test::read_file(folder.path() / "layers.csv"));
  std::string cell;
  for (const char end : {'\n', '\n', ',', ',', ','}) std::getline(table, cell, end);
  return {record.at("steps"), seconds, finished.peak_bytes, std::stod(cell)};
}

/// It runs the command once at that size, and checks its answer.
SweepSize choose_command_size(Index dim, SweepOptions options = {}) {
  options.no_bounds = true;
  sweep_of_size(device(), dim, {1, 2, 1}, options);
  const SweepSize size = size_to_last(kLonger * run_seconds(), [&](const SweepSize& trial) {
    return sweep_of_size(device(), dim, trial, options).seconds;
  });
  // The first step's mean S is that of a library call, which the sweep benchmarks hold against the formula.
  const double expected = sweep_of_size(device(), dim, {size.vary, 1, size.rotations}, options).layers[1].s.mean;
  require(std::abs(run_command(dim, size, options).first_s / expected - 1) < 1e-10, "layers.csv");
  return size;
}

void add_command(Index dim, const SweepOptions& options = {}) {
  add_sized(
      "command/" + case_name(dim, options.group) + (options.independent ? "/independent" : "/shared"),
      [=] { return choose_command_size(dim, options); },
      [=](benchmark::State& state, const SweepSize& size) {
        Measured run{};
        for ([[maybe_unused]] auto iteration : state) run = run_command(dim, size, options);
        count_steps(state, dim, options.group, run.steps, run.seconds);
      });
}

void two_threads(benchmark::State& state, const SweepSize& size) {
  for ([[maybe_unused]] auto iteration : state) {
    state.counters["speedup"] = run_command(48, size, {}, 1).seconds / run_command(48, size, {}, 2).seconds;
  }
}

/// Just past 2^18 trajectories, then ten times as many. A child's peak counts from its parent's, so this has a process
/// of its own: main.cpp leaves it out unless it is asked for by name.
void growth(benchmark::State& state) {
  constexpr Index kRotations = 410;
  for ([[maybe_unused]] auto iteration : state) {
    const Measured small = run_command(48, {128, 32, kRotations});
    const Measured large = run_command(48, {128, 32, 10 * kRotations});
    state.counters["peak_mib"] = small.peak_bytes / (1 << 20);
    state.counters["peak_mib_at_10x"] = large.peak_bytes / (1 << 20);
    state.counters["memory_ratio"] = large.peak_bytes / small.peak_bytes;
    state.counters["time_ratio"] = large.seconds / small.seconds;
  }
}

}  // namespace

void add_commands() {
  for (const Index dim : {16, 32, 48, 64, 128, 784}) add_command(dim);
  add_command(48, {.group = Group::kUnitary});
  add_command(48, {.independent = true});
  if (!on_card()) add_sized("command/two_threads", [] { return choose_command_size(48); }, two_threads);
  benchmark::RegisterBenchmark("growth", growth)->Iterations(1)->UseRealTime()->Unit(benchmark::kSecond);
}

}  // namespace haarflow::benchmarks
