// Which rows a training step takes, and their noise: pure functions of the seed and the step, so that a run needs no
// other state to go on. Checkpoints depend on these formulas.
#pragma once

#include "kernels/common/random.hpp"

namespace haarflow {

/// Entry `place` of a random permutation of 0 .. count - 1: a Feistel network on Philox, walked until it is in range.
HAARFLOW_HD Index shuffled(std::uint64_t seed, Purpose purpose, Index permutation, Index count, Index place) {
  constexpr int kRounds = 8;
  int bits = 2;
  while (Index{1} << 2 * bits < count) ++bits;
  const Index mask = (Index{1} << bits) - 1;
  do {
    for (int round = 0; round < kRounds; ++round) {
      const Index low = place & mask;
      const Words words = philox(counter_of(purpose, {round, permutation, low}, 0), seed);
      place = low << bits | (((place >> bits) + words.x) & mask);
    }
  } while (place >= count);
  return place;
}

/// An epoch is ceil(count / rows) steps through a new permutation; its last batch is filled up from its first rows.
HAARFLOW_HD Index training_row(std::uint64_t seed, Index count, Index rows, Index step, Index sample) {
  const Index steps = ceil_div(count, rows);
  return shuffled(seed, Purpose::kEpochOrder, step / steps, count, (step % steps * rows + sample) % count);
}

/// The Philox block behind features 4 `quad` to 4 `quad` + 3 of the noise with this number.
HAARFLOW_HD Words noise_counter(Purpose purpose, Index number, Index quad) {
  return counter_of(purpose, {0, number, 0}, quad);
}

struct NormalPair {
  float first;
  float second;
};

/// Two normals from words x and y of a block, and two more from z and w, as cuRAND's curand_normal4 forms them. A back
/// end may take its own logarithm, sine and cosine.
HAARFLOW_HD NormalPair normal_pair(std::uint32_t a, std::uint32_t b) {
  const float radius = std::sqrt(-2 * std::log(static_cast<float>(a) * 0x1p-32F + 0x1p-33F));
  const float angle = (static_cast<float>(b) * 0x1p-32F + 0x1p-33F) * 6.2831855F;
  return {radius * std::sin(angle), radius * std::cos(angle)};
}

}  // namespace haarflow
