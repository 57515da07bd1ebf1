#pragma once

#include <memory>

#include "kernels/api/buffer.hpp"
#include "kernels/api/linalg.hpp"
#include "kernels/cuda/card.hpp"

namespace haarflow::gpu {

/// The card must outlive it.
std::unique_ptr<LinalgKernels> make_linalg(Card& card);

/// How a block of threads is laid over items.
struct TeamShape {
  int lanes;    ///< Items; a power of two.
  int workers;  ///< Threads for each; likewise.
};

/// The workspaces of some items of a batch, one after another.
struct ItemWorkspaces {
  ScalarType type;
  std::byte* memory;  ///< The card's; null for shared memory.
  Index cells;        ///< Of each.
  Index first;
  Index count;
};

/// The shared memory that run_steps() needs.
Index shared_bytes_of(TeamShape shape, const ItemWorkspaces& items);

/// Queues steps `first` to before `end` as one kernel. The program's first step clears the statuses, and its last
/// writes them.
void run_steps(Card& card, TeamShape shape, const ItemWorkspaces& items, const linalg::Program& program,
               const linalg::Batch& batch, int first, int end);

/// Writes where each item's Block starts, as batched routines take it.
void list_addresses(Card& card, const ItemWorkspaces& items, linalg::Block block, std::uintptr_t* addresses);

/// Carries over into the workspaces what cuSOLVER has said of that step: an info for each item, or after Eliminate the
/// pivots of each.
void settle(Card& card, const ItemWorkspaces& items, const linalg::Step& step, const int* said);

}  // namespace haarflow::gpu
