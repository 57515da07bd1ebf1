// What Householder's reductions share: the scaling that keeps squares in range, and the reflector.
#pragma once

#include "kernels/cuda/warp.cuh"

namespace haarflow::gpu {

inline constexpr double kInfinite = std::numeric_limits<double>::infinity();

/// The larger part's size, and infinity for NaN, so that a maximum does not lose it.
__device__ inline double largest_part(double a) { return is_finite(a) ? std::fabs(a) : kInfinite; }
__device__ inline double largest_part(Complex a) { return std::fmax(largest_part(a.re), largest_part(a.im)); }

/// A power of 2 near the largest largest_part() in a matrix, whose reciprocal is exact too. NaN for infinity.
__device__ inline double scale_for(double largest) {
  constexpr double kSmallestNormal = 0x1p-1022;
  return largest < kInfinite ? std::ldexp(1.0, std::ilogb(std::fmax(largest, kSmallestNormal))) : kNaN;
}

/// sum + a b, in an order that takes only fused multiply-adds.
__device__ inline double add_product(double sum, double a, double b) { return sum + a * b; }
__device__ inline Complex add_product(Complex sum, Complex a, Complex b) {
  return {sum.re + a.re * b.re - a.im * b.im, sum.im + a.re * b.im + a.im * b.re};
}

/// I - weight v v* takes x to a multiple of its first axis, where v is x with `head` for its first entry.
template <class T>
struct Reflector {
  /// From the first entry of x and |x|², in a matrix whose entries are of order 1.
  __device__ Reflector(T first, double squares) : head(first) {
    constexpr double kNegligibleSquares = 1e-200;
    if (!(squares > kNegligibleSquares)) return;
    const double length = std::sqrt(squares);
    double size = 0;
    if constexpr (kIsComplex<T>) {
      constexpr double kNoPhaseBelow = 1e-140;  // Its square has lost digits, and it is nothing beside the length.
      size = std::sqrt(abs2(first));
      head = size > kNoPhaseBelow ? first * (1 + length / size) : T(length);
    } else {
      size = std::fabs(first);
      head = first + std::copysign(length, first);
    }
    weight = 1 / (squares + length * size);
  }

  T head;
  double weight = 0;
};

}  // namespace haarflow::gpu
