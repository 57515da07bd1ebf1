// Black-box inference on densities whose optimum is known in closed form.
#include "haarflow/black_box.hpp"

#include <gtest/gtest.h>

#include <numbers>

#include "haarflow/error.hpp"
#include "host/vi/black_box.hpp"
#include "tests/support/compare.hpp"

namespace haarflow::testing {
namespace {

using Values = std::vector<double>;
using Points = std::span<const double>;
using Out = std::span<double>;
using std::numbers::pi;

// The posterior of a linear regression on four rows.
constexpr double kPrecision[3][3] = {{5, 0, 0}, {0, 5, 3.2}, {0, 3.2, 5}};
constexpr double kSmoothness = 8.2;
const Values kMean = {30, -2, 0.5};
const Values kSd = {0.4472135955, 0.582025246475, 0.582025246475};
const Values kFactor = {0.4472135955, 0, 0, 0, 0.582025246475, 0, 0, -0.372496157744, 0.4472135955};
const double kLogDet = -std::log(5 * (25 - 3.2 * 3.2)) / 2;  // Of that factor.

/// Gives log p = profile(s), s = (z - mean)ᵀ precision (z - mean), where profile returns its value and its slope.
template <class Profile>
LogDensity elliptical(Profile profile) {
  return [=](Points z, Out log_p, Out gradients) {
    for (std::size_t n = 0; n < log_p.size(); ++n) {
      double s = 0;
      double pulled[3] = {};
      for (int i = 0; i < 3; ++i) {
        for (int j = 0; j < 3; ++j) pulled[i] += kPrecision[i][j] * (z[3 * n + j] - kMean[j]);
        s += pulled[i] * (z[3 * n + i] - kMean[i]);
      }
      const auto [value, slope] = profile(s);
      log_p[n] = value - kLogDet;
      for (int i = 0; i < 3; ++i) gradients[3 * n + i] = 2 * slope * pulled[i];
    }
  };
}

/// Normalised, so the best ELBO is 0.
const LogDensity kGaussian = elliptical([](double s) { return std::pair(-s / 2 - 1.5 * std::log(2 * pi), -0.5); });

struct Fit : BlackBoxResult {
  std::string warnings;

  explicit Fit(const BlackBoxOptions& options, double smoothness = kSmoothness, const LogDensity& density = kGaussian,
               Index dim = 3) {
    const Monitor monitor{.progress = {}, .warning = [&](const std::string& text) { warnings += text + '\n'; }};
    BlackBoxResult::operator=(black_box_vi(density, dim, smoothness, options, monitor));
  }

  /// Of a Gaussian with these moments, from kGaussian.
  double divergence() const {
    double sum = kLogDet - 1.5;
    for (int i = 0; i < 3; ++i) {
      sum -= std::log(factor.values[4 * i]);
      for (int j = 0; j < 3; ++j) {
        double moment = (mean[i] - kMean[i]) * (mean[j] - kMean[j]);
        for (int k = 0; k < 3; ++k) moment += factor.values[3 * i + k] * factor.values[3 * j + k];
        sum += kPrecision[i][j] * moment / 2;
      }
    }
    return sum;
  }
};

#define EXPECT_SAYS(text, words) EXPECT_NE(std::string(text).find(words), std::string::npos) << (text)

template <class Kind>
std::string error_of(const BlackBoxOptions& options, double smoothness = kSmoothness,
                     const LogDensity& density = kGaussian, Index dim = 3) {
  try {
    black_box_vi(density, dim, smoothness, options);
  } catch (const Kind& error) {
    return error.what();
  }
  return "no error";
}

TEST(BlackBox, RecoversAGaussianWithinItsSamplingError) {
  // The weighted average is worth 3/8 of the iterations, of 16 pairs each. An entry of C then has an error of at most
  // sd / sqrt(pairs). The optimum lies on the projection's boundary, which biases that method outwards.
  const double error = 0.582 / std::sqrt(4000 * 3.0 / 8 * 16);
  for (const char* method : {"naive", "projected", "proximal"}) {
    const Fit fit({.method = method, .iterations = 4000});
    EXPECT_TRUE(all_close(fit.mean, kMean, {.absolute = 1e-9})) << method;
    EXPECT_TRUE(all_close(fit.factor.values, kFactor, {.absolute = 4 * error})) << method;
    EXPECT_TRUE(all_close(fit.sd, kSd, {.absolute = 4 * error})) << method;
    EXPECT_NEAR(fit.elbo, -fit.divergence(), 4 * fit.elbo_se) << method;
    EXPECT_NEAR(fit.looseness, fit.divergence(), 0.2 * fit.divergence()) << method;
    EXPECT_TRUE(fit.converged && !fit.worse_than_start) << method;
    EXPECT_EQ(fit.warnings, "");
    ASSERT_EQ(fit.objective.size(), 4000U);
    EXPECT_GT(fit.objective.front(), 2000);
    EXPECT_LT(fit.objective.back(), 0.1);
  }
}

TEST(BlackBox, TakesThePapersStepsInOneDimension) {
  // The gradient of log p is 1 everywhere, so there is no noise. Each run is one step, with M = 4.
  const auto slope = [](Points z, Out log_p, Out gradients) {
    std::ranges::copy(z, log_p.begin());
    std::ranges::fill(gradients, 1);
  };
  const auto after = [&](BlackBoxOptions options) {
    options.iterations = 1;
    const Fit fit(options, 4, slope, 1);
    return Values{fit.mean[0], fit.sd[0]};
  };
  const Tolerance tight{.relative = 1e-15};
  EXPECT_TRUE(all_close(after({.method = "naive", .rho = 1e-3}), {0.25, 250.001}, tight));
  EXPECT_TRUE(all_close(after({.method = "projected", .rho = 0}), {0.125, 0.5 + 0.125 / 0.5}, tight));
  EXPECT_TRUE(all_close(after({.rho = 0}), {0.25, 0.5}, tight));
  EXPECT_TRUE(all_close(after({.step = 4, .mean = {1}, .factor = {-3}}), {5, 4}, tight));
  EXPECT_TRUE(all_close(after({.samples = 2, .rho = 0}), {1.0 / 16, 0.25}, tight));
}

TEST(BlackBox, GivesAnElboWhoseStandardErrorIsItsSpread) {
  // With no iterations q is the start. Student-t's entropy at nu = 5 and d = 3 has psi(4) - psi(5/2) = 2 log 2 - 5/6.
  const double entropy = 1.5 * std::log(3 * pi) + std::log(std::tgamma(2.5) / 6) + 4 * (2 * std::log(2) - 5.0 / 6);
  for (const bool heavy : {false, true}) {
    constexpr int kSeeds = 50;
    BlackBoxOptions options{.iterations = 0, .rho = 0.7, .mean = {30, -2, 1}};
    if (heavy) options.degrees_of_freedom = 5;
    double sum = 0;
    double squares = 0;
    for (; options.seed < kSeeds; ++options.seed) {
      const Fit fit(options);
      const double exact = -fit.divergence() + (heavy ? entropy - 1.5 * (1 + std::log(2 * pi)) : 0);
      sum += (fit.elbo - exact) / fit.elbo_se;
      squares += abs2((fit.elbo - exact) / fit.elbo_se);
    }
    EXPECT_NEAR(sum / std::sqrt(kSeeds), 0, 4);
    EXPECT_NEAR(std::sqrt(squares / kSeeds), 1, 0.4);
  }
}

TEST(BlackBox, DrawsAStandardisedStudentT) {
  constexpr int kDraws = 100'000;
  // P(|u_0| < 1) = P(|t| < sqrt(nu / (nu - 2))), from the distribution functions at 3 and 4 degrees of freedom.
  for (const auto& [nu, inside] : {std::pair(3.0, 0.5 + 1 / pi), std::pair(4.0, 4 / std::sqrt(27))}) {
    const black_box::Base base(3, nu, 1);
    Values means(5), u(3);
    for (int n = 0; n < kDraws; ++n) {
      const double weight = base.draw({0, n / 100, n % 100}, u) / kDraws;
      const Values terms = {1, u[0], u[2] * u[2], u[0] * u[1], std::abs(u[0]) < 1 ? 1.0 : 0};
      for (int k = 0; k < 5; ++k) means[k] += weight * terms[k];
    }
    EXPECT_TRUE(all_close(means, {1, 0, 1, 0, inside}, {.absolute = 5 * 2 / std::sqrt(kDraws)})) << nu;
  }
}

TEST(BlackBox, FitsAStudentTToAGaussianAndToItself) {
  // A quadratic log p sees only q's two moments, so the optimum is the Gaussian's, however heavy the tails.
  for (const double nu : {2.01, 3.0, 30.0}) {
    const Fit fit({.iterations = 4000, .degrees_of_freedom = nu});
    EXPECT_TRUE(all_close(fit.mean, kMean, {.absolute = 1e-6})) << nu;
    EXPECT_TRUE(all_close(fit.factor.values, kFactor, {.absolute = 0.02})) << nu;
    EXPECT_EQ(fit.warnings, "");
  }
  const LogDensity student = elliptical([](double s) {
    return std::pair(std::log(6 / std::tgamma(2.5)) - 1.5 * std::log(3 * pi) - 4 * std::log1p(s / 3), -4 / (3 + s));
  });
  for (const char* method : {"naive", "projected", "proximal"}) {
    // Far out this p is nearly flat, so the start is only five widths away.
    const Fit fit({.method = method, .iterations = 4000, .degrees_of_freedom = 5, .mean = {28, -1, 0}},
                  kSmoothness * 8 / 3, student);
    EXPECT_TRUE(all_close(fit.mean, kMean, {.absolute = 1e-6})) << method;
    EXPECT_TRUE(all_close(fit.factor.values, kFactor, {.absolute = 0.02})) << method;
    EXPECT_NEAR(fit.elbo, 0, 1e-3) << method;
    EXPECT_EQ(fit.warnings, "");
  }
}

TEST(BlackBox, DependsOnTheSeedAlone) {
  const Fit first({.iterations = 20, .degrees_of_freedom = 4, .seed = 7});
  const Fit again({.iterations = 20, .degrees_of_freedom = 4, .seed = 7});
  EXPECT_EQ(first.factor.values, again.factor.values);
  EXPECT_EQ(first.objective, again.objective);
  EXPECT_EQ(first.elbo, again.elbo);
  EXPECT_NE(first.objective, Fit({.iterations = 20, .degrees_of_freedom = 4, .seed = 8}).objective);
}

TEST(BlackBox, SaysWhenItHasNotConvergedOrEndsWorse) {
  // The steps are so short that the objective is flat, and only the gradient in q's own units shows the gap.
  const Fit slow({.mean = kMean}, 1e9);
  EXPECT_TRUE(!slow.converged && !slow.worse_than_start);
  EXPECT_SAYS(slow.warnings, "has not converged in 1000 iterations");
  const Fit aside({.iterations = 0, .mean = {30.1, -2, 0.5}, .factor = kFactor});
  EXPECT_NEAR(aside.looseness, 5 * 0.01 / 2, 1e-9);
  EXPECT_FALSE(aside.converged);

  const Fit thrown({.method = "naive", .iterations = 10, .rho = 1e-6, .mean = kMean});
  EXPECT_TRUE(!thrown.converged && thrown.worse_than_start);
  EXPECT_SAYS(thrown.warnings, "worse than it began");
  EXPECT_EQ(Fit({.mean = kMean, .factor = kFactor}).warnings, "");
  EXPECT_EQ(Fit({.rho = 0}).warnings, "");
}

TEST(BlackBox, NoticesAWrongSmoothness) {
  // One stiff direction among fifty, which random pairs would miss.
  const auto stiff = [](Points z, Out log_p, Out gradients) {
    std::ranges::fill(log_p, 0);
    for (std::size_t k = 0; k < z.size(); ++k) {
      gradients[k] = -z[k] * (k % 50 == 0 ? 1.5 : 1);
      log_p[k / 50] += gradients[k] * z[k] / 2;
    }
  };
  const Fit fit({.iterations = 0}, 1.45, stiff, 50);
  EXPECT_NEAR(fit.observed_smoothness, 1.495, 0.005);
  EXPECT_SAYS(fit.warnings, "smoothness is 1.45, but the gradients show that it is at least 1.49");
  const std::string error = error_of<RuntimeFailure>({}, 1);
  EXPECT_SAYS(error, "the descent diverged in iteration ");
  EXPECT_SAYS(error, "at least 8.");
}

TEST(BlackBox, NamesWhereTheDensityFails) {
  // Iteration 7 is told by the progress that comes before it.
  const auto error_with = [](const std::function<void(Out, Out)>& spoil) -> std::string {
    bool due = false;
    const auto watch = [&](const Progress& progress) {
      due = progress.unit == "iterations" && progress.done == 7;
      return true;
    };
    const auto density = [&](Points z, Out log_p, Out gradients) {
      kGaussian(z, log_p, gradients);
      if (due) spoil(log_p, gradients);
    };
    try {
      black_box_vi(density, 3, kSmoothness, {}, {.progress = watch, .warning = {}});
    } catch (const RuntimeFailure& error) {
      try {
        std::rethrow_if_nested(error);
      } catch (const std::domain_error&) {
        return std::string("nested: ") + error.what();
      }
      return error.what();
    }
    return "no error";
  };
  EXPECT_SAYS(error_with([](Out log_p, Out) { log_p[5] = -INFINITY; }), "iteration 7: log p is -inf at point 5, (");
  EXPECT_SAYS(error_with([](Out, Out gradients) { gradients[14] = kNaN; }),
              "iteration 7: entry 2 of the gradient is nan at point 4, (");
  EXPECT_EQ(error_with([](Out, Out) { throw std::domain_error("no data"); }),
            "nested: log_density failed in iteration 7: no data");
  EXPECT_THROW(error_with([](Out, Out) { throw Cancelled(); }), Cancelled);
  EXPECT_SAYS(error_of<RuntimeFailure>({}, 1, [](Points, Out, Out) {}), "at the start: log p is nan at point 0");
}

TEST(BlackBox, RefusesBadOptions) {
  const std::vector<std::pair<BlackBoxOptions, std::string>> cases = {
      {{.method = "adam"}, "method has 'adam'"},
      {{.iterations = -1}, "iterations is -1"},
      {{.samples = 0}, "samples is 0"},
      {{.samples = 3}, "must be even"},
      {{.step = 0}, "step is 0"},
      {{.degrees_of_freedom = 2}, "degrees-of-freedom is 2"},
      {{.rho = -1}, "rho is -1"},
      {{.method = "naive", .rho = 0}, "cannot start with a zero"},
      {{.rho = 1, .factor = kFactor}, "give one"},
      {{.mean = {1, 2}}, "mean has 2 elements"},
      {{.mean = {1, 2, kNaN}}, "an element of --mean is nan"},
      {{.factor = Values(9, 1)}, "not lower triangular"},
      {{.tolerance = kNaN}, "tolerance is nan"}};
  for (const auto& [options, words] : cases) EXPECT_SAYS(error_of<InvalidArgument>(options), words);
  EXPECT_SAYS(error_of<InvalidArgument>({}, INFINITY), "smoothness is inf");
  EXPECT_SAYS(error_of<InvalidArgument>({}, 1, {}), "log_density is empty");
  EXPECT_SAYS(error_of<InvalidArgument>({}, 1, kGaussian, 0), "dim is 0");
  EXPECT_SAYS(error_of<InvalidArgument>({.samples = 1 << 30}, 1, kGaussian, 8192), "of memory");
}

}  // namespace
}  // namespace haarflow::testing
