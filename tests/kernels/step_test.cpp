#include <numeric>

#include "tests/kernels/seam.hpp"
#include "tests/support/backends.hpp"
#include "tests/support/compare.hpp"

namespace haarflow::testing {
namespace {

HAARFLOW_BACKEND_SUITE(Step);

constexpr Tolerance kS = {.relative = 1e-11, .absolute = 1e-15};
constexpr Tolerance kCovariance = {.absolute = 1e-12};

/// Appends a spectrum of mean 1 whose eigenvalues are geometrically spaced.
void append_spectrum(std::vector<double>& spectra, Index dim, double condition) {
  std::vector<double> values(dim);
  for (Index i = 0; i < dim; ++i) values[i] = std::pow(condition, 1.0 * i / (dim - 1));
  const double mean = std::reduce(values.begin(), values.end()) / dim;
  for (const double value : values) spectra.push_back(value / mean);
}

/// A job that never stops, with spectra or with dense covariances.
template <class T>
Job<T> make_job(SweepShape shape, Index layers, bool dense) {
  if constexpr (kIsComplex<T>) shape.group = Group::kUnitary;
  Job<T> job{.shape = shape, .layers = layers, .seed = 7, .stop = -1};
  for (Index input = 0; input < shape.inputs; ++input) {
    if (dense) {
      job.covariances.push_back(reference::random_covariance(shape.dim, kIsComplex<T>, input));
    } else {
      append_spectrum(job.spectra, shape.dim, 3.0 + 10 * input);
    }
  }
  if (shape.source == RotationSource::kReplayed) {
    for (Index i = 0; i < layers * shape.rotations; ++i) {
      reference::haar(shape.group, 99, {0, i, 0}, shape.dim).append_to(job.replay);
    }
  }
  return job;
}

template <class T>
void expect_textbook(Backend& backend, const Job<T>& job) {
  SCOPED_TRACE(::testing::Message() << "dim " << job.shape.dim << ", active " << job.shape.active << ", "
                                    << name_of(job.shape.group) << (job.spectra.empty() ? ", dense" : ", spectra"));
  const Outcome<T> expected = expected_outcome(job);
  const Outcome<T> actual = run(backend, job, {}, true);
  EXPECT_TRUE(all_close(actual.s, expected.s, kS));
  EXPECT_TRUE(all_close(actual.before, expected.before, kCovariance));
  EXPECT_TRUE(all_close(actual.after, expected.after, kCovariance));
}

TEST_P(Step, MatchesTheTextbookFormulaAtEverySplit) {
  for (const Index dim : {2, 3, 7, 10}) {
    for (Index active = 0; active < dim; ++active) {
      const SweepShape shape{.dim = dim, .active = active, .inputs = emulated() ? 1 : 9, .rotations = 2};
      expect_textbook(backend(), make_job<double>(shape, 3, active % 2 == 0));
      expect_textbook(backend(), make_job<Complex>(shape, 3, active % 2 == 1));
    }
  }
}

TEST_P(Step, MatchesTheTextbookFormulaAtThePapersSize) {
  for (const bool dense : {false, true}) {
    const SweepShape shape{.dim = 48, .active = 24, .inputs = 2, .rotations = 1};
    expect_textbook(backend(), make_job<double>(shape, 3, dense));
    expect_textbook(backend(), make_job<Complex>(shape, 2, dense));
  }
}

// Blocks that fill their last tile of 8 rows, that leave it nearly empty, and that differ by whole tiles.
TEST_P(Step, MatchesTheTextbookFormulaAtTheEdgesOfTiles) {
  for (const auto& [dim, active] :
       {std::pair{16, 8}, {17, 8}, {32, 16}, {33, 17}, {19, 0}, {37, 5}, {50, 25}, {64, 32}}) {
    const Job<double> job =
        make_job<double>({.dim = dim, .active = active, .inputs = 1, .rotations = 1}, 3, dim % 2 == 1);
    expect_textbook(backend(), job);
    EXPECT_TRUE(same(run(backend(), job, {1, 2}).s, run(backend(), job).s, GetParam().exact));
  }
}

TEST_P(Step, TakesItsRotationsFromEverySourceAndGroup) {
  for (const auto source : {RotationSource::kShared, RotationSource::kIndependent, RotationSource::kReplayed}) {
    for (const Index inputs : {1, 3}) {
      SweepShape shape{.dim = 5, .active = 2, .inputs = inputs, .rotations = 3, .source = source};
      expect_textbook(backend(), make_job<Complex>(shape, 2, true));
      for (const Group group : {Group::kOrthogonal, Group::kSpecialOrthogonal, Group::kPermutation}) {
        shape.group = group;
        expect_textbook(backend(), make_job<double>(shape, 2, true));
      }
    }
  }
}

TEST_P(Step, TakesStructuredRotations) {
  for (const Group group : {Group::kHadamard, Group::kButterfly, Group::kHouseholder}) {
    for (const auto& [dim, inputs] : {std::pair{8, 2}, {7, 1}}) {
      const SweepShape shape{
          .dim = dim, .active = 3, .inputs = inputs, .rotations = 2, .group = group, .reflections = 3};
      expect_textbook(backend(), make_job<double>(shape, 2, true));
    }
  }
}

// Clusters of several copies, and slices of which the last is narrower.
TEST_P(Step, VariesItsClustersRotationForEachGroupedTrajectory) {
  for (const auto& [dim, inputs, copies] : {std::tuple{5, 2, 3}, {5, 5, 2}, {19, 1, 3}}) {
    const SweepShape shape{.dim = dim,
                           .active = dim / 2,
                           .inputs = inputs,
                           .rotations = copies,
                           .source = RotationSource::kGrouped,
                           .group_size = 4};
    const Job<double> job = make_job<double>(shape, 3, inputs == 2);
    expect_textbook(backend(), job);
    EXPECT_TRUE(same(run(backend(), job, {3, 2}).s, run(backend(), job).s, GetParam().exact));
    if (inputs == 2) expect_textbook(backend(), make_job<Complex>(shape, 2, false));
  }
}

TEST_P(Step, KeepsTheBestOfSeveralCandidates) {
  SweepShape shape{.dim = 5, .active = 2, .inputs = 2, .rotations = 2, .group_size = 4, .best_of = 3};
  for (const auto source : {RotationSource::kShared, RotationSource::kIndependent, RotationSource::kGrouped}) {
    shape.source = source;
    expect_textbook(backend(), make_job<double>(shape, 2, source == RotationSource::kShared));
  }
  expect_textbook(backend(), make_job<Complex>(shape, 2, false));

  // Permutations tie, and some trajectories stop.
  shape.source = RotationSource::kShared;
  shape.group = Group::kPermutation;
  Job<double> job = make_job<double>(shape, 4, true);
  job.stop = expected_outcome(job).s[1] * 1.01;
  EXPECT_TRUE(all_close(run(backend(), job, {3, 3}).s, expected_outcome(job).s, kS));
}

TEST_P(Step, StopsEachTrajectoryOnItsOwn) {
  Job<double> job{.shape = {.dim = 6, .active = 3, .inputs = 5, .rotations = 2}, .layers = 9, .stop = 1e-3};
  for (const double condition : {1.0, 1.2, 100.0, 1.01, 3.0}) append_spectrum(job.spectra, 6, condition);
  const std::vector<double> expected = expected_outcome(job).s;
  ASSERT_TRUE(std::isnan(expected[0]) && std::isnan(expected[17]) && expected[9] > 0 && expected[21] > 0);
  for (const ChunkShape capacity : {ChunkShape{10, 9}, ChunkShape{10, 2}, ChunkShape{1, 4}}) {
    EXPECT_TRUE(all_close(run(backend(), job, capacity, capacity.layers == 2).s, expected, kS));
  }
}

template <class T>
void expect_same_for_any_chunk(Backend& backend, RotationSource source, bool exact) {
  Job<T> job = make_job<T>({.dim = 7, .active = 3, .inputs = 5, .rotations = 2, .source = source}, 4, false);
  if (exact) {  // One input that takes the LQ path, beside others that do not.
    job.spectra.resize(4 * 7);
    append_spectrum(job.spectra, 7, 1e18);
  }
  const Outcome<T> whole = run(backend, job, {}, true);
  for (const ChunkShape capacity : {ChunkShape{1, 4}, ChunkShape{3, 3}, ChunkShape{16, 1}}) {
    const Outcome<T> pieces = run(backend, job, capacity, true);
    EXPECT_TRUE(same(pieces.s, whole.s, exact));
    EXPECT_TRUE(same(pieces.after, whole.after, exact));
  }
  EXPECT_TRUE(same(run(backend, job, {7, 4}).s, whole.s, exact));
}

TEST_P(Step, GivesTheSameBitsForAnyChunk) {
  for (const auto source : {RotationSource::kShared, RotationSource::kIndependent, RotationSource::kReplayed}) {
    expect_same_for_any_chunk<double>(backend(), source, GetParam().exact);
  }
  expect_same_for_any_chunk<Complex>(backend(), RotationSource::kShared, GetParam().exact);
}

TEST_P(Step, ABreakdownStopsOneTrajectoryAndHarmsNoLaterOne) {
  const SweepShape shape{.dim = 5, .active = 2, .inputs = 1, .rotations = 7, .source = RotationSource::kReplayed};
  Job<double> job = make_job<double>(shape, 3, false);
  std::vector<double> expected = run(backend(), job).s;
  std::fill_n(&job.replay[(1 * 7 + 1) * 25], 25, kNan);  // Layer 2 of rotation 1.
  std::fill_n(&job.replay[(0 * 7 + 2) * 25], 25, 0);     // Layer 1 of rotation 2.
  std::fill_n(&expected[1 * 3 + 1], 5, kNan);
  for (const ChunkShape capacity : {ChunkShape{7, 3}, ChunkShape{3, 1}}) {
    EXPECT_TRUE(same(run(backend(), job, capacity).s, expected, GetParam().exact));
  }
}

/// Checks S to 1e-7 while it is at least 1e-12, and to 1e-3 down to 1e-20. Returns the last S.
double expect_exact_trajectory(Backend& backend, const std::vector<double>& spectrum, Index layers) {
  const Index dim = std::ssize(spectrum);
  const SweepShape shape{
      .dim = dim, .active = dim / 2, .inputs = 1, .rotations = 1, .source = RotationSource::kReplayed};
  Job<double> job = make_job<double>(shape, layers, false);
  job.spectra = spectrum;
  const std::vector<double> exact = reference::exact_trajectory(spectrum, job.replay, shape.active);
  const std::vector<double> s = run(backend, job).s;
  for (Index layer = 0; layer < layers && exact[layer + 1] >= 1e-20; ++layer) {
    EXPECT_NEAR(s[layer] / exact[layer + 1], 1, exact[layer + 1] >= 1e-12 ? 1e-7 : 1e-3) << "layer " << layer + 1;
  }
  return exact.back();
}

TEST_P(Step, FollowsNinetyDigitsFromIllConditionedSpectraToTheIdentity) {
  for (const double condition : {1e2, 1e8, 1e12, 1e16}) {
    SCOPED_TRACE(condition);
    std::vector<double> spectrum;
    append_spectrum(spectrum, 8, condition);
    EXPECT_LT(expect_exact_trajectory(backend(), spectrum, 60), 1e-20);
  }
  std::vector<double> one_large(9, 9e-16);
  one_large[4] = 9 - 8 * 9e-16;
  std::vector<double> one_small(9, 9.0 / 8);
  one_small[4] = 1e-16;
  EXPECT_LT(expect_exact_trajectory(backend(), one_large, 70), 1e-20);
  EXPECT_LT(expect_exact_trajectory(backend(), one_small, 70), 1e-20);
}

// One extreme eigenvalue, whose eigenvector's entries fall steeply within one block. That spreads a
// condition number of 1e12 over three pivots, each about 1e-4 of its diagonal entry.
TEST_P(Step, NoticesIllConditioningThatNoPivotShows) {
  const SweepShape shape{.dim = 8, .active = 4, .inputs = 1, .rotations = 1, .source = RotationSource::kReplayed};
  for (const bool in_passive_block : {true, false}) {
    Job<double> job = make_job<double>(shape, 2, false);
    const double extreme = in_passive_block ? 1e-12 : 1e12;
    job.spectra.assign(8, 8 / (7 + extreme));
    job.spectra[0] *= extreme;
    std::vector<double> normal = {1, 0.8, 1e-2, 1e-4, 0, 0, 0, 0};
    if (!in_passive_block) std::ranges::reverse(normal);
    // The first rotation is the reflection that takes e_0 to that eigenvector, but for its sign.
    normal[0] += std::sqrt(std::inner_product(normal.begin(), normal.end(), normal.begin(), 0.0));
    const double squares = std::inner_product(normal.begin(), normal.end(), normal.begin(), 0.0);
    for (Index i = 0; i < 64; ++i) job.replay[i] = (i % 9 == 0) - 2 * normal[i / 8] * normal[i % 8] / squares;

    const std::vector<double> exact = reference::exact_trajectory(job.spectra, job.replay, shape.active);
    EXPECT_TRUE(all_close(run(backend(), job).s, {exact[1], exact[2]}, {.relative = 1e-8})) << in_passive_block;
  }
}

// Real inputs under complex rotations of the form Q diag(phases) have the S of the real trajectory's first step.
TEST_P(Step, KeepsItsDigitsOnIllConditionedComplexSteps) {
  const SweepShape shape{.dim = 8, .active = 4, .inputs = 1, .rotations = 1, .source = RotationSource::kReplayed};
  Job<double> real_job = make_job<double>(shape, 1, false);
  real_job.spectra.clear();
  append_spectrum(real_job.spectra, 8, 1e16);
  Job<Complex> job = make_job<Complex>(shape, 1, false);
  job.spectra = real_job.spectra;
  for (Index i = 0; i < 64; ++i) {
    const double angle = 0.7 * static_cast<double>(i % 8) + 1.9 * static_cast<double>(i - i % 8);
    job.replay[i] = real_job.replay[i] * Complex(std::cos(angle), std::sin(angle));
  }
  EXPECT_NEAR(run(backend(), job).s[0] / reference::exact_trajectory(job.spectra, real_job.replay, 4)[1], 1, 1e-9);
}

class StepAtScale : public OnEveryBackend {};
HAARFLOW_AT_SCALE(StepAtScale);

TEST_P(StepAtScale, MatchesTheTextbookFormulaAtSizesThatLeaveTheChip) {
  expect_textbook(backend(), make_job<double>({.dim = 81, .active = 50, .inputs = 2, .rotations = 1}, 2, false));
  expect_textbook(backend(), make_job<double>({.dim = 261, .active = 130, .inputs = 1, .rotations = 1}, 2, false));
  expect_textbook(backend(), make_job<Complex>({.dim = 131, .active = 60, .inputs = 1, .rotations = 1}, 2, true));
}

// Signs come 128 to a block.
TEST_P(StepAtScale, TakesTheOtherBlocksAtSizesThatLeaveTheChip) {
  const auto expect = [&](SweepShape shape) { expect_textbook(backend(), make_job<double>(shape, 2, false)); };
  expect({.dim = 131, .active = 0, .inputs = 2, .rotations = 1, .source = RotationSource::kGrouped, .group_size = 2});
  Job<double> job = make_job<double>({.dim = 70, .active = 30, .inputs = 1, .rotations = 1, .reflections = 2}, 1, true);
  for (const Group group : {Group::kHadamard, Group::kButterfly, Group::kHouseholder}) {
    job.shape.group = group;
    expect_textbook(backend(), job);
  }
}

// The conditions lie on either side of the switch from Cholesky to LQ.
TEST_P(StepAtScale, KeepsItsDigitsAcrossSeveralTiles) {
  for (const auto& [dim, condition] : {std::pair{19, 1e16}, {40, 1e8}, {40, 1e14}}) {
    std::vector<double> spectrum;
    append_spectrum(spectrum, dim, condition);
    expect_exact_trajectory(backend(), spectrum, 2);
  }
}

// exp(2 S) is far beyond the range of a double here.
TEST_P(StepAtScale, SumsALargeSWithoutOverflow) {
  std::vector<double> spectrum(64, 64e-16);
  spectrum[0] = 64 - 63 * 64e-16;
  EXPECT_GT(expect_exact_trajectory(backend(), spectrum, 1), 400);
}

}  // namespace
}  // namespace haarflow::testing
