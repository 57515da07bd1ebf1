// One side's half of a step, by one warp on the tensor cores: G = (rows of Q)(two triangles), F F^T = G G^T, and
// V = F^-T. F and V never leave the registers before they are scaled.
#pragma once

#include "kernels/common/non_standardness.hpp"
#include "kernels/cuda/whitening/tensor/layout.cuh"

namespace haarflow::gpu::tensor {

/// Cholesky's column operations take A to F and the identity to V, so the two are stacked: tile column j holds rows 0
/// to j of V, and then rows j and below of A or F.
template <int kTiles>
struct Stack {
  Fragment columns[kTiles][kTiles + 1];
  double pivots[kTiles];  ///< F_ii² of the lane's row in each tile row.

  __device__ __forceinline__ Fragment f(int i, int j) const { return columns[j][i + 1]; }
  __device__ __forceinline__ Fragment v(int i, int j) const { return columns[j][i]; }
};

/// A += G G^T, for the columns of G that one triangle gives. A tile column of G is used up as soon as it is made.
/// Tile (kTiles - 1, kTiles - 3) is summed transposed, in `mirrored`, which leaves every product a partner.
template <int kTiles, Shape kShape>
__device__ __forceinline__ void add_gram(PackedRows<kTiles> rows, Triangle<double, kShape> triangle, Stack<kTiles>& a,
                                         Fragment& mirrored) {
  Fragment g[kTiles][kTiles] = {};
#pragma unroll
  for (int n = 0; n < kTiles; ++n) {
    const int k = kShape == kLower ? kTiles - 1 - n : n;
    Fragment q[kTiles];
    rows.load_column(kShape == kLower ? k : kTiles + k, q);
#pragma unroll
    for (int j = 0; j < kTiles; ++j) {
      if (triangle.has(k, j)) add_column(g[j], q, triangle.tile(k, j).adjoint());
    }
  }
#pragma unroll
  for (int k = 0; k < kTiles; ++k) {
    Fragment shifted[kTiles + 1] = {};
#pragma unroll
    for (int i = 0; i < kTiles; ++i) shifted[i + 1] = g[k][i];
#pragma unroll
    for (int j = 0; j < kTiles; ++j) {
      if constexpr (kTiles >= 3) {
        if (j == kTiles - 1) {
          add_products(mirrored, a.columns[j][kTiles], g[k][j - 2], g[k][j], g[k][j]);
          continue;
        }
      }
      add_column(a.columns[j], shifted, g[k][j], 0, j + 1, j == kTiles - 3 ? kTiles : kTiles + 1);
    }
  }
}

template <int kTiles>
__device__ __forceinline__ void factor(Stack<kTiles>& a) {
#pragma unroll
  for (int k = 0; k < kTiles; ++k) {
    double root = 0;
    const Fragment inverse = invert_factor(a.f(k, k), a.pivots[k], root);
    a.columns[k][k] = identity();
    Fragment panel[kTiles + 1] = {};
    add_column(panel, a.columns[k], inverse);
    panel[k + 1] = as_triangle(panel[k + 1], a.pivots[k] * root);
#pragma unroll
    for (int i = 0; i <= kTiles; ++i) a.columns[k][i] = panel[i];
#pragma unroll
    for (int j = k + 1; j < kTiles; ++j) {
      const Fragment negated = {{-panel[j + 1].x[0], -panel[j + 1].x[1]}};
      add_column(a.columns[j], panel, negated, k + 1, j + 1);
    }
  }
}

/// log1p(t + x + t x) = log1p(t) + log1p(x), with the same bits in either order.
__device__ __forceinline__ double compound(double t, double x) { return std::fma(t, x, t + x); }

/// Takes the half step of side `kOwn`, unless Cholesky is not to be trusted (see kMaxInflation): then it changes
/// nothing and returns false. The new L on that side is F, or V on side 1, with rows of unit length. The lane's rows
/// are compounded into `growth`, whose log1p is their share of 2 S; a sound half cannot make it overflow.
template <int kOwn, int kTiles>
__device__ __forceinline__ bool take_half_step(PackedRows<kTiles> rows, Half<double> half, double& growth) {
  Stack<kTiles> a = {};
  Fragment mirrored = {};
  add_gram(rows, half.lower, a, mirrored);
  add_gram(rows, half.upper, a, mirrored);
  if constexpr (kTiles >= 3) add_product(a.columns[kTiles - 3][kTiles], identity(), mirrored);
  factor(a);

  // The inflation is the sum over i of |row i of F|² |row i of V|².
  double inflation = 0;
  double compounded = growth;
  double squares[kTiles];
#pragma unroll
  for (int i = 0; i < kTiles; ++i) {
    double sums[2] = {};  // Of the lane's part of the row: in F, and in V. That of the new L leaves out the diagonal.
#pragma unroll
    for (int j = 0; j < kTiles; ++j) {
#pragma unroll
      for (int which = 0; which < 2; ++which) {
        if (which == 0 ? j > i : j < i) continue;
        Fragment tile = which == 0 ? a.f(i, j) : a.v(i, j);
        if (j == i && which == kOwn) tile = without_diagonal(tile);
        sums[which] = std::fma(tile.x[0], tile.x[0], std::fma(tile.x[1], tile.x[1], sums[which]));
      }
    }
    const double rest = sum_over_lanes<4>(sums[kOwn]);
    compounded = compound(compounded, kOwn == 0 ? quotient(rest, a.pivots[i]) : rest * a.pivots[i]);
    squares[i] = rest + (kOwn == 0 ? a.pivots[i] : quotient(1.0, a.pivots[i]));
    inflation = std::fma(squares[i], sums[1 - kOwn], inflation);
  }
  const bool surely_sound = __all_sync(kAllLanes, inflation <= kMaxInflation / kWarp) != 0;
  if (!surely_sound && !(sum_over_lanes(inflation) <= kMaxInflation)) return false;
  growth = compounded;

  __syncwarp();
#pragma unroll
  for (int i = 0; i < kTiles; ++i) {
    const double shrink = inverse_root(squares[i]);
    const double stretch = squares[i] * shrink;
#pragma unroll
    for (int j = 0; j < kTiles; ++j) {
      if (j <= i) half.lower.tile(i, j).store(scaled(a.f(i, j), kOwn == 0 ? shrink : stretch));
      if (j >= i) half.upper.tile(i, j).store(scaled(a.v(i, j), kOwn == 0 ? stretch : shrink));
    }
  }
  return true;
}

}  // namespace haarflow::gpu::tensor
