// A tally's image, as it is saved and loaded.
#include "host/whitening/tally.hpp"

#include <gtest/gtest.h>

#include <random>

namespace haarflow::test {
namespace {

/// Takes five trajectories from `first` on through two layers, in which the last of them breaks down.
void add_chunk(Tally& tally, Index first) {
  const std::vector<double> before = {8, 4, 2, 8, 4};
  const std::vector<double> s = {4, 1, 1, 3, 2, 1, 0.5, 0.25, 2, kNaN};
  tally.add({{first, 5, 0, 2}, before, s, {}}, true);
}

TEST(TallySnapshot, KeepsTheFailuresAndNamesTheLowest) {
  ThreadPool pool(1);
  const TallyPlan plan = {.inputs = 3, .layers = 2};
  Tally late(pool, plan);
  add_chunk(late, 30);
  Tally early(pool, plan);
  add_chunk(early, 6);
  late.merge(Tally::load(pool, plan, early.save(), {0, 99}).value());
  std::string warning;
  const Monitor monitor = {{}, [&](const std::string& text) { warning = text; }};
  const SweepResult result = late.finish(kNaN, monitor);
  EXPECT_EQ(result.failed, 2);
  EXPECT_TRUE(warning.starts_with("2 of 10 trajectories broke down, the first at layer 2 of input 1, rotation 3"))
      << warning;

  // They are left out of S. Release 0.1 did not store where they broke down, so they can only count as 0.
  Tally one(pool, plan);
  add_chunk(one, 6);
  TallySnapshot image = one.save();
  const double mean = Tally::load(pool, plan, image, {0, 99}).value().finish(kNaN, {}).layers[2].s.mean;
  EXPECT_EQ(result.layers[2].s.mean, mean);
  image.failures.clear();
  EXPECT_NEAR(Tally::load(pool, plan, image, {0, 99}).value().finish(kNaN, monitor).layers[2].s.mean, 0.8 * mean,
              1e-15);
  EXPECT_TRUE(warning.starts_with("the release that began this run did not store where 1 of them")) << warning;
}

TEST(TallySnapshot, WithAnyNumberChangedIsRefusedOrStillAddsUp) {
  ThreadPool pool(1);
  std::mt19937 random(2);
  for (const bool exact : {true, false}) {
    const TallyPlan plan = {.inputs = 3, .layers = 2, .exact = exact};
    Tally tally(pool, plan);
    add_chunk(tally, 0);
    const TallySnapshot good = tally.save();
    int refused = 0;
    const auto change = [&](TallySnapshot& image, auto& array) {
      if (array.empty()) return;
      const auto kept = array;
      using T = std::decay_t<decltype(array[0])>;
      const std::array<T, 5> odd = {-1, 7, std::numeric_limits<T>::max(), std::numeric_limits<T>::lowest(),
                                    std::numeric_limits<T>::quiet_NaN()};
      array[random() % std::min<std::size_t>(array.size(), 80)] = odd[random() % odd.size()];
      if (random() % 8 == 0) array.pop_back();
      if (std::optional<Tally> loaded = Tally::load(pool, plan, image, {0, 9})) {
        const SweepResult result = loaded->finish(kNaN, {});
        EXPECT_EQ(result.layers[0].count, 5);
        EXPECT_EQ(result.layers[1].count + result.layers[2].count, 9);
      } else {
        ++refused;
      }
      array = kept;
    };
    TallySnapshot image = good;
    for (int trial = 0; trial < 100; ++trial) {
      TallySnapshot::each(image, [&](const char*, auto& array, Index) { change(image, array); });
      change(image, image.values);
    }
    EXPECT_GT(refused, 200);
  }
}

TEST(Tally, IsTornOnlyByAChunkThatIsTooLongToHoldBack) {
  constexpr Index kCount = 1 << 14;
  constexpr Index kLayers = 64;
  ThreadPool pool(1);
  const TallyPlan plan = {.inputs = 1, .layers = 18 * kLayers};
  Tally tally(pool, plan);
  const std::vector<double> s(kCount * kLayers, 1);
  for (Index window = 0; window < 18; ++window) {
    tally.add({{0, kCount, window * kLayers, (window + 1) * kLayers}, std::span(s).first(kCount), s, {}}, window == 17);
    EXPECT_EQ(tally.is_torn(), window == 16) << window;
    EXPECT_EQ(tally.steps() + tally.open_steps(), (window + 1) * kCount * kLayers);
  }
  EXPECT_EQ(tally.done().size(), kCount);
}

}  // namespace
}  // namespace haarflow::test
