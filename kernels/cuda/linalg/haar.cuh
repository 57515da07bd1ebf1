// The random matrices of kernels/common/random.hpp, drawn on the card.
#pragma once

#include "haarflow/group.hpp"
#include "kernels/cuda/linalg/haar.hpp"
#include "kernels/cuda/linalg/householder.cuh"
#include "kernels/cuda/philox.cuh"

namespace haarflow::gpu {

/// Writes the entries of a Gaussian matrix that its Philox block `element` gives. Rows are `stride` apart.
template <class T>
__device__ void draw_normals(std::uint64_t seed, StreamId id, int element, int dim, T* matrix, Index stride) {
  const uint4 words = philox_block(counter_of(Purpose::kRotation, id, element), seed);
  const double radius = std::sqrt(-2 * std::log(uniform(words.x, words.y)));
  double sine = 0;
  double cosine = 0;
  sincospi(2 * uniform(words.z, words.w), &sine, &cosine);

  const auto per_row = static_cast<int>(blocks_per_row<T>(dim));
  T* row = matrix + element / per_row * stride;
  const int k = element % per_row;
  if constexpr (kIsComplex<T>) {
    row[k] = {radius * sine, radius * cosine};
  } else {
    row[2 * k] = radius * sine;
    if (2 * k + 1 < dim) row[2 * k + 1] = radius * cosine;
  }
}

/// The block writes a matrix whose rows are `stride` apart.
template <class T>
__device__ void arrange(Arrangement arrangement, const T* matrix, int stride, T* out) {
#pragma unroll 4
  for (int n = own_row(); n < arrangement.size; n += static_cast<int>(blockDim.x)) {
    const int source = __ldg(arrangement.sources + n);
    out[n] = source >= 0 ? matrix[(source >> 8) * stride + (source & 255)] : T(source == Arrangement::kOne ? 1 : 0);
  }
}

/// Fills the tile with a Haar matrix of O(D), SO(D) or U(D). It ends with a barrier.
template <class T>
__device__ void draw_haar(Group group, std::uint64_t seed, StreamId id, Tile<T> q, Reflectors<T> reflectors) {
  const auto elements = static_cast<int>(q.dim * blocks_per_row<T>(q.dim));
  for (int element = own_row(); element < elements; element += static_cast<int>(blockDim.x)) {
    draw_normals(seed, id, element, q.dim, q.data, q.stride);
  }
  __syncthreads();
  factor_lq(q, reflectors);
  form_q(q, reflectors, group == Group::kSpecialOrthogonal);
}

/// Writes a permutation matrix whose rows are `stride` apart; `order` is shared scratch of `dim` entries. Fisher-Yates
/// is a chain of dim swaps, so one thread makes it. No barrier follows the writes.
template <class T>
__device__ void draw_permutation_matrix(std::uint64_t seed, StreamId id, int dim, int* order, T* matrix, Index stride) {
  if (threadIdx.x == 0) draw_permutation(seed, id, dim, order);
  __syncthreads();
  for_each_entry(dim, [&](int i, int j, int /*at*/) { matrix[i * stride + j] = order[i] == j ? 1 : 0; });
}

}  // namespace haarflow::gpu
