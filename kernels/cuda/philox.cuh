// The generator of kernels/common/random.hpp, from cuRAND.
#pragma once

#include "kernels/cuda/simt.cuh"

// It needs the runtime's vector types before it.
#include <curand_philox4x32_x.h>

#include "kernels/common/random.hpp"

namespace haarflow::gpu {

__device__ inline uint4 philox_block(Words counter, std::uint64_t seed) {
  return curand_Philox4x32_10({counter.x, counter.y, counter.z, counter.w},
                              {static_cast<unsigned>(seed), static_cast<unsigned>(seed >> 32)});
}

}  // namespace haarflow::gpu
