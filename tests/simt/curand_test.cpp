// kernels/common/random.hpp restates cuRAND's generator for builds without the toolkit. This holds it to the original.
#include <cuda_runtime.h>
#include <curand_kernel.h>
#include <gtest/gtest.h>

#include <cmath>
#include <numbers>
#include <random>
#include <tuple>

#include "kernels/common/random.hpp"

namespace haarflow::simt {
namespace {

TEST(Curand, GivesTheWordsAndUniformsOfOurPhilox) {
  std::mt19937_64 random(1);
  for (int trial = 0; trial < 1000; ++trial) {
    const std::uint64_t seed = random();
    const std::uint64_t subsequence = random();
    const std::uint64_t block = random() >> 2;
    const Words ours = philox({static_cast<std::uint32_t>(block), static_cast<std::uint32_t>(block >> 32),
                               static_cast<std::uint32_t>(subsequence), static_cast<std::uint32_t>(subsequence >> 32)},
                              seed);
    curandStatePhilox4_32_10_t start;
    curand_init(seed, subsequence, 4 * block, &start);

    curandStatePhilox4_32_10_t state = start;
    const uint4 words = curand4(&state);
    ASSERT_EQ(std::tie(ours.x, ours.y, ours.z, ours.w), std::tie(words.x, words.y, words.z, words.w));

    state = start;
    const double2 uniforms = curand_uniform2_double(&state);
    ASSERT_EQ(uniform(ours.x, ours.y), uniforms.x);
    ASSERT_EQ(uniform(ours.z, ours.w), uniforms.y);

    state = start;
    const double2 normals = curand_normal2_double(&state);
    const double radius = std::sqrt(-2 * std::log(uniforms.x));
    ASSERT_NEAR(radius * std::sin(2 * std::numbers::pi * uniforms.y), normals.x, 1e-14);
    ASSERT_NEAR(radius * std::cos(2 * std::numbers::pi * uniforms.y), normals.y, 1e-14);
  }
}

}  // namespace
}  // namespace haarflow::simt
