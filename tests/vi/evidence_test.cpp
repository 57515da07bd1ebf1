// The noise variance of a linear regression, against its definition and against least squares.
#include <gmock/gmock.h>

#include <numbers>

#include "tests/support/compare.hpp"
#include "tests/vi/models.hpp"

namespace haarflow::testing {
namespace {

/// log N(y; 0, variance I + X Xᵀ), by the Cholesky factor of that n x n matrix.
long double log_evidence(const Regression::Parts& data, long double variance) {
  const Index n = data.rows;
  std::vector<long double> factor(n * n);
  std::vector<long double> whitened(data.response.begin(), data.response.end());
  long double sum = 0;
  for (Index i = 0; i < n; ++i) {
    for (Index j = 0; j <= i; ++j) {
      long double entry = i == j ? variance : 0;
      for (Index k = 0; k < data.dim; ++k)
        entry += 1.0L * data.design[i * data.dim + k] * data.design[j * data.dim + k];
      for (Index k = 0; k < j; ++k) entry -= factor[i * n + k] * factor[j * n + k];
      factor[i * n + j] = i == j ? std::sqrt(entry) : entry / factor[j * n + j];
      if (j < i) whitened[i] -= factor[i * n + j] * whitened[j];
    }
    whitened[i] /= factor[i * n + i];
    sum -=
        std::log(2 * std::numbers::pi_v<long double>) / 2 + std::log(factor[i * n + i]) + whitened[i] * whitened[i] / 2;
  }
  return sum;
}

class NoiseVariance : public ::testing::Test {
 protected:
  /// y = x + `noise` e, beside `others` features that have no effect.
  Regression line(Index rows, double noise, Index others = 0, std::optional<double> variance = {}) {
    std::mt19937_64 random(5);
    const Doubles features = normal_values(random, rows * (1 + others));
    Doubles response = normal_values(random, rows, noise);
    for (Index i = 0; i < rows; ++i) response[i] += features[i * (1 + others)];
    return Regression::from_arrays(features, response, {.model = "linear", .noise_variance = variance});
  }

  ViResult fit(const Regression& regression) {
    warnings.clear();
    return vi(device, regression, {.method = {"proximal"}, .rho = {1e-3}, .iterations = 200, .tolerance = 1e100},
              {.progress = {}, .warning = [&](const std::string& text) { warnings += text; }});
  }

  Device device{{.backend = "cpu", .threads = 1}};
  std::string warnings;
};

TEST_F(NoiseVariance, MaximisesTheEvidenceWhichIsTheOptimum) {
  for (const auto& [noise, others] : {std::pair{3.0, 2}, {0.5, 12}, {0.01, 3}}) {
    const Regression regression = line(30, noise, others);
    const ViResult result = fit(regression);
    const long double best = log_evidence(regression.parts(), result.noise_variance);
    EXPECT_NEAR(result.optimum, -static_cast<double>(best), 1e-9) << noise;  // The posterior is a Gaussian.
    for (const double factor : {1e-3, 0.1, 0.9999, 1.0001, 10.0, 1e3}) {
      EXPECT_LT(log_evidence(regression.parts(), factor * result.noise_variance), best) << noise << ' ' << factor;
    }
    EXPECT_EQ(warnings, "");
  }
}

TEST_F(NoiseVariance, GivesTheStandardErrorsOfLeastSquaresHoweverCloseTheFit) {
  constexpr Index kRows = 2000;
  for (const double noise : {1.0, 0.08, 1e-4, 1e-8}) {
    const Regression regression = line(kRows, noise);
    const Regression::Parts& data = regression.parts();
    long double slope = 0;
    long double squares = 0;
    for (Index i = 0; i < kRows; ++i) slope += 1.0L * data.design[2 * i + 1] * data.response[i] / kRows;
    for (Index i = 0; i < kRows; ++i) squares += std::pow(data.response[i] - slope * data.design[2 * i + 1], 2);
    const auto error = static_cast<double>(std::sqrt(squares / (kRows - 2) / kRows));
    const ViResult result = fit(regression);
    EXPECT_NEAR(result.sd[1] / error, 1, 1e-3) << noise;
    EXPECT_NEAR(result.mean[1], static_cast<double>(slope), 0.02 * error) << noise;
    // At a close fit the objective's terms are 1e19, unless it is taken about the posterior's mean.
    const double expected = kRows * (std::log(2 * std::numbers::pi * result.noise_variance) + 1) / 2;
    EXPECT_NEAR(result.optimum, expected - 1 + result.mean[1] * result.mean[1] / 2 - 2 * std::log(result.sd[1]), 1e-2);
    EXPECT_NEAR(result.descents[0].objective.back(), result.optimum, 1e-3) << noise;
  }
}

TEST_F(NoiseVariance, IsTakenAsItIsGiven) {
  for (const double variance : {0.25, 1.0, 4.0}) {
    const Regression regression = line(30, 0.1, 0, variance);
    const ViResult result = fit(regression);
    EXPECT_EQ(result.noise_variance, variance);
    EXPECT_NEAR(result.sd[1], 1 / std::sqrt(1 + 30 / variance), 1e-14);
    EXPECT_NEAR(result.optimum, -static_cast<double>(log_evidence(regression.parts(), variance)), 1e-10);
    // The descent starts at m = 0, wherever the objective is taken about.
    const double start = (30 * std::log(2 * std::numbers::pi * variance) + 30 / variance - 2) / 2 - 2 * std::log(1e-3) +
                         1e-6 * (1 + 30 / variance);
    EXPECT_NEAR(result.descents[0].objective.front(), start, 1e-10);
  }
  for (const double bad : {0.0, -1.0, kNaN}) EXPECT_THROW(line(30, 1, 0, bad), InvalidArgument);
  EXPECT_THROW(fit(line(5, 1, 9, 1e-15)), InvalidArgument);
  EXPECT_THROW(Regression::from_arrays(Doubles{1, 2}, Doubles{0, 1}, {.model = "logistic", .noise_variance = 1}),
               InvalidArgument);
}

TEST_F(NoiseVariance, IsAllOfTheResponsesWithoutMoreRowsThanCoefficients) {
  for (const Index others : {8, 30}) {
    EXPECT_EQ(fit(line(10, 1, others)).noise_variance, 1);
    EXPECT_THAT(warnings, ::testing::HasSubstr("so few rows"));
  }
}

TEST_F(NoiseVariance, OfAnExactFitIsWarnedOf) {
  const Doubles twice = {1, 1, 2, 2, 4, 4, 8, 8};
  const ViResult result = fit(Regression::from_arrays(twice, Doubles{3, 5, 9, 17}, {.model = "linear"}));
  EXPECT_THAT(warnings, ::testing::HasSubstr("no noise can be estimated"));
  // The rows fix the sum of the two coefficients, and leave their difference to the prior.
  EXPECT_TRUE(all_close(result.mean, {0, 0.5, 0.5}, {.absolute = 1e-4}));
  EXPECT_TRUE(all_close(result.sd, {0, std::sqrt(0.5), std::sqrt(0.5)}, {.absolute = 1e-4}));
}

}  // namespace
}  // namespace haarflow::testing
