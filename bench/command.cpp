// The whole command, as a user runs it: from the start of the process to its files on the disk.
#include <cmath>
#include <sstream>

#include "bench/bench.hpp"
#include "tests/support/files.hpp"
#include "tests/support/process.hpp"

namespace haarflow::bench {
namespace {

constexpr std::int64_t kDim = 48;
constexpr std::int64_t kInputs = 640;
constexpr std::int64_t kLayers = 32;

struct Measured {
  double seconds;
  double peak_bytes;
};

/// The paper's sweep without the stop rule. Its last row must count every trajectory and lie at the limiting ratio.
Measured run_command(std::int64_t rotations) {
  const test::TemporaryFolder folder;
  test::Finished finished;
  const double seconds = seconds_of([&] {
    finished = test::Process({test::haarflow_command(), "sweep", "--no-bounds", "--no-figures", "--stop", "0",
                              "--rotations", std::to_string(rotations), "--backend", device().backend(), "--out", "."},
                             folder.path())
                   .wait();
  });
  require(finished.status == 0, finished.err);
  const std::string table = test::read_file(folder.path() / "layers.csv");
  std::istringstream last_row(table.substr(table.rfind('\n', table.size() - 2)));
  std::vector<double> cells(7);
  char comma = 0;
  for (double& cell : cells) last_row >> cell >> comma;
  require(cells[1] == static_cast<double>(kInputs * rotations) && std::abs(cells[6] - 0.469787) < 0.005, "layers.csv");
  return {seconds, finished.peak_bytes};
}

void command(benchmark::State& state) {
  constexpr std::int64_t kRotations = 32;
  double seconds = 0;
  for ([[maybe_unused]] auto iteration : state) seconds = run_command(kRotations).seconds;
  count_steps(state, kDim, Group::kOrthogonal, kInputs * kRotations * kLayers, seconds);
}
BENCHMARK(command)->Apply(repeat);

/// Just past 2^18 trajectories, then ten times as many. A child's peak counts from its parent's, so this has a process
/// of its own: main.cpp leaves it out unless it is asked for by name.
void memory(benchmark::State& state) {
  constexpr std::int64_t kRotations = 410;
  for ([[maybe_unused]] auto iteration : state) {
    const Measured small = run_command(kRotations);
    const Measured large = run_command(10 * kRotations);
    state.counters["peak_mib"] = small.peak_bytes / (1 << 20);
    state.counters["peak_mib_at_10x"] = large.peak_bytes / (1 << 20);
    state.counters["memory_ratio"] = large.peak_bytes / small.peak_bytes;
    state.counters["time_ratio"] = large.seconds / small.seconds;
  }
}
BENCHMARK(memory)->Iterations(1)->UseRealTime()->Unit(benchmark::kSecond);

}  // namespace
}  // namespace haarflow::bench
