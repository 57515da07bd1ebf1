#include "host/study/workload.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "host/core/device.hpp"
#include "host/core/monitor.hpp"
#include "host/core/stopwatch.hpp"
#include "host/flow/optimizer.hpp"

namespace haarflow {
namespace {

struct Timing {
  double start = 0;
  double step = 0;
};

/// On noise in place of data. The first step is not timed; after it, batches of steps double until one takes 50 ms or
/// is a quarter of the run.
Timing time_depth(Device& device, const StudyPlan& plan, const std::string& coupling, Index depth) {
  constexpr double kLongEnough = 0.05;
  Backend& backend = *device.parts().backend;
  const Stopwatch start;
  const Architecture architecture = plan.architecture_of(coupling, depth);
  Network network(backend, architecture, initial_weights(architecture, 0, device.parts().pool), plan.training.batch,
                  Network::Use::kTraining);
  const Buffer<float> ones(backend, std::vector<float>(plan.dim, 1));
  Optimizer optimizer(
      network, {.count = plan.training.rows, .noise = ones.view()},
      {.batch = plan.training.batch, .schedule = {TrainOptions().lr}, .divisor = static_cast<double>(plan.dim)});
  Timing timing = {start.seconds()};
  optimizer.run(1);
  for (Index steps = 2;; steps *= 2) {
    const Stopwatch stopwatch;
    optimizer.run(steps);
    const double seconds = stopwatch.seconds();
    timing.step = seconds / static_cast<double>(steps);
    if (seconds >= kLongEnough || 4 * steps >= plan.training.steps || steps == Optimizer::kMaxSteps) return timing;
  }
}

/// Time is linear in the depth while the added blocks are alike. So only the ends are timed, and the depths at which
/// the blocks change their shape.
class Timings {
 public:
  Timings(Device& device, const StudyPlan& plan, const std::string& coupling, Index least, Index most,
          const Monitor& monitor) {
    const Architecture deepest = plan.architecture_of(coupling, most);
    const auto side_added = [&](Index depth) { return deepest.blocks()[most - depth].shape.side; };
    for (Index depth = most; depth >= least; --depth) {
      if (depth != most && depth != least && side_added(depth) == side_added(depth + 1)) continue;
      report(monitor, {"trial steps"});
      timed_[depth] = time_depth(device, plan, coupling, depth);
    }
  }

  Timing at(Index depth) const {
    const auto above = timed_.lower_bound(depth);
    if (above->first == depth) return above->second;
    const auto below = std::prev(above);
    const double share = static_cast<double>(depth - below->first) / static_cast<double>(above->first - below->first);
    return {std::lerp(below->second.start, above->second.start, share),
            std::lerp(below->second.step, above->second.step, share)};
  }

 private:
  std::map<Index, Timing> timed_;
};

/// A checkpoint holds the parameters, Adam's two moments, and the best parameters where rows are held out.
double bytes_of(const StudyPlan& plan, const NetworkId& id) {
  constexpr double kBytesOfAStep = 50;  // In history.csv and in the checkpoint.
  const Architecture architecture = plan.architecture_of(id.coupling, id.depth);
  const Index copies = plan.training.keeps_best ? 4 : 3;
  return sizeof(float) * static_cast<double>(copies * architecture.parameters() + architecture.rotation_entries()) +
         kBytesOfAStep * static_cast<double>(plan.training.steps);
}

}  // namespace

Workload::Workload(Device& device, const StudyPlan& plan, std::vector<Job> to_do, const Monitor& monitor)
    : jobs(std::move(to_do)) {
  std::map<std::string, std::set<Index>> depths;
  for (const Job& job : jobs) depths[job.id.coupling].insert(job.id.depth);
  std::map<std::string, Timings> timings;
  for (const auto& [coupling, its] : depths) {
    timings.try_emplace(coupling, device, plan, coupling, *its.begin(), *its.rbegin(), monitor);
  }
  // A forward pass is about a third of a step.
  const double scoring_steps = static_cast<double>(plan.test_rows) / static_cast<double>(3 * plan.training.batch);
  for (Job& job : jobs) {
    const Timing timing = timings.at(job.id.coupling).at(job.id.depth);
    job.step_seconds = timing.step;
    seconds += job.seconds =
        timing.start + timing.step * (static_cast<double>(plan.training.steps - job.steps_taken) + scoring_steps);
    if (job.steps_taken == 0) bytes += bytes_of(plan, job.id);
  }
}

void Workload::share(int ranks) {
  std::ranges::sort(jobs,
                    [](const Job& a, const Job& b) { return std::tie(b.seconds, a.id) < std::tie(a.seconds, b.id); });
  if (!jobs.empty()) seconds = std::max(seconds / ranks, jobs.front().seconds);
}

}  // namespace haarflow
