// The host's branch-free float functions, and the mode in which Adam runs.
#include "kernels/common/flow/math.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <bit>

#include "kernels/cpu/flow/denormals.hpp"

namespace haarflow {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

/// The worst error in ulp over a million floats of every size and both signs, NaN among them.
double worst_error(float (*function)(float), double (*exact)(double)) {
  double worst = 0;
  for (std::uint64_t bits = 0; bits < std::uint64_t{1} << 32; bits += 4099) {
    const auto x = std::bit_cast<float>(static_cast<std::uint32_t>(bits));
    const float value = function(x);
    const double expected = exact(x);
    if (std::isnan(value) != std::isnan(expected)) return kInfinity;
    if (std::isnan(value) || value == static_cast<float>(expected)) continue;
    if (std::isinf(expected)) return kInfinity;
    worst = std::max(worst, std::abs(value - expected) / std::ldexp(1.0, std::max(std::ilogb(expected), -126) - 23));
  }
  return worst;
}

TEST(FlowMath, ExpIsWithinTwoUlp) {
  EXPECT_LT(worst_error(math::exp, [](double x) { return std::exp(x); }), 2);
  EXPECT_EQ(math::exp(0), 1);
  EXPECT_EQ(math::exp(kInfinity), kInfinity);
  EXPECT_EQ(math::exp(-kInfinity), 0);
}

TEST(FlowMath, ExpInRangeHasTheSameBits) {
  for (int k = -8600; k <= 8600; ++k) EXPECT_EQ(math::exp_in_range(k / 100.0F), math::exp(k / 100.0F)) << k;
  EXPECT_TRUE(std::isnan(math::exp_in_range(NAN)));
}

TEST(FlowMath, LogIsWithinTwoUlp) {
  const auto but_for_denormals = [](float x) { return x > 0 && !std::isnormal(x) ? std::log(x) : math::log(x); };
  EXPECT_LT(worst_error(but_for_denormals, [](double x) { return std::log(x); }), 2);
  EXPECT_EQ(math::log(1), 0);
  EXPECT_EQ(math::log(0), -kInfinity);
  EXPECT_EQ(math::log(kInfinity), kInfinity);
}

TEST(FlowMath, TanhIsWithinFourUlp) {
  EXPECT_LT(worst_error(math::tanh, [](double x) { return std::tanh(x); }), 4);
  EXPECT_EQ(math::tanh(0), 0);
  EXPECT_EQ(math::tanh(kInfinity), 1);
  EXPECT_EQ(math::tanh(-kInfinity), -1);
}

#ifdef __SSE__
TEST(FlushDenormals, LastsOnlyForItsScope) {
  const volatile float least = std::numeric_limits<float>::min();
  volatile float half = 1;
  {
    const cpu::FlushDenormals flush;
    half = least / 2;
  }
  EXPECT_EQ(half, 0);
  EXPECT_GT(least / 2, 0);
}
#endif

}  // namespace
}  // namespace haarflow
