// The float functions of the couplings' formulas. On the host they have neither calls nor branches, so that a loop
// over a formula vectorises. There exp is within 2 ulp and tanh within 4, and both give NaN for NaN.
#pragma once

#include <cstdint>
#include <cstring>

#include "kernels/common/scalar.hpp"

namespace haarflow::math {

#ifdef __CUDA_ARCH__

HAARFLOW_HD float exp(float x) { return std::exp(x); }
HAARFLOW_HD float tanh(float x) { return std::tanh(x); }

#else

/// A sum with this is rounded to a whole number, which its last bits then hold.
inline constexpr float kRounder = 0x1.8p23F;

/// 2^n from n + kRounder, for n from -126 to 127.
HAARFLOW_HD float power_of_two(float rounded) {
  std::uint32_t bits = 0;
  std::memcpy(&bits, &rounded, sizeof bits);
  bits = (bits + 127) << 23;
  std::memcpy(&rounded, &bits, sizeof bits);
  return rounded;
}

/// e^x = 2^n (1 + rest), with a whole n, for |x| up to 128. The polynomial is that of Cephes.
struct Exponential {
  HAARFLOW_HD explicit Exponential(float x) : rounded(x * 1.44269504F + kRounder), n(rounded - kRounder) {
    const float r = (x - n * 0.693359375F) + n * 2.12194440e-4F;  // The first product is exact.
    const float square = r * r;
    const float low = r + square * (5.0000001201e-1F + 1.6666665459e-1F * r);
    const float high = (4.1665795894e-2F + 8.3334519073e-3F * r) + square * (1.3981999507e-3F + 1.9875691500e-4F * r);
    rest = low + square * square * high;
  }

  float rounded;
  float n;
  float rest;
};

/// The power of two comes in halves, so that the result may overflow or be denormal.
HAARFLOW_HD float exp(float x) {
  const Exponential e(x > 89 ? 89 : (x < -104 ? -104 : x));
  const float half = e.n / 2 + kRounder;
  return (1 + e.rest) * power_of_two(half) * power_of_two(e.rounded - (half - kRounder));
}

/// m / (m + 2), with m = e^(2 |x|) - 1 formed without cancellation.
HAARFLOW_HD float tanh(float x) {
  const float twice = 2 * std::abs(x);
  const Exponential e(twice > 20 ? 20 : twice);
  const float power = power_of_two(e.rounded);
  const float m = power * e.rest + (power - 1);
  return std::copysign(m / (m + 2), x);
}

#endif

}  // namespace haarflow::math
