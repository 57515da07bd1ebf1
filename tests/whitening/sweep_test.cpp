// sweep() and haar() through the public API, on every back end.
#include <gmock/gmock.h>

#include <numeric>

#include "haarflow/haarflow.hpp"
#include "host/data/inputs.hpp"
#include "tests/kernels/seam.hpp"
#include "tests/support/backends.hpp"
#include "tests/support/compare.hpp"

namespace haarflow::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

HAARFLOW_BACKEND_SUITE(Sweep);

/// Every number of a result.
std::vector<double> numbers_of(const SweepResult& result) {
  std::vector<double> out = result.trajectories.values;
  out.insert(out.end(), result.covariances.values.begin(), result.covariances.values.end());
  for (const auto& [count, s, ratio, ratio_se, unitary, var_max, loss_only, inputs] : result.layers) {
    out.insert(out.end(), {static_cast<double>(count), ratio_se});
    for (const auto& [mean, q25, median, q75] : {s, ratio, unitary, var_max, loss_only}) {
      out.insert(out.end(), {mean, q25, median, q75});
    }
    for (const auto& input : inputs)
      out.insert(out.end(), {static_cast<double>(input.count), input.s_mean, input.s_se});
  }
  out.push_back(static_cast<double>(result.steps));
  return out;
}

/// Dense inputs at any scale, one of which stops early, with Σ kept at layers given out of order.
template <class T>
void expect_textbook_arrays(Device& device, bool complex_inputs, bool independent) {
  constexpr Index kDim = 5;
  const SweepOptions options{.layers = 6,
                             .rotations = 3,
                             .active = 3,
                             .group = kFullGroup<T>,
                             .stop = 0.01,
                             .independent = independent,
                             .seed = 11,
                             .keep_covariances = {6, 0, 2},
                             .chunk = 4};
  const std::vector<reference::Matrix> starts = {
      reference::random_covariance(kDim, complex_inputs, 1),
      reference::unit_trace(reference::Matrix::diagonal(std::vector{1e-3, 1e-2, 1.0, 1e2, 1e3}))};
  std::vector<double> s;
  std::vector<T> kept;
  for (Index input = 0; input < 2; ++input) {
    for (Index r = 0; r < options.rotations; ++r) {
      std::vector<reference::Matrix> path = {starts[input]};
      while (std::ssize(path) <= options.layers && reference::non_standardness(path.back()) > *options.stop) {
        const StreamId id{std::ssize(path) - 1, r, independent ? input : 0};
        path.push_back(reference::step(path.back(), reference::haar(options.group, options.seed, id, kDim), 3));
      }
      for (const reference::Matrix& covariance : path) s.push_back(reference::non_standardness(covariance));
      s.resize(round_up(std::ssize(s), options.layers + 1), kNan);
      for (const Index layer : options.keep_covariances) {
        if (layer < std::ssize(path)) path[layer].append_to(kept);
        if (layer >= std::ssize(path)) kept.insert(kept.end(), kDim * kDim, T(1) * kNan);
      }
    }
  }
  ASSERT_TRUE(std::isnan(s[6]));

  std::vector<Complex> given;
  for (const reference::Matrix& start : starts) start.append_to(given);
  std::vector<std::complex<double>> complex_values(given.size());
  std::vector<double> real_values(given.size());
  for (std::size_t i = 0; i < given.size(); ++i) {
    complex_values[i] = {7 * given[i].re, 7 * given[i].im};
    real_values[i] = 7 * given[i].re;
  }
  const SweepResult result = sweep(
      device,
      complex_inputs ? Inputs::from_covariances(complex_values, kDim) : Inputs::from_covariances(real_values, kDim),
      options);
  EXPECT_THAT(result.trajectories.shape, ElementsAre(2, 3, 7));
  EXPECT_THAT(result.covariances.shape, ElementsAre(2, 3, 3, kDim, kDim));
  EXPECT_EQ(result.covariances.is_complex, kIsComplex<T>);
  EXPECT_TRUE(all_close(result.trajectories.values, s, {.relative = 1e-9}));
  EXPECT_TRUE(all_close(result.covariances.values, {parts_of(kept).begin(), parts_of(kept).end()}, {.absolute = 1e-9}));
  EXPECT_EQ(result.steps, std::ranges::count_if(s, [](double x) { return !std::isnan(x); }) - 6);
  EXPECT_EQ(result.failed, 0);
}

TEST_P(Sweep, KeepsTheTextbookTrajectoriesAndCovariances) {
  expect_textbook_arrays<double>(device(), false, false);
  expect_textbook_arrays<double>(device(), false, true);
  expect_textbook_arrays<Complex>(device(), false, false);
  expect_textbook_arrays<Complex>(device(), true, true);
}

TEST_P(Sweep, GivesTheSameBitsForAnyThreadCountOrChunk) {
  // Vendor libraries promise their 1e-12 only for well-conditioned matrices.
  const Inputs inputs =
      Inputs::families({.dim = 7, .vary = emulated() ? 1 : 6, .vmax = GetParam().exact ? 1000.0 : 4.0});
  for (const bool independent : {false, true}) {
    SweepOptions options{.layers = emulated() ? 5 : 70,
                         .rotations = 3,
                         .stop = GetParam().exact ? 1e-9 : 1e-3,
                         .independent = independent,
                         .keep_covariances = {3}};
    const std::vector<double> expected = numbers_of(sweep(device(), inputs, options));
    for (const auto& [threads, chunk] : {std::pair{1, 1}, {3, 7}, {5, 0}}) {
      Device other = make_device(threads);
      options.chunk = chunk;
      EXPECT_TRUE(same(numbers_of(sweep(other, inputs, options)), expected, GetParam().exact)) << threads;
    }
  }
}

// Each layer's bounds are those of the covariances that it starts from, over the trajectories that take its step.
TEST_P(Sweep, SummarizesTheBoundsOfEachStep) {
  constexpr Index kDim = 5;
  constexpr Index kLayers = 4;
  const Inputs inputs = Inputs::from_spectra(std::vector{1.0, 2.0, 3.0, 4.0, 50.0, 1.0, 1.1, 1.2, 1.3, 1.4}, kDim);
  SweepOptions options{.layers = kLayers, .rotations = 3, .active = 3, .stop = 0.005, .keep_covariances = {0, 1, 2, 3}};
  const SweepResult kept = sweep(device(), inputs, options);
  options.keep_covariances = {};
  const SweepResult result = sweep(device(), inputs, options);
  ASSERT_TRUE(result.layers[kLayers].count > 0 && result.layers[kLayers].count < 6);

  Device cpu({.backend = "cpu", .threads = 1});
  for (Index layer = 1; layer <= kLayers; ++layer) {
    std::vector<double> ratios[3];
    for (Index t = 0; t < 6; ++t) {
      if (std::isnan(kept.trajectories.values[t * (kLayers + 1) + layer])) continue;
      const auto before =
          std::span(kept.covariances.values).subspan((t * kLayers + layer - 1) * kDim * kDim, kDim * kDim);
      const Bounds one = bounds(cpu, Inputs::from_covariances(before, kDim), {.active = 3}).front();
      for (int kind = 0; const double bound : {one.unitary, one.var_max, one.loss_only})
        ratios[kind++].push_back(bound / one.s);
    }
    const LayerStatistics& row = result.layers[layer];
    for (int kind = 0; const Summary& summary : {row.unitary, row.var_max, row.loss_only}) {
      std::vector<double>& values = ratios[kind++];
      std::ranges::sort(values);
      const double median = (values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2;
      EXPECT_NEAR(summary.mean, std::reduce(values.begin(), values.end()) / std::ssize(values), 1e-9) << layer;
      EXPECT_NEAR(summary.median, median, 1e-9) << layer;
    }
  }
  EXPECT_GE(result.theorem3_share, result.layers[1].inputs[1].s_mean / result.bounds[1].loss_only * (1 - 1e-12));

  options.no_bounds = true;
  const SweepResult without = sweep(device(), inputs, options);
  EXPECT_TRUE(same(without.trajectories.values, result.trajectories.values, GetParam().exact));
  EXPECT_TRUE(without.bounds.empty() && std::isnan(without.layers[1].unitary.mean) &&
              std::isnan(without.theorem3_share));
  EXPECT_TRUE(std::isnan(
      sweep(device(), inputs, {.layers = 2, .rotations = 1, .group = Group::kPermutation}).layers[1].var_max.mean));
}

TEST_P(Sweep, ReplaysTheRotationsOfHaar) {
  const Inputs inputs = Inputs::families({.dim = 6, .vary = 1, .vmax = 4});
  const Array q = haar(device(), {.dim = 6, .count = 2, .layers = 4, .seed = 3});
  EXPECT_THAT(q.shape, ElementsAre(4, 2, 6, 6));
  const SweepResult drawn = sweep(device(), inputs, {.layers = 4, .rotations = 2, .seed = 3});
  const SweepResult replayed = sweep(device(), inputs, {.replay = Rotations::from_values(q.values, 4, 2, 6)});
  EXPECT_TRUE(same(numbers_of(replayed), numbers_of(drawn), GetParam().exact));
  EXPECT_TRUE(drawn.theorem3_share > 0 && std::isnan(replayed.theorem3_share));

  const Array first_layer = haar(device(), {.dim = 6, .count = 2, .seed = 3});
  EXPECT_THAT(first_layer.shape, ElementsAre(2, 6, 6));
  EXPECT_TRUE(same(first_layer.values, {q.values.begin(), q.values.begin() + 72}, GetParam().exact));
  EXPECT_TRUE(haar(device(), {.dim = 6, .count = 0}).values.empty());
}

TEST_P(Sweep, TurnsASpectrumByAHaarRotationFirstButNotInAReplay) {
  constexpr Index kDim = 6;
  const std::vector<double> spectrum = {0.1, 0.2, 0.7, 1, 1.5, 2.5};
  std::vector<double> twice = spectrum;
  twice.insert(twice.end(), spectrum.begin(), spectrum.end());
  const Inputs inputs = Inputs::from_spectra(twice, kDim);
  for (const Group group : {Group::kPermutation, Group::kButterfly}) {
    for (const bool independent : {false, true}) {
      std::vector<double> s;
      for (const Index input : {0, 1}) {
        reference::Matrix covariance = reference::Matrix::diagonal(spectrum);
        s.push_back(reference::non_standardness(covariance));
        for (const Index layer : {0, 1}) {
          const StreamId id = {layer, 0, independent ? input : 0};
          covariance =
              reference::step(covariance, reference::haar(layer == 0 ? Group::kOrthogonal : group, 4, id, kDim), 3);
          s.push_back(reference::non_standardness(covariance));
        }
      }
      const SweepOptions options = {.layers = 2, .rotations = 1, .group = group, .independent = independent, .seed = 4};
      EXPECT_TRUE(all_close(sweep(device(), inputs, options).trajectories.values, s, {.relative = 1e-11}));
    }
  }

  const Array q = haar(device(), {.dim = kDim, .layers = 1, .group = Group::kPermutation});
  const SweepOptions replay = {.group = Group::kPermutation, .replay = Rotations::from_values(q.values, 1, 1, kDim)};
  EXPECT_EQ(sweep(device(), inputs, replay).layers[1].s.mean, 0);
}

TEST_P(Sweep, AgreesWithTheCpu) {
  Device cpu({.backend = "cpu", .threads = 1});
  const Inputs inputs = Inputs::families({.dim = emulated() ? 9 : 48, .vary = emulated() ? 1 : 8});
  for (const Group group : {Group::kOrthogonal, Group::kUnitary}) {
    const SweepOptions options{.layers = 40, .rotations = emulated() ? 1 : 3, .group = group, .stop = 1e-9, .seed = 2};
    EXPECT_TRUE(all_close(sweep(device(), inputs, options).trajectories.values,
                          sweep(cpu, inputs, options).trajectories.values, {.relative = 1e-8}));
  }
}

TEST_P(Sweep, CountsABreakdownAndGoesOn) {
  // No checked input breaks down, so these rotations go past the check.
  std::vector<double> values = haar(device(), {.dim = 4, .count = 3, .layers = 3}).values;
  std::fill_n(&values[(1 * 3 + 2) * 16], 16, kNan);
  const Rotations replay(std::make_shared<Rotations::Parts>(Rotations::Parts{3, 3, 4, values, false, {}}));
  std::string warning;
  const SweepResult result =
      sweep(device(), Inputs::from_spectra(std::vector{1.0, 2.0, 30.0, 4.0}, 4), {.replay = replay},
            {.progress = {}, .warning = [&](const std::string& text) { warning = text; }});
  EXPECT_EQ(result.failed, 1);
  EXPECT_EQ(result.steps, 7);
  EXPECT_EQ(result.layers[1].count, 3);
  EXPECT_EQ(result.layers[3].count, 2);
  EXPECT_GT(result.layers[3].ratio.mean, 0);
  const std::vector<double>& s = result.trajectories.values;  // It has not stopped, so it does not count as 0.
  EXPECT_TRUE(all_close<double>({result.layers[3].s.mean}, {(s[3] + s[7]) / 2}, {.relative = 1e-14}));
  EXPECT_THAT(warning, HasSubstr("layer 2 of input 0, rotation 2"));
}

TEST_P(Sweep, TakesNoStepFromAWhiteInputAndOneAtDimensionTwo) {
  const SweepResult result = sweep(device(), Inputs::from_spectra(std::vector{3.0, 3.0, 1.0, 4.0}, 2),
                                   {.layers = 3, .rotations = 1, .stop = 0, .keep_covariances = {2}});
  EXPECT_TRUE(all_close(result.trajectories.values, {0, kNan, kNan, kNan, 0.223143551314210, 0, kNan, kNan},
                        {.absolute = 1e-15}));
  EXPECT_TRUE(same(result.covariances.values, std::vector(8, kNan)));
  EXPECT_EQ(result.layers[1].ratio.mean, 0);
  EXPECT_TRUE(std::isnan(result.layers[1].ratio_se));
  EXPECT_EQ(result.layers[2].count, 0);
}

TEST_P(Sweep, ReportsProgressAndCanBeCancelled) {
  const Inputs inputs = Inputs::families({.dim = 4, .vary = 1});
  const SweepOptions options{.layers = 2, .rotations = 2, .chunk = 3};
  std::vector<std::int64_t> done;
  Monitor monitor;
  monitor.progress = [&](const Progress& progress) {
    if (progress.unit != "steps") return true;
    EXPECT_EQ(progress.total, 20);
    done.push_back(progress.done);
    return true;
  };
  const SweepResult whole = sweep(device(), inputs, options, monitor);
  EXPECT_THAT(done, ElementsAre(0, 6, 12, 18, 20));
  monitor.progress = [](const Progress& progress) { return progress.unit != "steps" || progress.done == 0; };
  EXPECT_THROW(sweep(device(), inputs, options, monitor), Cancelled);
  EXPECT_TRUE(same(numbers_of(sweep(device(), inputs, options)), numbers_of(whole)));
}

class SweepAtScale : public OnEveryBackend {};
HAARFLOW_AT_SCALE(SweepAtScale);

TEST_P(SweepAtScale, ReachesTheLimitingRatioOnBothGroups) {
  // Near the identity the next ratio has exactly this mean, whatever the input: p (p - 1) + a (a - 1) over
  // (D + 2)(D - 1) or D² - 1.
  struct Case {
    Index dim, active;
    Group group;
    double limit;
  };
  for (const auto& [dim, active, group, limit] : {Case{48, 24, Group::kOrthogonal, 0.469787},
                                                  {48, 24, Group::kUnitary, 0.479375},
                                                  {7, 2, Group::kOrthogonal, 22.0 / 54},
                                                  {7, 2, Group::kUnitary, 22.0 / 48},
                                                  {3, 1, Group::kSpecialOrthogonal, 0.2},
                                                  {2, 1, Group::kOrthogonal, 0},
                                                  {2, 1, Group::kUnitary, 0}}) {
    std::vector<double> spectrum(dim);
    for (Index i = 0; i < dim; ++i) spectrum[i] = 1 + 1e-5 * static_cast<double>(i);
    const SweepResult result =
        sweep(device(), Inputs::from_spectra(spectrum, dim),
              {.layers = 2, .rotations = dim > 7 ? 300 : 5000, .active = active, .group = group, .stop = 0});
    EXPECT_NEAR(result.limiting_ratio, limit, 1e-6);
    const LayerStatistics& layer = result.layers[dim > 2 ? 2 : 1];
    EXPECT_LT(layer.ratio_se, dim > 7 ? 0.0014 : 0.004);  // At D = 48 this tells the two groups apart.
    EXPECT_NEAR(layer.ratio.mean, limit, 4 * layer.ratio_se) << dim << " " << name_of(group);
  }
}

TEST_P(SweepAtScale, NeverRaisesS) {
  for (const Group group : {Group::kOrthogonal, Group::kUnitary, Group::kPermutation}) {
    // A repeated permutation leaves S as it is, which shows its rounding, and that grows with the condition number.
    const double vmax = group == Group::kPermutation ? 1e2 : 1e8;
    const SweepResult result = sweep(device(), Inputs::families({.dim = 11, .vary = 8, .vmax = vmax}),
                                     {.layers = 20, .rotations = 4, .active = 1, .group = group});
    const std::vector<double>& s = result.trajectories.values;
    for (std::size_t i = 1; i < s.size(); ++i) {
      // Near the identity, S is half the square of a distance that is known to a few ulps of 1.
      const double rounding = s[i - 1] > 1e-9 ? 1e-12 * s[i - 1] : 1e-15 * std::sqrt(s[i - 1]);
      ASSERT_FALSE(i % 21 > 0 && s[i] > s[i - 1] + rounding) << i << ": " << s[i - 1] << " + " << s[i] - s[i - 1];
    }
    EXPECT_EQ(result.failed, 0);
  }
}

}  // namespace
}  // namespace haarflow::testing
