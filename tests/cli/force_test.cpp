// --force replaces a result only by a finished one, in each command that writes before its end.
#include <fmt/format.h>

#include <csignal>

#include "tests/cluster/processes.hpp"

namespace haarflow::test {
namespace {

class Force : public Processes {
 protected:
  void SetUp() override { fs::copy(HAARFLOW_FIXTURES "/format1/runs/rows.csv", path("rows.csv")); }

  /// Each file of a folder with its bytes, but for those of a replacement.
  std::map<std::string, std::string> content(const std::string& folder) const {
    std::map<std::string, std::string> found;
    for (const auto& entry : fs::recursive_directory_iterator(path(folder))) {
      const std::string name = entry.path().lexically_relative(path(folder));
      if (entry.is_regular_file() && !name.starts_with("replacement.part") && !name.ends_with(".haarflow-lock")) {
        const bool has_seconds = name.ends_with("run.json") || name.ends_with("checkpoint.safetensors");
        found[name] = has_seconds && ignores_records ? "" : read_file(entry.path());
      }
    }
    return found;
  }

  /// Kills `later` at each rename in turn. The folder then has the whole result of `earlier`, or else `later` was
  /// finished, and --resume gives the files of an unbroken run either way.
  void expect_survival(const std::string& earlier, const std::string& later) {
    ignores_records = true;
    succeed(earlier + " --out old");
    succeed(later + " --out new");
    int rename = 1;
    for (;; ++rename) {
      SCOPED_TRACE(rename);
      fs::remove_all(path("r"));
      fs::copy(path("old"), path("r"), fs::copy_options::recursive);
      const std::string dying = fmt::format("LD_PRELOAD='{}' DIE_AT_RENAME={} exec haarflow {} --out r --force",
                                            HAARFLOW_DIE_AT_RENAME, rename, later);
      if (start(dying).wait().status == 0) break;
      const bool has_begun = exists(path("r/replacement.part/run.json"));
      if (!has_begun || record("r/replacement.part").at("complete") == false) {
        EXPECT_TRUE(content("r") == content("old"));
      }
      succeed(later + (has_begun ? " --out r --resume" : " --out r --force"));
      EXPECT_TRUE(content("r") == content("new"));
      EXPECT_FALSE(exists(path("r/replacement.part")));
      EXPECT_EQ(record("r").at("out"), "r");
    }
    EXPECT_GT(rename, 6);
    EXPECT_TRUE(content("r") == content("new"));
  }

  const std::string rows = " --data rows.csv --hidden 2 --batch 8 --backend cpu --no-figures --quiet ";
  bool ignores_records = false;
};

TEST_F(Force, ASweepSurvivesAKillAtAnyRename) {
  const std::string sweep = "sweep --dim 4 --vary 2 --layers 3 --rotations 2 --backend cpu --no-figures --quiet";
  expect_survival(sweep + " --keep-covariances 1", sweep + " --seed 1");
}

TEST_F(Force, ATrainingSurvivesAKillAtAnyRename) {
  expect_survival("flow train" + rows + "--depth 1 --steps 4", "flow train" + rows + "--depth 2 --steps 3");
}

TEST_F(Force, AStudySurvivesAKillAtAnyRename) {
  const std::string study = "flow study" + rows + "--runs 1 ";
  expect_survival(study + "--depths 1,2 --steps 4", study + "--depths 1 --steps 3");
}

TEST_F(Force, ATrainingThatDivergesLeavesTheFinishedModel) {
  const std::string train = "flow train" + rows + "--depth 1 --validation 0 --out m ";
  succeed(train + "--steps 4");
  const auto before = content("m");
  const Finished diverged = run(train + "--steps 4 --force --lr 1e6");
  EXPECT_EQ(diverged.status, 1);
  EXPECT_THAT(diverged.err, HasSubstr("the earlier run is as it was"));
  EXPECT_TRUE(content("m") == before);
  EXPECT_THAT(succeed("flow evaluate m --data rows.csv").err, Not(HasSubstr("unfinished")));
  succeed(train + "--steps 6 --resume");  // It is the finished run that has these options.
  EXPECT_EQ(record("m").at("steps"), 6);

  // The model itself says that it is unfinished, wherever it is copied.
  fs::copy(path("m/replacement.part/model.safetensors"), path("copy.safetensors"));
  for (const std::string use : {"evaluate copy.safetensors --data rows.csv", "sample copy.safetensors --out s.npy"}) {
    EXPECT_THAT(succeed("flow " + use + " --quiet").err, HasSubstr("warning: this model is unfinished"));
  }
}

TEST_F(Force, AStudyInWhichAnyDivergesLeavesTheFinishedOne) {
  const std::string study = "flow study" + rows + "--runs 1 --depths 1 --steps 4 --validation 0 --out s ";
  succeed(study);
  const auto before = content("s");
  EXPECT_THAT(run(study + "--force --lr 1e6").err, HasSubstr("1 of 1 networks diverged, so s keeps its earlier run"));
  EXPECT_TRUE(content("s") == before);
}

TEST_F(Force, ASweepThatIsInterruptedKeepsBothRunsAndGoesOn) {
  const std::string sweep = "sweep --dim 8 --rotations 400 --no-bounds --backend cpu --no-figures --quiet --chunk 99 ";
  succeed(kSmall + "--out r");
  const auto before = content("r");
  Process process = start("exec haarflow " + sweep + "--out r --force --checkpoint-seconds 0");
  ASSERT_TRUE(eventually([&] { return finished("r/replacement.part") > 0; }));
  kill(process.id(), SIGINT);
  EXPECT_EQ(process.wait().status, 128 + SIGINT);
  EXPECT_TRUE(content("r") == before);
  succeed(sweep + "--out r --force --resume");
  EXPECT_GT(record("r").at("resumed_trajectories"), 0);
  EXPECT_EQ(record("r").at("dim"), 8);
}

TEST_F(Force, AnUnfinishedReplacementLosesItsClaimToALaterRun) {
  const std::string train = "flow train" + rows + "--depth 1 --validation 0 --out m --steps 4 ";
  succeed(train);
  EXPECT_EQ(run(train + "--force --lr 1e6").status, 1);
  succeed("scan --dim 4 --scales 2 --rotations 2 --no-figures --out m --force");
  EXPECT_THAT(files(), ElementsAre("m", "m/run.json", "m/scan.csv", "m/shapes.csv", "rows.csv"));
}

}  // namespace
}  // namespace haarflow::test
