// What both tensor-core kernels do outside their step, in plain loops. A team is a warp or a block, with a thread for
// each row of a side.
#pragma once

#include "kernels/cuda/whitening/tensor/advance.hpp"
#include "kernels/cuda/whitening/tensor/layout.cuh"

namespace haarflow::gpu::tensor {

struct OneWarp {
  __device__ static int rank() { return own_lane(); }
  __device__ static int size() { return kWarp; }
  __device__ static void sync() { __syncwarp(); }
};

struct OneBlock {
  __device__ static int rank() { return static_cast<int>(threadIdx.x); }
  __device__ static int size() { return static_cast<int>(blockDim.x); }
  __device__ static void sync() { __syncthreads(); }
};

template <class T>
__device__ Sides sides_of(const LiveSet<T>& set) {
  return {static_cast<int>(set.dim), static_cast<int>(set.passive)};
}

/// Writes row i of the inverse adjoint of `from`, which has the other shape.
template <class T, Shape kFrom, Shape kTo>
__device__ void invert_adjoint(Triangle<T, kFrom> from, Triangle<T, kTo> to, int rows, int i) {
  constexpr int kStep = kFrom == kLower ? 1 : -1;
#pragma unroll 1
  for (int j = i; i < rows && j >= 0 && j < rows; j += kStep) {
    T sum = j == i ? 1 : 0;
#pragma unroll 1
    for (int k = i; k != j; k += kStep) sum -= conj(from(j, k)) * to(i, k);
    to(i, j) = sum / real(from(j, j));
  }
}

/// Calls visit(entry of L in shared memory, its place in the dense factor), for each entry of the two triangles.
template <class Team, class T, class Visit>
__device__ void for_each_kept(Factors<T> factors, Sides sides, Visit visit) {
  const int column = Team::rank();
#pragma unroll 2
  for (int row = 0; row < factors.rows(); ++row) {
    if (column <= row && sides.coordinate(0, row) >= 0)
      visit(factors.half(0).lower(row, column), row * sides.dim + column);
    if (column >= row && sides.coordinate(1, column) >= 0) {
      visit(factors.half(0).upper(row, column), sides.coordinate(1, row) * sides.dim + sides.coordinate(1, column));
    }
  }
}

/// Writes the two triangles of a dense L, and leaves its other entries as they are.
template <class Team, class T>
__device__ __noinline__ void write_factor(Factors<T> factors, Sides sides, T* dense) {
  for_each_kept<Team>(factors, sides, [&](T entry, int at) { dense[at] = entry; });
}

/// Builds both factors from a spectrum, or else from the two triangles of a dense factor. No barrier follows.
template <class Team, class T>
__device__ __noinline__ void build_factors(Factors<T> factors, Sides sides, const double* spectrum, const T* dense) {
  const Half<T> l = factors.half(0);
  const Half<T> dual = factors.half(1);
  const int i = Team::rank();
  for (int n = i; n < 4 * triangle_size(factors.tiles); n += Team::size()) l.lower.data()[n] = 0;
  Team::sync();
  if (i < factors.rows()) {
    const auto root = [&](int side) {
      const int coordinate = sides.coordinate(side, i);
      return spectrum != nullptr && coordinate >= 0 ? std::sqrt(spectrum[coordinate]) : 1;
    };
    dual.upper(i, i) = 1 / real(l.lower(i, i) = root(0));
    dual.lower(i, i) = 1 / real(l.upper(i, i) = root(1));
  }
  if (spectrum != nullptr) return;
  Team::sync();
  for_each_kept<Team>(factors, sides, [&](T& entry, int at) { entry = dense[at]; });
  Team::sync();
  invert_adjoint(l.lower, dual.upper, factors.rows(), i);
  invert_adjoint(l.upper, dual.lower, factors.rows(), i);
}

/// Notes a trajectory's factor and its S before the launch's step `layer`, if bounds are wanted.
template <class Team, class T>
__device__ __forceinline__ void record(const Launch<T>& args, Factors<T> factors, int layer, Index slot, double s) {
  if (args.history.s == nullptr || args.first_layer + layer == 0) return;
  const Index place = layer * args.set.chunk_size + slot;
  if (Team::rank() == 0) args.history.s[place] = s;
  write_factor<Team>(factors, sides_of(args.set), args.history.factors + place * args.set.dim * args.set.dim);
  Team::sync();
}

/// Sets a half's triangles to the F of G = F Q, and to F^-*, for where Cholesky is not to be trusted. Modified
/// Gram-Schmidt gives F as accurately as reflectors do. It destroys `g(row, column)`, and ends with a barrier.
template <class Team, class T, class Product>
__device__ void factor_carefully(Product g, Half<T> half, int rows) {
  const int i = Team::rank();
#pragma unroll 1
  for (int k = 0; k < rows; ++k) {
    Team::sync();
    if (i < k || i >= rows) continue;
    double squares = 0;
    T dot = 0;
    for (int column = 0; column < 2 * rows; ++column) {
      squares += abs2(g(k, column));
      dot += g(i, column) * conj(g(k, column));
    }
    half.lower(i, k) = (i == k ? T(squares) : dot) / std::sqrt(squares);
    const T along = dot / squares;
    for (int column = 0; i > k && column < 2 * rows; ++column) g(i, column) -= along * g(k, column);
  }
  Team::sync();
  invert_adjoint(half.lower, half.upper, rows, i);
  Team::sync();
}

}  // namespace haarflow::gpu::tensor
