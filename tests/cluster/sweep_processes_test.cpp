// Sweeps as real processes: under mpirun, as shards, killed, and on disks that fail.

#include <sys/resource.h>

#include <csignal>
#include <random>

#include "tests/cluster/processes.hpp"

namespace haarflow::test {
namespace {

const std::string kQuick = " --backend cpu --no-figures --quiet ";
const std::string kExact =
    "sweep --dim 8 --vary 5 --layers 12 --stop 1e-4 --rotations 4001 --keep-covariances 2" + kQuick;
const std::string kPast =
    "sweep --dim 6 --vary 3 --layers 8 --stop 1e-3 --rotations 30001 --keep-trajectories" + kQuick;
const std::string kEndless = "sweep --dim 8 --vary 3 --rotations 1e9 --checkpoint-seconds 0.05" + kQuick;

class EveryWay : public Processes, public ::testing::WithParamInterface<bool> {
 protected:
  void SetUp() override {
    EXPECT_EQ(Json::parse(succeed(sweep + "--out one --json").out).at("exact_quartiles"), GetParam());
  }

  void expect_same_as_one(const std::string& folder, double tolerance) const {
    expect_same_sweep(path(folder), path("one"), tolerance);
    for (const char* key : {"trajectories", "steps", "failed", "complete", "sweep_id", "exact_quartiles"}) {
      EXPECT_EQ(record(folder).at(key), record("one").at(key)) << key;
    }
  }

  const std::string& sweep = GetParam() ? kExact : kPast;
};
INSTANTIATE_TEST_SUITE_P(ExactQuartiles, EveryWay, ::testing::Bool());

TEST_P(EveryWay, ThreeRanksGiveTheSameRun) {
  if (!kHasMpi) GTEST_SKIP() << "built without MPI";
  EXPECT_EQ(Json::parse(succeed_on(3, sweep + "--out ranks --json").out).at("ranks"), 3);
  expect_same_as_one("ranks", 1e-12);
}

TEST_P(EveryWay, FiveShardsGiveTheSameRun) {
  for (int shard = 0; shard < 5; ++shard)
    succeed(sweep + "--shard " + std::to_string(shard) + "/5 --out s," + std::to_string(shard));
  succeed("merge s,3 s,0 s,4 s,1 s,2 --out merged --no-figures");
  expect_same_as_one("merged", 1e-12);
  EXPECT_EQ(record("merged").at("options"), record("one").at("options"));
  EXPECT_EQ(record("merged").at("files").size(), record("one").at("files").size());
}

TEST_P(EveryWay, ARunThatIsKilledAtRandomGivesTheSameBits) {
  std::mt19937 random(3);
  const std::int64_t all = record("one").at("trajectories");
  int kills = 0;
  for (bool is_done = false; !is_done; ++kills) {
    const std::int64_t before = finished("killed");
    Process process = start("exec haarflow " + sweep + "--out killed --resume --checkpoint-seconds 0 --chunk " +
                            std::to_string(300 + random() % 300) + " --threads " + std::to_string(1 + random() % 3));
    // Every third is killed as it starts, and the others some way in.
    const std::int64_t goal =
        kills % 3 == 2 ? 0 : std::min(before + static_cast<std::int64_t>(random() % (all / 3)), all);
    ASSERT_TRUE(eventually([&] { return finished("killed") >= goal; })) << process.err();
    std::this_thread::sleep_for(std::chrono::microseconds(random() % 30'000));
    if (before < all)
      kill(process.id(), SIGKILL);  // One that died in its last commit shows no more progress to wait for.
    const Finished ended = process.wait();
    ASSERT_THAT(ended.status, ::testing::AnyOf(0, -SIGKILL)) << ended.err;
    is_done = ended.status == 0 || (exists(path("killed/run.json")) && record("killed").at("complete") == true);
  }
  EXPECT_GT(kills, 1);
  EXPECT_GT(record("killed").at("resumed_trajectories"), 0);
  expect_same_as_one("killed", 0);
}

TEST_P(EveryWay, AWriteThatFailsLeavesTheLastCheckpoint) {
  const std::string line = sweep + "--out full --resume --checkpoint-seconds 0 --chunk 50";
  Process process = start("exec haarflow " + line);
  ASSERT_TRUE(eventually([&] { return finished("full") > 0; }));
  const rlimit none = {4096, 4096};
  ASSERT_EQ(prlimit(process.id(), RLIMIT_FSIZE, &none, nullptr), 0);
  const Finished ended = process.wait();
  EXPECT_EQ(ended.status, 1);
  EXPECT_THAT(ended.err, ::testing::ContainsRegex("cannot write full/.*make room.*keeps the checkpoint of [1-9]"));
  succeed(sweep + "--out full --resume");
  EXPECT_GT(record("full").at("resumed_trajectories"), 0);
  expect_same_as_one("full", 0);
}

TEST_F(Processes, ADiskThatFillsOrTurnsReadOnlyLeavesTheLastCheckpoint) {
  if (start("mkdir disk && unshare -rm mount -t tmpfs none disk").wait().status != 0) {
    GTEST_SKIP() << "this user may not mount a small disk";
  }
  const std::string sweep = "haarflow sweep --dim 8 --vary 5 --layers 12 --rotations 2001 --chunk 100" + kQuick;
  const std::string resumed = sweep + "--out disk/r --resume --checkpoint-seconds 0; echo $?\n";
  write("script", "mount -t tmpfs -o size=1m none disk\n" + resumed + "mount -o remount,size=16m disk\n" + resumed +
                      "mount -o remount,ro,size=64m disk\n" + resumed + "mount -o remount,rw disk\n" + resumed +
                      "cp -r disk/r r");
  const Finished ended = start("unshare -rm bash script").wait();
  EXPECT_EQ(ended.out, "1\n1\n1\n0\n");
  EXPECT_THAT(split(ended.err, '\n'), ElementsAre(HasSubstr("and the disk has"),
                                                  ::testing::ContainsRegex("No space left.*keeps the checkpoint"),
                                                  HasSubstr("Read-only file system"), ""));
  start(sweep + "--out one").wait();
  EXPECT_GT(record("r").at("resumed_trajectories"), 0);
  expect_same_sweep(path("r"), path("one"), 0);
}

TEST_F(Processes, ASweepOrAShardThatIsKilledAtAnyRenameGoesOn) {
  const std::string sweep = "sweep --dim 4 --vary 2 --layers 3 --rotations 2 --chunk 12 --keep-covariances 1" + kQuick;
  succeed(sweep + "--out one");
  for (const std::string way : {"", "--shard 0/1 ", "--shard 0/1 --checkpoint-seconds 0 "}) {
    const std::string line = sweep + way + "--resume --out broken";
    const auto dies_at = [&](int rename) {
      const std::string preload =
          "LD_PRELOAD='" HAARFLOW_DIE_AT_RENAME "' DIE_AT_RENAME=" + std::to_string(rename) + " exec haarflow ";
      return start(preload + line).wait().status != 0;
    };
    int rename = 1;
    for (; rename < 50 && dies_at(rename); ++rename) {
      SCOPED_TRACE(way + std::to_string(rename));
      dies_at(2);  // And once more, as it goes on.
      succeed(line);
      if (!way.empty()) succeed("merge broken --out merged --force --no-figures");
      expect_same_sweep(path(way.empty() ? "broken" : "merged"), path("one"), 1e-12);
      fs::remove_all(path("broken"));
    }
    EXPECT_GT(rename, 5);
    fs::remove_all(path("broken"));
  }
}

TEST_F(Processes, AnUnwritableFolderIsFoundBeforeTheWork) {
  expect_failure("timeout -s KILL 60 haarflow sweep --dim 8 --rotations 1e9 --checkpoint-seconds 1e6 --out /proc", 1,
                 "cannot write /proc/");
}

TEST_F(Processes, ResumeStartsGoesOnOrDoesNothingAndRefusesAChange) {
  write("s.csv", "1 2 3\n");
  const std::string sweep = "sweep --spectra s.csv --no-figures --resume ";
  succeed(sweep + "--out r");
  const std::string before = read("r/run.json");
  const auto written = last_write_time(path("r"));
  write("moved.csv", read("s.csv"));
  EXPECT_EQ(succeed("sweep --spectra moved.csv --no-figures --resume --out r --threads 3 --chunk 5 --json").out,
            before);
  EXPECT_EQ(last_write_time(path("r")), written);
  write("s.csv", "1 2 4\n");
  expect_refusals({{sweep + "--out r", "another input: s.csv"},
                   {"sweep --resume --out r --force", "cannot resume r"},
                   {"sweep --resume --out r --spectra moved.csv --layers 5", "with --layers 32, not 5;"},
                   {"sweep --resume --out r --spectra moved.csv --independent", "with no --independent;"},
                   {"sweep --resume --out r --spectra moved.csv --shard 0/2", "with no --shard;"},
                   {"sweep --shard 2/2", "counts from 0"},
                   {"sweep --shard 2", "must be I/N"},
                   {"sweep --checkpoint-seconds -1", "at least 0"}});
  // Without --out it finds its own folder.
  const Json first = Json::parse(succeed(sweep + "--json").out);
  succeed(sweep + "--seed 1");
  EXPECT_EQ(Json::parse(succeed(sweep + "--json").out), first);
}

TEST_F(Processes, ASecondProcessIsRefusedAlsoByTheLockThatOtherMachinesSee) {
  Process process = start("exec haarflow " + kEndless + "--out r");
  ASSERT_TRUE(eventually([&] { return finished("r") > 0; }));
  EXPECT_THAT(run(kEndless + "--out r --resume").err, HasSubstr("another run is writing to r"));
  EXPECT_EQ(start("flock -n r/.haarflow-lock true").wait().status, 1);
  kill(process.id(), SIGKILL);
  process.wait();
  expect_failure("flock r/.haarflow-lock haarflow " + kEndless + "--out r --resume", 2, "another run");
  EXPECT_THAT(run(kEndless + "--out r").err, HasSubstr("add --resume"));
}

TEST_F(Processes, MergeSaysWhichShardsAreWrong) {
  write("s.csv", "1 2 3\n");
  write("t.csv", "1 2 4\n");
  const std::string sweep = "sweep --no-figures --rotations 3 --spectra ";
  for (const char* shard : {"0", "1", "2", "3"}) succeed(sweep + "s.csv --shard " + shard + "/4 --out s" + shard);
  succeed(sweep + "s.csv --out whole");
  succeed(sweep + "s.csv --shard 1/4 --out seed --seed 7");
  succeed(sweep + "t.csv --shard 1/4 --out input");
  succeed(sweep + "s.csv --shard 1/5 --out count");
  Process endless = start("exec haarflow " + kEndless + "--shard 0/1 --out unfinished");
  ASSERT_TRUE(eventually([&] { return finished("unfinished") > 0; }));
  kill(endless.id(), SIGTERM);
  endless.wait();
  start("cp -r s1 cut; truncate -s 200 cut/trajectories.npy; cp -r s1 bare; rm bare/checkpoint.safetensors").wait();
  start("cp -r s1 mixed; cp s0/trajectories.npy mixed").wait();
  expect_refusals({{"merge s0 s2 s3 --out m", "shard 1 of 4 is missing"},
                   {"merge s1 --out m", "shards 0,2-3 of 4 are missing"},
                   {"merge s0 s1 s2 s3 ./s1 --out m", "shard 1/4 is repeated, as s1 and ./s1"},
                   {"merge seed s0 s2 s3 --out m", "seed differs from s0: it was run with --seed 7, not 0"},
                   {"merge s0 input s2 s3 --out m", "input differs from s0: it was run with another input: t.csv"},
                   {"merge s0 count s2 s3 --out m", "count is one of 5 shards"},
                   {"merge unfinished --out m", "shard 0/1, unfinished, is unfinished"},
                   {"merge s0 s1 s2 s3 whole nowhere --out m",
                    "whole is not a shard: it was run without --shard; nowhere does not exist"},
                   {"merge s0 cut s2 s3 --out m", "cut/trajectories.npy"},
                   {"merge s0 mixed s2 s3 --out m", "does not match its checksum"},
                   {"merge s0 bare s2 s3 --out m", "bare/checkpoint.safetensors: it is missing"},
                   {"merge s0 s1 s2 s3 --out s2 --force", "both --out and one of the shards"},
                   {"merge s0 s1 s2 s3 --out whole", "--force"}});
  succeed("merge s0 s1 s2 s3 --out m");  // The last is empty.
  expect_same_sweep(path("m"), path("whole"), 1e-12);
  EXPECT_TRUE(exists(path("m/report.html")));
}

TEST_F(Processes, ARankThatFailsEndsTheJobWithItsMessage) {
  if (!kHasMpi) GTEST_SKIP() << "built without MPI";
  const auto with_second = [&](const std::string& arguments) {
    return start(kMpirun + "1 haarflow " + kEndless + "--out r : -n 1 haarflow " + with(kEndless, arguments)).wait();
  };
  const Finished device = with_second("--backend cuda:99");
  EXPECT_EQ(device.status, 1);
  EXPECT_THAT(device.err, ::testing::ContainsRegex("haarflow: error: rank 1 on .*cuda:99 is unusable"));
  const Finished options = with_second("--seed 1");
  EXPECT_EQ(options.status, 2);
  EXPECT_THAT(options.err, HasSubstr("rank 0 has --seed 0, not 1"));
}

TEST_F(Processes, RanksTakeACheckpointOnASignalAndOthersGoOnFromIt) {
  if (!kHasMpi) GTEST_SKIP() << "built without MPI";
  const std::string sweep =
      "sweep --dim 8 --vary 5 --rotations 3e4 --backend cpu --no-figures --checkpoint-seconds 1e6 --resume --out ";
  write("rank", "echo $$ >id$OMPI_COMM_WORLD_RANK; exec haarflow \"$@\"");
  Process job = start(kMpirun + "3 bash rank " + sweep + "r");
  ASSERT_TRUE(eventually([&] { return job.err().find("steps,") != std::string::npos; })) << job.err();
  for (const char* name : {"id0", "id1", "id2"}) kill(std::stoi(read(name)), SIGTERM);
  EXPECT_EQ(job.wait().status, 128 + SIGTERM);
  const std::int64_t kept = finished("r");
  EXPECT_GT(kept, 0);
  EXPECT_EQ(Json::parse(succeed_on(2, sweep + "r --json").out).at("resumed_trajectories"), kept);
  succeed(sweep + "one");
  expect_same_sweep(path("r"), path("one"), 1e-12);
}

TEST_F(Processes, APlainSrunOfSeveralTasksIsRefusedUnlessEachHasWorkOfItsOwn) {
  const std::string task = "SLURM_STEP_NUM_TASKS=4 SLURM_PROCID=0 ";
  const std::string scan = "scan --dim 4 --scales 2 --rotations 2 --no-figures ";
  const std::string run = task + "haarflow ";
  for (const std::string& line : {kSmall, std::string("bounds"), scan, std::string("flow study --data t.csv")}) {
    expect_failure(run + line, 2, "one of 4 processes that would each do the same work");
  }
  const std::vector<std::string> allowed = {run + kSmall + "--shard 0/4",
                                            run + kSmall + "--out r",
                                            run + scan + "--out s",
                                            task + "HAARFLOW_MPI=0 haarflow " + kSmall,
                                            run + "devices",
                                            task + "SLURM_PTY_PORT=4000 haarflow " + kSmall,
                                            "SLURM_NTASKS=4 haarflow " + kSmall,
                                            "SLURM_STEP_NUM_TASKS=1 haarflow " + kSmall};
  for (const std::string& line : allowed) {
    EXPECT_EQ(start(line).wait().status, 0) << line;
  }
}

TEST_F(Processes, UnderALauncherThatItCannotJoinItRefusesOrRunsAloneOnRequest) {
  // A copy of the command and the library, without the module beside them.
  ASSERT_EQ(start("cp \"$0/haarflow\" \"$0/libhaarflow.so.1\" .").wait().status, 0);
  expect_failure("PMI_SIZE=4 ./haarflow " + kSmall, 2, "one of 4 processes");
  EXPECT_EQ(start("PMI_SIZE=4 HAARFLOW_MPI=0 ./haarflow " + kSmall).wait().status, 0);
}

}  // namespace
}  // namespace haarflow::test
