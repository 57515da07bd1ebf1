#include "host/vi/regression.hpp"

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <limits>

#include "tests/inputs/fixture.hpp"

namespace haarflow::test {
namespace {

using Numbers = std::vector<double>;
using Words = std::vector<std::string>;
using RegressionData = WithFiles;

const RegressionOptions kGood = {.model = "logistic", .positive = "g"};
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

TEST_F(RegressionData, TakesTheGreaterNumberAsPositiveUnlessTold) {
  const auto classes = [](const Numbers& response, const std::string& positive = "") {
    return Regression::from_arrays(Numbers{1, 2, 3}, response, {"logistic", positive}).parts().response;
  };
  EXPECT_EQ(classes({1, -0.0, 0}), (Numbers{1, -1, -1}));
  EXPECT_EQ(classes({1, 2, 1}), (Numbers{-1, 1, -1}));
  EXPECT_EQ(classes({1, 2, 1}, "1.0"), (Numbers{1, -1, 1}));
}

TEST_F(RegressionData, RefusesBadArrays) {
  const Numbers x = {1, 2, 3};
  const auto given = [](const Numbers& features, const Numbers& response, const RegressionOptions& options,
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
  EXPECT_TRUE(
      refuses(given(x, x, kLogistic), {"3 classes", "'1' (1 row), '2' (1 row), '3' (1 row)", "--model linear"}));
}

class RegressionFile : public WithFiles {
 protected:
  Regression read(std::string_view bytes, const std::string& response, const RegressionOptions& options = kLogistic,
                  const FileOptions& reading = {}) {
    return Regression::read(file(bytes), response, options, reading, monitor);
  }
  auto reading(std::string_view bytes, const std::string& response, const RegressionOptions& options = kLogistic,
               const FileOptions& file_options = {}) {
    return [=, this] { read(bytes, response, options, file_options); };
  }

  /// Three rows of two features, the first of the positive class.
  static void expect_the_table(const Regression& regression, const Words& names) {
    const Regression expected =
        Regression::from_arrays(Numbers{1.5, 7, 2, 4, 9, 5}, Numbers{1, 0, 0}, kLogistic, names);
    EXPECT_EQ(regression.parts().design, expected.parts().design);
    EXPECT_EQ(regression.parts().response, expected.parts().response);
    EXPECT_EQ(regression.names(), expected.names());
  }
};

TEST_F(RegressionFile, FindsTheResponseAndTheHeader) {
  expect_the_table(read("1.5,7,g\n2,4,b\n9,5,b", "3", kGood), {"1", "2"});
  expect_the_table(read("g 1.5 7\nb 2 4\nb 9 5\n", "1", kGood), {"2", "3"});
  expect_the_table(read("a,b,y\n1.5,7,g\n2,4,b\n9,5,b\n", "3", kGood), {"a", "b"});
  expect_the_table(read(gzip("a;y;b\r\n1,5;1,0;7\r\n2;0;4\r\n9;0,0;5\r\n"), "y"), {"a", "b"});
  expect_the_table(read("\"y\",\"a \"\"1\"\"\",\"b\"\n\"1\",1.5,7\n\"0\",2,4\n\"0\",9,5\n", "y"), {"a \"1\"", "b"});
  expect_the_table(read(npy({3, 3}, bytes_of<double>({1.5, 2, 7, 2, 1, 4, 9, 1, 5})), "2"), {"1", "3"});
  expect_the_table(read("410,400,y\n1.5,7,g\n2,4,b\n9,5,b\n", "y", kGood), {"410", "400"});
  expect_the_table(read("410,400,y\n1.5,7,1\n2,4,0\n9,5,0\n", "y"), {"410", "400"});
  expect_the_table(read("a,b,Class\n1.5,7,g\n2,4,b\n9,5,b\n", "class", kGood), {"a", "b"});
  expect_the_table(read("Y,b,y\n1.5,7,g\n2,4,b\n9,5,b\n", "y", kGood), {"Y", "b"});
  EXPECT_TRUE(warnings.empty());
  expect_the_table(read("410,400,y\n1.5,7,g\n2,4,b\n9,5,b\n", "3", kGood), {"410", "400"});
  EXPECT_TRUE(warned({"line 1", "taken as a header", "--no-header"}));
  expect_the_table(read("# a b y\n1.5 7 g\n2 4 b\n9 5 b\n", "y", kGood), {"a", "b"});
}

TEST_F(RegressionFile, ChoosesThePositiveClassAndSaysSo) {
  std::string note;
  monitor.note = [&](const std::string& text) { note = text; };
  for (const auto& [first, second, third, positive] :
       std::vector<std::array<const char*, 4>>{{"Yes", "no", "no", ""},
                                               {"TRUE", "FALSE", "FALSE", ""},
                                               {"10", "9", "9.0", ""},
                                               {"+", "-", "-", ""},
                                               {"some", "none", "none", "some"},
                                               {"y", "N", "N", ""},
                                               {"+", "−", "−", ""},
                                               {"FALSE", "TRUE", "TRUE", "false"},
                                               {"1.0", "2", "2", "1"},
                                               {"A", "a", "a", "A"}}) {
    SCOPED_TRACE(first);
    const std::string text = fmt::format("a,b,y\n1.5,7,{}\n2,4,{}\n9,5,{}\n", first, second, third);
    expect_the_table(read(text, "y", {"logistic", positive}), {"a", "b"});
    EXPECT_TRUE(mentions(note, {fmt::format("positive class is '{}' (1 row), against '{}' (2 rows)", first, second)}));
  }
  expect_the_table(read("a,b,y\n1.5,7,\xe4\n2,4,\xf6\n9,5,\xf6\n", "y", {"logistic", "\\xe4"}), {"a", "b"});
}

TEST_F(RegressionFile, LeavesOutTextAndIncompleteRows) {
  expect_the_table(read("a,b,y\n1.5,7,g\n3,3,\n2,4,b\n3,NA,third\n9,5,b\n8,8,-\n", "y", kGood), {"a", "b"});
  EXPECT_TRUE(warned({"3 of 6 rows", "('b'), column 3 ('y')", "lines 3, 5, 7"}));
  expect_the_table(read(npy({4, 3}, bytes_of<double>({1.5, 7, 1, 3, 3, NAN, 2, 4, 0, 9, 5, 0})), "3"), {"1", "2"});
  EXPECT_TRUE(warned({"1 of 4 rows", "column 3"}));

  constexpr auto kText = "a,day,y,b,c\n1.5,mon,10,7,0\n3,tue,?,3,1\n2,wed,30,4,0\n9,sat,15,5,1\n";
  const Regression expected = Regression::from_arrays(Numbers{1.5, 7, 2, 4, 9, 5}, Numbers{10, 30, 15}, kLinear);
  for (const FileOptions& chosen : {FileOptions{.columns = {"b", "a"}}, FileOptions{.columns = {"1", "y", "4"}},
                                    FileOptions{.drop = {"day", "y", "5"}}}) {
    const Regression regression = read(kText, "y", kLinear, chosen);
    EXPECT_EQ(regression.parts().design, expected.parts().design);
    EXPECT_EQ(regression.parts().response, expected.parts().response);
    EXPECT_TRUE(warned({"1 of 4 rows", "column 3 ('y')"}));
  }
  EXPECT_EQ(read("a,day,y\n1,mon,2\n2,tue,3\n", "y", kLinear).names(), (Words{"intercept", "a"}));
  EXPECT_TRUE(warned({"left out column 2 ('day')"}));
}

TEST_F(RegressionFile, ListsWhatItFoundWhenItRefuses) {
  constexpr auto kText = "a,b,y\n1.5,7,g\n2,4,b\n9,5,b\n";
  EXPECT_TRUE(refuses(reading(kText, "z"), {"sample.dat", "--response 'z'", "('a')", "('b')", "('y')"}));
  EXPECT_TRUE(refuses(reading(kText, "4"), {"'4' is no column", "from 1 to 3"}));
  EXPECT_TRUE(refuses(reading(kText, " "), {"--response is empty"}));
  EXPECT_TRUE(refuses(reading("1,2,g\n3,4,g\n5,7,b\n", "g"), {"'g' is no column", "no header"}));
  EXPECT_TRUE(refuses(reading(kText, "y", kLinear), {"column 3 ('y')", "such as 'g'", "--model logistic"}));
  for (const std::string pair : {"case,control", "high,low", "g,b", "yes,false", "1,no", "M,F"}) {
    const std::string text =
        fmt::format("a,y\n1,{}\n2,{}\n", pair.substr(0, pair.find(',')), pair.substr(pair.find(',') + 1));
    EXPECT_TRUE(refuses(reading(text, "y"), {"has the classes", "give --positive"})) << pair;
  }
  EXPECT_TRUE(refuses(reading(kText, "y", {"logistic", "good"}), {"no class 'good'", "'g' (1 row), 'b' (2 rows)"}));
  EXPECT_TRUE(
      refuses(reading("a,y\n1,g\n2,g\n", "y"), {"sample.dat", "column 2 ('y')", "only the class 'g' (2 rows)"}));
  EXPECT_TRUE(refuses(reading("a,y\n1,g\n2,b\n4,G\n", "y"), {"3 classes", "'g' (1 row), 'b' (1 row), 'G' (1 row)"}));
  EXPECT_TRUE(refuses(reading("a,y\n1,Mild\n2,None\n4,Severe\n", "y"), {"3 classes", "'None' (1 row)"}));
  EXPECT_TRUE(refuses(reading("a,y\n1,1\n2,x\n4,3\n", "y", kLinear), {"line 3, column 2 ('y')", "'x' is text"}));
  EXPECT_TRUE(refuses(reading(kText, "y", kLogistic, {.columns = {"y"}}), {"no column is left as a feature"}));
  EXPECT_TRUE(refuses(reading(kText, "y", kLogistic, {.noise = 1}), {"--noise"}));
  std::string counts = "a,y\n";
  for (int i = 0; i < 20; ++i) counts += fmt::format("{},{}\n", i % 3, i);
  EXPECT_TRUE(refuses(reading(counts, "y"), {"more than 12 classes", "others in 8 row(s)", "--model linear"}));
  EXPECT_TRUE(refuses(reading("a,y\n1,\nNA,g\n", "y"), {"every row has a missing value"}));
  EXPECT_TRUE(warned({"2 of 2 rows"}));
}

}  // namespace
}  // namespace haarflow::test
