// WhiteningKernels::bounds.
#include <random>

#include "kernels/common/bounds.hpp"
#include "tests/bounds/spectra.hpp"
#include "tests/kernels/seam.hpp"
#include "tests/support/backends.hpp"

namespace haarflow::testing {
namespace {

HAARFLOW_BACKEND_SUITE(Theorems);

class TheoremsAtScale : public OnEveryBackend {};
HAARFLOW_AT_SCALE(TheoremsAtScale);

/// Spectra of one size and split, with their exact bounds. Tests keep them from one back end to the next.
struct Batch {
  Index dim;
  Index active;
  std::vector<double> spectra = {};
  std::vector<double> s = {};
  std::vector<ExactBounds> exact = {};

  void add(const Spectrum& spectrum, const ExactBounds& bounds) {
    append_with_unit_mean(spectrum, spectra);
    s.push_back(bounds.s);
    exact.push_back(bounds);
  }
};

Batch batch_of(const std::vector<Spectrum>& spectra, Index active, ExactBounds (*exact)(const Spectrum&, Index)) {
  Batch batch{std::ssize(spectra.front()), active};
  for (const Spectrum& spectrum : spectra) batch.add(spectrum, exact(spectrum, active));
  return batch;
}

std::vector<double> bounds_of(Backend& backend, const Batch& batch) {
  const Buffer<double> spectra(backend, batch.spectra);
  const Buffer<double> s(backend, batch.s);
  const Buffer<double> out = dirty_buffer<double>(backend, kBoundKinds * s.size());
  backend.whitening<double>().bounds({batch.dim, batch.active, s.size(), spectra.view(), s.view(), out.view()});
  return out.read();
}

void expect_exact(Backend& backend, const std::vector<Batch>& batches, double tolerance) {
  for (const Batch& batch : batches) {
    const std::vector<double> values = bounds_of(backend, batch);
    for (Index i = 0; i < std::ssize(batch.s); ++i) {
      EXPECT_TRUE(all_close(three_of(values.data(), std::ssize(batch.s), i), three_of(batch.exact[i]), {tolerance}))
          << "D = " << batch.dim << ", a = " << batch.active << ", spectrum " << i;
    }
  }
}

/// Repeats, gaps, condition numbers to 1e24, and noise.
std::vector<Spectrum> hard_spectra(Index dim) {
  std::mt19937_64 random(dim);
  const auto uniform = [&] { return std::ldexp(static_cast<double>(random() >> 11), -53); };
  return {geometric(dim, 1e10, 1e-10),
          two_levels(dim, 1, 1e20),
          two_levels(dim, 1, 1e-20),
          two_levels(dim, dim / 2, 1e24),
          two_levels(dim, dim - 1, 3),
          spectrum_of(dim, [&](double) { return 2 - 2 * uniform(); }),
          spectrum_of(dim, [&](double) { return std::pow(1e6, uniform()); })};
}

/// 1 + t shape, for the t that gives about this S.
Spectrum with_s(double s, const Spectrum& shape) {
  Spectrum spectrum = shape;
  long double t = 1e-3;
  for (int round = 0; round < 20; ++round) {
    long double mean = 0;
    for (std::size_t i = 0; i < shape.size(); ++i) mean += (spectrum[i] = 1 + t * shape[i]) / shape.size();
    long double reached = 0;
    for (const long double x : spectrum) reached += (x / mean - 1 - std::log1p(x / mean - 1)) / 2;
    t *= std::sqrt(s / reached);
  }
  return spectrum;
}

/// Just below and just above the switch from the series to the integral, in the shapes that strain each most.
std::vector<Spectrum> spectra_at_the_switch(Index dim) {
  Spectrum spike(dim, 0);
  spike[0] = 1;
  Spectrum dip(dim, 0);
  dip[0] = -1;
  std::vector<Spectrum> spectra;
  for (const Spectrum& shape : {linear(dim, -1, 1), spike, dip}) {
    for (const double side : {1 - 1e-6, 1 + 1e-6}) spectra.push_back(with_s(side * kSeriesUpToS, shape));
  }
  return spectra;
}

TEST(ReferenceBounds, TheIntegralIsTheClosedForm) {
  for (const Spectrum& spectrum : {linear(2, 1, 4), two_levels(7, 3, 1e20), linear(9, 1 - 1e-8, 1 + 1e-8)}) {
    for (const Index active : {Index{1}, std::ssize(spectrum) - 1}) {
      EXPECT_TRUE(all_close(three_of(reference::integral_bounds(spectrum, active)),
                            three_of(reference::closed_form_bounds(spectrum, active)), {1e-11}));
    }
  }
}

TEST_P(Theorems, MatchTheClosedFormAtEverySplit) {
  static const std::vector<Batch> batches = [] {
    std::vector<Batch> all;
    for (const Index dim : {2, 3, 7}) {
      for (Index a = 1; a < dim; ++a) all.push_back(batch_of(hard_spectra(dim), a, reference::closed_form_bounds));
    }
    all.push_back(batch_of({geometric(48, 1e-10, 1e10)}, 11, reference::closed_form_bounds));
    return all;
  }();
  expect_exact(backend(), batches, 1e-12);
}

TEST_P(Theorems, KeepTheirDigitsNearTheIdentity) {
  static const std::vector<Batch> batches = [] {
    std::vector<Batch> all;
    for (const auto& [dim, active] : {std::pair{2, 1}, {5, 4}, {48, 24}}) {
      std::vector<Spectrum> spectra;
      for (const double size : {1e-2, 1e-4, 1e-6, 1e-9}) {
        spectra.push_back(spectrum_of(dim, [&](double x) { return 1 + size * x * x * x; }));
      }
      all.push_back(batch_of(spectra, active, reference::integral_bounds));
    }
    return all;
  }();
  expect_exact(backend(), batches, 1e-12);
}

TEST_P(Theorems, AreExactOnBothSidesOfTheSwitch) {
  static const std::vector<Batch> batches = {batch_of(spectra_at_the_switch(2), 1, reference::closed_form_bounds),
                                             batch_of(spectra_at_the_switch(21), 1, reference::integral_bounds),
                                             batch_of(spectra_at_the_switch(48), 24, reference::integral_bounds)};
  for (const Batch& batch : batches) {
    for (std::size_t i = 0; i < batch.s.size(); ++i) ASSERT_EQ(batch.s[i] > kSeriesUpToS, i % 2 == 1);
  }
  expect_exact(backend(), batches, 1e-11);
}

TEST_P(Theorems, ReachTheirLimitsWhereEigenvaluesAreOnlyRounding) {
  constexpr Index kDim = 48;
  Batch batch{kDim, 24};
  for (const double s : {2 * kFlatBelowS, kFlatBelowS / 2, 1e-200, 0.0}) {
    const double orthogonal = 1 - 2.0 * 24 * 24 / ((kDim - 1) * (kDim + 2));
    const double unitary = 1 - 2.0 * 24 * 24 / (kDim * kDim - 1);
    batch.add(two_levels(kDim, 1, 1 + 0x1p-50), {s, unitary * s, orthogonal * s, orthogonal * s, 0, 0});
  }
  expect_exact(backend(), {batch}, 1e-12);
}

TEST_P(Theorems, DoNotDependOnTheBatch) {
  std::vector<Spectrum> spectra = hard_spectra(6);
  spectra.insert(spectra.begin() + 2, {linear(6, 1, 1.01), linear(6, 1, 1 + 1e-7)});
  const Batch batch = batch_of(spectra, 2, reference::integral_bounds);
  const std::vector<double> together = bounds_of(backend(), batch);
  for (Index i = 0; i < std::ssize(spectra); ++i) {
    Batch alone{6, 2};
    alone.add(spectra[i], batch.exact[i]);
    EXPECT_TRUE(same(bounds_of(backend(), alone), three_of(together.data(), std::ssize(spectra), i)));
  }
  EXPECT_TRUE(bounds_of(backend(), {6, 2}).empty());
}

TEST_P(TheoremsAtScale, MatchTheIntegralInFiftyDigits) {
  static const std::vector<Batch> batches = [] {
    std::vector<Batch> all;
    for (const Index active : {1, 24, 47})
      all.push_back(batch_of(hard_spectra(48), active, reference::integral_bounds));
    all.push_back(batch_of(hard_spectra(130), 100, reference::integral_bounds));
    const std::vector<Spectrum> close = spectra_at_the_switch(784);
    all.push_back(batch_of({close[0], close[3], two_levels(784, 392, 1e20)}, 392, reference::integral_bounds));
    all.push_back(batch_of({close[3], geometric(784, 1e-10, 1e10)}, 783, reference::integral_bounds));
    return all;
  }();
  expect_exact(backend(), batches, 1e-9);
}

// Lemma 6 of the paper: the E inside Theorem 1 is the mean trace of the Schur complement.
TEST_P(TheoremsAtScale, TheMeanSchurTraceAgreesWithMonteCarlo) {
  constexpr Index kDim = 5;
  constexpr Index kActive = 2;
  constexpr Index kDraws = 20'000;
  const Batch batch = batch_of({geometric(kDim, 1, 100)}, kActive, reference::integral_bounds);
  const std::vector<Complex> rotations =
      draw<Complex>(backend(), {.group = Group::kUnitary, .seed = 6, .dim = kDim, .count = kDraws});
  double sum = 0;
  double squares = 0;
  for (Index r = 0; r < kDraws; ++r) {
    const reference::Matrix q(&rotations[r * kDim * kDim], kDim);
    const reference::Matrix l = cholesky(q * reference::Matrix::diagonal(batch.spectra) * adjoint(q));
    double trace = 0;
    for (Index i = kDim - kActive; i < kDim; ++i) {
      for (Index j = kDim - kActive; j <= i; ++j) trace += static_cast<double>(std::norm(l(i, j)));
    }
    sum += trace;
    squares += trace * trace;
  }
  const double mean = sum / kDraws;
  const double error = std::sqrt((squares / kDraws - mean * mean) / kDraws);
  ASSERT_LT(error, 0.005 * mean);
  EXPECT_NEAR(kActive * std::exp((bounds_of(backend(), batch)[kUnitaryBound] - batch.s[0]) * 2 / kActive), mean,
              5 * error);
}

}  // namespace
}  // namespace haarflow::testing
