// What format 1 stored must open in every later release. Never write tests/fixtures/format1 again.
#include "tests/cluster/processes.hpp"

namespace haarflow::test {
namespace {

const std::string kExact = "sweep --spectra spectra.csv --layers 4 --rotations 4 --keep-covariances 1 --backend cpu ";
const std::string kPast = "sweep --spectra spectra.csv --layers 1 --rotations 1e5 --no-bounds --backend cpu ";

class Format1 : public Processes {
 protected:
  void SetUp() override { fs::copy(HAARFLOW_FIXTURES "/format1/sweeps", path("."), fs::copy_options::recursive); }

  /// The fixtures are from one machine, and another rounds differently.
  void expect_like(const std::string& folder, const std::string& expected) const {
    constexpr testing::Tolerance kTolerance = {.relative = 1e-8, .absolute = 1e-12};
    for (const char* name : {"layers.csv", "inputs.csv"}) {
      EXPECT_TRUE(testing::all_close(cells_of(path(folder) / name), cells_of(path(expected) / name), kTolerance))
          << name;
    }
    for (const std::string name : {"/trajectories.npy", "/covariances.npy"}) {
      if (exists(path(expected + name))) {
        EXPECT_TRUE(testing::all_close(values_of(folder + name), values_of(expected + name), kTolerance)) << name;
      }
    }
  }

 private:
  std::vector<double> values_of(const std::string& name) const {
    const std::string bytes = read(name);
    const std::size_t start = bytes.find('\n') + 1;
    std::vector<double> values((bytes.size() - start) / sizeof(double));
    std::memcpy(values.data(), &bytes[start], bytes.size() - start);
    return values;
  }
};

TEST_F(Format1, AFinishedSweepIsDrawnAndLeftFinished) {
  const std::string before = read("finished/run.json");
  EXPECT_EQ(succeed(kExact + "--out finished --resume --no-figures --json").out, before);
  succeed("report finished");
  EXPECT_THAT(read("finished/report.html"), HasSubstr("12 trajectories"));
}

TEST_F(Format1, ACheckpointWithExactQuartilesGoesOn) {
  EXPECT_EQ(
      Json::parse(succeed(kExact + "--out unfinished --resume --no-figures --json").out).at("resumed_trajectories"), 5);
  expect_like("unfinished", "finished");
}

TEST_F(Format1, ACheckpointWithHistogramsGoesOn) {
  EXPECT_EQ(
      Json::parse(succeed(kPast + "--out histograms --resume --no-figures --json").out).at("resumed_trajectories"), 5);
  succeed(kPast + "--out whole --no-figures");
  expect_like("histograms", "whole");
}

TEST_F(Format1, ShardsMergeAlsoWithOneFromThisVersion) {
  succeed("merge shard0 shard1 --out merged --no-figures");
  expect_like("merged", "finished");
  succeed(kExact + "--shard 1/2 --out new --no-figures");
  succeed("merge shard0 new --out mixed --no-figures");
  expect_like("mixed", "finished");
}

TEST_F(Format1, ALaterFormatIsRefusedByName) {
  start("sed -i 's/\"format\": 1/\"format\": 99/' unfinished/run.json shard1/run.json").wait();
  expect_refusals(
      {{kExact + "--out unfinished --resume", "is not in format"}, {"merge shard0 shard1", "shard1 is in a format"}});
}

}  // namespace
}  // namespace haarflow::test
