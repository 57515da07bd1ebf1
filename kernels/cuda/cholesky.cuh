#pragma once

#include "kernels/cuda/tile.cuh"

namespace haarflow::gpu {

/// Overwrites the lower triangle of the tile with F, A = F F*. Every thread returns the same: 0, or the first k,
/// counted from 1, whose pivot F_kk² is not above floor_of(k - 1), which leaves the tile half done.
///
/// It works in lines. On success thread i may read row i at once; other rows need a barrier first.
template <class T, class Floor>
__device__ int factor_cholesky(Tile<T> a, Floor floor_of) {
  // A_ij -= A_ik conj(A_jk) / A_kk. Column k is left unscaled, so nothing that a round reads is written in it.
  for (int k = 0; k < a.dim; ++k) {
    const double pivot = real(a(k, k));
    if (!(pivot > floor_of(k))) return k + 1;
    for (int left = k + 1; left + own_column() < a.dim; left += kLineWidth) {
      const int j = left + own_column();
      const T multiplier = conj(a(j, k)) / pivot;
      for (int i = left + own_line(); i < a.dim; i += line_count()) {
        if (i >= j) a(i, j) -= a(i, k) * multiplier;
      }
    }
    __syncthreads();
  }
  // F_ij = A_ij / sqrt(A_jj).
  for (int j = own_column(); j < a.dim; j += kLineWidth) {
    const double root = std::sqrt(real(a(j, j)));
    for (int i = own_line(); i < a.dim; i += line_count()) {
      if (i > j) a(i, j) = a(i, j) / root;
    }
  }
  __syncthreads();
  if (const int i = own_row(); i < a.dim) a(i, i) = std::sqrt(real(a(i, i)));
  return 0;
}

}  // namespace haarflow::gpu
