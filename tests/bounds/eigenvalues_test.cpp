// WhiteningKernels::eigenvalues.
#include <numbers>

#include "tests/bounds/spectra.hpp"
#include "tests/kernels/seam.hpp"
#include "tests/support/backends.hpp"

namespace haarflow::testing {
namespace {

using reference::Matrix;

HAARFLOW_BACKEND_SUITE(Eigenvalues);

class EigenvaluesAtScale : public OnEveryBackend {};
HAARFLOW_AT_SCALE(EigenvaluesAtScale);

template <class T>
std::vector<double> solve(Backend& backend, const std::vector<T>& matrices, Index dim) {
  const Index count = std::ssize(matrices) / (dim * dim);
  const Buffer<T> given(backend, matrices);
  const Buffer<double> values = dirty_buffer<double>(backend, count * dim);
  backend.whitening<T>().eigenvalues({dim, count, given.view(), values.view()});
  return values.read();
}

/// Of norm 1: spread, graded, clustered, of rank one, in pairs of opposite sign, and all equal.
std::vector<Spectrum> known_spectra(Index dim) {
  return {linear(dim, -0.3, 1),
          geometric(dim, 1e-30, 1),
          linear(dim, 1 - 1e-13, 1),
          two_levels(dim, dim - 1, 0),
          two_levels(dim, dim / 2, -1),
          two_levels(dim, dim / 2, 1 - 1e-8),
          Spectrum(dim, 1)};
}

/// Q Λ Q* for each spectrum, with NaN above the diagonal.
template <class T>
std::vector<T> rotated(const std::vector<Spectrum>& spectra) {
  const Index dim = std::ssize(spectra.front());
  const Matrix q = reference::haar(kFullGroup<T>, 1, {}, dim);
  std::vector<T> matrices;
  for (const Spectrum& spectrum : spectra) {
    Matrix a = q * Matrix::diagonal(std::vector<double>(spectrum.begin(), spectrum.end())) * adjoint(q);
    for (Index i = 0; i < dim; ++i) {
      a(i, i) = a(i, i).real();
      for (Index j = i + 1; j < dim; ++j) a(i, j) = kNan;
    }
    a.append_to(matrices);
  }
  return matrices;
}

template <class T>
void expect_known_spectra(Backend& backend, Index dim, Index count = 7) {
  SCOPED_TRACE(dim);
  std::vector<Spectrum> spectra = known_spectra(dim);
  spectra.resize(count);
  std::vector<double> expected;
  for (const Spectrum& spectrum : spectra) expected.insert(expected.end(), spectrum.begin(), spectrum.end());
  EXPECT_TRUE(all_close(solve(backend, rotated<T>(spectra), dim), expected, {.absolute = 2e-15 * std::sqrt(dim)}));
}

TEST_P(Eigenvalues, RecoverKnownSpectra) {
  for (const Index dim : {2, 3, 4, 7, 16}) {
    expect_known_spectra<double>(backend(), dim);
    expect_known_spectra<Complex>(backend(), dim);
  }
}

TEST_P(EigenvaluesAtScale, RecoverKnownSpectra) {
  expect_known_spectra<double>(backend(), 48);
  expect_known_spectra<Complex>(backend(), 48);
  expect_known_spectra<double>(backend(), 101, 2);
}

TEST_P(EigenvaluesAtScale, MatchTheSecondDifferenceAtASizeThatLeavesTheChip) {
  constexpr Index kDim = 261;
  std::vector<Complex> matrix(kDim * kDim, 0);
  std::vector<double> expected;
  for (Index i = 0; i < kDim; ++i) {
    if (i > 0) matrix[i * 100 % kDim * kDim + (i - 1) * 100 % kDim] = {0, 1};  // A path, in a scattered order.
    if (i > 0) matrix[(i - 1) * 100 % kDim * kDim + i * 100 % kDim] = {0, -1};
    expected.push_back(-2 * std::cos(std::numbers::pi * (i + 1) / (kDim + 1)));
  }
  EXPECT_TRUE(all_close(solve(backend(), matrix, kDim), expected, {.absolute = 5e-14}));
}

// Zeros make reflectors vanish, couplings split and pivots hit the shift exactly.
TEST_P(Eigenvalues, MatchJacobiOnSparseAndGradedMatrices) {
  constexpr Index kDim = 9;
  const std::vector<std::function<double(Index, Index)>> entries = {
      [](Index, Index) { return 0; },
      [](Index i, Index j) { return i == j ? (i * 4 % kDim - 4) / 4.0 : 0; },
      [](Index i, Index j) { return i == j + 1 ? 0.5 : 0; },
      [](Index i, Index j) { return i == j + 1 && i % 2 == 1 ? 1 : 0; },
      [](Index i, Index j) { return i + j == kDim - 1 ? 1 : 0; },
      [](Index i, Index j) { return i == j       ? std::abs(i - 4) / 4.0
                                    : i == j + 1 ? 0.25
                                                 : 0; },
      [](Index i, Index j) { return std::pow(1e-20, i + j); },
      [](Index i, Index j) { return std::pow(1e-20, 2 * (kDim - 1) - i - j); },
      [](Index i, Index j) { return i == j ? i % 2 : 1e-170; },
      [](Index i, Index j) { return i / 3 == j / 3 ? 0.3 : 0; }};
  std::vector<double> matrices;
  std::vector<Complex> turned;  // By the phases i^k, which keep the eigenvalues.
  std::vector<double> expected;
  for (const auto& entry : entries) {
    for (Index k = 0; k < kDim * kDim; ++k) {
      const Index i = k / kDim;
      const Index j = k % kDim;
      const Complex phases[] = {{1, 0}, {0, 1}, {-1, 0}, {0, -1}};
      matrices.push_back(j <= i ? entry(i, j) : 0);
      turned.push_back(phases[(i + 3 * j) % 4] * matrices.back());
    }
    const Spectrum values = reference::eigenvalues(Matrix(&matrices[matrices.size() - kDim * kDim], kDim));
    expected.insert(expected.end(), values.begin(), values.end());
  }
  EXPECT_TRUE(all_close(solve(backend(), matrices, kDim), expected, {.absolute = 4e-15}));
  EXPECT_TRUE(all_close(solve(backend(), turned, kDim), expected, {.absolute = 4e-15}));
}

// A QR iteration without square roots squares tiny entries, and can pass the underflow on to the large eigenvalues.
TEST_P(Eigenvalues, SurviveEntriesWhoseSquaresUnderflow) {
  const auto expect_jacobi = [&](const std::vector<double>& matrix, Index dim) {
    const Spectrum values = reference::eigenvalues(Matrix(matrix.data(), dim));
    EXPECT_TRUE(all_close(solve(backend(), matrix, dim), {values.begin(), values.end()}, {.absolute = 4e-15}));
  };
  expect_jacobi({1e-20, 0, 0, 0, 1, 1e-160, 0, 0, 1e-80, 1e-80, 1e-20, 0, 1e-160, 1, 1e-81, 1}, 4);
  expect_jacobi({1e-160, 0, 0, 0, 1e-100, 1e-160, 0, 0, 1, 1, 1e-200, 0, 1e-160, 1e-80, 1, 1e-160}, 4);
  const double couplings[] = {1e-33, 1, 1e-33, 1, 1, 1e-31, 1e-31, 1e-29, 1};
  std::vector<double> path(10 * 10);
  for (Index i = 0; i < 9; ++i) path[(i + 1) * 10 + i] = couplings[i];
  expect_jacobi(path, 10);
}

TEST_P(Eigenvalues, FollowTheMatrixToAnyMagnitude) {
  std::vector<double> matrices;
  std::vector<double> expected;
  for (const double unit : {1e-300, 1e-160, 1.0, 1e160, 1e300}) {
    for (const double x : {2, 1, 1, 1, 2, 1, 1, 1, 2}) matrices.push_back(x * unit);
    for (const double x : {1, 1, 4}) expected.push_back(x * unit);
  }
  EXPECT_TRUE(all_close(solve(backend(), matrices, 3), expected, {.relative = 4e-15}));
}

TEST_P(Eigenvalues, AreNaNForANonFiniteMatrixAlone) {
  const std::vector<double> matrices = {1, 0, 0, 2, 1, 0, kNan, 1, HUGE_VAL, 0, 0, 1, 2, 1, 1, 2, 1, 0, 0, -HUGE_VAL};
  EXPECT_TRUE(all_close(solve(backend(), matrices, 2), {1, 2, kNan, kNan, kNan, kNan, 1, 3, kNan, kNan}, {1e-15}));
  EXPECT_TRUE(all_close(solve<Complex>(backend(), {1, 0, {0, kNan}, 1, 1, 0, 0, 1}, 2), {kNan, kNan, 1, 1}, {1e-15}));
  EXPECT_TRUE(solve<double>(backend(), {}, 2).empty());
}

TEST_P(Eigenvalues, DoNotDependOnEarlierCalls) {
  std::vector<Complex> matrices;
  std::vector<double> expected;
  for (int copy = 0; copy < 64; ++copy) {
    matrices.insert(matrices.end(), {2, {0, 1}, {0, -1}, 2});
    expected.insert(expected.end(), {1, 3});
  }
  const std::vector<double> first = solve(backend(), matrices, 2);
  EXPECT_TRUE(all_close(first, expected, {.absolute = 1e-15}));
  solve(backend(), std::vector<Complex>(matrices.size(), {kNan, kNan}), 2);
  EXPECT_TRUE(same(solve(backend(), matrices, 2), first));
}

TEST_P(Eigenvalues, DoNotDependOnTheBatch) {
  constexpr Index kDim = 7;
  const std::vector<Spectrum> spectra = known_spectra(kDim);
  std::vector<double> alone;
  for (const Spectrum& spectrum : spectra) {
    std::ranges::copy(solve(backend(), rotated<double>({spectrum}), kDim), std::back_inserter(alone));
  }
  EXPECT_TRUE(same(solve(backend(), rotated<double>(spectra), kDim), alone, GetParam().exact));
}

}  // namespace
}  // namespace haarflow::testing
