// A study on several ranks. Each trains one network at a time, into the study's folder, so they need a common disk.
// Rank 0 trains too, and between its steps answers the others, who ask for work and now and then tell how far they are.
#pragma once

#include <functional>

#include "host/cluster/job.hpp"
#include "host/study/network_folder.hpp"
#include "host/study/study_monitor.hpp"

namespace haarflow {

struct StudyWork {
  const StudyPlan& plan;
  const Workload& work;
  std::filesystem::path folder;  ///< It has its run.json already.
  StudyMonitor& overall;         ///< It reports to the Patient.
  std::function<void(Scores)> take;
};

/// Rank 0's part, after greet_ranks().
void lead_study(Ranks& ranks, Device& device, const StudyWork& study, const Patient& patient);

/// The other ranks' part, after await_greeting().
void follow_study(Ranks& ranks, Device& device, const StudyPlan& plan, const Patient& patient);

}  // namespace haarflow
