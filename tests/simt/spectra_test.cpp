// Eigenvalues and bounds on each of the back end's paths, at the sizes where one hands over to the next.
#include "tests/bounds/spectra.hpp"
#include "kernels/api/factories.hpp"
#include "kernels/cuda/linalg/eigen/solver.hpp"
#include "tests/simt/jobs.hpp"
#include "tests/simt/machine.hpp"

namespace haarflow::simt {
namespace {

using reference::Matrix;
using testing::all_close;

/// Too small for any matrix or lane below, so that rooms lie in global memory and bisection stands in for QL.
const CardSpec kCrampedCard{
    .multiprocessors = 1, .plain_shared_bytes = 64, .max_shared_bytes = 64, .order = Order::kShuffled};

template <class T>
Matrix rotated(const std::vector<double>& spectrum) {
  const Matrix q = reference::haar(testing::kFullGroup<T>, 2, {}, std::ssize(spectrum));
  return q * Matrix::diagonal(spectrum) * adjoint(q);
}

/// Item n is 2^n times one dense matrix.
template <class T>
void expect_right_eigenvalues(Backend& backend, Index dim, Index count) {
  std::vector<double> spectrum(dim);
  for (Index i = 0; i < dim; ++i) spectrum[i] = 1.5 * (i + 1.0) / static_cast<double>(dim) - 0.5;
  std::vector<T> matrices;
  rotated<T>(spectrum).append_to(matrices);
  for (Index at = 0; at < (count - 1) * dim * dim; ++at) matrices.push_back(matrices[at] * 2.0);

  const Buffer<T> given(backend, matrices);
  const Buffer<double> out(backend, count * dim);
  backend.whitening<T>().eigenvalues({dim, count, given.view(), out.view()});
  const std::vector<double> values = out.read();
  for (Index n = 0; n < count; ++n) {
    std::vector<double> own(&values[n * dim], &values[n * dim] + dim);
    for (double& value : own) value = std::ldexp(value, -static_cast<int>(n));
    EXPECT_TRUE(all_close(own, spectrum, {.absolute = 2e-15 * std::sqrt(dim)})) << "D = " << dim << ", item " << n;
  }
}

TEST(CudaSpectra, EigenvaluesAreRightInEveryLayout) {
  const auto backend = make_cuda_backend({.ordinal = kShuffledCard});
  for (const Index dim : {1, 8, 9, 17, 24, 25, 32, 33}) {
    expect_right_eigenvalues<double>(*backend, dim, dim > 24 ? 3 : 5);
    expect_right_eigenvalues<Complex>(*backend, dim, 2);
  }
}

TEST(CudaSpectra, EigenvaluesAreRightWithMoreMatricesThanRoomsInGlobalMemory) {
  const TemporaryMachine machine({.cards = {kCrampedCard}});
  const auto backend = make_cuda_backend();
  expect_right_eigenvalues<double>(*backend, 11, 6);
  expect_right_eigenvalues<Complex>(*backend, 35, 1);
  EXPECT_EQ(machine.usage().library_calls, 0);
}

/// The eigenvalues of L L* multiply to the squares of its diagonal, which holds only if the small ones are right too.
template <class T>
void expect_right_spectra_of_factors(Backend& backend, int dim) {
  std::vector<T> factors;
  std::vector<double> expected;
  std::vector<double> log_dets;
  for (const double smallest : {0.1, 1e-14}) {
    std::vector<double> spectrum(dim, smallest);
    for (int i = 2; i < dim; ++i) spectrum[i] = 1.0 / i;
    const Matrix covariance = rotated<T>(spectrum);
    Matrix l = reference::cholesky(covariance);
    log_dets.push_back(0);
    for (int i = 0; i < dim; ++i) {
      for (int j = 0; j <= i; ++j) l(i, j) /= std::sqrt(covariance(i, i).real());
      log_dets.back() += static_cast<double>(std::log(std::norm(l(i, i))));
    }
    l.append_to(factors);
    for (const long double value : reference::eigenvalues(l * adjoint(l))) expected.push_back(value);
  }
  const Buffer<T> given(backend, factors);
  const Buffer<double> out(backend, Index{2} * dim);
  gpu::Eigensolver<T> solver(static_cast<gpu::Card&>(backend), dim, 2);
  solver.solve({{.count = 2}, given.data(), dim, dim, true}, {out.data(), dim});
  const std::vector<double> values = out.read();
  EXPECT_TRUE(all_close(values, expected, {.absolute = 2e-15 * dim})) << "D = " << dim;
  std::vector<double> logs(2);
  for (int at = 0; at < 2 * dim; ++at) logs[at / dim] += std::log(values[at]);
  EXPECT_TRUE(all_close(logs, log_dets, {.absolute = 1e-8})) << "D = " << dim;
}

TEST(CudaSpectra, FactorsKeepTheirSmallEigenvaluesOnEveryPath) {
  for (const int dim : {13, 24, 27, 33}) {
    const auto backend = make_cuda_backend({.ordinal = kShuffledCard});
    expect_right_spectra_of_factors<double>(*backend, dim);
    expect_right_spectra_of_factors<Complex>(*backend, dim);
  }
  const TemporaryMachine machine({.cards = {kCrampedCard}});
  for (const bool force_libraries : {false, true}) {
    expect_right_spectra_of_factors<Complex>(*make_cuda_backend({.force_libraries = force_libraries}), 10);
  }
}

// More spectra than warps, and more eigenvalues than lanes.
TEST(CudaSpectra, AWarpFindsTheBoundsThatALaneDoes) {
  constexpr Index kDim = 41;
  constexpr Index kCount = 34;
  std::vector<double> spectra;
  std::vector<double> s(kCount);
  for (Index n = 0; n < kCount; ++n) testing::append_with_unit_mean(testing::geometric(kDim, 1, 1.05 + n), spectra);
  for (Index at = 0; at < kCount * kDim; ++at) s[at / kDim] -= std::log(spectra[at]) / 2;
  const auto bounds_on = [&](const CardSpec& card) {
    const TemporaryMachine machine({.cards = {card}});
    const auto backend = make_cuda_backend();
    const Buffer<double> given(*backend, spectra);
    const Buffer<double> given_s(*backend, s);
    const Buffer<double> out(*backend, kBoundKinds * kCount);
    backend->whitening<double>().bounds({kDim, 17, kCount, given.view(), given_s.view(), out.view()});
    return out.read();
  };
  const std::vector<double> by_lanes = bounds_on({});
  EXPECT_TRUE(std::ranges::all_of(by_lanes, [](double bound) { return bound > 0; }));
  EXPECT_TRUE(all_close(bounds_on(kCrampedCard), by_lanes, {.relative = 1e-12}));
}

TEST(CudaSpectra, BoundsMakeTheHostWaitForNoLayer) {
  const auto backend = make_cuda_backend();
  const auto job = ramp_job<Complex>({.dim = 4, .active = 2, .inputs = 2, .rotations = 1, .bounds = true}, 3);
  const ReadyChunk<Complex> ready(*backend, job, {1, 1});
  // Queued work runs only when it is waited for, so a copy from before the call would have arrived.
  double marker = -1;
  ready.chunk->start(0, 2);
  backend->copy_out(&marker, ready.initial_s.data(), sizeof marker);
  ready.chunk->advance({0, 3, true, ready.s.view(), ready.bounds.view()});
  EXPECT_EQ(marker, -1);
  EXPECT_GT(ready.bounds.read().back(), 0);
  EXPECT_EQ(marker, 1);
}

}  // namespace
}  // namespace haarflow::simt
