// vi() as a caller meets it.
#include "host/vi/model.hpp"
#include "tests/vi/models.hpp"

namespace haarflow::testing {
namespace {

HAARFLOW_BACKEND_SUITE(ViDescents);

struct Heard {
  Monitor monitor() {
    return {.progress = {}, .warning = [this](const std::string& text) { warnings.push_back(text); }};
  }
  Index count(const std::string& part) const {
    return std::ranges::count_if(warnings,
                                 [&](const std::string& text) { return text.find(part) != std::string::npos; });
  }

  std::vector<std::string> warnings;
};

const ViOptions kOnlyTheOptimum = {.method = {"proximal"}, .rho = {1}, .iterations = 0};

/// The reference finds the same F, and no gradient.
void expect_optimal(const Regression& regression, const ViResult& result) {
  const exact::Model model = exact_model(regression);
  const exact::Point best = exact_point({.mean = result.mean, .factor = result.factor.values});
  EXPECT_NEAR(result.optimum / exact::evaluate(model, best).objective, 1, 1e-13);
  EXPECT_TRUE(all_close(joined(exact::step(model, best, "naive", result.smoothness)), joined(best), {1e-13, 2e-13}));
}

TEST_P(ViDescents, ThePosteriorOfFourRowsHasItsCovarianceAndMarginals) {
  const ViResult result = vi(device(), four_rows(), kOnlyTheOptimum);
  EXPECT_NEAR(result.optimum, 6.157056804855, 1e-12);
  EXPECT_TRUE(all_close({result.smoothness, result.convexity}, Doubles{8.2, 1.8}, {1e-14}));
  EXPECT_TRUE(all_close(result.sd, {std::sqrt(0.2), 0.582025246475, 0.582025246475}, {.absolute = 1e-12}));
  const Doubles& c = result.factor.values;
  EXPECT_EQ(result.factor.shape, (std::vector<Index>{3, 3}));
  EXPECT_NEAR(c[3] * c[6] + c[4] * c[7] + c[5] * c[8], -0.216802168022, 1e-12);
  EXPECT_NEAR(result.theorem10.left, 0.2 + 2 * 0.338753387534, 1e-11);
}

TEST_P(ViDescents, SeparableRowsHaveAnOptimum) {
  const Regression two = Regression::from_arrays(Doubles{-1, 1}, Doubles{-1, 1}, {.model = "logistic"});
  const ViResult result = vi(device(), two, kOnlyTheOptimum);
  EXPECT_NEAR(result.optimum, 1.387310246004, 1e-12);
  double mode = 0;  // It solves z = 2 sigmoid(-z).
  for (int round = 0; round < 100; ++round) mode = 2 / (1 + std::exp(mode));
  EXPECT_NEAR(result.theorem10.left, abs2(result.sd[0]) + abs2(result.sd[1]) + abs2(result.mean[1] - mode), 1e-12);
  if (emulated()) return;
  const Regression many = random_regression(true, 1000, 3, 1, 0);
  expect_optimal(many, vi(device(), many, kOnlyTheOptimum));
}

TEST_P(ViDescents, TakesConstantAndDependentColumnsAndFewerRowsThanThose) {
  const Doubles features = {1, 2, 7, 3, 0, /**/ 2, 4, 7, 1, 5, /**/ 5, 10, 7, 2, 2};
  for (const bool logistic : {false, true}) {
    const Regression regression = Regression::from_arrays(features, Doubles{0, 1, 1}, model_of(logistic));
    const ViResult result = vi(device(), regression, kOnlyTheOptimum);
    expect_optimal(regression, result);
    EXPECT_TRUE(all_close({result.convexity, result.mean[3], result.sd[3]}, Doubles{1, 0, 1}, {.absolute = 1e-14}));
  }
}

TEST_P(ViDescents, CurvesMatchTheReferenceFromAProjectedStart) {
  for (const bool logistic : {false, true}) {
    const Regression regression = random_regression(logistic, 9, 3);
    const exact::Model model = exact_model(regression);
    const ViResult result = vi(device(), regression, {.rho = {1, 1e-3, 1e-6, 1}, .iterations = 7});
    ASSERT_EQ(result.iterations, (std::vector<Index>{0, 1, 2, 5, 7}));
    ASSERT_EQ(result.descents.size(), 9);
    for (int index = 0; index < 9; ++index) {
      const ViDescent& descent = result.descents[index];
      EXPECT_EQ(descent.method, kViMethodNames[index / 3]);
      EXPECT_EQ(descent.rho, (Doubles{1, 1e-3, 1e-6})[index % 3]);
      const double floor = descent.method == "projected" ? 1 / std::sqrt(result.smoothness) : 0;
      exact::Point point = exact_point(scaled_identity(ViMethod::kNaive, 3, std::max(descent.rho, floor)));
      Doubles expected;
      for (Index t = 0; t <= 7; ++t) {
        if (t == result.iterations[expected.size()])
          expected.push_back(static_cast<double>(exact::evaluate(model, point).objective));
        point = exact::step(model, point, descent.method, result.smoothness);
      }
      EXPECT_TRUE(all_close(descent.objective, expected, {1e-12})) << descent.method << " from " << descent.rho;
    }
  }
}

TEST_P(ViDescents, TheDeterminantOfATinyStartDoesNotUnderflow) {
  const Regression regression = random_regression(true, 12, 35);
  const RegressionModel model(regression, device().parts().pool);
  const Visited start = visit(backend(), model.problem(1), {scaled_identity(ViMethod::kNaive, 35, 1e-12)}).front();
  EXPECT_NEAR(start.objective, 12 * std::log(2) - 35 * std::log(1e-12) - 17.5, 1e-11);
}

TEST_P(ViDescents, TroubleIsAVerdictAndNoWarning) {
  Heard heard;
  const Regression regression = random_regression(true, 8, 2);
  const ViOptions options = {
      .method = {"naive", "proximal"}, .rho = {1e-300, 1e-9, 1e-8, 0.5}, .iterations = 12, .tolerance = 0.01};
  const ViResult result = vi(device(), regression, options, heard.monitor());
  for (const ViDescent& descent : result.descents) {
    const char* trouble = descent.rho == 1e-300 ? "failed" : "worse than start";
    EXPECT_EQ(descent.verdict, descent.method == "naive" && descent.rho < 0.5 ? trouble : "converged");
    EXPECT_EQ(descent.verdict == "failed", std::isnan(descent.objective[1]) && std::isnan(descent.objective.back()));
    EXPECT_TRUE(is_finite(descent.objective.front()));
  }
  EXPECT_TRUE(heard.warnings.empty());
}

TEST_P(ViDescents, NoToleranceHidesARise) {
  const auto verdict = [&](double rho, double tolerance) {
    const ViOptions options = {.method = {"naive"}, .rho = {rho}, .iterations = 1, .tolerance = tolerance};
    return vi(device(), four_rows(), options).descents[0].verdict;
  };
  EXPECT_EQ(verdict(1e-6, 1e300), "worse than start");
  EXPECT_EQ(verdict(1, 1e300), "converged");
  EXPECT_EQ(verdict(1, 1e-3), "not converged");
}

TEST_P(ViDescents, TheSafeMethodsStartFromAPointMass) {
  Heard heard;
  const ViResult result =
      vi(device(), four_rows(), {.method = {"proximal", "projected"}, .rho = {0}, .iterations = 40}, heard.monitor());
  EXPECT_EQ(result.descents[0].objective.front(), HUGE_VAL);
  for (const ViDescent& descent : result.descents) EXPECT_EQ(descent.verdict, "converged");
  EXPECT_TRUE(heard.warnings.empty());
}

TEST_P(ViDescents, ProgressCountsStepsAndCanCancel) {
  const ViOptions options = {.method = {"naive"}, .rho = {1, 2}, .iterations = 30};
  Index done = 0, limit = 61;
  const auto progress = [&](const Progress& now) {
    if (now.unit != "steps") return true;
    EXPECT_GT(now.done, std::exchange(done, now.done));
    EXPECT_EQ(now.total, 60);
    return now.done < limit;
  };
  const ViResult whole = vi(device(), four_rows(), options, {.progress = progress, .warning = {}});
  EXPECT_EQ(std::exchange(done, 0), 60);
  limit = 10;
  EXPECT_THROW(vi(device(), four_rows(), options, {.progress = progress, .warning = {}}), Cancelled);
  EXPECT_EQ(done, 10);
  EXPECT_TRUE(same(vi(device(), four_rows(), options).descents[1].objective, whole.descents[1].objective));
}

TEST_P(ViDescents, ASearchThatIsCutShortSaysSo) {
  const Regression regression = random_regression(true, 8, 2);
  const RegressionModel model(regression, device().parts().pool);
  const std::unique_ptr<ViBatch> batch = backend().make_vi(model.problem(1));
  Heard heard;
  const double best = find_optimum(*batch, model, heard.monitor()).objective;
  EXPECT_TRUE(heard.warnings.empty());
  EXPECT_NEAR(find_optimum(*batch, model, heard.monitor(), 25).objective, best, 1e-9);
  EXPECT_EQ(heard.count("the search for the optimum stopped after 25 iterations"), 1);
  EXPECT_THROW(find_optimum(*batch, model, {}, 1), RuntimeFailure);
}

TEST(ViPlan, DefaultsToThreeMethodsFrom33Starts) {
  Device device({.backend = "cpu", .threads = 2});
  const ViResult result = vi(device, four_rows());
  ASSERT_EQ(result.descents.size(), 99);
  EXPECT_EQ(result.iterations, (std::vector<Index>{0, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1000}));
  for (const auto& [index, rho] : {std::pair{0, 1e-6}, {12, 1e-3}, {24, 1}, {98, 100}})
    EXPECT_EQ(result.descents[index].rho, rho);
  for (const ViDescent& descent : result.descents) EXPECT_NEAR(descent.objective.back(), result.optimum, 1e-12);
}

TEST(ViPlan, ABadOptionIsNamed) {
  Device device({.backend = "cpu", .threads = 1});
  const auto refusal = [&](const ViOptions& options) -> std::string {
    try {
      vi(device, four_rows(), options);
    } catch (const InvalidArgument& error) {
      return error.what();
    }
    return "";
  };
  EXPECT_TRUE(refusal({.method = {"adam"}}).starts_with("--method has 'adam', but takes only naive, projected"));
  EXPECT_TRUE(refusal({.rho = {1, 0}}).ends_with("--method projected,proximal"));
  for (const double bad : {-1.0, kNaN, HUGE_VAL}) {
    EXPECT_TRUE(refusal({.rho = {bad}}).starts_with("--rho has"));
    EXPECT_TRUE(refusal({.tolerance = bad}).starts_with("--tolerance is"));
  }
  EXPECT_TRUE(refusal({.iterations = -1}).starts_with("--iterations is -1"));
}

}  // namespace
}  // namespace haarflow::testing
