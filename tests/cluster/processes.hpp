#pragma once

#include <chrono>
#include <thread>

#include "tests/cli/fixture.hpp"
#include "tests/cluster/same_run.hpp"

namespace haarflow::test {

/// Follow it with the number of ranks. The settings let Open MPI run as root, in a container and on too few cores.
inline const std::string kMpirun =
    "OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1 "
    "OMPI_MCA_btl_vader_single_copy_mechanism=none OMPI_MCA_btl=self,vader OMPI_MCA_pml=ob1 "
    "PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe exec mpirun -n ";

inline constexpr bool kHasMpi = HAARFLOW_HAS_MPI != 0;

class Processes : public Command {
 protected:
  Json record(const std::string& folder) const { return Json::parse(read(folder + "/run.json")); }

  /// Waits, for a minute at most.
  template <class Condition>
  static bool eventually(Condition is_met) {
    for (int wait = 0; wait < 30'000 && !is_met(); ++wait) std::this_thread::sleep_for(std::chrono::milliseconds(2));
    return is_met();
  }

  /// What run.json says, or 0 if there is no checkpoint yet.
  std::int64_t finished(const std::string& folder) const {
    const bool has_one = exists(path(folder) / "checkpoint.safetensors") || exists(path(folder) / "layers.csv");
    return has_one ? record(folder).at("finished_trajectories").get<std::int64_t>() : 0;
  }

  Finished succeed_on(int ranks, const std::string& arguments) const {
    Finished ended = start(kMpirun + std::to_string(ranks) + " haarflow " + arguments).wait();
    EXPECT_EQ(ended.status, 0) << arguments << '\n' << ended.err;
    return ended;
  }
};

}  // namespace haarflow::test
