#pragma once

#include <map>
#include <set>
#include <string>

#include "host/study/workload.hpp"

namespace haarflow {

/// Makes one progress of those of a study's networks. It counts steps of average cost, so that the time left is right
/// although a deep network's steps are slower.
class StudyMonitor {
 public:
  StudyMonitor(const StudyPlan& plan, const Workload& work, const Monitor& monitor);

  /// For a job that starts, and valid until its end(); several may be under way. Its warnings name the network, and
  /// none is given twice.
  Monitor begin(const Job& job);
  void end(const Job& job);
  /// Throws Cancelled if the monitor asks for that.
  void show() const;

 private:
  /// What the job's steps up to this one count for.
  double worth(const Job& job, double step) const;
  Progress progress() const;

  const Monitor& monitor_;
  double steps_;  ///< Of one network.
  double total_;
  double resumed_;
  double done_;
  double mean_step_seconds_ = 0;
  std::map<const Job*, double> under_way_;  ///< What each has done so far counts for.
  std::optional<double> loss_;
  std::set<std::string> warned_;
};

}  // namespace haarflow
