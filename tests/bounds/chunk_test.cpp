// AdvanceArgs::bounds.
#include "kernels/common/bounds.hpp"
#include "tests/bounds/spectra.hpp"
#include "tests/kernels/seam.hpp"
#include "tests/support/backends.hpp"

namespace haarflow::testing {
namespace {

HAARFLOW_BACKEND_SUITE(ChunkBounds);

class ChunkBoundsAtScale : public OnEveryBackend {};
HAARFLOW_AT_SCALE(ChunkBoundsAtScale);

template <class T>
Job<T> job_of(const std::vector<Spectrum>& spectra, Index active, Index layers, Index rotations = 1) {
  Job<T> job{{.dim = std::ssize(spectra.front()),
              .active = active,
              .inputs = std::ssize(spectra),
              .rotations = rotations,
              .group = kFullGroup<T>,
              .bounds = true},
             layers};
  for (const Spectrum& spectrum : spectra) append_with_unit_mean(spectrum, job.spectra);
  return job;
}

template <class T>
struct Record {
  std::vector<double> s;       ///< (trajectories, layers).
  std::vector<double> bounds;  ///< (trajectories, layers, 3); NaN where they are unspecified.
  std::vector<T> covariances;  ///< (layers, trajectories, dim, dim) after each layer, for one chunk of one layer.

  std::vector<double> bounds_of(Index step) const { return three_of(&bounds[step * kBoundKinds], 1, 0); }
};

template <class T>
Record<T> record(Backend& backend, const Job<T>& job, ChunkShape capacity) {
  std::vector<double> initial_s(job.shape.inputs);
  for (Index i = 0; i < job.shape.inputs; ++i) initial_s[i] = reference::non_standardness(job.covariance(i));
  const Buffer<double> s_0(backend, initial_s);
  const Buffer<double> spectra(backend, job.spectra);
  const Buffer<T> replay(backend, job.replay);
  const auto chunk = backend.whitening<T>().make_chunk(
      {job.shape, job.seed, job.stop, s_0.view(), spectra.view(), {}, replay.view()}, capacity);

  const Index steps = job.trajectories() * job.layers;
  Record<T> out{std::vector<double>(steps), std::vector<double>(steps * kBoundKinds, kNan), {}};
  for (Index first = 0; first < job.trajectories(); first += capacity.trajectories) {
    const Index count = std::min(capacity.trajectories, job.trajectories() - first);
    chunk->start(first, count);
    for (Index done = 0; done < job.layers; done += capacity.layers) {
      const Index layers = std::min(capacity.layers, job.layers - done);
      const Buffer<double> s = dirty_buffer<double>(backend, layers * count);
      const Buffer<double> bounds = dirty_buffer<double>(backend, layers * kBoundKinds * count);
      chunk->advance({done, layers, capacity.layers > 1 && done + layers == job.layers, s.view(), bounds.view()});
      const std::vector<double> s_values = s.read();
      const std::vector<double> values = bounds.read();
      for (Index i = 0; i < layers * count; ++i) {
        const Index step = (first + i % count) * job.layers + done + i / count;
        out.s[step] = s_values[i];
        if (std::isnan(s_values[i]) || done + i / count == 0) continue;
        std::ranges::copy(three_of(&values[i / count * kBoundKinds * count], count, i % count),
                          &out.bounds[step * kBoundKinds]);
      }
      if (capacity.layers > 1) continue;
      const Buffer<T> matrices = dirty_buffer<T>(backend, count * job.shape.dim * job.shape.dim);
      chunk->covariances(matrices.view());
      std::ranges::copy(matrices.read(), std::back_inserter(out.covariances));
    }
  }
  return out;
}

/// Checks every `stride`th layer against the reference on the chunk's own covariance. Returns the last S checked.
template <class T>
double expect_bounds_of_covariances(Backend& backend, const Job<T>& job, Index stride) {
  const Index dim = job.shape.dim;
  const Record<T> out = record(backend, job, {job.trajectories(), 1});
  double s = 0;
  for (Index layer = 1; layer < job.layers; layer += stride) {
    for (Index t = 0; t < job.trajectories(); ++t) {
      reference::Matrix delta(&out.covariances[((layer - 1) * job.trajectories() + t) * dim * dim], dim);
      for (Index i = 0; i < dim; ++i) delta(i, i) = 0;
      Spectrum spectrum = reference::eigenvalues(delta);
      for (long double& x : spectrum) x += 1;
      const ExactBounds exact = reference::integral_bounds(spectrum, job.shape.active);
      EXPECT_TRUE(all_close(out.bounds_of(t * job.layers + layer), three_of(exact), {exact.s > 1e-12 ? 1e-9 : 1e-6}))
          << "D = " << dim << ", a = " << job.shape.active << ", layer " << layer << ", S = " << exact.s;
      s = exact.s;
    }
  }
  return s;
}

TEST_P(ChunkBounds, AreThoseOfTheCovarianceBeforeEachStep) {
  for (const auto& [dim, active] : {std::pair{3, 1}, {4, 3}, {9, 4}, {13, 10}}) {
    const std::vector<Spectrum> spectra = {geometric(dim, 1, 1e3), linear(dim, 1, 1.1)};
    expect_bounds_of_covariances(backend(), job_of<double>(spectra, active, 3), 1);
    expect_bounds_of_covariances(backend(), job_of<Complex>(spectra, active, 2), 1);
  }
}

TEST_P(ChunkBounds, KeepTheirDigitsAsSVanishes) {
  const Job<double> job = job_of<double>({linear(8, 1, 1 + 1e-6)}, 4, 11);
  EXPECT_LT(expect_bounds_of_covariances(backend(), job, 3), 1e-16);
}

// Turning neighbours by equal angles gives both blocks the same two eigenvalues, over and over.
TEST_P(ChunkBounds, AllowRepeatedEigenvalues) {
  constexpr Index kDim = 16;
  std::vector<Spectrum> spectra;
  for (const double high : {5.0, 1.1, 1.001}) {
    spectra.emplace_back(kDim, 1);
    for (Index i = 0; i < kDim; i += 2) spectra.back()[i] = high;
  }
  Job<double> job = job_of<double>(spectra, kDim / 2, 2);
  job.shape.source = RotationSource::kReplayed;
  job.replay.resize(2 * kDim * kDim);
  for (Index row = 0; row < 2 * kDim; ++row) {
    job.replay[row * kDim + row % kDim] = 0.6;
    job.replay[row * kDim + (row % kDim ^ 1)] = row % 2 == 0 ? 0.8 : -0.8;
  }
  expect_bounds_of_covariances(backend(), job, 1);
}

TEST_P(ChunkBoundsAtScale, FollowAWholeTrajectory) {
  EXPECT_LT(expect_bounds_of_covariances(backend(), job_of<double>({geometric(48, 1, 1e6)}, 24, 58), 7), 1e-16);
  expect_bounds_of_covariances(backend(), job_of<Complex>({geometric(48, 1, 1e3)}, 17, 14), 12);
  expect_bounds_of_covariances(backend(), job_of<double>({geometric(101, 1, 1e3)}, 50, 2), 1);
}

// Two large eigenvalues leave a passive block with three small ones, on which E depends. The step itself loses about
// as many ulps as the square root of the condition number.
TEST_P(ChunkBounds, KeepTheSmallEigenvaluesOfAnIllConditionedBlock) {
  for (const double condition : {kMaxEigenCondition / 10, kMaxEigenCondition * 10, 1e12, 1e18, 1e24}) {
    const Spectrum spectrum = two_levels(8, 2, condition);
    const Job<double> job = job_of<double>({spectrum}, 3, 2, 2);
    const Record<double> out = record(backend(), job, {2, 2});
    for (const Index t : {0, 1}) {
      const ExactBounds exact =
          reference::integral_bounds(reference::spectrum_after_step(spectrum, job.rotation(0, t), 3), 3);
      EXPECT_TRUE(all_close(out.bounds_of(2 * t + 1), three_of(exact), {1e-10 + 1e-16 * std::sqrt(condition)}))
          << condition;
    }
  }
}

template <class T>
void expect_the_same_in_any_chunk(Backend& backend, Backend& other_threads, bool exact) {
  Job<T> job = job_of<T>({two_levels(7, 2, exact ? 1e14 : 1e2), linear(7, 1, 1.001), geometric(7, 1, 100),
                          Spectrum(7, 1), linear(7, 1, 1.6)},
                         3, 5, 2);
  job.stop = 5e-8;
  const Record<T> whole = record(backend, job, {job.trajectories(), job.layers});
  ASSERT_TRUE(std::isnan(whole.s[2 * job.layers - 1]) && !std::isnan(whole.s[job.layers])) << "one stops on its way";
  for (Index step = 0; step < std::ssize(whole.s); ++step) {
    EXPECT_EQ(whole.bounds[step * kBoundKinds] > 0, !std::isnan(whole.s[step]) && step % job.layers > 0);
  }
  EXPECT_TRUE(same(record(backend, job, {1, 2}).bounds, whole.bounds, exact));
  EXPECT_TRUE(same(record(other_threads, job, {7, 3}).bounds, whole.bounds, exact));
  job.shape.bounds = false;
  EXPECT_TRUE(same(run(backend, job).s, whole.s, exact));
}

TEST_P(ChunkBounds, DependOnNeitherChunksNorThreadsAndLeaveSAlone) {
  const Device other = make_device(3);
  expect_the_same_in_any_chunk<double>(backend(), *other.parts().backend, GetParam().exact);
  expect_the_same_in_any_chunk<Complex>(backend(), *other.parts().backend, GetParam().exact);
}

}  // namespace
}  // namespace haarflow::testing
