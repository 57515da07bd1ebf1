#include "host/study/study_monitor.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "host/core/monitor.hpp"

namespace haarflow {

StudyMonitor::StudyMonitor(const StudyPlan& plan, const Workload& work, const Monitor& monitor)
    : monitor_(monitor),
      steps_(static_cast<double>(plan.training.steps)),
      total_(steps_ * static_cast<double>(plan.networks().size())) {
  double left = 0;
  double seconds = 0;
  for (const Job& job : work.jobs) {
    const auto steps = static_cast<double>(plan.training.steps - job.steps_taken);
    left += steps;
    seconds += steps * job.step_seconds;
  }
  done_ = resumed_ = total_ - left;
  mean_step_seconds_ = seconds > 0 ? seconds / left : 1;
}

double StudyMonitor::worth(const Job& job, double step) const {
  return std::max(step - static_cast<double>(job.steps_taken), 0.0) * job.step_seconds / mean_step_seconds_;
}

Progress StudyMonitor::progress() const {
  double more = 0;
  for (const auto& [job, part] : under_way_) more += part;
  return {"steps", std::llround(done_ + more), std::llround(total_), std::llround(resumed_), loss_};
}

void StudyMonitor::show() const { report(monitor_, progress()); }

Monitor StudyMonitor::begin(const Job& job) {
  return {[this, &job](const Progress& own) {
            if (own.loss && own.total > 0) {  // Otherwise it is not training, but may still be cancelled.
              under_way_[&job] = worth(job, steps_ * static_cast<double>(own.done) / static_cast<double>(own.total));
              loss_ = own.loss;
            }
            return !monitor_.progress || monitor_.progress(progress());
          },
          [this, &job](const std::string& message) {
            // Most shallow networks draw that one, each with its own numbers.
            const std::string_view kind = message.starts_with(kWorseThanGaussian) ? kWorseThanGaussian : message;
            if (warned_.emplace(kind).second) warn(monitor_, fmt::format("{}: {}", job.id.folder_name(), message));
          }};
}

void StudyMonitor::end(const Job& job) {
  done_ += worth(job, steps_);
  under_way_.erase(&job);
}

}  // namespace haarflow
