// The projection and the proximal step. Matrices are built from known singular vectors, in extended precision.
#include <cfloat>
#include <random>

#include "kernels/cpu/linalg/projection.hpp"
#include "tests/batched/support.hpp"
#include "tests/support/compare.hpp"

namespace haarflow::testing {
namespace {

using reference::Matrix;
using Values = std::vector<double>;
using Step = void (*)(Device&, MatrixBatch<double>, double, Results<double>, const BatchOptions&, const Monitor&);

/// The projection inside the descents of vi, which promises the same.
void project_as_vi_does(Device& /*device*/, MatrixBatch<double> c, double floor, Results<double> results,
                        const BatchOptions& options, const Monitor& /*monitor*/) {
  std::copy_n(c.values.data, c.values.size, results.data);
  std::vector<double> scratch;
  for (Index item = 0; item < options.status->size; ++item) {
    double* const result = results.data + item * c.dim * c.dim;
    const bool is_bad = cpu::project(result, c.dim, floor, scratch) == Projected::kNotFinite;
    options.status->data[item] = is_bad ? kStatusNonFinite : kStatusGood;
    if (is_bad) std::fill_n(result, c.dim * c.dim, kNaN);
  }
}

class BatchedSteps : public OnEveryBackend {
 protected:
  /// The portable back end's batched operations are those of cpu_blas, so its turn goes to vi's projection.
  static Step clamp() {
    return GetParam().name == "cpu_portable" ? project_as_vi_does : static_cast<Step>(clamp_singular_values);
  }
};
INSTANTIATE_TEST_SUITE_P(Backends, BatchedSteps, ::testing::ValuesIn(every_backend()),
                         ::testing::PrintToStringParamName());

/// In each kind of memory, which must give the same bits. Without `expected` all items must be good.
Values apply(Device& device, Step step, const Values& c, Index dim, double parameter, Statuses expected = {}) {
  const Index count = std::ssize(c) / (dim * dim);
  expected.resize(count);
  Values first;
  for (const Memory memory : memories_of(device)) {
    Placed<double> given(device, memory, c), results(device, memory, std::ssize(c));
    Placed<std::int32_t> status(device, memory, count);
    step(device, given.batch(dim), parameter, results.span(), {.status = status.span()}, {});
    EXPECT_EQ(status.read(), expected);
    if (!first.empty()) {
      EXPECT_TRUE(same(results.read(), first));
    }
    first = results.read();
  }
  return first;
}

Values values_of(const Matrix& a) {
  Values values;
  a.append_to(values);
  return values;
}

double distance(const Values& a, const Values& b) {
  double squares = 0;
  for (std::size_t k = 0; k < a.size(); ++k) squares += abs2(a[k] - b[k]);
  return std::sqrt(squares);
}

/// U diag(sigma) Vᵀ, with U and V fixed by the seed.
Matrix with_singular_values(const Values& sigma, std::uint64_t seed) {
  const auto rotation = [&](Index which) {
    return reference::haar(Group::kOrthogonal, seed, {0, which, 0}, std::ssize(sigma));
  };
  return rotation(0) * Matrix::diagonal(sigma) * rotation(1);
}

Values raised(Values sigma, double floor) {
  for (double& value : sigma) value = std::max(value, floor);
  return sigma;
}

Values random_spectrum(Index dim, double low, double high, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  Values sigma(dim);
  for (double& value : sigma) value = low + (high - low) * (static_cast<double>(random() >> 11) * 0x1p-53);
  return sigma;
}

/// On both sides of vi's change from rotations to LAPACK.
std::vector<Index> dims(bool emulated) {
  return emulated ? std::vector<Index>{1, 2, 5} : std::vector<Index>{1, 2, 5, 12, 13, 35};
}

TEST_P(BatchedSteps, ProjectATriangleWhoseDiagonalIsAboveTheFloor) {
  EXPECT_TRUE(all_close(apply(device(), clamp(), {1, 0, 10, 1}, 2, 0.5),
                        {1.039319372, -0.397087101, 9.996106615, 1.039319372}, {.absolute = 1e-9}));
}

TEST_P(BatchedSteps, RaiseJustTheSmallSingularValuesAtAnyScale) {
  for (const Index dim : dims(emulated())) {
    for (const double scale : {1e-300, 1.0, 1e300}) {
      Values c, expected;
      for (std::uint64_t seed = 0; seed < (emulated() ? 1 : 3); ++seed) {
        const Values sigma = random_spectrum(dim, 0.1 * scale, scale, seed);
        with_singular_values(sigma, seed).append_to(c);
        with_singular_values(raised(sigma, 0.6 * scale), seed).append_to(expected);
      }
      EXPECT_TRUE(all_close(apply(device(), clamp(), c, dim, 0.6 * scale), expected, {.absolute = 1e-14 * scale}))
          << dim << " at " << scale;
    }
  }
}

TEST_P(BatchedSteps, GiveThePolarFactorOfAMatrixFarBelowTheFloor) {
  for (const Index dim : dims(emulated())) {
    const Values c = values_of(with_singular_values(random_spectrum(dim, 1e-300, 2e-300, 1), 1));
    EXPECT_TRUE(all_close(apply(device(), clamp(), c, dim, 1e300),
                          values_of(with_singular_values(Values(dim, 1e300), 1)), {.absolute = 1e286}));
  }
}

TEST_P(BatchedSteps, ProjectRowsThatAreLongerThanAWarp) {
  // Blocks of three, far apart, so that few rotations are needed.
  constexpr Index kDim = 33;
  Values c(kDim * kDim), expected(c);
  const Matrix block = with_singular_values({2, 0.2, 1}, 0);
  const Matrix projected = with_singular_values({2, 0.5, 1}, 0);
  for (Index i = 0; i < kDim; ++i) {
    for (Index j = i % 11; j < kDim; j += 11) {
      c[i * kDim + j] = static_cast<double>(block(i / 11, j / 11).real());
      expected[i * kDim + j] = static_cast<double>(projected(i / 11, j / 11).real());
    }
  }
  Values results(c.size());
  clamp_singular_values(device(), {c, kDim}, 0.5, results);
  EXPECT_TRUE(all_close(results, expected, {.absolute = 1e-14}));
}

TEST_P(BatchedSteps, FindANearestPointForASingularMatrix) {
  for (const Index dim : dims(emulated())) {
    // Ones have rank one exactly, so that rotations alone would never end.
    const auto side = static_cast<double>(dim);
    const Values ones(dim * dim, 1);
    const Values result = apply(device(), clamp(), ones, dim, 0.5);
    Values gram(dim * dim, side - 0.25 / side);
    for (Index i = 0; i < dim; ++i) gram[i * dim + i] += 0.25;
    const Matrix r(result.data(), dim);
    EXPECT_TRUE(all_close(values_of(r * adjoint(r)), gram, {.absolute = 1e-14 * side}));
    EXPECT_NEAR(distance(result, ones), 0.5 * std::sqrt(side - 1), 1e-14 * side);

    Values sigma = random_spectrum(dim, 0.1, 1, 2);
    std::fill_n(sigma.begin(), dim / 2, 0);
    const Values c = values_of(with_singular_values(sigma, 2));
    const Values nearest = apply(device(), clamp(), c, dim, 0.5);
    const Matrix found(nearest.data(), dim), known = with_singular_values(raised(sigma, 0.5), 2);
    EXPECT_TRUE(all_close(values_of(adjoint(found) * found), values_of(adjoint(known) * known), {.absolute = 1e-14}));
    EXPECT_NEAR(distance(nearest, c), distance(raised(sigma, 0.5), sigma), 1e-14 * side);

    EXPECT_EQ(apply(device(), clamp(), Values(dim * dim), dim, 0.5), values_of(Matrix::diagonal(Values(dim, 0.5))));
  }
  EXPECT_EQ(apply(device(), clamp(), {DBL_MAX, 0, 0, -0.25, 1, 0, 0, -5e-324}, 2, 0.5),
            (Values{DBL_MAX, 0, 0, -0.5, 1, 0, 0, -0.5}));
}

TEST_P(BatchedSteps, ReturnAMatrixThatNeedsNoChangeBitForBit) {
  for (const Index dim : dims(emulated())) {
    // The first passes the quick test. The second is too ill-conditioned for it.
    Values sigma = random_spectrum(dim, 0.5 + 1e-9, 0.6, 3);
    Values c = values_of(with_singular_values(sigma, 3));
    sigma[0] = 1e10;
    with_singular_values(raised(sigma, 0.501), 3).append_to(c);
    Matrix::diagonal(Values(dim, 0.5)).append_to(c);
    EXPECT_EQ(apply(device(), clamp(), c, dim, 0.5), c);
    const Values singular(dim * dim, 1);
    EXPECT_EQ(apply(device(), clamp(), singular, dim, 0), singular);
  }
}

TEST_P(BatchedSteps, DoNotLetRoundingHideASmallSingularValue) {
  // The square of 0.4 is far below the rounding of C Cᵀ.
  for (const Index dim : {2, emulated() ? 3 : 13}) {
    Values sigma(dim, 1e9), c, expected;
    sigma[0] = 0.4;
    for (std::uint64_t seed = 0; seed < 12; ++seed) {
      with_singular_values(sigma, seed).append_to(c);
      with_singular_values(raised(sigma, 0.5), seed).append_to(expected);
    }
    EXPECT_TRUE(all_close(apply(device(), clamp(), c, dim, 0.5), expected, {.absolute = 1e-5}));
  }
}

TEST_P(BatchedSteps, KeepTheProximalDiagonalPositiveAndExact) {
  EXPECT_TRUE(all_close(apply(device(), entropy_prox, {0, -1e9, 1e300, -1e300, DBL_MAX}, 1, 1),
                        {1, 1e-9, 1e300, 1e-300, DBL_MAX}, {.relative = 1e-15}));
  // The gradient step from C = I with C_32 = 10, in a regression with M = 8.2, B_22 = 5 and B_23 = 3.2.
  const double gamma = 1 / 8.2;
  EXPECT_TRUE(all_close(apply(device(), entropy_prox, {1 - gamma * 37}, 1, gamma), {0.034385576}, {.absolute = 1e-9}));
}

TEST_P(BatchedSteps, SolveTheProximalProblemAndLeaveTheRest) {
  for (const Index dim : {1, 2, 19}) {
    for (const double gamma : {1e-12, 0.3, 1e12}) {
      Values c = random_spectrum(3 * dim * dim, -5, 5, dim);
      for (Index at = 0; at < std::ssize(c); ++at) c[at] *= at % dim <= at / dim % dim ? 1 : 0;
      const Values y = apply(device(), entropy_prox, c, dim, gamma);
      for (Index at = 0; at < std::ssize(c); ++at) {
        if (at % dim != at / dim % dim) {
          ASSERT_EQ(y[at], c[at]);
          continue;
        }
        ASSERT_GT(y[at], 0);
        ASSERT_NEAR(y[at] - gamma / y[at], c[at], 1e-15 * (y[at] + gamma / y[at]));  // The derivative is 0.
      }
    }
  }
}

TEST_P(BatchedSteps, SpoilJustTheBadItemsInAnyChunk) {
  set_chunk<double>(device(), 2, 2);
  const Values c = {0, 0, 2, 0, /**/ 1, 1e-310, 0, 1, /**/ 1, 2, kNaN, 1, /**/ INFINITY, 0, 0, 1, /**/ 0, -0.0, 0, 0};
  Values expected(c.size(), kNaN);
  std::ranges::copy(Values{1, 0, 2, 1}, expected.begin());
  std::ranges::copy(Values{1, 0, 0, 1}, expected.begin() + 16);
  EXPECT_TRUE(same(
      apply(device(), entropy_prox, c, 2, 1, {0, kStatusNotTriangular, kStatusNonFinite, kStatusNonFinite}), expected));
  const Values clamped = apply(device(), clamp(), c, 2, 1, {0, 0, kStatusNonFinite, kStatusNonFinite});
  for (std::size_t at = 0; at < c.size(); ++at) EXPECT_EQ(std::isnan(clamped[at]), at >= 8 && at < 16);
  Values large(13 * 13);
  large.back() = kNaN;
  apply(device(), clamp(), large, 13, 1, {kStatusNonFinite});

  Values out(c.size());
  EXPECT_TRUE(refuses([&] { entropy_prox(device(), {c, 2}, 1, out); }, "item 1 is not lower triangular"));
  EXPECT_TRUE(refuses([&] { clamp_singular_values(device(), {c, 2}, 1, out); }, "item 2 is not finite"));
}

TEST_P(BatchedSteps, CheckTheirArguments) {
  Values c(4), out(4), none;
  for (const Step step : std::initializer_list<Step>{clamp_singular_values, entropy_prox}) {
    EXPECT_NO_THROW(step(device(), {none, 3}, 1, none, {}, {}));
    for (const double bad : {-1.0, kNaN, HUGE_VAL}) {
      EXPECT_TRUE(refuses([&] { step(device(), {c, 2}, bad, out, {}, {}); }, "must be finite and"));
    }
    EXPECT_TRUE(refuses([&] { step(device(), {c, 0}, 1, out, {}, {}); }, "its size tells no count"));
    EXPECT_TRUE(refuses([&] { step(device(), {c, 3}, 1, out, {}, {}); }, "c has 4 elements"));
    EXPECT_TRUE(refuses([&] { step(device(), {c, 2}, 1, none, {}, {}); }, "results has 0 elements"));
    EXPECT_TRUE(refuses([&] { step(device(), {c, 2}, 1, c, {}, {}); }, "results overlaps c"));
  }
  EXPECT_TRUE(refuses([&] { entropy_prox(device(), {c, 2}, 0, out); }, "gamma is 0"));
}

}  // namespace
}  // namespace haarflow::testing
