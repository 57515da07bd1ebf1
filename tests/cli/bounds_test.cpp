#include "tests/cli/fixture.hpp"

namespace haarflow::test {
namespace {

using BoundsCommand = Command;

TEST_F(BoundsCommand, PrintsTheKeysOfTheInterfaceAndWritesNoFolder) {
  write("s.csv", "1 2 3 4 5\n3 3 3 3 3\n");
  const Json inputs = Json::parse(succeed("bounds --spectra s.csv --json").out).at("inputs");
  EXPECT_THAT(files(), ElementsAre("s.csv"));
  ASSERT_EQ(inputs.size(), 2);
  EXPECT_EQ(inputs[0].at("label"), "spectrum 0");
  // From the closed forms, in thousands of digits.
  const double gamma = 0.328724192070753 / 0.352784850279251;
  for (const auto& [key, value] : std::map<std::string, double>{{"s", 0.352784850279251},
                                                                {"unitary", 0.180195567942732},
                                                                {"var_max", 0.278676878125529},
                                                                {"loss_only", 0.328724192070753},
                                                                {"gamma", gamma},
                                                                {"log_gap", std::log1p(-gamma)}}) {
    EXPECT_NEAR(inputs[0].at(key), value, 1e-12) << key;
    EXPECT_EQ(inputs[1].at(key), key == "gamma" || key == "log_gap" ? Json() : Json(0)) << key;
  }
  EXPECT_THAT(succeed("bounds --spectra s.csv").out,
              ::testing::ContainsRegex("spectrum 0 +0.352785 +0.180196 +0.278677 +0.328724 +0.0682\n"));
  write("c.toml", "[bounds]\nactive = 1\n");
  EXPECT_GT(Json::parse(succeed("bounds --spectra s.csv --config c.toml --json").out).at("inputs")[0].at("unitary"),
            0.2);
  expect_refusals(
      {{"bounds --spectra s.csv --active 5", "from 1 to 4"}, {"bounds --spectra s.csv --dim 5", "cannot go with"}});
}

TEST_F(BoundsCommand, CutsALongTableAndWritesAllRowsToAFile) {
  const std::string table = succeed("bounds --out b.csv").out;
  EXPECT_THAT(table, HasSubstr("20 of 640 inputs"));
  EXPECT_THAT(table, HasSubstr("log-uniform 127"));
  EXPECT_EQ(std::ranges::count(read("b.csv"), '\n'), 641);
  expect_refusals({{"bounds --out b.csv", "--force"}});
  EXPECT_EQ(succeed("bounds --vary 1 --out b.csv --force --quiet").out, "");
  EXPECT_EQ(std::ranges::count(read("b.csv"), '\n'), 6);
}

TEST_F(BoundsCommand, PrintsAGapBelowTheRangeOfADouble) {
  const std::string line = "bounds --family halves --vary 1 --dim 200";
  const double exponent =
      Json::parse(succeed(line + " --json").out).at("inputs")[0].at("log_gap").get<double>() / std::log(10);
  ASSERT_LT(exponent, -400);
  const std::vector<std::string> parts = split(split(split(succeed(line).out, '\n').at(3), ' ').back(), 'e');
  EXPECT_NEAR(std::log10(std::stod(parts.at(0))) + std::stod(parts.at(1)), exponent, 0.003);
}

}  // namespace
}  // namespace haarflow::test
