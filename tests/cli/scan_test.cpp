#include "tests/cli/fixture.hpp"

namespace haarflow::test {
namespace {

using ScanCommand = Command;

const std::string kScan = "scan --dim 6 --scales 6 --rotations 5 --no-figures ";

TEST_F(ScanCommand, WritesTheFilesOfTheInterface) {
  write("c.toml", "[scan]\nactive = 2\nseed = 8\n");
  const Json record = Json::parse(succeed(kScan + "--shape x2 exp --config c.toml --json --out r").out);
  EXPECT_EQ(record, Json::parse(read("r/run.json")));
  for (const auto& [key, value] : Json::object_t{{"shape", Json::array({"x2", "exp"})},
                                                 {"dim", 6},
                                                 {"scales", 6},
                                                 {"rotations", 5},
                                                 {"active", 2},
                                                 {"seed", 8}}) {
    EXPECT_EQ(record.at("options").at(key), value) << key;
  }
  EXPECT_THAT(row("r/scan.csv", 0),
              ElementsAre("shape", "scale", "s", "ratio_mean", "ratio_se", "ratio_q25", "ratio_q75",
                          "ratio_unitary_mean", "ratio_unitary_se", "unitary", "var_max", "loss_only"));
  EXPECT_EQ(std::ranges::count(read("r/scan.csv"), '\n'), 13);
  EXPECT_FALSE(files().contains("r/report.html"));
}

TEST_F(ScanCommand, PrintsThreeScalesOfEachShape) {
  const std::vector<std::string> lines = split(succeed(kScan + "--out r").out, '\n');
  for (const char* shape : {"x ", "x2 ", "x5 ", "x8 ", "pole ", "exp "}) {
    EXPECT_THAT(lines, ::testing::Contains(::testing::StartsWith(shape)).Times(3));
  }
  expect_refusals({{kScan + "--shape x3", "--shape"}, {"scan --scales 0", "--scales"}, {kScan + "--out r", "--force"}});
}

}  // namespace
}  // namespace haarflow::test
