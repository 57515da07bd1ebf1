#include <dlfcn.h>
#include <cstdlib>
#include "host/cli/cli.hpp"

namespace haarflow::cli {
namespace {

constexpr const char* kWayOut = "or give each process a --shard and an --out of its own, and set HAARFLOW_MPI=0";

World* joined = nullptr;

/// -1 if it is not set.
long number_in(const char* variable) {
  const char* text = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe): no other thread has started.
  return text != nullptr && *text != '\0' ? std::strtol(text, nullptr, 10) : -1;
}

struct Launch {
  long processes;
  bool offers_mpi;
};

Launch find_launch() {
  if (number_in("HAARFLOW_MPI") == 0) return {1, false};
  // By Open MPI's mpirun; and by MPICH's, Intel's or `srun --mpi=pmi2`.
  for (const char* variable : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE"}) {
    if (const long count = number_in(variable); count > 0) return {count, true};
  }
  // Under `srun --pty` only the first task has a terminal at which to give a command.
  if (number_in("SLURM_PTY_PORT") > 0) return {1, false};
  return {number_in("SLURM_STEP_NUM_TASKS"), number_in("PMIX_RANK") >= 0};
}

World* start_mpi([[maybe_unused]] long count) {
#ifdef HAARFLOW_MPI_MODULE
  // Open MPI's own modules expect its symbols to be global.
  void* module = dlopen(HAARFLOW_MPI_MODULE, RTLD_NOW | RTLD_GLOBAL);
  void* start = module != nullptr ? dlsym(module, "haarflow_start_mpi") : nullptr;
  if (start != nullptr) return reinterpret_cast<decltype(&haarflow_start_mpi)>(start)();
  const std::string cause = fmt::format("MPI cannot be loaded ({}); install the MPI that haarflow was built with",
                                        dlerror());  // NOLINT(concurrency-mt-unsafe)
#else
  const std::string cause = "haarflow was built without MPI; build it again with -DHAARFLOW_MPI=ON";
#endif
  reject("this is one of {} processes of a job, but {}, {}", count, cause, kWayOut);
}

}  // namespace

void join_world() {
  const auto [count, offers_mpi] = find_launch();
  if (count <= 1 || !offers_mpi) return;
  World* started = start_mpi(count);
  if (started->size() != count) {
    reject("{} processes were started, but MPI sees {}; use the mpirun of the MPI that haarflow was built with, {}",
           count, started->size(), kWayOut);
  }
  joined = started;
}

World* world() { return joined; }

void refuse_repeated_work(std::string_view way_out) {
  if (const long count = find_launch().processes; count > 1 && joined == nullptr) {
    reject("this is one of {} processes that would each do the same work; {}. HAARFLOW_MPI=0 lets each run alone",
           count, way_out);
  }
}

std::string rank_prefix() {
  return joined != nullptr ? fmt::format("rank {} on {}: ", joined->rank(), joined->seat().host) : "";
}

}  // namespace haarflow::cli
