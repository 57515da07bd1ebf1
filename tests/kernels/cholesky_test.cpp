#include "host/core/device.hpp"

#include <numbers>

#include "tests/kernels/cholesky.hpp"
#include "tests/kernels/seam.hpp"
#include "tests/support/backends.hpp"
#include "tests/support/compare.hpp"

namespace haarflow::testing {
namespace {

using Statuses = std::vector<std::int32_t>;

HAARFLOW_BACKEND_SUITE(Cholesky);

template <class T>
void expect_reference_factors(Backend& backend, Index dim, Index count) {
  SCOPED_TRACE(dim);
  std::vector<T> matrices;
  std::vector<T> factors;
  std::vector<double> log_det;
  for (Index item = 0; item < count; ++item) {
    const reference::Matrix a = reference::random_covariance(dim, kIsComplex<T>, item);
    a.append_to(matrices);
    reference::cholesky(a).append_to(factors);
    log_det.push_back(static_cast<double>(std::log(determinant(a).real())));
  }
  const CholeskyResult<T> result = cholesky<T>(backend, matrices, dim);
  EXPECT_EQ(result.status, Statuses(count, kFactored));
  EXPECT_TRUE(all_close(result.factors, factors, {.absolute = 1e-14}));
  EXPECT_TRUE(all_close(result.log_det, log_det, {.absolute = 1e-14 * dim}));
}

TEST_P(Cholesky, MatchesTheReference) {
  for (const Index dim : {2, 3, 7, 16, 48}) {
    expect_reference_factors<double>(backend(), dim, dim > 16 ? 2 : 11);
    expect_reference_factors<Complex>(backend(), dim, dim > 16 ? 2 : 11);
  }
}

TEST_P(Cholesky, ReportsNonFiniteItemsAndFactorsTheRest) {
  const std::vector<double> matrices = {1, 0, 0, 1, 1, kNan, kNan, 1, INFINITY, 0, 0, 1, 1, 0, 0, 1};
  const auto result = cholesky<double>(backend(), matrices, 2);
  EXPECT_EQ(result.status, (Statuses{kFactored, kNonFinite, kNonFinite, kFactored}));
  EXPECT_TRUE(same(result.log_det, {0, kNan, kNan, 0}));
}

TEST_P(Cholesky, NamesTheFailingPivotInABatchAndAlone) {
  const std::vector<double> matrices = {4, 2, 2, 3, 1, 1, 1, 1, 1, 2, 2, 1, -1, 0, 0, 1};
  const Statuses status = {kFactored, 2, 2, 1};
  for (const Index chunk : {4, 1}) {
    const auto result = cholesky<double>(backend(), matrices, 2, chunk);
    EXPECT_EQ(result.status, status);
    EXPECT_TRUE(all_close(result.log_det, {std::log(8.0), kNan, kNan, kNan}, {.relative = 1e-15}));
  }
}

// The log-determinant cannot reveal a mix-up of rows and columns; the sign of L_10 does.
TEST_P(Cholesky, ConjugatesTheRightWayWhateverCameBefore) {
  std::vector<Complex> matrices;
  std::vector<Complex> factors;
  for (int copy = 0; copy < 64; ++copy) {
    matrices.insert(matrices.end(), {2, {0, 1}, {0, -1}, 2});
    factors.insert(factors.end(), {std::numbers::sqrt2, 0, {0, -1 / std::numbers::sqrt2}, std::sqrt(1.5)});
  }
  const auto first = cholesky<Complex>(backend(), matrices, 2);
  EXPECT_TRUE(all_close(first.factors, factors, {.absolute = 1e-15}));
  EXPECT_TRUE(all_close(first.log_det, std::vector(64, std::log(3.0)), {.relative = 1e-15}));

  // NaN in all the scratch memory, and 0xFF in the outputs.
  EXPECT_EQ(cholesky<Complex>(backend(), std::vector(256, Complex(kNan, kNan)), 2).status, Statuses(64, kNonFinite));
  const Buffer<Complex> given(backend(), matrices);
  const auto out = dirty_buffer<Complex>(backend(), 256);
  const auto log_det = dirty_buffer<double>(backend(), 64);
  const auto status = dirty_buffer<std::int32_t>(backend(), 64);
  backend().whitening<Complex>().cholesky({2, 64, given.view(), out.view(), log_det.view(), status.view()});
  EXPECT_TRUE(same(out.read(), first.factors));
  EXPECT_TRUE(same(log_det.read(), first.log_det));
  EXPECT_EQ(status.read(), first.status);
}

/// Item i is (i + 1) I.
void expect_every_item(Backend& backend, Index count, Index chunk) {
  SCOPED_TRACE(count);
  std::vector<double> matrices;
  std::vector<double> log_det;
  for (Index i = 1; i <= count; ++i) {
    matrices.insert(matrices.end(), {1.0 * i, 0, 0, 1.0 * i});
    log_det.push_back(2 * std::log(i));
  }
  EXPECT_TRUE(all_close(cholesky<double>(backend, matrices, 2, chunk).log_det, log_det, {.relative = 1e-15}));
}

TEST_P(Cholesky, HandlesEmptyBatchesAndChunkBoundaries) {
  EXPECT_TRUE(cholesky<double>(backend(), {}, 2).log_det.empty());
  backend().whitening<double>().cholesky({.dim = 2, .count = 0});
  expect_every_item(backend(), 1, 0);
  expect_every_item(backend(), 7, 3);
}

class CholeskyAtScale : public OnEveryBackend {};
HAARFLOW_AT_SCALE(CholeskyAtScale);

TEST_P(CholeskyAtScale, PassesEveryLimitOfAGrid) {
  for (const Index count : {65'535, 65'536, 524'281}) expect_every_item(backend(), count, count);
}

TEST_P(CholeskyAtScale, MatchesTheReferenceAtSizesThatLeaveTheChip) {
  expect_reference_factors<double>(backend(), 100, 2);
  expect_reference_factors<double>(backend(), 261, 1);
  expect_reference_factors<Complex>(backend(), 190, 1);
}

}  // namespace
}  // namespace haarflow::testing
