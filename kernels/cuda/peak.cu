// The card's peak rate in double precision.
#include <numeric>

#include "kernels/api/buffer.hpp"
#include "kernels/cuda/launch.cuh"

namespace haarflow::gpu {
namespace {

constexpr int kChains = 8;

// Each thread counts its multiply-adds in independent chains, so that no unit waits for a result.
__global__ void multiply_add_kernel(Index rounds, double one, bool on_tensor_cores, double* counts) {
  double sums[kChains][2];
  for (int chain = 0; chain < kChains; ++chain) {
    sums[chain][0] = one * (chain + 1);  // Equal ones would be merged.
    sums[chain][1] = -sums[chain][0];
  }
  if (on_tensor_cores) {
    const double a[4] = {one, one, one, one};
    const double b[2] = {one, one};
    for (Index round = 0; round < rounds; ++round) {
#pragma unroll
      for (int chain = 0; chain < kChains; chain += 2) mma_m16n8k8(sums[chain], sums[chain + 1], a, b);
    }
  } else {
    for (Index round = 0; round < rounds; ++round) {
#pragma unroll
      for (auto& pair : sums) {
        pair[0] = pair[0] * one + one;
        pair[1] = pair[1] * one + one;
      }
    }
  }
  double count = 0;
  for (const auto& pair : sums) count += pair[0] + pair[1];
  counts[first_element()] = count;
}

}  // namespace

double Card::multiply_add(Index rounds) {
  constexpr Index kBlocksPerMultiprocessor = 2;
  const Grid grid = {kBlocksPerMultiprocessor * properties_.multiprocessors, kMaxThreads};
  const Buffer<double> counts(*this, grid.blocks * grid.threads);
  launch(*this, multiply_add_kernel, grid, rounds, 1.0, properties_.has_fast_tensor_cores(), counts.data());
  const std::vector<double> done = counts.read();
  return 2 * std::reduce(done.begin(), done.end());
}

}  // namespace haarflow::gpu
