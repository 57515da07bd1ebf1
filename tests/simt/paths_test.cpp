// Which path the back end takes on which card.
#include <gtest/gtest.h>

#include "host/whitening/driver.hpp"
#include "kernels/api/factories.hpp"
#include "kernels/cuda/linalg/cholesky.hpp"
#include "kernels/cuda/linalg/haar.hpp"
#include "kernels/cuda/whitening/chunks.hpp"
#include "tests/kernels/cholesky.hpp"
#include "tests/simt/defects.hpp"
#include "tests/simt/jobs.hpp"
#include "tests/simt/machine.hpp"
#include "tests/support/compare.hpp"

namespace haarflow::simt {
namespace {

using testing::all_close;

template <class T>
void expect_right_sweep(Backend& backend, const testing::Job<T>& job) {
  const testing::Outcome<T> expected = expected_outcome(job);
  const testing::Outcome<T> actual = run(backend, job, {}, true);
  EXPECT_TRUE(all_close(actual.s, expected.s, {.relative = 1e-11}));
  EXPECT_TRUE(all_close(actual.after, expected.after, {.absolute = 1e-12}));
}

template <class T>
void expect_right_rotations(Backend& backend, Group group, Index dim, Index count) {
  const RotationRange range{.per_layer = count};
  std::vector<T> expected;
  for (Index item = 0; item < count; ++item) reference::haar(group, 5, range.id(item), dim).append_to(expected);
  EXPECT_TRUE(all_close(testing::draw<T>(backend, {group, 5, dim, range, count}), expected, {.absolute = 1e-12}));
}

/// Factors A = L L*, for an L of item-dependent diagonal and one band below it.
template <class T>
void expect_right_factors(Backend& backend, Index dim, Index count) {
  std::vector<T> matrices(count * dim * dim, T(0));
  std::vector<T> factors = matrices;
  T band = 0.5;
  if constexpr (kIsComplex<T>) band.im = -0.25;
  for (Index row = 0; row < count * dim; ++row) {
    const Index item = row / dim;
    const Index at = row * dim + row % dim;
    const double diagonal = 1.0 + static_cast<double>(item % 7);
    factors[at] = diagonal;
    matrices[at] = diagonal * diagonal;
    if (row % dim == 0) continue;
    factors[at - 1] = band;
    matrices[at - 1] = band * diagonal;
    matrices[at] += abs2(band);
  }
  const testing::CholeskyResult<T> result = testing::cholesky<T>(backend, matrices, dim);
  EXPECT_EQ(result.status, std::vector<std::int32_t>(count, kFactored));
  EXPECT_TRUE(all_close(result.factors, factors, {.absolute = 1e-14}));
}

template <class Fits>
Index largest(Fits fits) {
  Index dim = 1;
  while (fits(dim + 1)) ++dim;
  return dim;
}

/// The largest D on chip: for the step, Haar sampling and Cholesky.
template <class T>
std::vector<Index> limits_on_chip(Index shared_kib) {
  const TemporaryMachine machine({.cards = {{.max_shared_bytes = shared_kib << 10}}});
  const auto backend = make_cuda_backend();
  const auto& card = static_cast<const gpu::Card&>(*backend);
  return {largest([&](Index dim) { return gpu::step_fits<T>(card, dim); }),
          largest([&](Index dim) { return gpu::haar_fits<T>(card, testing::kFullGroup<T>, dim); }),
          largest([&](Index dim) { return gpu::cholesky_fits<T>(card, dim); })};
}

TEST(CudaPaths, SwitchWhereTheManualSays) {
  using Sizes = std::vector<Index>;
  EXPECT_EQ(limits_on_chip<double>(64), (Sizes{62, 89, 89}));
  EXPECT_EQ(limits_on_chip<double>(99), (Sizes{77, 111, 111}));
  EXPECT_EQ(limits_on_chip<double>(163), (Sizes{100, 142, 143}));
  EXPECT_EQ(limits_on_chip<double>(227), (Sizes{119, 168, 169}));
  EXPECT_EQ(limits_on_chip<Complex>(64), (Sizes{43, 63, 63}));
  EXPECT_EQ(limits_on_chip<Complex>(99), (Sizes{55, 78, 79}));
  EXPECT_EQ(limits_on_chip<Complex>(163), (Sizes{71, 101, 101}));
  EXPECT_EQ(limits_on_chip<Complex>(227), (Sizes{83, 119, 119}));
}

TEST(CudaPaths, ACardWithLittleSharedMemoryTurnsToTheLibraries) {
  const TemporaryMachine machine({.cards = {{.plain_shared_bytes = 1024, .max_shared_bytes = 2048}}});
  const auto backend = make_cuda_backend();
  const auto uses_libraries = [&](auto action) {
    const Index before = machine.usage().library_calls;
    action();
    return machine.usage().library_calls > before;
  };
  for (const Index dim : {9, 10, 14, 15, 16}) {
    SCOPED_TRACE(dim);
    EXPECT_EQ(uses_libraries([&] { expect_right_factors<double>(*backend, dim, 2); }), dim > 15);
    EXPECT_EQ(uses_libraries([&] { expect_right_rotations<double>(*backend, Group::kOrthogonal, dim, 2); }), dim > 14);
    EXPECT_FALSE(uses_libraries([&] { expect_right_rotations<double>(*backend, Group::kPermutation, dim, 2); }));
    for (const RotationSource source : kDrawn) {
      const auto job = ramp_job<double>({.dim = dim, .active = 4, .inputs = 2, .rotations = 2, .source = source}, 2);
      EXPECT_EQ(uses_libraries([&] { expect_right_sweep(*backend, job); }), dim > 9);
    }
  }
}

// The largest blocks, with several bands of rows to a line and shared memory past the limit that needs no opt-in.
TEST(CudaPaths, OwnKernelsAreRightAtTheirLargest) {
  const TemporaryMachine machine({.cards = {{.order = Order::kShuffled}}});
  const auto backend = make_cuda_backend({.plain = true});
  expect_right_sweep(*backend, ramp_job<double>({.dim = 119, .active = 50, .inputs = 1, .rotations = 1}, 2));
  expect_right_rotations<Complex>(*backend, Group::kUnitary, 119, 1);
  expect_right_factors<double>(*backend, 169, 1);
  EXPECT_EQ(machine.usage().library_calls, 0);
}

template <class T>
Index largest_on_tensor_cores(Index shared_kib) {
  const TemporaryMachine machine({.cards = {{.max_shared_bytes = shared_kib << 10}}});
  const auto backend = make_cuda_backend();
  return largest([&](Index dim) {
    return gpu::tensor_step_serves<T>(static_cast<const gpu::Card&>(*backend),
                                      {.dim = dim, .active = dim / 2, .inputs = 1});
  });
}

TEST(CudaPaths, TheTensorCoresReachAsFarAsTheManualSays) {
  for (const auto& [kib, real, complex] : {std::tuple{99, 96, 64}, {163, 128, 96}, {227, 160, 112}}) {
    EXPECT_EQ(largest_on_tensor_cores<double>(kib), real);
    EXPECT_EQ(largest_on_tensor_cores<Complex>(kib), complex);
  }
}

// An odd count of tiles, a dense start, varied rotations, and a launch from saved states.
TEST(CudaPaths, TheBlocksKernelIsRightForLargeRealMatrices) {
  const TemporaryMachine machine({.cards = {{.order = Order::kShuffled}}});
  const auto backend = make_cuda_backend();
  auto job = ramp_job<double>({.dim = 128, .active = 64, .inputs = 1, .rotations = 1}, 2);
  expect_right_sweep(*backend, job);
  job = {
      .shape =
          {.dim = 42, .active = 35, .inputs = 1, .rotations = 2, .source = RotationSource::kGrouped, .group_size = 2},
      .layers = 3,
      .stop = -1,
      .covariances = {reference::random_covariance(42, false, 1)}};
  expect_right_sweep(*backend, job);
  EXPECT_TRUE(testing::same(run(*backend, job, {1, 2}).s, run(*backend, job).s));
  EXPECT_EQ(machine.usage().library_calls, 0);
}

TEST(CudaPaths, TheBlocksKernelKeepsItsDigitsWhereCholeskyDoesNot) {
  const auto backend = make_cuda_backend({.ordinal = kReverseCard});
  auto job =
      ramp_job<double>({.dim = 36, .active = 3, .inputs = 1, .rotations = 1, .source = RotationSource::kReplayed}, 2);
  for (Index i = 0; i < 36; ++i) job.spectra[i] = std::pow(1e-14, static_cast<double>(i) / 35);
  const double mean = std::reduce(job.spectra.begin(), job.spectra.end()) / 36;
  for (double& value : job.spectra) value /= mean;
  for (const Index layer : {0, 1}) reference::haar(Group::kOrthogonal, 1, {layer, 0, 0}, 36).append_to(job.replay);
  const std::vector<double> exact = reference::exact_trajectory(job.spectra, job.replay, 3);
  EXPECT_TRUE(all_close(run(*backend, job).s, {exact[1], exact[2]}, {.relative = 1e-9}));
}

// More layers than one launch takes, with a trajectory that stops between two.
TEST(CudaPaths, OwnRotationsThatAreDrawnPackedHaveTheBitsOfHaar) {
  const auto backend = make_cuda_backend({.ordinal = kShuffledCard});
  auto job = ramp_job<double>({.dim = 11, .active = 4, .inputs = 1, .rotations = 3}, 6);
  const std::vector<double> all = run(*backend, job).s;
  job.stop = std::min({all[3], all[9], all[15]});
  const std::vector<double> drawn = run(*backend, job).s;
  job.replay = testing::draw<double>(*backend, {Group::kOrthogonal, job.seed, 11, {.per_layer = 3}, 18});
  job.shape.source = RotationSource::kReplayed;
  EXPECT_EQ(std::isnan(drawn[4]) + std::isnan(drawn[10]) + std::isnan(drawn[16]), 1);
  EXPECT_TRUE(testing::same(run(*backend, job).s, drawn));
}

TEST(CudaPaths, AllCardsShareASweep) {
  const TemporaryMachine machine({.cards = {{.name = "First"}, {.has_code = false}, {}, {.order = Order::kReverse}}});
  Device all({.backend = "cuda:all", .threads = 3});
  Device one({.backend = "cuda"});
  EXPECT_EQ(all.name(), "First and 2 more");
  const Inputs inputs = Inputs::families({.family = {"uniform"}, .dim = 4, .vary = 5});
  const SweepOptions options = {.layers = 2, .rotations = 7, .keep_covariances = {1}, .chunk = 3};
  const SweepResult shared = sweep(all, inputs, options);
  const SweepResult alone = sweep(one, inputs, options);
  EXPECT_TRUE(testing::same(shared.trajectories.values, alone.trajectories.values));
  EXPECT_TRUE(testing::same(shared.covariances.values, alone.covariances.values));
  const auto numbers = [](const LayerStatistics& l) {
    return std::vector{l.s.mean, l.ratio.median, l.ratio_se, l.unitary.mean};
  };
  EXPECT_TRUE(all_close(numbers(shared.layers[2]), numbers(alone.layers[2]), {.relative = 1e-12}));
  for (const Device& card : all.parts().other_cards) EXPECT_FALSE(card.parts().checked_kernels.empty());

  int reports = 0;
  EXPECT_THROW(
      sweep(all, inputs, options, {[&](const Progress& at) { return at.unit != "steps" || ++reports < 2; }, {}}),
      Cancelled);
}

TEST(CudaPaths, TheHostTakesOverStatisticsThatDiffer) {
  Device device({.backend = "cuda"});
  std::string warning;
  defects.product = 1e-15;
  const bool is_trusted = check_reducer(device.parts(), false, {{}, [&](const std::string& text) { warning = text; }});
  defects = {};
  EXPECT_FALSE(is_trusted);
  EXPECT_NE(warning.find("the host takes them"), std::string::npos);
}

TEST(CudaPaths, RotationsAreRightInEveryLayoutOfRegisters) {
  const auto backend = make_cuda_backend({.ordinal = kShuffledCard});
  for (const Index dim : {9, 16, 17, 33, 48, 49, 64, 65}) {
    SCOPED_TRACE(dim);
    expect_right_rotations<double>(*backend, Group::kOrthogonal, dim, 1);
    expect_right_rotations<double>(*backend, Group::kSpecialOrthogonal, dim, dim < 20 ? 4 : 1);
    expect_right_rotations<Complex>(*backend, Group::kUnitary, dim, 1);
  }
}

// Inside the step at D = 8, and before it at D = 9.
TEST(CudaPaths, OwnRotationsHaveTheBitsOfHaar) {
  const auto backend = make_cuda_backend({.ordinal = kShuffledCard});
  for (const Index dim : {8, 9}) {
    auto job = ramp_job<Complex>({.dim = dim, .active = 4, .inputs = 1, .rotations = 4}, 3);
    job.stop = run(*backend, job).s[0];  // Trajectory 0 stops after a step, and the others move up the list.
    const std::vector<double> drawn = run(*backend, job).s;
    ASSERT_TRUE(std::isnan(drawn[1]));
    ASSERT_FALSE(std::isnan(drawn[4]) && std::isnan(drawn[7]) && std::isnan(drawn[10]));
    job.replay = testing::draw<Complex>(*backend, {Group::kUnitary, job.seed, dim, {.per_layer = 4}, 12});
    job.shape.source = RotationSource::kReplayed;
    EXPECT_TRUE(testing::same(run(*backend, job).s, drawn)) << dim;
  }
}

TEST(CudaPaths, TheLibrariesFactorHugeMatricesOneByOne) {
  const TemporaryMachine machine;
  const auto backend = make_cuda_backend();
  expect_right_factors<double>(*backend, gpu::kLargestBatchedCholesky + 1, 2);
  expect_right_factors<Complex>(*backend, gpu::kLargestBatchedCholesky + 1, 1);
}

TEST(CudaPaths, TheLibrariesTakeLongBatchesInSlices) {
  const TemporaryMachine machine({.cards = {{.multiprocessors = 1}}});
  const auto backend = make_cuda_backend({.force_libraries = true});
  const Index capacity = backend->whitening<double>().preferred_chunk({.dim = 2}).trajectories;
  expect_right_factors<Complex>(*backend, 2, capacity + 3);
  expect_right_rotations<double>(*backend, Group::kSpecialOrthogonal, 2, capacity + 3);

  // More trajectories than one library call takes. They share a rotation and, in turn, two spectra.
  auto job = ramp_job<double>({.dim = 3, .active = 1, .inputs = 2, .rotations = 1}, 1);
  const std::vector<double> pair = expected_outcome(job).s;
  std::vector<double> expected = pair;
  for (; job.shape.inputs < 65'538; ++job.shape.inputs) {
    for (Index i = 0; i < 3; ++i) job.spectra.push_back(job.spectra[job.shape.inputs % 2 * 3 + i]);
    expected.push_back(pair[job.shape.inputs % 2]);
  }
  EXPECT_TRUE(all_close(run(*backend, job).s, expected, {.relative = 1e-11}));
}

// S after one step is the same for conj(Σ), so only Σ itself shows a conjugate lost between rows and columns.
TEST(CudaPaths, TheLqFallbackKeepsTheImaginaryParts) {
  auto job = ramp_job<Complex>({.dim = 5, .active = 2, .inputs = 3, .rotations = 1}, 2);
  std::ranges::copy(std::vector{1e-8, 2.0, 1e-8, 3 - 3e-8, 1e-8}, job.spectra.begin() + 5);
  const testing::Outcome<Complex> expected = expected_outcome(job);
  for (const bool force_libraries : {false, true}) {
    const auto backend = make_cuda_backend({.force_libraries = force_libraries});
    const testing::Outcome<Complex> actual = run(*backend, job, {}, true);
    EXPECT_TRUE(all_close(actual.s, expected.s, {.relative = 1e-10}));
    EXPECT_TRUE(all_close(actual.after, expected.after, {.absolute = 1e-9}));
  }
}

// The emulation faults on any use of a stream, a handle or memory while another card is current.
TEST(CudaPaths, TwoCardsWorkInTurn) {
  const TemporaryMachine machine({.cards = {{.name = "First"}, {.name = "Second"}}});
  const auto job = ramp_job<double>({.dim = 5, .active = 2, .inputs = 2, .rotations = 1}, 1);
  const auto first = make_cuda_backend({.ordinal = 0});
  const auto second = make_cuda_backend({.ordinal = 1, .force_libraries = true});
  EXPECT_EQ(first->id() + first->name() + second->id() + second->name(), "cuda:0Firstcuda:1Second");

  const ReadyChunk<double> chunks[] = {{*first, job, {1, 1}}, {*second, job, {1, 1}}};
  EXPECT_GT(first->free_memory(), second->free_memory());
  for (const auto& ready : chunks) ready.chunk->start(0, 2);
  for (const Index layer : {0, 1}) {
    for (const auto& ready : chunks) ready.chunk->advance({layer, 1, false, ready.s.view()});
  }
  EXPECT_TRUE(all_close(chunks[0].s.read(), chunks[1].s.read(), {.relative = 1e-11}));
}

}  // namespace
}  // namespace haarflow::simt
