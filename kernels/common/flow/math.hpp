// The float functions of the couplings' formulas. On the host they have neither calls nor branches, so that a loop
// over a formula vectorises. Each is within 2 ulp there, and gives NaN for NaN. The polynomials are those of Cephes.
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

/// e^x = 2^n e^r, with |r| <= log(2) / 2. The power comes in two halves, so that it may overflow or be denormal.
HAARFLOW_HD float exp(float x) {
  x = x > 89 ? 89 : x;
  x = x < -104 ? -104 : x;
  const float n = (x * 1.44269504F + kRounder) - kRounder;
  const float r = (x - n * 0.693359375F) + n * 2.12194440e-4F;
  const float square = r * r;
  const float series =
      (5.0000001201e-1F + 1.6666665459e-1F * r) +
      square * ((4.1665795894e-2F + 8.3334519073e-3F * r) + square * (1.3981999507e-3F + 1.9875691500e-4F * r));
  const float half = n / 2 + kRounder;
  return (1 + (r + square * series)) * power_of_two(half) * power_of_two(n - (half - kRounder) + kRounder);
}

HAARFLOW_HD float tanh(float x) {
  const float size = std::abs(x);
  const float z = x * x;
  const float series =
      (((-5.70498872745e-3F * z + 2.06390887954e-2F) * z - 5.37397155531e-2F) * z + 1.33314422036e-1F) * z -
      3.33332819422e-1F;
  const float near_zero = size + size * z * series;
  const float beyond = 1 - 2 / (exp(2 * size) + 1);
  return std::copysign(size < 0.625F ? near_zero : beyond, x);
}

#endif

}  // namespace haarflow::math
