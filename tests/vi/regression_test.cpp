#include "host/vi/regression.hpp"

#include <cmath>
#include <limits>

#include "tests/inputs/fixture.hpp"

namespace haarflow::test {
namespace {

using Numbers = std::vector<double>;
using Words = std::vector<std::string>;
using RegressionData = WithFiles;

const RegressionOptions kLinear = {.model = "linear"};
const RegressionOptions kLogistic = {.model = "logistic"};

TEST_F(RegressionData, IsStandardizedWhateverTheMeanAndTheScale) {
  const Numbers steps = {0, 1, 2, 5};  // The mean is 2, and the variance 3.5.
  for (const auto& [offset, unit] : {std::pair{0.0, 1.0},
                                     {0x1p52, 1.0},
                                     {-1e15, 0.125},
                                     {0.0, 1e300},
                                     {-0x1.8p1023, 0x1p1021},
                                     {0.0, 1e-300},
                                     {0.0, std::numeric_limits<double>::denorm_min()}}) {
    Numbers values;
    for (const double step : steps) values.push_back(offset + unit * step);
    const Regression regression = Regression::from_arrays(values, values, kLinear);
    for (std::size_t i = 0; i < steps.size(); ++i) {
      const double expected = (steps[i] - 2) / std::sqrt(3.5);
      EXPECT_EQ(regression.parts().design[2 * i], 1);
      EXPECT_NEAR(regression.parts().design[2 * i + 1], expected, 1e-15) << offset << " + k " << unit;
      EXPECT_NEAR(regression.parts().response[i], expected, 1e-15) << offset << " + k " << unit;
    }
  }
}

TEST_F(RegressionData, KeepsWhatIsConstantAsZeros) {
  const Regression regression =
      Regression::from_arrays(Numbers{0.1, 1, 0.1, 3}, Numbers{1, 2}, kLinear, {"flat", "x"}, monitor);
  EXPECT_EQ(regression.parts().design, (Numbers{1, 0, -1, 1, 0, 1}));
  EXPECT_EQ(regression.names(), (Words{"intercept", "flat", "x"}));
  EXPECT_TRUE(warned({"'flat' is constant"}));
  const Regression flat = Regression::from_arrays(Numbers{1, 2, 3}, Numbers{0.1, 0.1, 0.1}, kLinear, {}, monitor);
  EXPECT_EQ(flat.parts().response, Numbers(3));
  EXPECT_EQ(flat.names(), (Words{"intercept", "1"}));
  EXPECT_TRUE(warned({"the response is constant"}));
}

TEST_F(RegressionData, ChoosesThePositiveClass) {
  const auto first = [](const auto& response, const std::string& positive = "") {
    return Regression::from_arrays(Numbers{1, 2, 3}, response, {"logistic", positive}).parts().response[0];
  };
  EXPECT_EQ(first(Numbers{1, -0.0, 0}), 1);
  EXPECT_EQ(first(Numbers{1, 2, 1}), -1);
  EXPECT_EQ(first(Numbers{1, 2, 1}, "1.0"), 1);
  EXPECT_EQ(first(Words{"10", "9", "9.0"}), 1);
  EXPECT_EQ(first(Words{"Yes", "no", "no"}), 1);
  EXPECT_EQ(first(Words{"+", "-", "-"}), 1);
  EXPECT_EQ(first(Words{"FALSE", "TRUE", "TRUE"}), -1);
  EXPECT_EQ(first(Words{"FALSE", "TRUE", "TRUE"}, "false"), 1);
  EXPECT_EQ(first(Words{"A", "a", "a"}, "a"), -1);
}

TEST_F(RegressionData, RefusesBadArrays) {
  const Numbers x = {1, 2, 3};
  const auto given = [](const Numbers& features, const auto& response, const RegressionOptions& options,
                        const Words& names = {}) {
    return [=] { Regression::from_arrays(features, response, options, names); };
  };
  EXPECT_TRUE(refuses(given(x, x, {}), {"--model is missing"}));
  EXPECT_TRUE(refuses(given(x, x, {"linear", "1"}), {"--positive", "--model logistic"}));
  EXPECT_TRUE(refuses(given({}, Numbers(), kLinear), {"empty"}));
  EXPECT_TRUE(refuses(given({}, x, kLinear), {"0 values", "3 rows"}));
  EXPECT_TRUE(refuses(given({1, 2, 3, 4}, x, kLinear), {"4 values", "3 rows"}));
  EXPECT_TRUE(refuses(given(x, x, kLinear, {"a", "b"}), {"2 names for 1"}));
  EXPECT_TRUE(refuses(given(Numbers(8192), Numbers{1}, kLinear), {"8193", "limit"}));
  EXPECT_TRUE(refuses(given({1, NAN, 3}, x, kLinear, {"mass"}), {"row 2", "'mass'", "nan"}));
  EXPECT_TRUE(refuses(given(x, Numbers{1, 2, INFINITY}, kLinear), {"row 3", "response is inf"}));
  EXPECT_TRUE(refuses(given(x, Words{"g", "b", "g"}, kLinear), {"'g'", "--model logistic"}));
  EXPECT_TRUE(
      refuses(given(x, x, kLogistic), {"3 classes", "'1' (1 row), '2' (1 row), '3' (1 row)", "--model linear"}));
  EXPECT_TRUE(refuses(given(x, Words{"g", "g", "g"}, kLogistic), {"only the class 'g' (3 rows)"}));
  EXPECT_TRUE(refuses(given(x, Words{"g", "b", "g"}, {"logistic", "good"}), {"'good'", "'g' (2 rows), 'b' (1 row)"}));
}

}  // namespace
}  // namespace haarflow::test
