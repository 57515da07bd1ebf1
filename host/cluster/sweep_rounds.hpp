// A sweep on several ranks. They work in rounds of a few seconds:
//   1. Rank 0 deals out trajectories, itself included.
//   2. Each rank runs its share until the round's deadline, and reports how far it came and whether it was cancelled.
//   3. Rank 0 collects and writes their parts of the kept arrays, so the ranks need no common disk for those.
//   4. If a checkpoint is due or the work ends, their tallies are merged pairwise, up to rank 0.
#pragma once

#include "host/cluster/job.hpp"
#include "host/cluster/sweep_folder.hpp"
#include "host/whitening/driver.hpp"

namespace haarflow {

/// Rank 0's part, after greet_ranks(). Before it throws Cancelled, the folder's tally has all that any rank finished.
void lead_rounds(Ranks& ranks, Device& device, const SweepPlan& plan, SweepFolder& folder, const Patient& patient);

/// The other ranks' part, after await_greeting().
void follow_rounds(Ranks& ranks, Device& device, const SweepPlan& plan, const Patient& patient);

}  // namespace haarflow
