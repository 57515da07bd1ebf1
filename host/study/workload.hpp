// What is left to do of a study, and what that will cost.
#pragma once

#include <vector>

#include "host/study/plan.hpp"

namespace haarflow {

struct Job {
  NetworkId id;
  Index steps_taken = 0;
  // Workload fills these in.
  double step_seconds = 0;
  double seconds = 0;
};

struct Workload {
  /// Times a few steps of each coupling, at up to four depths. Throws InvalidArgument if a network does not fit in
  /// memory.
  Workload(Device& device, const StudyPlan& plan, std::vector<Job> to_do, const Monitor& monitor);

  /// Among so many ranks: the longest jobs come first, so that the ranks end together.
  void share(int ranks);

  std::vector<Job> jobs;  ///< In the order of work.
  double seconds = 0;
  double bytes = 0;  ///< On the disk, beside what is there.
};

}  // namespace haarflow
