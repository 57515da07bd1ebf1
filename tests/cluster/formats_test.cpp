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

class Format1Runs : public Processes {
 protected:
  void SetUp() override { fs::copy(HAARFLOW_FIXTURES "/format1/runs", path("."), fs::copy_options::recursive); }

  Json json(const std::string& arguments) const { return Json::parse(succeed(arguments + " --json").out); }

  const std::string training = " --data rows.csv --hidden 2 --batch 8 --validation 0.25 --backend cpu --no-figures ";
};

TEST_F(Format1Runs, EachCommandsFolderIsDrawn) {
  for (const std::string folder : {"analyze", "linear", "scan", "study0", "train", "vi"}) {
    succeed("report " + folder);
    EXPECT_THAT(read(folder + "/report.html"), HasSubstr("data:image/svg")) << folder;
  }
}

TEST_F(Format1Runs, ATrainingGoesOn) {
  const std::string history = read("train/history.csv");
  EXPECT_EQ(json("flow train" + training + "--depth 1 --steps 6 --resume --out train").at("steps"), 6);
  const std::size_t last_row = history.rfind('\n', history.size() - 2);
  EXPECT_EQ(read("train/history.csv").substr(0, last_row), history.substr(0, last_row));
}

TEST_F(Format1Runs, AStudysShardsMergeAndItGoesOn) {
  succeed("merge study0 study1 --out merged --no-figures");
  const std::string table = read("merged/study.csv");
  const Json grown = json("flow study" + training + "--steps 4 --depths 1-3 --runs 1 --out merged");
  EXPECT_EQ(grown.at("networks"), 3);
  EXPECT_EQ(grown.at("trained"), 1);
  EXPECT_THAT(read("merged/study.csv"), ::testing::StartsWith(table));
}

}  // namespace
}  // namespace haarflow::test
