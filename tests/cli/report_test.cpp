#include "tests/cli/fixture.hpp"

namespace haarflow::test {
namespace {

using ReportCommand = Command;

TEST_F(ReportCommand, DrawsWhatARunDrawsItself) {
  write("sigma.csv", "4 3 1\n3 4 3\n1 3 4\n");
  EXPECT_THAT(succeed("analyze --covariance sigma.csv --out drawn").out, HasSubstr("Report: drawn/report.html\n"));
  EXPECT_THAT(succeed("analyze --covariance sigma.csv --out plain --no-figures").out, Not(HasSubstr("report.html")));
  EXPECT_FALSE(files().contains("plain/report.html"));

  EXPECT_THAT(succeed("report plain").out, HasSubstr("Wrote plain/report.html\n"));
  EXPECT_TRUE(read("plain/depth.svg") == read("drawn/depth.svg"));
  EXPECT_THAT(read("plain/report.html"), HasSubstr("sigma.csv"));
  const Json record = Json::parse(succeed("report --json --threads 1 plain").out);
  EXPECT_EQ(record, Json::parse(read("plain/run.json")));
  expect_refusals(
      {{"report", "DIR"}, {"report missing", "missing"}, {"report .", "run.json"}, {"report plain drawn", "drawn"}});
}

}  // namespace
}  // namespace haarflow::test
