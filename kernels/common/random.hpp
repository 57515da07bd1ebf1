// Every random number is a pure function of the seed and a Philox counter. Stored results depend on this file: the
// counter's layout, the purposes' numbers and the formulas never change.
#pragma once

#include <cstdint>

#include "kernels/common/scalar.hpp"

namespace haarflow {

/// A Philox4x32 counter, or the four words that it gives.
struct Words {
  std::uint32_t x, y, z, w;
};

/// What a random number is for; at most 64 purposes.
enum class Purpose : std::uint32_t {
  kRotation = 0,
  kPermutation = 1,
  kUniformFamily = 2,
  kLogUniformFamily = 3,
  kWeights = 4,
  kEpochOrder = 5,
  kHeldOut = 6,
  kTrainingNoise = 7,
  kEvaluationNoise = 8,
  kLatents = 9,
  kStudySeed = 10,
  kBlackBoxNormal = 11,
  kBlackBoxRadius = 12,
  kMixtureSplit = 13,
  kMixtureRows = 14,
  kSigns = 15,
  kAngles = 16
};

/// Names one random matrix or vector. A shared rotation is that of input 0.
struct StreamId {
  Index layer;     ///< From 0, below 2^17.
  Index rotation;  ///< Below 2^47.
  Index input;     ///< Below 2^32.
};

inline constexpr std::uint32_t kPhiloxMultiplier0 = 0xD2511F53;
inline constexpr std::uint32_t kPhiloxMultiplier1 = 0xCD9E8D57;
inline constexpr std::uint32_t kPhiloxBump0 = 0x9E3779B9;
inline constexpr std::uint32_t kPhiloxBump1 = 0xBB67AE85;
inline constexpr int kPhiloxRounds = 10;

/// The counter of block `element` (below 2^26) of a stream. Consecutive elements differ by 1 in x.
HAARFLOW_HD Words counter_of(Purpose purpose, StreamId id, Index element) {
  return {static_cast<std::uint32_t>(purpose) << 26 | static_cast<std::uint32_t>(element),
          static_cast<std::uint32_t>(id.rotation >> 32) << 17 | static_cast<std::uint32_t>(id.layer),
          static_cast<std::uint32_t>(id.rotation), static_cast<std::uint32_t>(id.input)};
}

/// Philox4x32-10 (Salmon et al. 2011) with the seed's low and high halves as its key: the words of cuRAND's generator,
/// for builds without the toolkit.
HAARFLOW_HD Words philox(Words c, std::uint64_t seed) {
  auto key0 = static_cast<std::uint32_t>(seed);
  auto key1 = static_cast<std::uint32_t>(seed >> 32);
  for (int round = 0; round < kPhiloxRounds; ++round) {
    const std::uint64_t a = std::uint64_t{kPhiloxMultiplier0} * c.x;
    const std::uint64_t b = std::uint64_t{kPhiloxMultiplier1} * c.z;
    c = {static_cast<std::uint32_t>(b >> 32) ^ c.y ^ key0, static_cast<std::uint32_t>(b),
         static_cast<std::uint32_t>(a >> 32) ^ c.w ^ key1, static_cast<std::uint32_t>(a)};
    key0 += kPhiloxBump0;
    key1 += kPhiloxBump1;
  }
  return c;
}

/// A uniform number in (0, 1] from two words, as cuRAND forms it. A block's two normals are
/// sqrt(-2 log uniform(x, y)) times the sine, then the cosine, of 2 pi uniform(z, w).
HAARFLOW_HD double uniform(std::uint32_t low, std::uint32_t high) {
  return static_cast<double>(low ^ (std::uint64_t{high} << 21)) * 0x1p-53 + 0x1p-54;
}

/// Philox blocks in one row of the Gaussian matrix behind a rotation. Block `row * blocks_per_row + k` gives entries
/// 2k and 2k + 1 of a real row (the last is dropped if dim is odd), or the two parts of entry k of a complex one.
template <class T>
HAARFLOW_HD Index blocks_per_row(Index dim) {
  return ceil_div(dim * kParts<T>, 2);
}

/// Writes a uniform permutation of 0 .. dim - 1, by Fisher-Yates. Its matrix has Q[i][order[i]] = 1.
template <class Integer>
HAARFLOW_HD void draw_permutation(std::uint64_t seed, StreamId id, Index dim, Integer* order) {
  for (Index i = 0; i < dim; ++i) {
    const Words words = philox(counter_of(Purpose::kPermutation, id, i), seed);
    const auto j = static_cast<Index>((std::uint64_t{words.y} << 32 | words.x) % static_cast<std::uint64_t>(i + 1));
    if (j != i) order[i] = order[j];
    order[j] = static_cast<Integer>(i);
  }
}

/// A stream's random signs. Sign i is -1 if bit i of its Philox blocks is set, counting from the lowest bit of x.
class RandomSigns {
 public:
  HAARFLOW_HD RandomSigns(std::uint64_t seed, StreamId id) : seed_(seed), id_(id) {}

  HAARFLOW_HD double operator()(int i) {
    if (i >> 7 != block_) {
      block_ = i >> 7;
      const Words words = philox(counter_of(Purpose::kSigns, id_, block_), seed_);
      low_ = std::uint64_t{words.y} << 32 | words.x;
      high_ = std::uint64_t{words.w} << 32 | words.z;
    }
    return 1 - 2 * static_cast<int>(((i & 64) != 0 ? high_ : low_) >> (i & 63) & 1);
  }

 private:
  std::uint64_t seed_;
  StreamId id_;
  int block_ = -1;
  std::uint64_t low_ = 0;
  std::uint64_t high_ = 0;
};

/// The seed from which a layer's candidate is drawn, where the best of several is kept. That of the first is the run's.
HAARFLOW_HD std::uint64_t candidate_seed(std::uint64_t seed, Index candidate) {
  return seed + static_cast<std::uint64_t>(candidate) * 0x9E3779B97F4A7C15;
}

/// Numbers a batch of rotations: layer-major, then rotation, then input.
struct RotationRange {
  Index first_layer = 0;
  Index first = 0;      ///< The first rotation * inputs + input of each layer.
  Index per_layer = 1;  ///< Matrices in each layer.
  Index inputs = 1;     ///< 1 for shared rotations.

  HAARFLOW_HD StreamId id(Index item) const {
    const Index place = first + item % per_layer;
    return {first_layer + item / per_layer, place / inputs, place % inputs};
  }
};

}  // namespace haarflow
