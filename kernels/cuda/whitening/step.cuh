// The parts of a step that are the same on chip and around the libraries.
#pragma once

#include "kernels/common/non_standardness.hpp"
#include "kernels/common/random.hpp"
#include "kernels/cuda/tile.cuh"

namespace haarflow::gpu {

/// The block writes a grouped trajectory's version of its cluster's rotation `q`, with rows `stride` apart. `order` is
/// shared scratch of `dim` entries. No barrier follows the writes.
template <class T>
__device__ void vary_rotation(const T* q, std::uint64_t seed, StreamId id, int dim, int* order, T* out, Index stride) {
  if (id.layer == 0) {
    if (threadIdx.x == 0) draw_permutation(seed, id, dim, order);
    __syncthreads();
  }
  RandomSigns signs(seed, id);
  for_each_entry(dim, [&](int i, int j, int /*at*/) {
    const int k = id.layer == 0 ? order[j] : j;
    out[i * stride + j] = q[i * dim + k] * signs(k);
  });
}

/// The first column of row i that a step keeps: F_ap is dropped.
template <class Integer>
__device__ Integer first_kept(Integer i, Integer passive) {
  return i < passive ? 0 : passive;
}

struct RowMeasure {
  double ratio;  ///< |kept row without its diagonal entry|² / F_ii².
  double scale;  ///< 1 / |kept row|.
};

/// Measures row i of F, whose entries lie `step` apart.
template <class T, class Integer>
__device__ RowMeasure measure_row(const T* row, Integer step, Integer i, Integer passive) {
  double rest = 0;
  for (Integer j = first_kept(i, passive); j < i; ++j) rest += abs2(row[j * step]);
  const double pivot = abs2(row[i * step]);
  return {rest / pivot, 1 / std::sqrt(rest + pivot)};
}

/// S = 1/2 sum log1p(ratio), or NaN if that is not finite.
__device__ inline double non_standardness(const double* ratios, Index dim) {
  Log1pSum sum;
  for (Index i = 0; i < dim; ++i) sum.add(ratios[i]);
  const double s = sum.total() / 2;
  return is_finite(s) ? s : kNaN;
}

/// Entry (i, j) of a Hermitian matrix, given entry (max(i, j), min(i, j)).
template <class T>
__device__ T mirror(T lower, Index i, Index j) {
  if (i == j) return real(lower);
  return i > j ? lower : conj(lower);
}

}  // namespace haarflow::gpu
