// Usage: haarflow_bench [--backend=cpu|cuda|cuda:N] [Google Benchmark's options]
#include <cstdio>
#include <optional>
#include <string_view>

#include "bench/bench.hpp"
#include "tests/support/process.hpp"

namespace haarflow::bench {
namespace {

std::optional<Device> chosen_device;

/// Of the source tree around the build folder, or of the bundle.
std::string commit() {
  const char* line = "cat ../COMMIT || git describe --always --dirty || echo unknown";
  const std::string out = test::Process({"sh", "-c", line}, test::haarflow_command().parent_path()).wait().out;
  return out.substr(0, out.find('\n'));
}

int run(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  constexpr std::string_view kBackend = "--backend=";
  DeviceOptions options{.backend = "cpu"};
  if (argc == 2 && std::string_view(argv[1]).starts_with(kBackend)) options.backend = argv[--argc] + kBackend.size();
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;

  chosen_device.emplace(options);
  benchmark::AddCustomContext("commit", commit());
  benchmark::AddCustomContext("device", device().backend() + ": " + device().name());
  benchmark::AddCustomContext("threads", std::to_string(device().threads()));
  const std::string filter = benchmark::GetBenchmarkFilter();
  const std::size_t count = benchmark::RunSpecifiedBenchmarks(filter.empty() ? "-^memory" : filter);
  benchmark::Shutdown();
  return count > 0 ? 0 : 2;
}

}  // namespace

Device& device() { return *chosen_device; }

void repeat(benchmark::internal::Benchmark* benchmark) {
  benchmark->Iterations(1)->Repetitions(5)->DisplayAggregatesOnly()->UseRealTime()->Unit(benchmark::kMillisecond);
}

}  // namespace haarflow::bench

int main(int argc, char** argv) {
  int status = 1;
  try {
    status = haarflow::bench::run(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "haarflow_bench: %s\n", error.what());
  }
  haarflow::bench::chosen_device.reset();  // While the CUDA runtime is still there.
  return status;
}
