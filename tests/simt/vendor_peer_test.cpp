// What only the benchmarks run on a card.
#include <gtest/gtest.h>

#include "bench/peers/vendor.hpp"
#include "kernels/api/factories.hpp"
#include "tests/simt/jobs.hpp"
#include "tests/simt/machine.hpp"
#include "tests/support/compare.hpp"

namespace haarflow::simt {
namespace {

TEST(VendorPeer, MatchesTheTextbookFormula) {
  constexpr Index kLayers = 3;
  const auto backend = make_cuda_backend({.ordinal = kShuffledCard});
  const auto job = ramp_job<double>({.dim = 35, .active = 17, .inputs = 3, .rotations = 2}, kLayers);
  const Buffer<double> spectra(*backend, job.spectra);
  const Buffer<double> q(
      *backend, testing::draw<double>(*backend, {Group::kOrthogonal, job.seed, 35, {.per_layer = 2}, 2 * kLayers}));
  const Buffer<double> s(*backend, 6 * kLayers);
  peers::VendorSweep(static_cast<gpu::Card&>(*backend), 35, 3, 2).run(spectra.data(), q.data(), kLayers, s.data());

  const std::vector<double> by_trajectory = expected_outcome(job).s;
  std::vector<double> expected(6 * kLayers);
  for (Index i = 0; i < 6 * kLayers; ++i) expected[i] = by_trajectory[i % 6 * kLayers + i / 6];
  EXPECT_TRUE(testing::all_close(s.read(), expected, {.relative = 1e-11}));
}

}  // namespace
}  // namespace haarflow::simt
