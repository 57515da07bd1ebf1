// The two kinds of TrajectoryChunk. Each `bytes` function is WhiteningKernels::chunk_bytes() for its kind.
#pragma once

#include <memory>

#include "kernels/cuda/card.hpp"

namespace haarflow::gpu {

/// Whether the fused kernel serves.
template <class T>
bool step_fits(const Card& card, Index dim);

/// One launch for each call; a trajectory stays in shared memory from its first layer to its last.
template <class T>
std::unique_ptr<TrajectoryChunk<T>> make_fused_chunk(Card& card, const SweepProblem<T>& problem, ChunkShape capacity);
template <class T>
Index fused_chunk_bytes(const Card& card, const SweepShape& shape, ChunkShape capacity);

/// cuBLAS and cuSOLVER, a layer at a time, for any size.
template <class T>
std::unique_ptr<TrajectoryChunk<T>> make_library_chunk(Card& card, const SweepProblem<T>& problem, ChunkShape capacity);
template <class T>
Index library_chunk_bytes(const Card& card, const SweepShape& shape, ChunkShape capacity);

}  // namespace haarflow::gpu
