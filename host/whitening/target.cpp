#include "host/whitening/target.hpp"

namespace haarflow {
namespace {

/// The rotations that give an estimate as much freedom as kLeastClusters alike clusters do.
Index first_test(const Sharing& sharing) {
  return sharing.depth * (ceil_div(kLeastClusters - 1, sharing.slices()) + 1);
}

/// An eighth more, in whole clusters, and enough to fill the SIMD lanes.
Index test_after(const Sharing& sharing, Index rotations) {
  return rotations + round_up(ceil_div(rotations, 8), round_up(ceil_div(32, sharing.inputs), sharing.depth));
}

}  // namespace

Stage next_stage(const SweepPlan& plan, const Tally& tally) {
  const Range all = plan.own_trajectories();
  if (!plan.options.target_se) return {all, all.size()};
  const Sharing sharing = plan.shape.sharing();
  const auto stage_to = [&](Index rotations) {
    return Range{0, std::min(rotations, plan.shape.rotations) * sharing.inputs};
  };
  const Ranges& done = tally.done();
  Index rotations = first_test(sharing);
  while (done.size() > 0 && !stage_to(rotations).holds(done.parts().back())) rotations = test_after(sharing, rotations);

  const double excess = abs2(tally.largest_se() / *plan.options.target_se);
  if (done.holds(stage_to(rotations)) && !(excess <= 1)) rotations = test_after(sharing, rotations);
  const Range stage = stage_to(rotations);
  const double needed = std::fmax(static_cast<double>(done.size()) * excess, 0);
  return {stage,
          needed < static_cast<double>(all.size()) ? std::max(static_cast<Index>(needed), stage.size()) : all.size()};
}

void judge_target(const SweepPlan& plan, SweepResult& result, const Monitor& monitor) {
  if (!plan.options.target_se) return;
  const Index least = first_test(plan.shape.sharing());
  result.target_met = result.rotations >= least && abs2(result.largest_se / *plan.options.target_se) <= 1;
  if (result.rotations < least) {
    warn(monitor,
         "⟨target_se⟩ is missed: a standard error is trusted from {} trajectories of each input on, and ⟨rotations⟩ is "
         "{}",
         least, result.rotations);
  } else if (result.target_met == false) {
    warn(monitor,
         "⟨target_se⟩ {:g} is missed: at the cap of ⟨rotations⟩ {}, the largest standard error is {:.3g}; it takes "
         "about {:.2g}",
         *plan.options.target_se, result.rotations, result.largest_se,
         std::ceil(static_cast<double>(result.rotations) * abs2(result.largest_se / *plan.options.target_se)));
  }
}

}  // namespace haarflow
