// 8 x 8 tiles in the registers of a warp, and their products on the tensor cores.
//
// The two values of a lane serve as two steps of an mma's inner index. A product can therefore be an operand of the
// next X Y^T, on either side, without moving between lanes.
#pragma once

#include "kernels/cuda/warp.cuh"

namespace haarflow::gpu::tensor {

inline constexpr int kSide = 8;
inline constexpr int kTileSize = kSide * kSide;

/// Lane 4 g + t holds entries (g, 2 t) and (g, 2 t + 1).
struct alignas(16) Fragment {
  double x[2];
};

__device__ __forceinline__ int tile_row() { return own_lane() / 4; }
__device__ __forceinline__ int tile_column(int e) { return own_lane() % 4 * 2 + e; }

/// The tile with entries entry(row, column, e), where e picks the lane's first or second value.
template <class Entry>
__device__ __forceinline__ Fragment make_tile(Entry entry) {
  return {{entry(tile_row(), tile_column(0), 0), entry(tile_row(), tile_column(1), 1)}};
}

__device__ __forceinline__ Fragment identity() {
  return make_tile([](int row, int column, int /*e*/) { return row == column ? 1.0 : 0.0; });
}

__device__ __forceinline__ Fragment without_diagonal(Fragment a) {
  return make_tile([&](int row, int column, int e) { return row == column ? 0.0 : a.x[e]; });
}

__device__ __forceinline__ Fragment scaled(Fragment a, double by) { return {{a.x[0] * by, a.x[1] * by}}; }

/// C += X Y^T.
__device__ __forceinline__ void add_product(Fragment& c, Fragment x, Fragment y) {
  mma_m8n8k4(c.x, x.x[0], y.x[0]);
  mma_m8n8k4(c.x, x.x[1], y.x[1]);
}

/// The same for two tiles with one Y, which on sm_90 takes no longer than one.
__device__ __forceinline__ void add_products(Fragment& c0, Fragment& c1, Fragment x0, Fragment x1, Fragment y) {
  mma_m16n8k8(c0.x, c1.x, {x0.x[0], x1.x[0], x0.x[1], x1.x[1]}, y.x);
}

/// C_i += X_i Y^T for each i below `end` that is not in [gap, gap_end), two at a time. The three must be constants
/// once the caller's loops are unrolled.
template <int kRows>
__device__ __forceinline__ void add_column(Fragment (&c)[kRows], const Fragment (&x)[kRows], Fragment y, int gap = 0,
                                           int gap_end = 0, int end = kRows) {
#pragma unroll
  for (int n = 0; n < kRows; n += 2) {
    const int first = n < gap ? n : n + gap_end - gap;
    const int second = n + 1 < gap ? n + 1 : n + 1 + gap_end - gap;
    if (second < end) {
      add_products(c[first], c[second], x[first], x[second], y);
    } else if (first < end) {
      add_product(c[first], x[first], y);
    }
  }
}

// The hardware's estimates are good to 20 bits, so one step of third order reaches the last bit. The library's
// division and rsqrt() add branches for subnormal numbers, which cannot occur here.

/// a / b.
__device__ __forceinline__ double quotient(double a, double b) {
  const double estimate = estimate_reciprocal(b);
  const double error = std::fma(-b, estimate, 1.0);
  const double rough = a * estimate;
  return std::fma(rough, std::fma(error, error, error), rough);
}

/// 1 / sqrt(a); NaN unless a is positive.
__device__ __forceinline__ double inverse_root(double a) {
  const double estimate = estimate_inverse_root(a);
  const double error = std::fma(-a * estimate, estimate, 1.0);
  return std::fma(estimate * error, std::fma(0.375, error, 0.5), estimate);
}

}  // namespace haarflow::gpu::tensor
