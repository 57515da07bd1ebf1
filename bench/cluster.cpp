// Long runs of the whole command: on two ranks, with checkpoints, and of 1e8 trajectories. They take minutes, so
// main.cpp leaves them out unless they are asked for by name.
#include <fmt/format.h>

#include <ctime>

#include "bench/bench.hpp"
#include "host/run/record.hpp"
#include "tests/support/files.hpp"
#include "tests/support/process.hpp"

namespace haarflow::benchmarks {
namespace {

/// So that the start of MPI counts for little, and a run has several checkpoints.
constexpr double kLongerRun = 30;

struct MeasuredJob {
  double seconds = 0;
  double peak_bytes = 0;
  RecordValue steps;
};

/// `line` is for the shell, and writes the folder `out`.
MeasuredJob run_line(const std::string& line) {
  const test::TemporaryFolder folder;
  test::Finished finished;
  const double seconds = seconds_of([&] {
    finished = test::Process({"bash", "-c", "PATH=\"$0:$PATH\"; " + line, test::haarflow_command().parent_path()},
                             folder.path())
                   .wait();
  });
  require(finished.status == 0, finished.err);
  return {seconds, finished.peak_bytes,
          field(parse_record(test::read_file(folder.path() / "out/run.json")).results, "steps")};
}

/// The paper's sweep, with as many rotations as one thread takes through in the run's time.
Index choose_rotations() {
  Device one({.backend = device().backend(), .threads = 1});
  Index rotations = 2;
  double seconds = 0;
  while ((seconds = sweep(one, Inputs::families(), {.rotations = rotations}).seconds) < 0.5) rotations *= 4;
  return static_cast<Index>(kLongerRun * run_seconds() / seconds * static_cast<double>(rotations)) + 1;
}

std::string sweep_line(Index rotations) {
  return fmt::format("haarflow sweep --backend {} --threads 1 --no-figures --quiet --rotations {}",
                     on_card() ? "cuda" : "cpu", rotations);
}

void two_ranks(benchmark::State& state) {
  static const Index kRotations = choose_rotations();
  const std::string line = sweep_line(kRotations);
  for ([[maybe_unused]] auto iteration : state) {
    const MeasuredJob one = run_line(line + " --out out");
    const MeasuredJob two =
        run_line("OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 mpirun -n 2 " + line + " --out out");
    // What the machine gives two processes that never wait for each other.
    const MeasuredJob apart =
        run_line(fmt::format("{0} --shard 0/2 --out out & {0} --shard 1/2 --out other; wait $!", line));
    require(two.steps == one.steps, "the steps of two ranks");
    state.counters["speedup"] = one.seconds / two.seconds;
    state.counters["speedup_of_two_shards"] = one.seconds / apart.seconds;
  }
}

double processor_seconds(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

/// A library call on one thread, beside one without checkpoints. Their ratio is as noisy as the machine, so the
/// processor time of the thread that writes is also taken alone.
void checkpoints(benchmark::State& state, Index dim, Index rotations) {
  Device one({.backend = "cpu", .threads = 1});
  const Inputs inputs = Inputs::families({.dim = dim});
  for ([[maybe_unused]] auto iteration : state) {
    const test::TemporaryFolder folder;
    const auto run = [&](const char* name, const JobOptions& job) {
      return write_sweep(one, inputs, {.rotations = rotations}, {.out = folder.path() / name, .no_figures = true}, job)
          .result;
    };
    const auto other_threads = [] {
      return processor_seconds(CLOCK_PROCESS_CPUTIME_ID) - processor_seconds(CLOCK_THREAD_CPUTIME_ID);
    };
    const SweepResult without = run("without", {.checkpoint_seconds = 1e9});
    const double before = other_threads();
    const SweepResult with = run("with", {});
    require(with.layers.back().ratio.mean == without.layers.back().ratio.mean, "the sweep with checkpoints");
    state.counters["seconds"] = with.seconds;
    state.counters["time_ratio"] = with.seconds / without.seconds;
    state.counters["writer_share"] = (other_threads() - before) / with.seconds;
  }
}

/// Ten inputs at D = 4, so that the statistics weigh most.
void growth_of_job(benchmark::State& state) {
  const auto run = [](const char* rotations) {
    return run_line(
        fmt::format("exec haarflow sweep --backend {} --dim 4 --vary 2 --no-figures --quiet --out out --rotations {}",
                    device().backend(), rotations));
  };
  for ([[maybe_unused]] auto iteration : state) {
    const MeasuredJob small = run("1e6");
    const MeasuredJob large = run("1e7");
    state.counters["peak_mib_at_1e7"] = small.peak_bytes / (1 << 20);
    state.counters["peak_mib_at_1e8"] = large.peak_bytes / (1 << 20);
    state.counters["time_ratio"] = large.seconds / small.seconds;
  }
}

}  // namespace

void add_cluster() {
  repeat(benchmark::RegisterBenchmark("cluster/two_ranks", two_ranks));
  repeat(benchmark::RegisterBenchmark("cluster/checkpoints/histograms", checkpoints, 16, 1600));
  repeat(benchmark::RegisterBenchmark("cluster/checkpoints/exact", checkpoints, 32, 409));
  benchmark::RegisterBenchmark("cluster/growth", growth_of_job)->Iterations(1)->UseRealTime()->Unit(benchmark::kSecond);
}

}  // namespace haarflow::benchmarks
