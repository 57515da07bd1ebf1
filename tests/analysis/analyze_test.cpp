#include "haarflow/analyze.hpp"

#include <gmock/gmock.h>

#include <numbers>

#include "haarflow/bounds.hpp"
#include "host/whitening/analysis.hpp"
#include "tests/analysis/support.hpp"
#include "tests/inputs/fixture.hpp"

namespace haarflow::test {
namespace {

class Analyze : public WithFiles {
 protected:
  Inputs data(const Rows& rows, const FileOptions& options = {}) {
    return Inputs::read_data(device, file(npy_of(rows)), options, monitor);
  }
  Analysis run(const Inputs& inputs, const AnalyzeOptions& options = {}) {
    return analyze(device, inputs, options, monitor);
  }

  Device device{{.backend = "cpu", .threads = 2}};
};

Inputs covariance(const std::vector<double>& values) {
  return Inputs::from_covariances(values, std::lround(std::sqrt(values.size())));
}

TEST_F(Analyze, SplitsSAsProposition1Does) {
  const Rows rows = in_units(correlated(3000, 5, 1), {3, 1e-4, 1, 200}, {0.5, -7, 0, 1e6});
  const Split expected = split_of(rows);
  const Analysis result = run(data(rows));
  EXPECT_EQ(result.samples, 3000);
  EXPECT_NEAR(result.s_mean / expected.mean, 1, 1e-13);
  EXPECT_NEAR(result.s_diagonal / expected.diagonal, 1, 1e-13);
  EXPECT_NEAR(result.s_correlation / expected.correlation, 1, 1e-13);
  EXPECT_NEAR(result.s_normalized / expected.normalized, 1, 1e-13);
  EXPECT_NEAR(result.s / expected.total(), 1, 1e-13);
  EXPECT_EQ(result.layers[0].s.median, result.s_correlation);
  EXPECT_EQ(run(data(rows), {.no_actnorm = true}).layers[0].s.median, result.s_normalized);
}

TEST_F(Analyze, DescribesTheInputAfterStandardizeAndNoise) {
  // Means 10 and 0, deviations 2 and 30, correlation 1: the covariance becomes [[1.25, 1], [1, 1.25]].
  const Analysis result = run(data({{12, 30}, {8, -30}}, {.standardize = true, .noise = 0.5}));
  EXPECT_DOUBLE_EQ(result.s_mean, 12.5);
  EXPECT_NEAR(result.s_diagonal, 0.25 - std::log(1.25), 1e-15);
  EXPECT_NEAR(result.s_correlation, -std::log(0.36) / 2, 1e-15);
  EXPECT_NEAR(result.condition, 9, 1e-13);
}

TEST_F(Analyze, KeepsItsDigitsNearTheIdentityAndFarFromIt) {
  constexpr double kDelta = 0x1p-30;
  const Analysis near = run(covariance({1 + kDelta, 1e-9, 1e-9, 1}));
  EXPECT_NEAR(near.s_diagonal / (kDelta * kDelta / 4 * (1 - 2 * kDelta / 3)), 1, 1e-14);
  EXPECT_NEAR(near.s_correlation / (1e-18 / (1 + kDelta) / 2), 1, 1e-14);
  // The eigenvalues are 1e20 and 0.75, to 1e-20.
  EXPECT_NEAR(run(covariance({1e20, 5e9, 5e9, 1})).condition / (1e20 / 0.75), 1, 1e-14);

  const Rows rows = correlated(100, 2, 2);
  const Rows tiny = in_units(rows, {1e-200, 1e-200});
  EXPECT_NEAR(run(data(tiny)).s_diagonal / split_of(tiny).diagonal, 1, 1e-14);
  const Analysis huge = run(data(in_units(rows, {1e200, 1e200})));
  EXPECT_EQ(huge.s, INFINITY);
  EXPECT_NEAR(huge.s_correlation, split_of(rows).correlation, 1e-14);
}

TEST_F(Analyze, GivesTheSameDepthInAnyUnits) {
  const Rows rows = correlated(2000, 8, 3);
  const Rows other = in_units(rows, {1e5, 1, 1e-5, 3}, {0, 1e4});
  const Analysis plain = run(data(rows));
  const Analysis changed = run(data(other));
  EXPECT_GT(plain.blocks.median, 3);
  EXPECT_EQ(changed.blocks.median, plain.blocks.median);
  EXPECT_EQ(changed.blocks.q95, plain.blocks.q95);
  ASSERT_EQ(changed.layers.size(), plain.layers.size());
  EXPECT_NEAR(changed.layers.back().s.mean / plain.layers.back().s.mean, 1, 1e-9);
  EXPECT_GT(run(data(other), {.no_actnorm = true}).blocks.median, plain.blocks.median);
}

TEST_F(Analyze, NeedsNextToNoBlocksForPureNoise) {
  double s = 0;
  for (unsigned seed = 0; seed < 20; ++seed) {
    const Analysis result = run(data(noise(1000, 20, seed)));
    EXPECT_EQ(result.s_floor, 0.115);
    EXPECT_EQ(result.target, 0.115);
    EXPECT_LE(result.blocks.q95.value(), 1);
    s += result.s / 20;
  }
  // 2n S is nearly chi-squared with 230 degrees of freedom, so this mean has a standard error of 0.0024.
  EXPECT_NEAR(s, 0.115, 0.008);
}

TEST_F(Analyze, CountsAndSummarisesTheTrajectoriesOfASweepThatNoneLeaves) {
  const Inputs inputs = data(correlated(500, 6, 4));
  const Analysis result = run(inputs, {.rotations = 40, .active = 2, .no_actnorm = true, .seed = 7});
  const Index last = std::ssize(result.layers) - 1;
  const SweepResult whole = sweep(device, inputs, {.layers = last, .rotations = 40, .active = 2, .stop = 0, .seed = 7});
  const double gamma = bounds(device, inputs, {.active = 2}).front().gamma;
  std::vector<int> arrived;
  for (Index layer = 0; layer <= last; ++layer) {
    std::vector<double> s(40);
    for (Index r = 0; r < 40; ++r) s[r] = whole.trajectories.values[r * (last + 1) + layer];
    arrived.push_back(std::ranges::count_if(s, [&](double value) { return value <= result.target; }));
    const DepthStatistics& row = result.layers[layer];
    const Summary& expected = whole.layers[layer].s;
    EXPECT_THAT(row, ::testing::FieldsAre(40,
                                          ::testing::FieldsAre(::testing::DoubleNear(expected.mean, 1e-14),
                                                               expected.q25, expected.median, expected.q75),
                                          std::ranges::min(s), std::ranges::max(s), arrived.back() / 40.0,
                                          ::testing::DoubleNear(std::pow(gamma, layer) * result.s_normalized, 1e-13)));
    EXPECT_LE(row.s.mean, row.theorem3);
  }
  const auto first_with = [&](int count) { return std::ranges::lower_bound(arrived, count) - arrived.begin(); };
  EXPECT_EQ(result.blocks.fewest, first_with(1));
  EXPECT_EQ(result.blocks.median, first_with(20));
  EXPECT_EQ(result.blocks.q95, first_with(38));
  EXPECT_EQ(last, first_with(40));
  EXPECT_LT(result.layers[last - 1].s_min, result.target / 100);  // So the early ones did have to go on.

  const Analysis cut =
      run(inputs, {.rotations = 40, .layers = *result.blocks.median, .active = 2, .no_actnorm = true, .seed = 7});
  EXPECT_EQ(cut.blocks.median, result.blocks.median);
  EXPECT_EQ(cut.blocks.q95, std::nullopt);
}

TEST_F(Analyze, TakesASpectrumWithoutAnActNorm) {
  const Inputs inputs = Inputs::from_spectra(std::vector{1.0, 4.0}, 2);
  const Analysis result = run(inputs);
  EXPECT_TRUE(warned({"no columns", "--no-actnorm"}));
  EXPECT_FALSE(result.actnorm);
  EXPECT_EQ(result.samples, std::nullopt);
  EXPECT_TRUE(std::isnan(result.s_floor));
  EXPECT_EQ(result.target, 0.01);
  EXPECT_DOUBLE_EQ(result.condition, 4);
  EXPECT_DOUBLE_EQ(result.s, (3 - std::log(4)) / 2);
  EXPECT_EQ(result.blocks.q95, 1);
  // gamma = 0.197497 / 0.223144, and log(22.3144) / -log gamma = 25.4.
  EXPECT_DOUBLE_EQ(result.blocks.guaranteed_log10, std::log10(26));
  EXPECT_TRUE(std::isnan(run(inputs, {.group = Group::kPermutation, .no_actnorm = true}).blocks.guaranteed_log10));

  for (const Index dim : {256, 257}) {
    const Analysis flat = run(Inputs::from_spectra(std::vector<double>(dim, 3), dim), {.no_actnorm = true});
    EXPECT_EQ(flat.rotations, dim == 256 ? 32 : 4);
    EXPECT_THAT(flat.blocks, ::testing::FieldsAre(0, 0, 0, 0));
    EXPECT_THAT(flat.layers, ::testing::ElementsAre(::testing::Field(&DepthStatistics::theorem3, 0)));
  }
}

TEST_F(Analyze, WarnsOfALowTargetAndRefusesWhatItCannotAnswer) {
  const Inputs inputs = data(correlated(100, 4, 5));
  run(inputs, {.target = 0.06});
  EXPECT_TRUE(warned({"below 0.07", "100 samples of pure noise"}));
  run(covariance({2, 1, 1, 2}), {.target = 0.005});
  EXPECT_TRUE(warned({"below the 0.01 nats of auto"}));
  for (const double target : {0.0, -1.0, 1e-25, kNaN, HUGE_VAL}) {
    EXPECT_TRUE(refuses([&] { run(inputs, {.target = target}); }, {"--target"}));
  }
  EXPECT_TRUE(refuses([&] { run(inputs, {.rotations = 0}); }, {"--rotations"}));
  EXPECT_TRUE(refuses([&] { run(inputs, {.rotations = 1'000'000'000'000}); }, {"memory", "--rotations"}));
  EXPECT_TRUE(refuses([&] { run(inputs, {.active = 4}); }, {"--active"}));
  EXPECT_TRUE(refuses([&] { run(Inputs::families()); }, {"one input", "640", "--vary 1"}));
  EXPECT_TRUE(refuses([&] { run(Inputs::read_spectra(file("1 2\n3 4\n"))); }, {"2 spectra", "--data"}));
}

TEST(Depths, LeavesOutATrajectoryThatBrokeDownAndKeepsOneThatStopped) {
  const Depths depths({{1, 3, 4}, false, {8, 0, kNaN, kNaN, 8, 5, kNaN, kNaN, 8, 4, 2, 1}}, /*stop=*/0.5, /*target=*/2);
  EXPECT_EQ(depths.last_layer(), 2);
  EXPECT_TRUE(depths.has_gaps());
  EXPECT_EQ(depths.first_to_arrive(), 0);
  EXPECT_EQ(depths.blocks_for(50), 2);
  EXPECT_EQ(depths.blocks_for(95), std::nullopt);
  EXPECT_THAT(depths.statistics(2), ::testing::FieldsAre(2, ::testing::FieldsAre(1, 0.5, 1, 1.5), 0, 2, 2.0 / 3, 0));
}

TEST(Depths, CountsTheGuaranteeWhereGammaRoundsToOne) {
  for (const double exponent : {15.0, 17.0, 1787.0}) {
    EXPECT_NEAR(guaranteed_log10(std::exp(10), 1, -exponent * std::numbers::ln10), exponent + 1, 1e-12);
  }
}

}  // namespace
}  // namespace haarflow::test
