// The two matrix products of a step, on tiles. They work in lines, and a thread keeps kRowsAtOnce sums of one column
// in registers, so that each value it loads for itself serves several products. Neither ends with a block barrier.
#pragma once

#include "kernels/cuda/tile.cuh"

namespace haarflow::gpu {

inline constexpr int kRowsAtOnce = 4;

/// Row `top + r`. Past the end it is the last row again, whose sums the caller drops.
template <class T>
__device__ const T* clamped_row(Tile<T> a, int top, int r) {
  return a.row(top + r < a.dim ? top + r : a.dim - 1);
}

/// Q = Q L in place. L is lower triangular, and its columns before `split` end above row `split`.
///
/// Column j of the result needs only columns j and later of the same row, and a row stays within one line. So a line
/// goes from left to right, and only its own warp has to be done with a strip before it is overwritten.
template <class T>
__device__ void multiply_by_factor(Tile<T> q, Tile<T> l, int split) {
  for (int band = 0; band < q.dim; band += kRowsAtOnce * line_count()) {
    const int top = band + kRowsAtOnce * own_line();
    for (int left = 0; left < q.dim; left += kLineWidth) {
      const int j = left + own_column();
      const bool inside = top < q.dim && j < q.dim;
      T sums[kRowsAtOnce] = {};
      if (inside) {
        // Downwards, so that a line's threads are at the same k, and their reads of Q are broadcasts.
        for (int k = (j < split ? split : q.dim) - 1; k >= j; --k) {
          const T entry = l(k, j);
          for (int r = 0; r < kRowsAtOnce; ++r) sums[r] += clamped_row(q, top, r)[k] * entry;
        }
      }
      __syncwarp();
      for (int r = 0; r < kRowsAtOnce; ++r) {
        if (inside && top + r < q.dim) q(top + r, j) = sums[r];
      }
    }
  }
}

/// Calls put(i, j, (G G*)_ij) for the lower triangle.
template <class T, class Put>
__device__ void lower_gram(Tile<T> g, Put put) {
  for (int top = kRowsAtOnce * own_line(); top < g.dim; top += kRowsAtOnce * line_count()) {
    for (int j = own_column(); j < top + kRowsAtOnce && j < g.dim; j += kLineWidth) {
      T sums[kRowsAtOnce] = {};
      for (int k = 0; k < g.dim; ++k) {
        const T entry = conj(g(j, k));
        for (int r = 0; r < kRowsAtOnce; ++r) sums[r] += clamped_row(g, top, r)[k] * entry;
      }
      for (int r = 0; r < kRowsAtOnce; ++r) {
        if (top + r >= j && top + r < g.dim) put(top + r, j, sums[r]);
      }
    }
  }
}

}  // namespace haarflow::gpu
