// Running under mpirun or srun.
#pragma once

#include <algorithm>
#include <string>

#include "haarflow/device.hpp"
#include "host/mpi/world.hpp"

namespace haarflow::cli {

/// Starts MPI if a launcher has started several of this process. Throws InvalidArgument if this build cannot.
void join_world();

/// Null unless that has happened.
World* world();

/// For a process whose options give it no work of its own. Throws InvalidArgument if it is one of several that a
/// launcher has started and that MPI has not joined, since each would do the same.
void refuse_repeated_work(std::string_view way_out);

inline bool is_follower() { return world() != nullptr && world()->rank() > 0; }

/// Such as "rank 3 on node17: ", to stand before a message; empty without a world.
std::string rank_prefix();

/// What a rank takes of its node, where the user left the choice open: the next usable card, and its share of the
/// `cores` that it may use.
inline DeviceOptions options_for(const Seat& seat, DeviceOptions options, int cores) {
  if (options.threads == 0) options.threads = std::max(cores / seat.sharers, 1);
  options.card = seat.local_rank;
  return options;
}

}  // namespace haarflow::cli
