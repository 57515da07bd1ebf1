// How far a sweep goes. With a target it goes in stages, which end at the same counts whatever the target is, and the
// target is tested only there. So a run that is resumed or extended ends where one run would have.
#pragma once

#include "host/whitening/tally.hpp"

namespace haarflow {

struct Stage {
  Range trajectories;  ///< From the plan's first. The sweep is over if the tally has them all.
  Index expected = 0;  ///< The trajectories at the end of the sweep, as far as can be told.
};

/// The stage that the tally is in, or the next if that is finished and the sweep is not. The tally is not torn.
Stage next_stage(const SweepPlan& plan, const Tally& tally);

/// Sets `target_met` of a finished sweep, and warns if it is false.
void judge_target(const SweepPlan& plan, SweepResult& result, const Monitor& monitor);

}  // namespace haarflow
