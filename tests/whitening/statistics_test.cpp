#include "host/whitening/tally.hpp"

#include <algorithm>
#include <numeric>
#include <random>

#include "haarflow/error.hpp"
#include "host/whitening/plan.hpp"
#include "tests/support/compare.hpp"

namespace haarflow::testing {
namespace {

using Kind = Distribution::Kind;

std::vector<double> sorted_quartiles(std::vector<double> values) {
  std::ranges::sort(values);
  std::vector<double> out;
  for (const double share : {0.25, 0.5, 0.75}) {
    const double place = share * static_cast<double>(values.size() - 1);
    out.push_back(std::lerp(values[static_cast<Index>(place)], values[static_cast<Index>(std::ceil(place))],
                            place - std::floor(place)));
  }
  return out;
}

/// Through two distributions that are merged.
std::vector<double> quartiles(Kind kind, const std::vector<double>& values) {
  Distribution parts[] = {Distribution(kind), Distribution(kind)};
  for (std::size_t i = 0; i < values.size(); ++i) parts[i % 3 == 0].add(values[i]);
  parts[0].merge(parts[1]);
  const auto out = parts[0].quartiles();
  return {out.begin(), out.end()};
}

TEST(Distribution, FollowsNumpysRuleOrStaysWithinItsBins) {
  EXPECT_TRUE(same(quartiles(Kind::kExact, {4, 1, 3, 2}), {1.75, 2.5, 3.25}));
  EXPECT_TRUE(same(quartiles(Kind::kExact, {}), {NAN, NAN, NAN}));
  std::mt19937_64 random(1);
  for (const Index count : {1, 2, 3, 4, 5, 6, 7, 8, 1001}) {
    std::vector<double> ratios(count);
    std::vector<double> s(count);
    for (double& value : ratios) value = std::uniform_real_distribution(0.0, 1.0)(random);
    for (double& value : s)
      value = random() % 3 == 0 ? 0 : std::exp(std::uniform_real_distribution(-70.0, 12.0)(random));
    EXPECT_TRUE(all_close(quartiles(Kind::kExact, s), sorted_quartiles(s), {.relative = 1e-15}));
    EXPECT_TRUE(all_close(quartiles(Kind::kLogarithmic, s), sorted_quartiles(s), {.relative = 4.9e-4}));
    EXPECT_TRUE(all_close(quartiles(Kind::kLinear, ratios), sorted_quartiles(ratios), {.absolute = 3.1e-5}));
  }
}

TEST(Distribution, CountsPastThirtyTwoBits) {
  Distribution many(Kind::kLinear);
  for (const double value : {0.1, 0.3, 0.3, 0.5, 0.5, 0.7, 0.7, 0.9}) many.add(value);
  many.add(0.5);
  for (int doubling = 0; doubling < 40; ++doubling) {
    Distribution copy(Kind::kLinear);
    copy.merge(many);
    many.merge(copy);
  }
  const auto [q25, median, q75] = many.quartiles();
  EXPECT_TRUE(all_close<double>({q25, median, q75}, {0.3, 0.5, 0.7}, {.absolute = 3.1e-5}));
}

// Three inputs and four rotations, of which the third has no live trajectory.
const std::vector<double> kBefore = {1, 2, 4, 1, 2, 4, 1, 2, 4, 1, 2, 4};
const std::vector<double> kAfter = {0.5, 0.8, 1.2, 0.6, NAN, 3.2, NAN, NAN, NAN, 0.1, NAN, NAN};

std::vector<double> summary_of(const LayerStatistics& layer) {
  return {static_cast<double>(layer.count),
          layer.s.mean,
          layer.s.median,
          layer.ratio.mean,
          layer.ratio.median,
          layer.ratio_se};
}

TEST(LayerAccumulator, TakesTheStandardErrorFromTheRotations) {
  // The ratios are (0.5, 0.4, 0.3), (0.6, 0.8) and (0.1), with mean 0.45.
  const double shared = std::sqrt(3.0 / 2 * (0.15 * 0.15 + 0.5 * 0.5 + 0.35 * 0.35)) / 6;
  const double usual = std::sqrt((2 * 0.0025 + 2 * 0.0225 + 2 * 0.1225) / 5 / 6);
  for (const auto& [cluster, se] : {std::pair{3, shared}, {1, usual}}) {
    LayerAccumulator accumulator(3, cluster, true);
    accumulator.add(0, kAfter, kBefore, {}, {0, 9});
    const LayerStatistics layer = accumulator.finish([&](Index input) { return accumulator.count_of(input); });
    EXPECT_TRUE(all_close(summary_of(layer), {6, 6.4 / 6, 0.7, 0.45, 0.45, se}, {.relative = 1e-14}));
    const std::vector<InputStatistics>& in = layer.inputs;
    EXPECT_TRUE(all_close<double>({in[0].s_mean, in[0].s_se, in[1].s_mean, in[1].s_se, in[2].s_mean, in[2].s_se},
                                  {0.4, std::sqrt(0.07 / 3), 0.8, NAN, 2.2, 1}, {.relative = 1e-14}));
  }
}

TEST(LayerAccumulator, MergesAtEveryCutWithIndicesPastThirtyTwoBits) {
  constexpr Index kFirst = Index{3} << 40;
  const Index count = std::ssize(kAfter);
  const auto part = [](Index first, Index end) {
    LayerAccumulator accumulator(3, 3, false);
    accumulator.add(kFirst + first, std::span(kAfter).subspan(first, end - first),
                    std::span(kBefore).subspan(first, end - first), {}, {kFirst + first, kFirst + end});
    return accumulator;
  };
  Ranges all;
  all.add({kFirst, kFirst + count});
  for (Index early = 0; early <= count; ++early) {
    for (Index late = early; late <= count; ++late) {
      LayerAccumulator merged = part(late, count);
      merged.merge(part(0, early));
      merged.merge(part(early, late));
      merged.settle(all);
      const auto four = [](Index /*input*/) { return 4; };
      EXPECT_TRUE(
          all_close(summary_of(merged.finish(four)), summary_of(part(0, count).finish(four)), {.relative = 1e-14}));
    }
  }
}

TEST(SweepStatistics, StandardErrorsMatchTheScatterBetweenSeeds) {
  constexpr int kSeeds = 200;
  Device device({.backend = "cpu"});
  const Inputs inputs = Inputs::families({.dim = 6, .vary = 8});
  RunningMean means;
  double variance = 0;
  for (std::uint64_t seed = 0; seed < kSeeds; ++seed) {
    const LayerStatistics layer = sweep(device, inputs, {.layers = 1, .rotations = 16, .seed = seed}).layers[1];
    means.add(layer.ratio.mean);
    variance += layer.ratio_se * layer.ratio_se / kSeeds;
  }
  EXPECT_NEAR(std::sqrt(means.squares / (kSeeds - 1) / variance), 1, 0.2);  // Four standard errors.
}

/// Every statistic of S, from the kept trajectories with 0 for those that have stopped.
void expect_s_over_all(const SweepResult& result, double quartile_tolerance) {
  const auto& [shape, is_complex, values] = result.trajectories;
  for (Index layer = 0; layer < shape[2]; ++layer) {
    SCOPED_TRACE(layer);
    std::vector<double> all;
    for (Index at = layer; at < std::ssize(values); at += shape[2])
      all.push_back(std::isnan(values[at]) ? 0 : values[at]);
    const auto mean_of = [](std::span<const double> s) {
      return static_cast<double>(std::accumulate(s.begin(), s.end(), 0.0L) / std::ssize(s));
    };
    const LayerStatistics& row = result.layers[layer];
    EXPECT_TRUE(all_close<double>({row.s.mean}, {mean_of(all)}, {.relative = 1e-12}));
    EXPECT_TRUE(all_close({row.s.q25, row.s.median, row.s.q75}, sorted_quartiles(all), {quartile_tolerance}));
    for (Index input = 0; input < std::ssize(row.inputs); ++input) {
      const std::span own = std::span(all).subspan(input * shape[1], shape[1]);
      const double mean = mean_of(own);
      for (double& s : own) s = abs2(s - mean);
      const double error = std::sqrt(mean_of(own) / static_cast<double>(shape[1] - 1));
      EXPECT_TRUE(
          all_close<double>({row.inputs[input].s_mean, row.inputs[input].s_se}, {mean, error}, {1e-10, 1e-15 * mean}));
    }
  }
}

TEST(SweepStatistics, OfSAreOverAllTrajectoriesAndWithinTheStopOfThoseWithout) {
  Device device({.backend = "cpu"});
  const Inputs inputs = Inputs::families({.family = {"log-uniform"}, .dim = 4, .vary = 2});
  for (const Index rotations : {Index{1000}, kExactTrajectories / 2 + 1}) {
    SweepOptions options = {.layers = 24, .rotations = rotations, .no_bounds = true};
    const SweepResult whole = sweep(device, inputs, options);
    options.stop = 1e-4;
    const SweepResult stopped = sweep(device, inputs, options);
    ASSERT_GT(whole.layers[16].count, rotations);
    ASSERT_EQ(stopped.layers[24].count, 0);
    for (const SweepResult* result : {&whole, &stopped}) expect_s_over_all(*result, rotations > 1000 ? 1e-3 : 1e-15);
    for (Index layer = 1; layer <= 24; ++layer) {
      EXPECT_LT(whole.layers[layer].s.mean, whole.layers[layer - 1].s.mean);
      EXPECT_NEAR(stopped.layers[layer].s.mean, whole.layers[layer].s.mean, 1e-4);
    }
  }
}

TEST(SweepPlan, KeepsTrajectoriesByTheirBytes) {
  const Inputs inputs = Inputs::from_spectra(std::vector{1.0, 2.0}, 2);
  const auto keeps = [&](const SweepOptions& options, Shard shard = {}) {
    return SweepPlan(inputs, options, shard).trajectories_layout().has_value();
  };
  EXPECT_TRUE(keeps({.layers = 32, .rotations = 1 << 18}));
  EXPECT_TRUE(keeps({.layers = 1, .rotations = 1 << 20}));
  EXPECT_FALSE(keeps({.layers = 32, .rotations = (1 << 18) + 1}, {0, 2}));
  EXPECT_FALSE(keeps({.layers = 3200, .rotations = 20480}));
  EXPECT_TRUE(keeps({.layers = 3200, .rotations = 20480, .keep_trajectories = true}));
}

TEST(SweepStatistics, SwitchToHistogramsJustPastTheLimit) {
  Device device({.backend = "cpu"});
  const Inputs inputs = Inputs::from_spectra(std::vector{1.0, 2.0, 3.0, 9.0}, 4);
  const SweepResult at = sweep(device, inputs, {.layers = 2, .rotations = kExactTrajectories});
  EXPECT_TRUE(at.exact_quartiles);
  EXPECT_EQ(at.trajectories.values.size(), 3 * kExactTrajectories);

  SweepOptions options{.layers = 2, .rotations = kExactTrajectories + 1};
  const SweepResult past = sweep(device, inputs, options);
  EXPECT_FALSE(past.exact_quartiles);

  options.chunk = 1000;
  const SweepResult kept = sweep(device, inputs, options);
  EXPECT_TRUE(same(summary_of(kept.layers[2]), summary_of(past.layers[2])));
  std::vector<double> s;
  std::vector<double> ratios;
  for (Index r = 0; r < options.rotations; ++r) {
    const double* trajectory = &kept.trajectories.values[3 * r];
    if (!std::isnan(trajectory[2])) ratios.push_back(s.emplace_back(trajectory[2]) / trajectory[1]);
  }
  const LayerStatistics& layer = past.layers[2];
  EXPECT_EQ(layer.count, std::ssize(s));
  EXPECT_NEAR(layer.ratio.mean, std::reduce(ratios.begin(), ratios.end()) / static_cast<double>(layer.count), 1e-12);
  EXPECT_TRUE(all_close({layer.s.q25, layer.s.median, layer.s.q75}, sorted_quartiles(s), {.relative = 1e-3}));
  EXPECT_TRUE(
      all_close({layer.ratio.q25, layer.ratio.median, layer.ratio.q75}, sorted_quartiles(ratios), {.absolute = 1e-4}));
}

TEST(FitChunk, KeepsBatchesWithinThirtyTwoBitsAndNeverReturnsNone) {
  const auto nothing = [](ChunkShape) { return Index{0}; };
  EXPECT_EQ(fit_chunk({932'068, 1}, 48, nothing, 0).trajectories, 932'067);
  EXPECT_EQ(fit_chunk({2048, 1}, 1024, nothing, 0).trajectories, 2047);

  const auto matrices = [](ChunkShape chunk) { return (chunk.trajectories + chunk.layers) * 8192 * 8192 * 8; };
  const ChunkShape least = fit_chunk({1000, 64}, 8192, matrices, matrices({1, 1}));
  EXPECT_EQ(least.trajectories, 1);
  EXPECT_EQ(least.layers, 1);
  EXPECT_THROW(fit_chunk({1000, 64}, 8192, matrices, 1000), InvalidArgument);
}

}  // namespace
}  // namespace haarflow::testing
