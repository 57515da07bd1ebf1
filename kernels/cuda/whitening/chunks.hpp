// The kinds of TrajectoryChunk. Each `bytes` function is WhiteningKernels::chunk_bytes() for its kind.
#pragma once

#include <memory>

#include "kernels/cuda/whitening/trajectories.hpp"

namespace haarflow::gpu {

/// A chunk that takes one candidate at each layer. If the shape has `best_of`, a trajectory is no more than its dense
/// factor and its last S between calls.
template <class T>
class Stepper : public TrajectoryChunk<T> {
 public:
  virtual Trajectories<T>& trajectories() = 0;
};

/// Takes each layer with `stepper` once for each candidate, and keeps the best.
template <class T>
std::unique_ptr<TrajectoryChunk<T>> make_best_of(Card& card, std::unique_ptr<Stepper<T>> stepper, Index capacity);
template <class T>
Index best_of_bytes(const SweepShape& shape, Index capacity) {
  return 2 * footprint<T>(capacity * shape.dim * shape.dim) + 2 * footprint<double>(capacity);
}

/// Whether no rotation serves two trajectories, so that each draws its own.
inline bool has_own_rotations(const SweepShape& shape) {
  return shape.source != RotationSource::kReplayed && !uses_table(shape);
}

/// Whether the fused kernel serves.
template <class T>
bool step_fits(const Card& card, Index dim);

/// One launch for each call; a trajectory stays in shared memory from its first layer to its last.
template <class T>
std::unique_ptr<Stepper<T>> make_fused_chunk(Card& card, const SweepProblem<T>& problem, ChunkShape capacity);
template <class T>
Index fused_chunk_bytes(const Card& card, const SweepShape& shape, ChunkShape capacity);

/// The fused chunk's launch. Without a table, the trajectories draw `own` and the rotations after those.
template <class T>
void advance_on_chip(Card& card, const LiveSet<T>& set, const RotationTable<T>& table, const Draw& own,
                     const AdvanceArgs& args, bool starts_split);

template <class T>
bool tensor_step_serves(const Card& card, const SweepShape& shape);

/// A warp or a block for each trajectory, on the FP64 tensor cores.
template <class T>
std::unique_ptr<Stepper<T>> make_tensor_chunk(Card& card, const SweepProblem<T>& problem, ChunkShape capacity);
template <class T>
Index tensor_chunk_bytes(const Card& card, const SweepShape& shape, ChunkShape capacity);

/// cuBLAS and cuSOLVER, a layer at a time, for any size.
template <class T>
std::unique_ptr<Stepper<T>> make_library_chunk(Card& card, const SweepProblem<T>& problem, ChunkShape capacity);
template <class T>
Index library_chunk_bytes(const Card& card, const SweepShape& shape, ChunkShape capacity);

}  // namespace haarflow::gpu
