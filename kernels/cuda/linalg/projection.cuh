#pragma once

#include "kernels/common/projection.hpp"
#include "kernels/cuda/warp.cuh"

namespace haarflow::gpu {

/// The team of raise_singular_values() on a card: a block of whole warps, each a group. The matrix and the scratch may
/// lie in shared or in global memory. The result does not depend on the number of warps.
struct WholeBlock {
  static constexpr int kLanes = kWarp;

  __device__ int lane() const { return own_lane(); }
  __device__ int group() const { return static_cast<int>(threadIdx.x / kWarp); }
  __device__ int groups() const { return static_cast<int>(blockDim.x / kWarp); }
  __device__ void sync() const { __syncthreads(); }
  __device__ bool any(bool mine) const { return __syncthreads_or(mine) != 0; }
  __device__ double max(double mine) const { return max_over_lanes(mine); }
  __device__ double dot(const double* a, const double* b, int size) const {
    return sum_in_warp(0, size, [&](int k) { return a[k] * b[k]; });
  }
};

}  // namespace haarflow::gpu
