// 8 x 8 tiles in the registers of a warp, and their products on the tensor cores.
//
// The two values of a lane serve as two steps of an mma's inner index. A product can therefore be an operand of the
// next X Y*, on either side, without moving between lanes. A complex tile is a pair of real ones to the mma.
#pragma once

#include "kernels/cuda/warp.cuh"

namespace haarflow::gpu::tensor {

inline constexpr int kSide = 8;
inline constexpr int kTileSize = kSide * kSide;

/// Lane 4 g + t holds entries (g, 2 t) and (g, 2 t + 1).
template <class T>
struct alignas(16) FragmentOf {
  T x[2];
};
using Fragment = FragmentOf<double>;

__device__ __forceinline__ int tile_row() { return own_lane() / 4; }
__device__ __forceinline__ int tile_column(int e) { return own_lane() % 4 * 2 + e; }

/// The tile with entries entry(row, column, e), where e picks the lane's first or second value.
template <class Entry>
__device__ __forceinline__ auto make_tile(Entry entry) {
  return FragmentOf<decltype(entry(0, 0, 0))>{
      {entry(tile_row(), tile_column(0), 0), entry(tile_row(), tile_column(1), 1)}};
}

template <class T = double>
__device__ __forceinline__ FragmentOf<T> identity() {
  return make_tile([](int row, int column, int /*e*/) { return T(row == column ? 1.0 : 0.0); });
}

template <class T>
__device__ __forceinline__ FragmentOf<T> without_diagonal(FragmentOf<T> a) {
  return make_tile([&](int row, int column, int e) { return row == column ? T(0) : a.x[e]; });
}

template <class T>
__device__ __forceinline__ FragmentOf<T> scaled(FragmentOf<T> a, double by) {
  return {{a.x[0] * by, a.x[1] * by}};
}

/// C += X Y^T.
__device__ __forceinline__ void add_product(Fragment& c, Fragment x, Fragment y) {
  mma_m8n8k4(c.x, x.x[0], y.x[0]);
  mma_m8n8k4(c.x, x.x[1], y.x[1]);
}

/// The same for two tiles with one Y, which on sm_90 takes no longer than one.
__device__ __forceinline__ void add_products(Fragment& c0, Fragment& c1, Fragment x0, Fragment x1, Fragment y) {
  mma_m16n8k8(c0.x, c1.x, {x0.x[0], x1.x[0], x0.x[1], x1.x[1]}, y.x);
}

/// C += X Y*.
__device__ __forceinline__ void add_product(FragmentOf<Complex>& c, FragmentOf<Complex> x, FragmentOf<Complex> y) {
  Fragment re = {{c.x[0].re, c.x[1].re}};
  Fragment im = {{c.x[0].im, c.x[1].im}};
  add_products(re, im, {{x.x[0].re, x.x[1].re}}, {{x.x[0].im, x.x[1].im}}, {{y.x[0].re, y.x[1].re}});
  add_products(re, im, {{x.x[0].im, x.x[1].im}}, {{-x.x[0].re, -x.x[1].re}}, {{y.x[0].im, y.x[1].im}});
  c = {{Complex(re.x[0], im.x[0]), Complex(re.x[1], im.x[1])}};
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

__device__ __forceinline__ Complex quotient(Complex a, double b) { return a * quotient(1.0, b); }

/// 1 / sqrt(a); NaN unless a is positive.
__device__ __forceinline__ double inverse_root(double a) {
  const double estimate = estimate_inverse_root(a);
  const double error = std::fma(-a * estimate, estimate, 1.0);
  return std::fma(estimate * error, std::fma(0.375, error, 0.5), estimate);
}

__device__ __forceinline__ double from_lane(double x, int lane, int width = kWarp) {
  return __shfl_sync(kAllLanes, x, lane, width);
}
__device__ __forceinline__ Complex from_lane(Complex x, int lane, int width = kWarp) {
  return {from_lane(x.re, lane, width), from_lane(x.im, lane, width)};
}

/// x - a b.
__device__ __forceinline__ double less_product(double x, double a, double b) { return std::fma(-a, b, x); }
__device__ __forceinline__ Complex less_product(Complex x, Complex a, Complex b) {
  return {std::fma(a.im, b.im, std::fma(-a.re, b.re, x.re)), std::fma(-a.im, b.re, std::fma(-a.re, b.im, x.im))};
}

/// Returns F^-1 of a Hermitian tile A = F F*, and sets the pivot of the lane's row, and its inverse root.
///
/// Row operations take A to diag(pivots) U and -I to -U^-*, with U unit upper triangular. The two share the
/// tile: a column that has been eliminated in the one starts to fill in the other.
template <class T>
__device__ __forceinline__ FragmentOf<T> invert_factor(FragmentOf<T> a, double& pivot, double& root) {
  const int row = tile_row();
#pragma unroll
  for (int k = 0; k + 1 < kSide; ++k) {
    const double diagonal = from_lane(real(a.x[k % 2]), 4 * k + k / 2);
    const T beside = from_lane(a.x[k % 2], k / 2, 4);
    const T multiplier = quotient(row > k ? beside : T(0), diagonal);
#pragma unroll
    for (T& x : a.x) x = less_product(x, multiplier, from_lane(x, 4 * k + own_lane() % 4));
    if (row > k && tile_column(k % 2) == k) a.x[k % 2] = multiplier;
  }
  pivot = from_lane(row % 2 == 0 ? real(a.x[0]) : real(a.x[1]), row / 2, 4);
  root = inverse_root(pivot);
  return scaled(make_tile([&](int i, int j, int e) { return j < i ? a.x[e] : T(j == i ? -1.0 : 0.0); }), -root);
}

/// A diagonal tile of F, from A F^-* and the diagonal entry of the lane's row.
template <class T>
__device__ __forceinline__ FragmentOf<T> as_triangle(FragmentOf<T> a, double diagonal) {
  return make_tile([&](int i, int j, int e) { return j < i ? a.x[e] : T(j == i ? diagonal : 0.0); });
}

}  // namespace haarflow::gpu::tensor
