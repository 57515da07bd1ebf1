// Checked kernel launches, and the mapping of kernels that treat each element on its own.
#pragma once

#include <algorithm>
#include <limits>
#include <type_traits>

#include "kernels/cuda/card.hpp"
#include "kernels/cuda/simt.cuh"
#include "kernels/cuda/status.hpp"

namespace haarflow::gpu {

inline constexpr int kWarp = 32;
inline constexpr unsigned kAllLanes = ~0U;

/// The largest block of a kernel without launch bounds. At 255 registers a thread it still fits a multiprocessor, so
/// every kernel starts.
inline constexpr int kMaxThreads = 256;

struct Grid {
  Index blocks;  ///< May be 0.
  int threads;
  Index shared_bytes = 0;
};

template <class... Params>
void launch(Card& card, void (*kernel)(Params...), Grid grid, std::type_identity_t<Params>... args) {
  if (grid.blocks == 0) return;
  if (grid.blocks > std::numeric_limits<int>::max()) check(cudaErrorInvalidConfiguration, "launch so many blocks");
  cudaStream_t stream = card.stream();
  if (grid.shared_bytes > card.properties().plain_shared_bytes) {
    // The card's limit, not this launch's need: the setting is shared with other threads that use the card.
    check(cudaFuncSetAttribute(reinterpret_cast<const void*>(kernel), cudaFuncAttributeMaxDynamicSharedMemorySize,
                               static_cast<int>(card.properties().max_shared_bytes)),
          "give a kernel more shared memory");
  }
  check(queue_kernel<Params...>(kernel, grid.blocks, grid.threads, grid.shared_bytes, stream, args...),
        "launch a kernel");
}

/// Launches a kernel that loops over `elements`, its first argument, with first_element() and element_step().
template <class... Params>
void launch_elementwise(Card& card, void (*kernel)(Index, Params...), Index elements,
                        std::type_identity_t<Params>... args) {
  constexpr int kThreads = 128;
  constexpr Index kBlocksPerMultiprocessor = 16;
  const Index blocks =
      std::min(ceil_div(elements, kThreads), kBlocksPerMultiprocessor * card.properties().multiprocessors);
  const auto threads = static_cast<int>(std::min<Index>(kThreads, round_up(elements, kWarp)));
  launch(card, kernel, Grid{blocks, threads}, elements, args...);
}

__device__ inline Index first_element() { return Index{blockIdx.x} * blockDim.x + threadIdx.x; }
__device__ inline Index element_step() { return Index{gridDim.x} * blockDim.x; }

/// The place of an element in a row-major batch of square matrices. A batch has under 2^31 elements, so the divisions
/// take 32 bits, which a card does several times as fast.
struct Entry {
  __device__ Entry(Index element, Index dim) {
    const auto size = static_cast<unsigned>(dim);
    const unsigned line = static_cast<unsigned>(element) / size;
    item = line / size;
    row = line % size;
    col = element - line * dim;
  }

  Index item;
  Index row;
  Index col;
};

}  // namespace haarflow::gpu
