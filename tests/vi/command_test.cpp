#include "tests/cli/fixture.hpp"

namespace haarflow::test {
namespace {

using ViCommand = Command;

constexpr const char* kTable = "a,b,y,class\n1,1,1,no\n2,3,2,yes\n3,2,3,no\n4,4,4,yes\n";
const std::string kLinear = "vi --data t.csv --response y --model linear --noise-variance 1 --drop class ";

TEST_F(ViCommand, WritesTheFilesOfTheInterface) {
  write("t.csv", kTable);
  write("c.toml", "[vi]\nrho = [1e-6, 1]\nmethod = ['naive', 'proximal']\niterations = 25\n");
  const Json record = Json::parse(succeed(kLinear + "--config c.toml --no-figures --json --out r").out);
  EXPECT_EQ(record, Json::parse(read("r/run.json")));
  EXPECT_EQ(record.at("n"), 4);
  EXPECT_EQ(record.at("d"), 3);
  // XᵀX has the eigenvalues 4, 7.2 and 0.8.
  EXPECT_NEAR(record.at("smoothness").get<double>(), 8.2, 1e-13);
  EXPECT_NEAR(record.at("convexity").get<double>(), 1.8, 1e-13);
  EXPECT_NEAR(record.at("optimum").get<double>(), 6.157056804855, 1e-11);
  const Json& checks = record.at("checks");
  EXPECT_NEAR(checks.at("theorem7").at("left").get<double>(), 1 / std::sqrt(8.2), 1e-13);
  EXPECT_NEAR(checks.at("theorem10").at("left").get<double>(), 1 / 5.0 + 1 / 8.2 + 1 / 1.8, 1e-13);
  EXPECT_NEAR(checks.at("theorem10").at("right").get<double>(), 3 / 1.8, 1e-13);
  EXPECT_EQ(record.at("options").at("rho"), Json::array({1e-6, 1}));
  EXPECT_EQ(record.at("options").at("kept_columns"), Json::array({1, 2}));
  EXPECT_EQ(record.at("inputs").at(0).at("path"), "t.csv");
  EXPECT_EQ(record.at("descents"),
            Json({{"converged", 3}, {"not_converged", 0}, {"worse_than_start", 1}, {"failed", 0}}));

  EXPECT_THAT(row("r/looseness.csv", 0), ElementsAre("method", "rho", "iteration", "objective", "looseness"));
  EXPECT_EQ(std::ranges::count(read("r/looseness.csv"), '\n'), 1 + 4 * 7);
  const std::vector<std::string> end = row("r/looseness.csv", 7);
  EXPECT_EQ(end[2], "25");
  EXPECT_EQ(std::stod(end[4]), std::stod(end[3]) - record.at("optimum").get<double>());
  EXPECT_THAT(row("r/descents.csv", 1),
              ElementsAre("naive", "1e-06", row("r/looseness.csv", 1)[4], end[4], "worse than start"));
  EXPECT_THAT(row("r/posterior.csv", 0),
              ElementsAre("name", "mean", "sd", "effect", "effect_sd", "lower", "upper", "reference"));
  EXPECT_EQ(row("r/posterior.csv", 1)[0], "intercept");
  EXPECT_EQ(row("r/posterior.csv", 3)[0], "b");
  EXPECT_NEAR(std::stod(row("r/posterior.csv", 3)[2]), 0.582025246475, 1e-11);
}

TEST_F(ViCommand, PrintsTheVerdictsAndThePositiveClass) {
  write("t.csv", kTable);
  const Finished finished =
      start("gzip < t.csv | haarflow vi --data - --response 4 --model logistic --iterations 25 --no-figures").wait();
  EXPECT_EQ(finished.status, 0);
  EXPECT_THAT(finished.err, HasSubstr("positive class is 'yes' (2 rows)"));
  EXPECT_THAT(finished.out, ::testing::ContainsRegex("\n1e-06 +[0-9.e+]+ worse than start +[0-9.e-]+ converged"));
  EXPECT_THAT(finished.out, HasSubstr("33 converged"));
  EXPECT_THAT(finished.out, Not(HasSubstr("FAILS")));
}

TEST_F(ViCommand, WritesNamesAsUtf8) {
  write("t.csv", "h\xf6he,größe,y\n1,1,1\n2,3,2\n3,2,3\n");
  succeed("vi --data t.csv --response y --model linear --rho 1 --no-figures --out r");
  EXPECT_THAT(read("r/posterior.csv"), ::testing::AllOf(HasSubstr("\nh\\xf6he,"), HasSubstr("\ngröße,")));
}

TEST_F(ViCommand, KeepsNamesAsTextAndDrawsAgain) {
  write("t.csv", "\"=1+1,\"\"x\"\"\",<i>$a_{b}`id`,y\n1,1,1\n2,3,2\n3,2,3\n");
  // The second start overflows.
  succeed("vi --data t.csv --response y --model linear --rho 1,1e200 --iterations 10 --out r");
  EXPECT_THAT(read("r/posterior.csv"), HasSubstr("\n\"'=1+1,\"\"x\"\"\","));
  EXPECT_THAT(row("r/descents.csv", 2), ElementsAre("naive", "1e+200", ::testing::_, "", "failed"));
  const std::string page = read("r/report.html");
  EXPECT_THAT(page, HasSubstr(">=1+1,&#34;x&#34;<"));
  EXPECT_THAT(page, HasSubstr(">&#60;i&#62;$a_{b}`id`<"));
  EXPECT_THAT(page, HasSubstr("3 failed."));
  EXPECT_THAT(files(),
              ::testing::IsSupersetOf({"r/looseness_rho.png", "r/looseness_iterations.svg", "r/posterior.png"}));
  write("r/report.html", "");
  succeed("report r");
  EXPECT_EQ(read("r/report.html"), page);

  const std::string rows = read("r/looseness.csv");
  write("r/looseness.csv", rows.substr(0, rows.rfind("proximal")));
  expect_refusals({{"report r", "looseness.csv lacks"}});
}

TEST_F(ViCommand, RefusesBadUsageAndLeavesNothing) {
  write("t.csv", kTable);
  expect_refusals({{"vi --data t.csv --model linear", "--response"},
                   {"vi --data t.csv --response y", "--model"},
                   {"vi --data t.csv --response z --model linear", "column 3 ('y')"},
                   {"vi --data t.csv --response y --drop 4 --model logistic", "4 classes"},
                   {kLinear + "--rho tiny", "--rho"},
                   {kLinear + "--rho -1", "--rho"},
                   {kLinear + "--method newton", "--method"},
                   {kLinear + "--iterations 1e9 --out t.csv/r", "t.csv is a file"}});
}

}  // namespace
}  // namespace haarflow::test
