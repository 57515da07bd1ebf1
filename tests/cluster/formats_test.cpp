// What format 1 stored must open in every later release. Never write tests/fixtures/format1 again.
#include "tests/cluster/processes.hpp"

namespace haarflow::test {
namespace {

const std::string kStoredExact =
    "sweep --spectra spectra.csv --layers 4 --rotations 4 --keep-covariances 1 --backend cpu ";
const std::string kStoredPast = "sweep --spectra spectra.csv --layers 1 --rotations 1e5 --no-bounds --backend cpu ";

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
  EXPECT_EQ(succeed(kStoredExact + "--out finished --resume --no-figures --json").out, before);
  succeed("report finished");
  EXPECT_THAT(read("finished/report.html"), HasSubstr("12 trajectories"));
}

TEST_F(Format1, ACheckpointWithExactQuartilesGoesOn) {
  EXPECT_EQ(Json::parse(succeed(kStoredExact + "--out unfinished --resume --no-figures --json").out)
                .at("resumed_trajectories"),
            5);
  expect_like("unfinished", "finished");
  EXPECT_EQ(record("unfinished").at("options").at("stop"), 1e-9);
}

TEST_F(Format1, ACheckpointWithHistogramsGoesOn) {
  EXPECT_EQ(Json::parse(succeed(kStoredPast + "--out histograms --resume --no-figures --json").out)
                .at("resumed_trajectories"),
            5);
  EXPECT_FALSE(exists(path("histograms/trajectories.npy")));  // A new run keeps so small an array.
  succeed(kStoredPast + "--stop 1e-9 --out whole --no-figures");
  fs::remove(path("whole/trajectories.npy"));
  expect_like("histograms", "whole");
}

TEST_F(Format1, ShardsMergeAlsoWithOneFromThisVersion) {
  succeed("merge shard0 shard1 --out merged --no-figures");
  expect_like("merged", "finished");
  succeed(kStoredExact + "--stop 1e-9 --shard 1/2 --out new --no-figures");
  succeed("merge shard0 new --out mixed --no-figures");
  expect_like("mixed", "finished");
}

/// Release 0.1 took the table's id and its totals, and left out its booleans and the row whose label starts with #.
TEST_F(Format1, RunsKeepTheRowsAndColumnsThatTheyBeganWith) {
  fs::copy(HAARFLOW_FIXTURES "/format1/untidy", path("."), fs::copy_options::recursive);
  const std::string common = " --data rows.csv --backend cpu --no-figures --resume --json --out ";
  const std::string before = read("sweep/run.json");
  EXPECT_EQ(succeed("sweep --layers 2 --rotations 4" + common + "sweep").out, before);
  const std::string train = "flow train --depth 2 --hidden 4 --schedule constant" + common;
  for (const char* steps : {"6", "8"}) {
    const Json table = Json::parse(succeed(train + "train --steps " + steps).out).at("inputs").at(0).at("table");
    EXPECT_EQ(table.at("names"), Json::array({"id", "a", "b"}));
    EXPECT_EQ(table.at("other_rows").at("comment").at("first"), Json::array({9}));
  }
}

TEST_F(Format1, ALaterFormatIsRefusedByName) {
  start("sed -i 's/\"format\": 1/\"format\": 99/' unfinished/run.json shard1/run.json").wait();
  expect_refusals({{kStoredExact + "--out unfinished --resume", "is not in format"},
                   {"merge shard0 shard1", "shard1 is in a format"}});
}

/// These have trajectories that stopped at 1e-9, and their tables give S over the others.
class Format1Stopped : public Format1 {
 protected:
  void SetUp() override {
    fs::copy(HAARFLOW_FIXTURES "/format1/stopped", path("."), fs::copy_options::recursive);
    succeed(sweep + "--rotations 6 --stop 1e-9 --out now");
  }

  const std::string sweep = "sweep --spectra spectra.csv --backend cpu --no-figures --layers 12 ";
};

TEST_F(Format1Stopped, ARunIsExtendedWhetherItIsFinishedOrNot) {
  succeed(sweep + "--rotations 9 --stop 1e-9 --out longer");
  for (const auto& [folder, resumed] : {std::pair<std::string, int>{"unfinished", 5}, {"finished", 0}}) {
    succeed(sweep + "--rotations 9 --resume --out " + folder);
    EXPECT_EQ(record(folder).at("resumed_trajectories"), resumed);
    expect_like(folder, "longer");
  }
}

TEST_F(Format1Stopped, ARunGoesOnWithItsOwnStopAndEndsWithSOverAll) {
  expect_refusals({{sweep + "--rotations 6 --out unfinished --resume --stop 0", "--stop 1e-09, not 1e-24"},
                   {sweep + "--rotations 2 --out unfinished --resume", "has 3 trajectories from each input"}});
  EXPECT_THAT(succeed(sweep + "--rotations 6 --out unfinished --resume").err, HasSubstr("keeps the --stop 1e-09"));
  EXPECT_EQ(record("unfinished").at("resumed_trajectories"), 5);
  expect_like("unfinished", "now");
}

TEST_F(Format1Stopped, RanksTakeTheRunsStopFromRankZero) {
  if (!kHasMpi) GTEST_SKIP() << "built without MPI";
  succeed_on(2, sweep + "--rotations 6 --out unfinished --resume --chunk 1");
  expect_like("unfinished", "now");
}

TEST_F(Format1Stopped, PermutationsGoOnFromTheDiagonal) {
  const std::string line = sweep + "--rotations 6 --group permutation --out permutation --resume";
  for (int call = 0; call < 2; ++call) EXPECT_THAT(succeed(line).err, HasSubstr("as diagonal matrices"));
  EXPECT_EQ(record("permutation").at("resumed_trajectories"), 5);
  EXPECT_EQ(record("permutation").at("steps"), 12);
}

TEST_F(Format1Stopped, ShardsMergeWithSOverAll) {
  succeed("merge shard0 shard1 --out merged --no-figures");
  expect_like("merged", "now");
}

TEST_F(Format1Stopped, AFinishedRunIsPrintedAndDrawnWithSOverAllAndLeftAsItIs) {
  const std::string table = read("finished/layers.csv");
  ASSERT_THAT(table, HasSubstr("\n12,2,1.43893"));  // Of 12 trajectories.
  const Finished again = succeed(sweep + "--rotations 6 --out finished --resume");
  EXPECT_THAT(again.out, HasSubstr("2  2.398e-09"));
  EXPECT_THAT(again.err, HasSubstr("S is corrected"));
  EXPECT_THAT(succeed("report finished").err, HasSubstr("S is corrected"));
  succeed("report now");
  for (const char* page : {"finished/report.html", "now/report.html"})
    EXPECT_THAT(read(page), HasSubstr("<td>2</td><td>2.40"));
  EXPECT_EQ(read("finished/figure4.svg"), read("now/figure4.svg"));
  EXPECT_EQ(read("finished/layers.csv"), table);

  const Finished large = succeed(sweep + "--rotations 140000 --no-bounds --out histograms --resume");
  EXPECT_THAT(large.out, HasSubstr("68278  2.028e-08"));
  EXPECT_THAT(large.err, HasSubstr("quartiles cannot be corrected"));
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

TEST_F(Format1Runs, AnUnfinishedModelIsToldByItsRunJson) {
  EXPECT_THAT(succeed("flow evaluate diverged --data rows.csv").err, HasSubstr("unfinished"));
  EXPECT_THAT(succeed("flow evaluate train --data rows.csv").err, Not(HasSubstr("unfinished")));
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
