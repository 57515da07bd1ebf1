// The seam of the descents.
#include "tests/vi/models.hpp"

namespace haarflow::testing {
namespace {

HAARFLOW_BACKEND_SUITE(ViKernels);

struct Normal {
  double mean, sd;
};

/// S, P and W in turn. The one row is (2^450, 1), so that the prior adds nothing that a tail would notice.
Doubles kernel_expectations(Backend& backend, const std::vector<Normal>& normals) {
  constexpr double kHuge = 0x1p450;
  const Doubles design = {kHuge, 1}, response = {-1};
  std::vector<ViPoint> points;
  points.reserve(normals.size());
  for (const Normal& t : normals) points.push_back({.mean = {t.mean / kHuge, 0}, .factor = {t.sd / kHuge, 0, 0, 0}});
  Doubles values;
  for (const Visited& at :
       visit(backend, {.dim = 2, .smoothness = 1, .design = design, .response = response}, points)) {
    values.insert(values.end(), {at.energy, at.gradient.at(1), at.curvature.at(1) / kHuge});
  }
  return values;
}

TEST_P(ViKernels, ExpectationsKeepTheirRelativeAccuracyAtAnyMeanAndSpread) {
  static const auto kCases = [] {
    std::vector<std::pair<Normal, exact::Expectations>> cases;
    for (const double s : {0.0, 1e-6, 0.3, 1.0, 1 + 1e-9, 1.2, 2.0, 4.7, 13.0, 27.0, 60.0, 1.5e4, 1e9}) {
      for (const double r : {-30.0, -17.0, -10.0, -8.6, -4.9, -4.7, -2.0, -1.0, -0.2, 0.0, 0.6, 3.0, 25.0}) {
        const double a = r * std::max(s, 1.0);
        cases.emplace_back(Normal{a, s}, exact::expectations(a, s));
      }
    }
    return cases;
  }();
  std::vector<Normal> normals;
  normals.reserve(kCases.size());
  for (const auto& [normal, expected] : kCases) normals.push_back(normal);
  const Doubles found = kernel_expectations(backend(), normals);
  for (std::size_t i = 0; i < normals.size(); ++i) {
    const auto& [t, expected] = kCases[i];
    SCOPED_TRACE(::testing::Message() << "a = " << t.mean << ", s = " << t.sd);
    // A last bit of a or s moves a tail by so many of its own.
    const double condition = 1 + abs2(t.mean / std::max(t.sd, 1.0));
    EXPECT_NEAR(found[3 * i] / expected.softplus, 1, 6e-15 * condition);
    EXPECT_NEAR(found[3 * i + 1] / expected.sigmoid, 1, 1.5e-15 * condition);
    EXPECT_NEAR(found[3 * i + 2] / expected.slope, 1, 1.5e-15 * condition);
    EXPECT_NEAR(found[3 * i + 1], expected.sigmoid, 4e-16);
    EXPECT_NEAR(found[3 * i + 2], expected.slope, 4e-16);
  }
}

TEST_P(ViKernels, ExpectationsMatchTheirValuesFrom25Digits) {
  EXPECT_TRUE(
      all_close(kernel_expectations(backend(), {{1, 1}, {1, 1000}}),
                {1.406856283088, 0.6967346701437, 0.1779433801649, 399.4431361052, 0.5003989415577, 3.989414246998e-4},
                {.relative = 1e-12}));
  EXPECT_NEAR(kernel_expectations(backend(), {{-25, 0}})[1], 1.388794386e-11, 1e-20);
}

TEST_P(ViKernels, ExpectationsReachTheirLimitsWithoutOverflow) {
  const double density = 1 / std::sqrt(2 * std::numbers::pi);
  EXPECT_TRUE(
      all_close(kernel_expectations(backend(), {{-1e12, 0.5}, {1e12, 2}, {-1e12, 1e3}, {1e100, 1e20}, {0, 1e140}}),
                {0, 0, 0, 1e12, 1, 0, 0, 0, 0, 1e100, 1, 0, 1e140 * density, 0.5, 1e-140 * density},
                {.relative = 1e-14, .absolute = 1e-240}));
}

// The sizes leave every tile partial, or fill it. One has fewer rows than coefficients, and one several parts.
TEST_P(ViKernels, StepsMatchTheReference) {
  constexpr Index kSteps = 2;
  struct Case {
    Regression regression;
    std::vector<ViPoint> points = {};
    std::vector<std::pair<exact::Point, exact::Values>> ends = {};
  };
  static const auto kCases = [] {
    std::vector<Case> cases;
    std::mt19937_64 random(5);
    for (const auto& [rows, dim] : {std::pair{2, 2}, {13, 3}, {24, 4}, {5, 11}, {7, 18}, {400, 3}}) {
      for (const bool logistic : {false, true}) {
        Case& next = cases.emplace_back(Case{random_regression(logistic, rows, dim)});
        const exact::Model model = exact_model(next.regression);
        const exact::Real smoothness = 1 + exact::extreme_eigenvalues(model).second / (logistic ? 4 : 1);
        for (int method = 0; method < 3; ++method) {
          exact::Point point = exact_point(
              next.points.emplace_back(random_point(random, kViMethods[method], dim, 0.8 / std::sqrt(dim))));
          if (method == 1) point.factor = exact::project(point.factor, 1 / std::sqrt(smoothness));
          for (Index step = 0; step < kSteps; ++step)
            point = exact::step(model, point, kViMethodNames[method], smoothness);
          next.ends.emplace_back(point, exact::evaluate(model, point));
        }
      }
    }
    return cases;
  }();
  for (const Case& next : kCases) {
    const std::vector<Visited> found = visit(device(), next.regression, next.points, kSteps);
    for (int method = 0; method < 3; ++method) {
      SCOPED_TRACE(::testing::Message() << kViMethodNames[method] << " on " << next.regression.rows() << " x "
                                        << next.regression.dim());
      const auto& [point, values] = next.ends[method];
      EXPECT_TRUE(all_close(joined(found[method]), joined(point), {1e-11, 1e-12}));
      EXPECT_TRUE(all_close(found[method].full_gradient(), joined(values.gradient), {1e-11, 1e-11}));
      EXPECT_NEAR(found[method].energy / values.energy, 1, 1e-12);
      EXPECT_NEAR(found[method].objective / values.objective, 1, 1e-12);
    }
  }
}

TEST_P(ViKernels, TheProjectionRaisesSingularValuesAndNotTheDiagonal) {
  const Doubles precision = {4, 0, 0, 4}, target = {0, 0};
  const ViProblem problem = {.dim = 2, .smoothness = 4, .precision = precision, .target = target};
  const std::vector<Visited> found = visit(
      backend(), problem, {{ViMethod::kProjected, {0, 0}, {1, 0, 10, 1}}, scaled_identity(ViMethod::kProjected, 2, 0)});
  EXPECT_TRUE(all_close(found[0].factor, {1.039319372, -0.397087101, 9.996106615, 1.039319372}, {.absolute = 1e-9}));
  EXPECT_TRUE(all_close(found[1].factor, {0.5, 0, 0, 0.5}, {.absolute = 1e-15}));
}

// Given half the true M, a step takes the first singular value from 2 to 1/4.
TEST_P(ViKernels, TheProjectionActsAfterAStepToo) {
  const Doubles precision = {2, 0, 0, 1}, target = {0, 0};
  const ViProblem problem = {.dim = 2, .smoothness = 1, .precision = precision, .target = target};
  const Visited found = visit(backend(), problem, {scaled_identity(ViMethod::kProjected, 2, 2)}, 1).front();
  EXPECT_TRUE(all_close(found.factor, {1, 0, 0, 1.25}, {.absolute = 1e-15}));
  EXPECT_NEAR(found.energy - found.objective, std::log(1.25) + 1 + std::log(2 * std::numbers::pi), 1e-14);
}

TEST_P(ViKernels, ANegativeDiagonalCarriesOn) {
  const Doubles factor = {1, 0, 0, 0, 1, 0, 0, 10, 1};
  const std::vector<Visited> found = visit(
      device(), four_rows(), {{ViMethod::kNaive, Doubles(3), factor}, {ViMethod::kProximal, Doubles(3), factor}}, 1);
  EXPECT_NEAR(found[0].factor[4], -3.390243902, 1e-9);
  EXPECT_NEAR(found[1].factor[4], 0.034385576, 1e-9);
  EXPECT_NEAR(found[0].objective, exact::evaluate(exact_model(four_rows()), exact_point(found[0])).objective, 1e-12);
}

TEST_P(ViKernels, AZeroDiagonalHasAnInfiniteObjectiveAndStopsOnlyTheNaiveMethod) {
  const std::vector<ViPoint> points = {scaled_identity(ViMethod::kNaive, 3, 0),
                                       scaled_identity(ViMethod::kProximal, 3, 0)};
  for (const Visited& start : visit(device(), four_rows(), points)) EXPECT_EQ(start.objective, HUGE_VAL);
  const std::vector<Visited> found = visit(device(), four_rows(), points, 1);
  EXPECT_TRUE(std::isnan(found[0].objective));
  EXPECT_TRUE(all_close(found[1].factor, scaled_identity(ViMethod::kProximal, 3, 1 / std::sqrt(8.2)).factor, {1e-15}));
}

TEST_P(ViKernels, AConfidentWrongMeanGivesNoNaN) {
  const Regression separable = Regression::from_arrays(Doubles{-1, 1}, Doubles{-1, 1}, {.model = "logistic"});
  const Visited found = visit(device(), separable, {{.mean = {0, -800}, .factor = {1, 0, 0, 1}}}).front();
  EXPECT_NEAR(found.objective, 321600, 1e-9);
  EXPECT_TRUE(all_close(found.gradient, {0, -802}, {.absolute = 1e-12}));
}

// Two threads share the rows of two members, and take whole members out of eight.
TEST_P(ViKernels, BitsDependOnNeitherThreadsNorNeighboursNorTheirOverflow) {
  for (const bool logistic : {false, true}) {
    const Regression regression = random_regression(logistic, 800, 3);
    std::mt19937_64 random(2);
    std::vector<ViPoint> points = {random_point(random, ViMethod::kProjected, 3, 0.5),
                                   random_point(random, ViMethod::kNaive, 3, 0.5)};
    Device single = make_device(1);
    const std::vector<Visited> alone = visit(single, regression, points, 2);
    const std::vector<Visited> shared = visit(device(), regression, points, 2);
    for (const ViMethod method : kViMethods) {
      for (const double scale : {1e200, 1e308}) points.push_back(scaled_identity(method, 3, scale));
    }
    const std::vector<Visited> among = visit(device(), regression, points, 2);
    for (const int member : {0, 1}) {
      for (const Visited& found : {shared[member], among[member]}) {
        EXPECT_TRUE(same(joined(found), joined(alone[member])));
        EXPECT_EQ(found.objective, alone[member].objective);
      }
    }
    for (std::size_t member = 2; member < points.size(); ++member) EXPECT_FALSE(is_finite(among[member].objective));
  }
}

}  // namespace
}  // namespace haarflow::testing
