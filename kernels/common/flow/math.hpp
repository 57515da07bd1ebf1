// The functions of the couplings' formulas. A formula is a template on its `Real`: float, or on the CPU a vector of
// floats that has the same functions. So a formula has no branches, only select().
//
// On the host exp and log are within 2 ulp and tanh within 4, and each gives NaN for NaN.
#pragma once

#include <cstdint>
#include <cstring>

#include "kernels/common/scalar.hpp"

namespace haarflow::math {

inline constexpr float kInfinity = std::numeric_limits<float>::infinity();
inline constexpr float kNotANumber = std::numeric_limits<float>::quiet_NaN();

HAARFLOW_HD float select(bool condition, float yes, float no) { return condition ? yes : no; }
HAARFLOW_HD bool all(bool condition) { return condition; }
HAARFLOW_HD float abs(float x) { return std::abs(x); }
HAARFLOW_HD float sqrt(float x) { return std::sqrt(x); }
HAARFLOW_HD float copysign(float size, float sign) { return std::copysign(size, sign); }

/// These three keep a NaN in x.
template <class Real, class Limit>
HAARFLOW_HD Real at_most(Real x, Limit most) {
  return select(x > most, most, x);
}
template <class Real, class Limit>
HAARFLOW_HD Real at_least(Real x, Limit least) {
  return select(x < least, least, x);
}
template <class Real>
HAARFLOW_HD Real clip(Real x, float least, float most) {
  return at_most(at_least(x, least), most);
}

#ifdef __CUDA_ARCH__

HAARFLOW_HD float exp(float x) { return std::exp(x); }
HAARFLOW_HD float exp_in_range(float x) { return std::exp(x); }
HAARFLOW_HD float log(float x) { return std::log(x); }
HAARFLOW_HD float tanh(float x) { return std::tanh(x); }

#else

/// A sum with this is rounded to a whole number, which its last bits then hold.
inline constexpr float kRounder = 0x1.8p23F;
inline constexpr std::int32_t kRootHalfBits = 0x3f3504f3;

/// 2^n from n + kRounder, for n from -126 to 127.
HAARFLOW_HD float power_of_two(float rounded) {
  std::uint32_t bits = 0;
  std::memcpy(&bits, &rounded, sizeof bits);
  bits = (bits + 127) << 23;
  std::memcpy(&rounded, &bits, sizeof bits);
  return rounded;
}

/// Returns the n of a positive, normal x = 2^n m, and leaves m in x, from the root of 1/2 to that of 2.
HAARFLOW_HD float take_exponent(float& x) {
  std::uint32_t bits = 0;
  std::memcpy(&bits, &x, sizeof bits);
  const std::int32_t n = static_cast<std::int32_t>(bits - kRootHalfBits) >> 23;
  bits -= static_cast<std::uint32_t>(n) << 23;
  std::memcpy(&x, &bits, sizeof bits);
  return static_cast<float>(n);
}

/// e^x = 2^n (1 + rest), with a whole n, for |x| up to 128. The polynomial is that of Cephes.
template <class Real>
struct Exponential {
  HAARFLOW_HD explicit Exponential(Real x) : rounded(x * 1.44269504F + kRounder), n(rounded - kRounder) {
    const Real r = (x - n * 0.693359375F) + n * 2.12194440e-4F;  // The first product is exact.
    const Real square = r * r;
    const Real low = r + square * (5.0000001201e-1F + 1.6666665459e-1F * r);
    const Real high = (4.1665795894e-2F + 8.3334519073e-3F * r) + square * (1.3981999507e-3F + 1.9875691500e-4F * r);
    rest = low + square * square * high;
  }

  Real rounded;
  Real n;
  Real rest;
};

/// The power of two comes in halves, so that the result may overflow or be denormal.
template <class Real>
HAARFLOW_HD Real exp_of(Real x) {
  const Exponential<Real> e(clip(x, -104, 89));
  const Real half = e.n * 0.5F + kRounder;
  return (1 + e.rest) * power_of_two(half) * power_of_two(e.rounded - (half - kRounder));
}

/// The same bits sooner, for |x| up to 86 or NaN.
template <class Real>
HAARFLOW_HD Real exp_in_range_of(Real x) {
  const Exponential<Real> e(x);
  return (1 + e.rest) * power_of_two(e.rounded);
}

/// For a positive, normal x. With x = 2^n (1 + f) and s = f / (2 + f), log(1 + f) = 2 atanh s = f - s (f - tail).
template <class Real>
HAARFLOW_HD Real log_of(Real x) {
  Real mantissa = x;
  const Real n = take_exponent(mantissa);
  const Real f = mantissa - 1;
  const Real s = f / (2 + f);
  const Real z = s * s;
  const Real tail = z * ((2.0F / 3 + z * (2.0F / 5)) + z * z * (2.0F / 7 + z * (2.0F / 9)));
  const Real value = n * 0.693359375F + (f - (s * (f - tail) + n * 2.12194440e-4F));
  return select(x > 0 && x < kInfinity, value, select(x == 0, -kInfinity, select(x < 0, kNotANumber, x)));
}

/// m / (m + 2), with m = e^(2 |x|) - 1 formed without cancellation.
template <class Real>
HAARFLOW_HD Real tanh_of(Real x) {
  const Exponential<Real> e(at_most(2 * abs(x), 20));
  const Real power = power_of_two(e.rounded);
  const Real m = power * e.rest + (power - 1);
  return copysign(m / (m + 2), x);
}

HAARFLOW_HD float exp(float x) { return exp_of(x); }
HAARFLOW_HD float exp_in_range(float x) { return exp_in_range_of(x); }
HAARFLOW_HD float log(float x) { return log_of(x); }
HAARFLOW_HD float tanh(float x) { return tanh_of(x); }

#endif

}  // namespace haarflow::math
