// The layers before a table's blocks, against formulas that share no code with them.
#include "host/flow/mixture.hpp"

#include <gtest/gtest.h>

#include "host/core/distributions.hpp"
#include "host/flow/column_map.hpp"

namespace haarflow::testing {
namespace {

double student_density(double t, double n) {
  return std::tgamma((n + 1) / 2) / std::tgamma(n / 2) / std::sqrt(n * std::numbers::pi) *
         std::pow(1 + t * t / n, -(n + 1) / 2);
}

TEST(Distributions, KeepTheirRelativePrecisionInTheTails) {
  for (const double z : {-35.0, -8.0, -2.0, -1e-3, 0.5, 6.0})
    EXPECT_NEAR(normal_quantile(normal_cdf(z), normal_cdf(-z)), z, 1e-12);
  for (const Index degrees : {1, 2, 3, 8, 41, 160}) {
    for (const double t : {0.1, 2.0, 5.0, 30.0}) {
      // The midpoint rule, with x = t exp(s).
      const auto n = static_cast<double>(degrees);
      const double step = 2e-4 * std::min(1.0, 8 / n);
      double tail = 0;
      for (int i = 0; i < 1'000'000; ++i) {
        const double x = t * std::exp((i + 0.5) * step), term = student_density(x, n) * x * step;
        tail += term;
        if (term < 1e-14 * tail) break;
      }
      EXPECT_NEAR(student_at(-t, degrees).tail / tail, 1, 1e-6) << degrees << ' ' << t;
      EXPECT_NEAR(student_at(t, degrees).density / student_density(t, n), 1, 1e-11) << degrees << ' ' << t;
    }
  }
}

class TwoComponents : public ::testing::Test {
 protected:
  /// Of a number, a level and a number.
  double density(double x, Index level, double y) const {
    double sum = 0;
    for (const Component& c : mixture) {
      const double a = (x - c.mean[0]) / c.factor[0], b = (y - c.mean[1] - c.factor[2] * a) / c.factor[3];
      const auto n = static_cast<double>(c.degrees);
      sum += c.weight * c.shares[level] * std::pow(1 + (a * a + b * b) / n, -n / 2 - 1) /
             (2 * std::numbers::pi * c.factor[0] * c.factor[3]);
    }
    return sum;
  }

  Mixture mixture = {{0.3, 3, {-1, 2}, {0.5, 0, 0.4, 0.1}, {0.2, 0.7, 0.1}},
                     {0.7, 12, {2, -1}, {1.5, 0, -2, 0.8}, {0.5, 0.1, 0.4}}};
  Variables variables = Variables{.levels = {0, 3, 0}};
  const std::vector<double> shares = {0.5, 0.25, 0.5};
};

TEST_F(TwoComponents, AreMappedToAStandardNormalAndBack) {
  MixtureMap map(variables, mixture);
  for (const std::vector<double>& row :
       {std::vector{-1.0, 1.0, 2.1}, {0.5, 0.0, 1.0}, {3.0, 2.0, -9.0}, {-400.0, 0.0, 50.0}}) {
    std::vector<double> z(3), back(3), moved(3);
    const double log_density = map.forward(row, shares, z);
    EXPECT_NEAR(log_density, std::log(density(row[0], static_cast<Index>(row[1]), row[2])), 1e-8);
    // The map is triangular, so its Jacobian determinant is the product of three slopes.
    double log_pushed = 0;
    for (std::size_t j = 0; j < 3; ++j) {
      constexpr double kStep = 1e-6;
      std::vector<double> nearby = row, nearby_shares = shares;
      (j == 1 ? nearby_shares : nearby)[j] += kStep;
      map.forward(nearby, nearby_shares, moved);
      log_pushed += std::log((moved[j] - z[j]) / kStep) + normal_log_pdf(z[j]);
    }
    EXPECT_NEAR(log_pushed, log_density, 1e-3);
    map.inverse(z, back);
    for (std::size_t j = 0; j < 3; ++j) EXPECT_NEAR(back[j], row[j], 1e-5 * (1 + std::abs(row[0])));
  }
}

TEST_F(TwoComponents, GiveAConditionalDensityAndAFiniteOneFarOut) {
  variables.given = 2;
  MixtureMap map(variables, mixture);
  std::vector<double> z(1);
  double marginal = 0;
  for (const Component& c : mixture)
    marginal += c.weight * c.shares[2] *
                student_density((0.3 - c.mean[0]) / c.factor[0], static_cast<double>(c.degrees)) / c.factor[0];
  EXPECT_NEAR(map.forward(std::vector{0.3, 2.0, 1.7}, shares, z), std::log(density(0.3, 2, 1.7) / marginal), 1e-10);
  const double far = map.forward(std::vector{0.3, 2.0, 1e99}, shares, z);
  EXPECT_NEAR(map.forward(std::vector{0.3, 2.0, 1e100}, shares, z) - far, -5 * std::log(10), 1e-8);
}

TEST(ColumnMap, RisesAndIsUndoneUnderEveryWarp) {
  ColumnSample sample = {.sorted = std::vector<double>(300), .rows = 1000};
  for (int i = 0; i < 700; ++i) sample.sorted.push_back(std::exp(normal_quantile((i + 0.5) / 700, (699.5 - i) / 700)));
  const ColumnMap masses = fit_column_map(sample, Warp::kLinear);
  EXPECT_NEAR(normal_cdf(masses.draw(0, 0.999).y), 0.3, 0.002);
  EXPECT_EQ(masses.inverse(-1), 0);
  sample.sorted.erase(sample.sorted.begin(), sample.sorted.begin() + 300);
  for (const Warp warp : {Warp::kLinear, Warp::kLogarithm, Warp::kArcsinh, Warp::kKnots}) {
    const ColumnMap map = fit_column_map(sample, warp);
    for (const double x : {-3.0, 0.01, 0.77, 5.0, 1e4}) {
      const double step = 1e-7 * std::abs(x);
      EXPECT_NEAR(map.at(x).log_slope, std::log((map.at(x + step).y - map.at(x).y) / step), 1e-4);
      EXPECT_NEAR(map.inverse(map.at(x).y), x, 1e-10 * std::abs(x));
    }
    if (warp == Warp::kLinear) continue;
    EXPECT_NEAR(map.at(5).y, std::log(5), 0.02);
  }
}

}  // namespace
}  // namespace haarflow::testing
