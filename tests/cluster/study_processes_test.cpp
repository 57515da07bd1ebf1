// Studies as real processes: under mpirun, and as shards.
#include <csignal>

#include "tests/cluster/processes.hpp"
#include "tests/study/data.hpp"

namespace haarflow::test {
namespace {

const std::string kStudy = "flow study --data table.csv --hidden 4 --backend cpu --no-figures ";
const std::string kShort = kStudy + "--coupling affine,rq-spline --depths 1-2 --runs 2 --steps 20 ";

class StudyProcesses : public Processes {
 protected:
  void SetUp() override { write("table.csv", text_table(chained_rows(100, 3), 3)); }

  void expect_same_study(const std::string& folder, const std::string& network) const {
    for (const std::string& name : {std::string("/study.csv"), '/' + network + "/model.safetensors"}) {
      EXPECT_TRUE(read(folder + name) == read("one" + name)) << name;
    }
    EXPECT_EQ(record(folder).at("networks"), record("one").at("networks"));
  }
};

TEST_F(StudyProcesses, ShardsMergeIntoAStudyThatGoesOn) {
  succeed(kShort + "--out one");
  for (const char* shard : {"0", "1", "2"}) {
    const Json shard_record = Json::parse(succeed(kShort + "--json --shard " + shard + "/3 --out s" + shard).out);
    EXPECT_THAT(shard_record.at("networks").get<int>(), ::testing::AnyOf(2, 3));
  }
  succeed(kShort + "--shard 1/3 --out rate --lr 0.01");
  start("cp -r s1 lacking; rm lacking/affine-depth01-run1/study-scores.csv").wait();
  expect_refusals({{"merge s0 s2 --out m", "shard 1 of 3 is missing"},
                   {"merge s0 rate s2 --out m", "--lr 0.01, not 0.003"},
                   {"merge s0 lacking s2 --out m", "lacking has the scores of only 2 of its 3 networks"},
                   {kShort + "--shard 1/3 --out s0", "s0 holds shard 0/3"},
                   {kShort + "--out one --lr 0.01 --resume --force", "--force without --resume"}});
  succeed("merge s2 s1 s0 --out m");
  expect_same_study("m", "rq-spline-depth02-run1");
  const std::string merged = read("m/run.json");
  succeed(kShort + "--out m --resume");
  EXPECT_EQ(read("m/run.json"), merged);
  EXPECT_TRUE(exists(path("m/report.html")));
  EXPECT_EQ(Json::parse(succeed(with(kShort, "--out m --runs 3 --json")).out).at("trained"), 4);
  succeed("merge s2 s1 s0 --out m --force --no-figures");
  expect_same_study("m", "affine-depth01-run0");
}

TEST_F(StudyProcesses, ShardsOfImagesKeepTheirSamplesAndMayBeEmpty) {
  write("images.idx", idx({20, 28, 28}, bytes_of(bar_images(20))));
  const std::string study = "flow study --data images.idx --depths 1-2 --runs 1 --steps 1 --hidden 4 --no-figures ";
  succeed(study + "--out one");
  for (const char* shard : {"0", "1", "2"}) succeed(study + "--shard " + shard + "/3 --out s" + shard);
  succeed("merge s0 s1 s2 --out m --no-figures");
  expect_same_study("m", "affine-depth02-run0");
  EXPECT_TRUE(read("m/samples.npy") == read("one/samples.npy"));
}

TEST_F(StudyProcesses, RanksShareTheNetworksAndAllStopIfOneIsInterrupted) {
  if (!kHasMpi) GTEST_SKIP() << "built without MPI";
  succeed(kShort + "--out one");
  const Finished shared = succeed_on(3, kShort + "--out ranks --json");
  EXPECT_EQ(Json::parse(shared.out).at("trained"), 8);
  EXPECT_EQ(shared.err.find("give --test"), shared.err.rfind("give --test"));
  expect_same_study("ranks", "rq-spline-depth02-run1");

  write("rank", "echo $$ >id$OMPI_COMM_WORLD_RANK; exec haarflow \"$@\"");
  Process job =
      start(kMpirun + "3 bash rank " + kStudy + "--depths 1-4 --runs 1 --validation 0 --steps 5e7 --out long");
  const auto begun = [&] {
    return std::ranges::count_if(files(),
                                 [](auto& name) { return name.starts_with("long/") && name.ends_with("history.csv"); });
  };
  ASSERT_TRUE(eventually([&] { return begun() == 3; })) << job.err();
  kill(std::stoi(read("id1")), SIGTERM);
  EXPECT_EQ(job.wait().status, 128 + SIGTERM);
  EXPECT_EQ(begun(), 3);
  EXPECT_EQ(record("long").at("complete"), false);
}

}  // namespace
}  // namespace haarflow::test
