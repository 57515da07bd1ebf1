#pragma once

#include "kernels/common/non_standardness.hpp"
#include "kernels/cuda/tile.cuh"

namespace haarflow::gpu {

/// Overwrites the lower triangle of the tile with F, A = F F*. Every thread returns the same: 0, or the first k,
/// counted from 1, whose pivot F_kk² is not positive, which leaves the tile half done.
///
/// It works in lines. On success thread i may read row i at once; other rows need a barrier first.
template <class T>
__device__ int factor_cholesky(Tile<T> a) {
  // A_ij -= A_ik conj(A_jk) / A_kk. Column k is left unscaled, so nothing that a round reads is written in it.
  for (int k = 0; k < a.dim; ++k) {
    const double pivot = real(a(k, k));
    if (!(pivot > 0)) return k + 1;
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

/// Whether the F of factor_cholesky() is to be trusted (see kMaxInflation); every thread returns the same. `diagonal`
/// is that of A. It overwrites `terms` and the tile's upper triangle, and ends with a barrier.
template <class T>
__device__ bool is_sound(Tile<T> f, const double* diagonal, double* terms) {
  const int j = own_row();
  // With C the correlation matrix of A, the inflation is tr C^-1 <= dim / det C. That settles all but the first layers.
  if (j < f.dim) terms[j] = abs2(f(j, j)) / diagonal[j];
  __syncthreads();
  double determinant = 1;
  for (int k = 0; k < f.dim; ++k) determinant *= terms[k];
  __syncthreads();
  if (f.dim <= kMaxInflation * determinant) return true;

  // Thread j solves F x = e_j, and keeps x right of the diagonal of row j.
  if (j < f.dim) {
    const double first = 1 / real(f(j, j));
    double squares = first * first;
    for (int i = j + 1; i < f.dim; ++i) {
      T sum = f(i, j) * first;
      for (int k = j + 1; k < i; ++k) sum += f(i, k) * f(j, k);
      f(j, i) = -sum / real(f(i, i));
      squares += abs2(f(j, i));
    }
    terms[j] = diagonal[j] * squares;
  }
  __syncthreads();
  double inflation = 0;
  for (int k = 0; k < f.dim; ++k) inflation += terms[k];
  __syncthreads();
  return inflation <= kMaxInflation;
}

}  // namespace haarflow::gpu
