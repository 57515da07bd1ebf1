// The rare half step of the warp's kernel, in plain loops. Lane i of the warp owns row i.
#pragma once

#include "kernels/cuda/whitening/tensor/state.cuh"

namespace haarflow::gpu::tensor {

/// Writes row i of G = (rows of Q)(lower, upper), whose entries lie a column of G apart.
template <int kTiles>
__device__ void multiply_row(PackedRows<kTiles> rows, Half<double> half, int i, double* out) {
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

/// What take_half_step() does, by factor_carefully(). `g` is room for G in global memory. Returns the side's share of
/// 2 S to every lane.
template <int kTiles>
__device__ __noinline__ double take_careful_half_step(int side, PackedRows<kTiles> rows, Half<double> half, double* g) {
  constexpr int kRows = kTiles * kSide;
  const int i = own_lane();
  if (i < kRows) multiply_row(rows, half, i, g + i);
  factor_carefully<OneWarp>([g](int row, int column) -> double& { return g[column * kRows + row]; }, half, kRows);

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
