// What the back end takes from a card: memory, allocations and blocks.
#include <gtest/gtest.h>

#include "kernels/api/factories.hpp"
#include "tests/simt/jobs.hpp"
#include "tests/simt/machine.hpp"

namespace haarflow::simt {
namespace {

TEST(CudaCosts, AChunkStaysWithinItsBytesAndASteadyCallAllocatesNothing) {
  for (const bool force_libraries : {false, true}) {
    for (const RotationSource source : kDrawn) {
      const TemporaryMachine machine;
      const auto backend = make_cuda_backend({.force_libraries = force_libraries});
      WhiteningKernels<Complex>& kernels = backend->whitening<Complex>();
      auto job = ramp_job<Complex>({.dim = 6, .active = 3, .inputs = 2, .rotations = 40'000, .source = source}, 3);
      job.shape.bounds = source == RotationSource::kShared;
      const ChunkShape capacity{force_libraries ? 80'000 : 20'000, 3};  // Large enough to dwarf the margins.
      const Index promised = kernels.chunk_bytes(job.shape, capacity);
      EXPECT_EQ(machine.usage().peak_bytes, 0);

      const Buffer<double> initial_s(*backend, std::vector{1.0, 1.0});
      const Buffer<double> spectra(*backend, job.spectra);
      const Buffer<double> s(*backend, 3 * 4);
      const Buffer<double> bounds(*backend, job.shape.bounds ? kBoundKinds * s.size() : 0);
      const Index before = machine.usage().bytes;
      const auto chunk = kernels.make_chunk({job.shape, 0, -1, initial_s.view(), spectra.view()}, capacity);
      const Index allocations = machine.usage().allocations;
      chunk->start(1, 4);
      for (const Index layer : {0, 3}) chunk->advance({layer, 3, false, s.view(), bounds.view()});
      backend->wait();
      EXPECT_EQ(machine.usage().allocations, allocations);
      EXPECT_LE(machine.usage().peak_bytes - before, promised);
      EXPECT_GE(machine.usage().peak_bytes - before, promised / 2);
    }
  }
}

TEST(CudaCosts, AStoppedTrajectoryTakesNoBlock) {
  const TemporaryMachine machine;
  const auto backend = make_cuda_backend({.plain = true});
  auto job = ramp_job<double>({.dim = 4, .active = 2, .inputs = 5, .rotations = 1}, 1);
  job.shape.source = RotationSource::kIndependent;
  job.stop = 0;
  const auto blocks_of_second_call = [&](const std::vector<double>& initial_s) {
    const ReadyChunk<double> ready(*backend, job, initial_s);
    ready.chunk->start(0, 5);
    ready.chunk->advance({0, 1, false, ready.s.view()});
    const Index before = machine.usage().blocks;
    ready.chunk->advance({1, 1, true, ready.s.view()});
    return machine.usage().blocks - before;
  };
  const Index idle = blocks_of_second_call({0, 0, 0, 0, 0});
  EXPECT_EQ(blocks_of_second_call({0, 1, 0, 0, 1}), idle + 2);
  EXPECT_EQ(blocks_of_second_call({1, 1, 1, 1, 1}), idle + 5);
}

TEST(CudaCosts, ThePreferredChunkFitsALargeCardAtEverySize) {
  const TemporaryMachine machine({.cards = {{.multiprocessors = 132}}});
  const auto backend = make_cuda_backend();
  const WhiteningKernels<Complex>& kernels = backend->whitening<Complex>();
  for (const Index dim : {2, 48, 83, 84, 1024, 8192}) {
    SweepShape shape{.dim = dim, .active = 1, .inputs = 2, .rotations = Index{1} << 40, .group = Group::kUnitary};
    for (const bool bounds : {false, true}) {
      shape.bounds = bounds;
      const ChunkShape chunk = kernels.preferred_chunk(shape);
      EXPECT_GE(std::min(chunk.trajectories, chunk.layers), 1);
      EXPECT_LT(chunk.trajectories * dim * dim, Index{1} << 31);
      const Index largest_gib = bounds ? 11 : 6;  // Bounds add a copy of the block, and cuSOLVER's workspace.
      // The tensor cores take a larger chunk, since they are done with it sooner.
      EXPECT_LT(kernels.chunk_bytes(shape, chunk), (dim > 1024 ? largest_gib : dim > 48 ? 2 : 3) << 30);
    }
  }
}

}  // namespace
}  // namespace haarflow::simt
