#include <array>
#include <map>
#include <numbers>

#include "tests/batched/support.hpp"
#include "tests/kernels/seam.hpp"
#include "tests/reference/bounds.hpp"
#include "tests/support/compare.hpp"

namespace haarflow::testing {
namespace {

using reference::Matrix;

HAARFLOW_BACKEND_SUITE(BatchedValues);

/// Gaussian elimination of the passive columns, on A and on the identity beside it. That leaves the Schur complement,
/// and the coupling before its scales.
template <class T>
void append_coupling(Matrix a, Index active, Outputs<T>& out) {
  const Index dim = a.dim();
  const Index passive = dim - active;
  const Matrix given = a;
  Matrix c = Matrix::diagonal(std::vector(dim, 1.0));
  for (Index k = 0; k < passive; ++k) {
    for (Index i = k + 1; i < dim; ++i) {
      const reference::Number ratio = a(i, k) / a(k, k);
      for (Index j = 0; j < dim; ++j) {
        a(i, j) -= ratio * a(k, j);
        c(i, j) -= ratio * c(k, j);
      }
    }
  }
  Matrix complement(active);
  for (Index i = 0; i < dim; ++i) {
    for (Index j = 0; j < dim; ++j) {
      if (i >= passive && j >= passive) complement(i - passive, j - passive) = a(i, j);
      c(i, j) = i < passive ? (i == j) / std::sqrt(given(i, i).real()) : c(i, j) / std::sqrt(a(i, i).real());
    }
  }
  complement.append_to(out.complements);
  c.append_to(out.couplings);
  (c * given * adjoint(c)).append_to(out.covariances);
}

template <class T>
struct Case {
  Index dim;
  Index active;
  std::vector<T> matrices;
  Outputs<T> expected;
};

/// Each is worked out once, for all back ends.
template <class T>
const Case<T>& case_of(Index dim, Index active, Index count) {
  static std::map<std::array<Index, 3>, Case<T>> cases;
  const auto [place, is_new] = cases.try_emplace({dim, active, count});
  Case<T>& made = place->second;
  if (!is_new) return made;
  made = {dim, active, random_batch<T>(dim, count), Outputs<T>()};
  for (Index item = 0; item < count; ++item) {
    const Matrix a(&made.matrices[item * dim * dim], dim);
    reference::cholesky(a).append_to(made.expected.factors);
    made.expected.log_det.push_back(static_cast<double>(std::log(determinant(a).real())));
    made.expected.s.push_back(reference::non_standardness(a));
    append_coupling(a, active, made.expected);
    if (dim > 64) continue;  // Jacobi's method would take seconds.
    for (const long double value : reference::eigenvalues(a))
      made.expected.eigenvalues.push_back(static_cast<double>(value));
  }
  return made;
}

/// The sums of the first and second powers of the eigenvalues are tr A and tr A².
template <class T>
void expect_traces(const std::vector<double>& values, const std::vector<T>& matrices, Index dim) {
  long double first = 0, second = 0;
  for (const long double value : values) {
    first += value;
    second += value * value;
  }
  for (Index n = 0; n < std::ssize(matrices); ++n) {
    if (n % dim == n / dim % dim) first -= real(matrices[n]);
    second -= abs2(matrices[n]);
  }
  EXPECT_LT(std::abs(first) + std::abs(second), 2e-14 * values.size());
}

template <class T>
void expect_reference(Device& device, Index dim, Index active, Index count) {
  const Case<T>& given = case_of<T>(dim, active, count);
  for (const Memory memory : memories_of(device)) {
    if (dim > 8 && memory != memories_of(device).back()) continue;  // The way to a card does not depend on the size.
    SCOPED_TRACE(::testing::Message() << "D = " << dim << ", a = " << active << (kIsComplex<T> ? ", complex" : ""));
    const Outputs<T> out = run_all(device, memory, given.matrices, dim, {.active = active});
    const Outputs<T>& expected = given.expected;
    EXPECT_EQ(out.status, Statuses(count, kStatusGood));
    EXPECT_EQ(out.eigenvalue_status, out.status);
    EXPECT_EQ(out.complement_status, out.status);
    EXPECT_TRUE(all_close(out.factors, expected.factors, {.absolute = 1e-14}));
    EXPECT_TRUE(all_close(out.complements, expected.complements, {.absolute = 1e-14}));
    EXPECT_TRUE(all_close(out.covariances, expected.covariances, {.absolute = 1e-14}));
    EXPECT_TRUE(all_close(out.couplings, expected.couplings, {.absolute = 2e-14}));
    EXPECT_TRUE(all_close(out.log_det, expected.log_det, {.absolute = 1e-15 * dim}));
    EXPECT_TRUE(all_close(out.s, expected.s, {.absolute = 1e-15 * dim}));
    expect_traces(out.eigenvalues, given.matrices, dim);
    if (dim <= 64) {
      EXPECT_TRUE(all_close(out.eigenvalues, expected.eigenvalues, {.absolute = 2e-14}));
    }
  }
}

TEST_P(BatchedValues, MatchTheReference) {
  for (const auto [dim, active] : {std::array{2, 1}, {3, 2}, {7, 3}, {8, 1}, {17, 8}}) {
    expect_reference<double>(device(), dim, active, emulated() ? 2 : 11);
    expect_reference<Complex>(device(), dim, active, emulated() ? 2 : 11);
  }
  expect_reference<double>(device(), 48, 24, emulated() ? 1 : 3);
}

// The log-determinant cannot reveal a mix-up of rows and columns; the signs of L_10 and of T do.
TEST_P(BatchedValues, ConjugateTheRightWayWhateverCameBefore) {
  const std::vector<Complex> a = {2, {0, 1}, {0, -1}, 2};
  const double root = std::numbers::sqrt2;
  for (const Memory memory : memories_of(device())) {
    const Outputs<Complex> out = run_all(device(), memory, a, 2);
    EXPECT_TRUE(all_close(out.factors, {root, 0, {0, -1 / root}, std::sqrt(1.5)}, {.absolute = 1e-15}));
    EXPECT_TRUE(
        all_close(out.couplings, {1 / root, 0, {0, 1 / std::sqrt(6.0)}, 1 / std::sqrt(1.5)}, {.absolute = 1e-15}));
    EXPECT_TRUE(all_close(out.log_det, {std::log(3.0)}, {.relative = 1e-15}));
    EXPECT_TRUE(all_close(out.eigenvalues, {1, 3}, {.relative = 1e-15}));
    run_all(device(), memory, std::vector(4, Complex(kNan, kNan)), 2);  // Into all the scratch memory.
    const Outputs<Complex> again = run_all(device(), memory, a, 2);
    EXPECT_TRUE(same(again.couplings, out.couplings) && same(again.eigenvalues, out.eigenvalues) &&
                same(again.s, out.s));
  }
}

// The textbook formula would give 0 or rounding noise.
TEST_P(BatchedValues, KeepTheDigitsOfSNearTheIdentity) {
  const double delta = 0x1p-40;
  const std::vector<double> a = {1, 0, 0, 1, 1, 1e-12, 1e-12, 1, 1 + delta, 0, 0, 1};
  const double expected = delta * delta / 4 - delta * delta * delta / 6;
  EXPECT_TRUE(all_close(run_all(device(), Memory::kHost, a, 2).s, {0, 0.5e-24, expected}, {.relative = 1e-15}));
}

// The determinants overflow and underflow, and each coordinate has its own unit.
TEST_P(BatchedValues, TakeAnyScale) {
  constexpr Index kDim = 7;
  const Case<double>& given = case_of<double>(kDim, 3, 1);
  for (const auto [first, step] : {std::array{500, 0}, {-500, 0}, {-450, 150}}) {
    std::vector<double> a = given.matrices;
    for (int n = 0; n < kDim * kDim; ++n) a[n] = std::ldexp(a[n], 2 * first + step * (n / kDim + n % kDim));
    const Outputs<double> out = run_all(device(), Memory::kHost, a, kDim);
    const double log_det = given.expected.log_det[0] + kDim * (2 * first + step * (kDim - 1)) * std::numbers::ln2;
    EXPECT_TRUE(all_close(out.log_det, {log_det}, {.absolute = 1e-15 * kDim * 1000}));
    EXPECT_TRUE(all_close(out.covariances, given.expected.covariances, {.absolute = 1e-14}));
  }
}

TEST_P(BatchedValues, DoNotDependOnChunksThreadsOrMemory) {
  const std::vector<double> a = random_batch<double>(5, 7);
  const Outputs<double> whole = run_all(device(), Memory::kHost, a, 5);
  Device alone = make_device(1);
  set_chunk<double>(alone, 3, 5);
  for (const Memory memory : memories_of(alone)) {
    const Outputs<double> parts = run_all(alone, memory, a, 5);
    for (const auto array :
         {&Outputs<double>::factors, &Outputs<double>::complements, &Outputs<double>::covariances,
          &Outputs<double>::couplings, &Outputs<double>::log_det, &Outputs<double>::eigenvalues, &Outputs<double>::s}) {
      EXPECT_TRUE(same(parts.*array, whole.*array, GetParam().exact));
    }
  }
}

template <class T>
void expect_reference_rotations(Device& device, Group group, Index chunk) {
  const HaarOptions options{.dim = 5, .count = 9, .layers = 3, .group = group, .seed = 11};
  std::vector<T> expected;
  for (Index n = 0; n < 27; ++n) reference::haar(group, 11, {n / 9, n % 9, 0}, 5).append_to(expected);
  set_chunk<T>(device, chunk, 5);
  for (const Memory memory : memories_of(device)) {
    Placed<T> rotations(device, memory, std::ssize(expected));
    haar(device, options, rotations.span());
    EXPECT_TRUE(all_close(rotations.read(), expected, {.absolute = 1e-13})) << chunk;
  }
}

TEST_P(BatchedValues, HaarDrawsTheSweepsRotationsInAnyChunks) {
  expect_reference_rotations<double>(device(), Group::kOrthogonal, 4);
  expect_reference_rotations<double>(device(), Group::kSpecialOrthogonal, 20);
  expect_reference_rotations<double>(device(), Group::kPermutation, 100);
  expect_reference_rotations<Complex>(device(), Group::kUnitary, 100);
}

class BatchedAtScale : public OnEveryBackend {};
HAARFLOW_AT_SCALE(BatchedAtScale);

// The larger two take LAPACK with AVX-512, and the libraries on a card.
TEST_P(BatchedAtScale, MatchTheReferenceOnEveryPath) {
  expect_reference<double>(device(), 67, 33, 2);
  expect_reference<Complex>(device(), 67, 33, 2);
  expect_reference<double>(device(), 259, 100, 1);
  expect_reference<Complex>(device(), 183, 150, 1);
}

// Item i is (i + 1) I.
TEST_P(BatchedAtScale, PassEveryLimitOfAGrid) {
  std::vector<double> a;
  std::vector<double> expected;
  for (const Index count : {1, 65'535, 65'536, 524'281}) {
    for (Index i = std::ssize(expected) + 1; i <= count; ++i) {
      a.insert(a.end(), {1.0 * i, 0, 0, 1.0 * i});
      expected.push_back(2 * std::log(i));
    }
    std::vector<double> values(count);
    logdet(device(), MatrixBatch<double>{a, 2}, values);
    EXPECT_TRUE(all_close(values, expected, {.relative = 1e-15}));
  }
}

}  // namespace
}  // namespace haarflow::testing
