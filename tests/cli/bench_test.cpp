#include "tests/cli/fixture.hpp"

namespace haarflow::test {
namespace {

using BenchCommand = Command;

TEST_F(BenchCommand, RelatesItsRatesToEachOtherAndWritesNoFile) {
  const Json record = Json::parse(succeed("bench --dim 4 10 --seconds 0.001 --threads 1 --backend cpu --json").out);
  ASSERT_EQ(record.at("rows").size(), 2);
  const Json& row = record.at("rows").back();
  EXPECT_EQ(row.at("dim"), 10);
  EXPECT_GT(row.at("steps"), 0);
  const double gflops = row.at("gflops");
  EXPECT_NEAR(gflops / row.at("steps_per_second").get<double>(), 7000e-9 / 6, 1e-15);
  EXPECT_NEAR(gflops / record.at("peak_gflops").get<double>(), row.at("share_of_peak"), 1e-12);
  EXPECT_GT(row.at("share_of_peak"), 0);
  EXPECT_THAT(files(), IsEmpty());
}

TEST_F(BenchCommand, RefusesBadOptions) {
  expect_refusals(
      {{"bench --dim 1", "--dim"}, {"bench --seconds 0", "--seconds"}, {"bench --seconds nan", "--seconds"}});
}

}  // namespace
}  // namespace haarflow::test
