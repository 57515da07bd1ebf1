// The rare work of the tensor-core kernel, in plain loops. Lane i of the warp owns row i.
#pragma once

#include "kernels/cuda/whitening/tensor/layout.cuh"

namespace haarflow::gpu::tensor {

/// Writes the transposed inverse of `from`, which has the other shape. No barrier.
template <int kTiles, Shape kFrom, Shape kTo>
__device__ void invert_transposed(Triangle<kTiles, kFrom> from, Triangle<kTiles, kTo> to) {
  constexpr int kRows = kTiles * kSide;
  constexpr int kStep = kFrom == kLower ? 1 : -1;
  const int i = own_lane();
  // Row i of the result solves `from` x = e_i.
#pragma unroll 1
  for (int j = i; i < kRows && j >= 0 && j < kRows; j += kStep) {
    double sum = j == i ? 1 : 0;
#pragma unroll 1
    for (int k = i; k != j; k += kStep) sum -= from(j, k) * to(i, k);
    to(i, j) = sum / from(j, j);
  }
}

/// Writes row i of G = (rows of Q)(lower, upper), whose entries lie a column of G apart.
template <int kTiles>
__device__ void multiply_row(PackedRows<kTiles> rows, Half<kTiles> half, int i, double* out) {
  constexpr int kRows = kTiles * kSide;
#pragma unroll 1
  for (int j = 0; j < kRows; ++j) {
    double sums[2] = {};
#pragma unroll 1
    for (int k = 0; k < kRows; ++k) {
      if (k >= j) sums[0] += rows(i, k) * half.lower(k, j);
      if (k <= j) sums[1] += rows(i, kRows + k) * half.upper(k, j);
    }
    out[j * kRows] = sums[0];
    out[(kRows + j) * kRows] = sums[1];
  }
}

/// What take_half_step() does, with F from the LQ factorisation of G. Modified Gram-Schmidt gives it as accurately as
/// reflectors do. `g` is room for G in global memory. Returns the side's share of 2 S to every lane.
template <int kTiles>
__device__ __noinline__ double take_careful_half_step(int side, PackedRows<kTiles> rows, Half<kTiles> half, double* g) {
  constexpr int kRows = kTiles * kSide;
  constexpr int kEntries = 2 * kRows * kRows;
  const int i = own_lane();
  if (i < kRows) multiply_row(rows, half, i, g + i);
#pragma unroll 1
  for (int k = 0; k < kRows; ++k) {
    __syncwarp();
    if (i < k || i >= kRows) continue;
    double squares = 0;
    double dot = 0;
    for (int at = 0; at < kEntries; at += kRows) {
      squares += g[at + k] * g[at + k];
      dot += g[at + k] * g[at + i];
    }
    half.lower(i, k) = dot / std::sqrt(squares);
    const double along = dot / squares;
    for (int at = 0; i > k && at < kEntries; at += kRows) g[at + i] -= along * g[at + k];
  }
  __syncwarp();
  invert_transposed(half.lower, half.upper);
  __syncwarp();

  double share = 0;
  if (i < kRows) {
    double rest = 0;
#pragma unroll 1
    for (int j = 0; j < kRows; ++j) {
      if (side == 0 && j < i) rest += abs2(half.lower(i, j));
      if (side == 1 && j > i) rest += abs2(half.upper(i, j));
    }
    const double diagonal = abs2(side == 0 ? half.lower(i, i) : half.upper(i, i));
    share = std::log1p(rest / diagonal);
    const double length = std::sqrt(rest + diagonal);
    const double scale = side == 0 ? 1 / length : length;
#pragma unroll 1
    for (int j = 0; j < kRows; ++j) {
      if (j <= i) half.lower(i, j) *= scale;
      if (j >= i) half.upper(i, j) /= scale;
    }
  }
  return sum_over_lanes(share);
}

}  // namespace haarflow::gpu::tensor
