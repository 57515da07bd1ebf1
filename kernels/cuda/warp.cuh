// Reductions over groups of `Lanes` neighbouring lanes. The whole warp calls them, and all of a group get the same
// bits.
#pragma once

#include "kernels/cuda/launch.cuh"

namespace haarflow::gpu {

__device__ inline int own_lane() { return static_cast<int>(threadIdx.x % kWarp); }

template <int Lanes = kWarp>
__device__ double sum_over_lanes(double value) {
#pragma unroll
  for (int flip = Lanes / 2; flip > 0; flip /= 2) value += __shfl_xor_sync(kAllLanes, value, flip);
  return value;
}

template <int Lanes = kWarp>
__device__ Complex sum_over_lanes(Complex value) {
  return {sum_over_lanes<Lanes>(value.re), sum_over_lanes<Lanes>(value.im)};
}

/// It passes over NaN.
template <int Lanes = kWarp>
__device__ double max_over_lanes(double value) {
#pragma unroll
  for (int flip = Lanes / 2; flip > 0; flip /= 2) value = std::fmax(value, __shfl_xor_sync(kAllLanes, value, flip));
  return value;
}

/// The sum of term(i) for i from `begin` to before `end`.
template <class Term>
__device__ double sum_in_warp(int begin, int end, Term term) {
  double sum = 0;
  for (int i = begin + own_lane(); i < end; i += kWarp) sum += term(i);
  return sum_over_lanes(sum);
}

}  // namespace haarflow::gpu
