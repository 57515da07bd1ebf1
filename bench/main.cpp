// Usage: haarflow_bench [--backend=cpu] [--threads=0] [--seconds=0.5] [--runs=3] [--export=FOLDER]
//                       [Google Benchmark's options]
#include <cstdio>
#include <string_view>

#include "bench/bench.hpp"
#include "tests/support/process.hpp"

namespace haarflow::benchmarks {
namespace {

std::optional<Device> chosen_device;
double seconds_of_a_run = 0.5;
int runs = 3;
std::filesystem::path folder_for_peers;

/// Of the source tree around the build folder, or of the bundle.
std::string commit() {
  const char* line = "cat ../COMMIT || git describe --always --dirty || echo unknown";
  const std::string out = test::Process({"sh", "-c", line}, test::haarflow_command().parent_path()).wait().out;
  return out.substr(0, out.find('\n'));
}

int run(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  DeviceOptions options{.backend = "cpu"};
  for (const std::string word : std::span(argv + 1, argc - 1)) {
    const std::string name = word.substr(0, word.find('=') + 1);
    const std::string value = word.substr(name.size());
    if (name == "--backend=") {
      options.backend = value;
    } else if (name == "--threads=") {
      options.threads = std::stoi(value);
    } else if (name == "--seconds=" && std::stod(value) > 0) {
      seconds_of_a_run = std::stod(value);
    } else if (name == "--runs=" && std::stoi(value) > 1) {
      runs = std::stoi(value);
    } else if (name == "--export=") {
      folder_for_peers = value;
    } else {
      std::fprintf(stderr, "haarflow_bench: bad option '%s'; see docs/performance.md\n", word.c_str());
      return 2;
    }
  }

  chosen_device.emplace(options);
  benchmark::AddCustomContext("commit", commit());
  benchmark::AddCustomContext("device", device().backend() + ": " + device().name());
  benchmark::AddCustomContext("threads", std::to_string(device().threads()));
  add_commands();
  add_cluster();
  add_sweeps();
  add_operations();
  add_batched();
  add_bounds();
  add_flows();
  add_vi();
#ifdef HAARFLOW_VENDOR_PEER
  if (on_card()) {
    add_vendor_dense();
    add_vendor_sweeps();
  }
#endif
  const std::string filter = benchmark::GetBenchmarkFilter();
  const std::size_t count =
      benchmark::RunSpecifiedBenchmarks(filter.empty() ? "-^cluster|^growth|^flow_memory" : filter);
  benchmark::Shutdown();
  return count > 0 ? 0 : 2;
}

}  // namespace

Device& device() { return *chosen_device; }

double run_seconds() { return seconds_of_a_run; }

const std::filesystem::path& export_folder() { return folder_for_peers; }

void count_steps(benchmark::State& state, Index dim, Group group, double steps, double seconds) {
  const double flop_rate = step_flop(device(), dim, group) * steps / seconds;
  const double yardstick = peak_rate(device());
  state.counters["steps_per_second"] = steps / seconds;
  state.counters["peak_gflops"] = yardstick / 1e9;
  state.counters["share_of_peak"] = flop_rate / yardstick;
}

void repeat(benchmark::internal::Benchmark* benchmark) {
  benchmark->Iterations(1)->Repetitions(runs)->ReportAggregatesOnly()->UseRealTime()->Unit(benchmark::kMillisecond);
}

}  // namespace haarflow::benchmarks

int main(int argc, char** argv) {
  int status = 1;
  try {
    status = haarflow::benchmarks::run(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "haarflow_bench: %s\n", error.what());
  }
  haarflow::benchmarks::chosen_device.reset();  // While the CUDA runtime is still there.
  return status;
}
