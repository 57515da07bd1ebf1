#pragma once

#include <memory>

#include "kernels/cpu/workers.hpp"

namespace haarflow::cpu {

// The CPU's side of the like-named functions of WhiteningKernels.

template <class T>
ChunkShape preferred_chunk(const Context& context, const SweepShape& shape);

template <class T>
Index chunk_bytes(const Context& context, const SweepShape& shape, ChunkShape capacity);

template <class T>
std::unique_ptr<TrajectoryChunk<T>> make_chunk(const Context& context, const SweepProblem<T>& problem,
                                               ChunkShape capacity);

}  // namespace haarflow::cpu
