// A = L Q on a tile, with the diagonal of L real and not negative. Thread i owns row i, so no sum crosses threads.
//
// Reflector k is H_k = I - w v* v. With x the part of row k from the diagonal on, and s the phase of its first entry,
// v = x + s |x| e_k and w = 2 / |v|², so x H_k = -s |x| e_k. Moving -s from column k of L to row k of Q is the phase
// fix that makes the factors unique, and Q a Haar matrix when A is Gaussian.
#pragma once

#include "kernels/cuda/tile.cuh"

namespace haarflow::gpu {

template <class T>
struct Reflectors {
  static Index bytes(Index dim) { return dim * Index{sizeof(T) + 2 * sizeof(double)}; }

  __device__ Reflectors(SharedArrays& shared, int dim)
      : heads(shared.take<T>(dim)), weights(shared.take<double>(dim)), lengths(shared.take<double>(dim)) {}

  T* heads;         ///< The first entry of each v. The others stay in A, right of the diagonal.
  double* weights;  ///< w, or 0 where x is 0.
  double* lengths;  ///< |x|, the diagonal of L.
};

/// row = row H_k, where v is `head` and then the entries of `tail` after k.
template <class T>
__device__ void reflect(T* row, T head, const T* tail, double weight, int k, int dim) {
  T dot = row[k] * conj(head);
  for (int j = k + 1; j < dim; ++j) dot += row[j] * conj(tail[j]);
  dot = dot * weight;
  row[k] -= dot * head;
  for (int j = k + 1; j < dim; ++j) row[j] -= dot * tail[j];
}

/// Leaves L below the diagonal of `a` and in `reflectors.lengths`. It ends with a barrier.
template <class T>
__device__ void factor_lq(Tile<T> a, Reflectors<T> reflectors) {
  const int i = own_row();
  for (int k = 0; k < a.dim; ++k) {
    if (i >= k && i < a.dim) {
      // Every thread forms the reflector for itself: its reads are broadcasts, and it saves a barrier.
      const T* x = a.row(k);
      double squares = 0;
      for (int j = k; j < a.dim; ++j) squares += abs2(x[j]);
      const double length = std::sqrt(squares);
      const T sign = phase(x[k]);
      const T head = x[k] + sign * length;
      const double weight = length > 0 ? 1 / (length * (length + std::sqrt(abs2(x[k])))) : 0;
      if (i == k) {
        reflectors.heads[k] = head;
        reflectors.weights[k] = weight;
        reflectors.lengths[k] = length;
      } else {
        reflect(a.row(i), head, x, weight, k, a.dim);
        a(i, k) = a(i, k) * conj(-sign);
      }
    }
    __syncthreads();
  }
}

/// det Q for a real tile: each reflector gives -1, and each phase fix -s.
template <class T>
__device__ double determinant_of_q(const T* heads, const double* weights, int dim) {
  bool negative = false;
  for (int k = 0; k < dim; ++k) negative ^= (weights[k] > 0) != (real(heads[k]) >= 0);
  return negative ? -1 : 1;
}

/// Overwrites the result of factor_lq() with Q, whose row i is -s_i e_i H_i ... H_0. If `special`, row 0 of a real Q
/// is negated where that makes the determinant 1. It ends with a barrier.
template <class T>
__device__ void form_q(Tile<T> a, Reflectors<T> reflectors, bool special) {
  const int i = own_row();
  for (int k = a.dim - 1; k >= 0; --k) {
    const T head = reflectors.heads[k];
    if (i > k && i < a.dim) reflect(a.row(i), head, a.row(k), reflectors.weights[k], k, a.dim);
    __syncthreads();
    if (i != k) continue;
    // Nobody needs v any more, so row k becomes -s e_k H_k.
    T fix = -phase(head);
    if (special && k == 0) fix = fix * determinant_of_q(reflectors.heads, reflectors.weights, a.dim);
    const T along_v = -fix * conj(head) * reflectors.weights[k];
    for (int j = 0; j < k; ++j) a(k, j) = 0;
    a(k, k) = fix + along_v * head;
    for (int j = k + 1; j < a.dim; ++j) a(k, j) = along_v * a(k, j);
  }
  __syncthreads();
}

}  // namespace haarflow::gpu
