// What all commands share.
#include <sched.h>

#include <chrono>
#include <csignal>
#include <thread>

#include "kernels/api/host_resources.hpp"
#include "tests/cli/fixture.hpp"

namespace haarflow::test {
namespace {

TEST_F(Command, RefusesAnUnknownWordOrABadConfigFile) {
  write("typo.toml", "layres = 3\n");
  write("list.toml", "layers = [2, 5]\n");
  write("broken.toml", "dim = 4\nlayers 3\n");
  expect_refusals({{"swep", "'swep' is not a command"},
                   {"sweep --layres 3", "--layres"},
                   {"sweep --config typo.toml", "layres"},
                   {"sweep --config list.toml", "one value"},
                   {"sweep --config broken.toml", "line 2"},
                   {"sweep --config missing.toml", "missing.toml"}});
}

TEST_F(Command, RefusesARepeatedOptionThatTakesOneValue) {
  write("c.toml", "dim = 4\n");
  write("twice.toml", "no_bounds = true\nno-bounds = false\n");
  expect_refusals({{"sweep --vary 8 --vary 16", "--vary takes one value, but is given 2 times: '8', '16'"},
                   {"haar --out a.npy --out=b.npy", "--out takes one value"},
                   {"flow train --data a.csv --data b.csv", "--data takes one value"},
                   {"sweep --config c.toml --config c.toml", "--config"},
                   {"sweep --config twice.toml", "no-bounds is set twice"}});
  const Json record = Json::parse(succeed(kSmall + "--family one --family halves --json --json").out);
  EXPECT_EQ(record.at("options").at("family"), Json::array({"one", "halves"}));
}

TEST_F(Command, ReportsADeviceOrDiskThatFailsWithStatusOne) {
  expect_failure("haarflow sweep --backend cuda:99", 1, "cuda:99 is unusable");
  expect_failure("haarflow haar --out /proc/q.npy", 1, "cannot write /proc/q.npy");
  expect_failure("ulimit -f 1; haarflow " + kSmall + "--out deep/er", 1, "cannot write deep/er/");
  succeed(kSmall + "--out r");
  const std::string before = read("r/layers.csv") + read("r/run.json");
  expect_failure("ulimit -f 1; haarflow " + kSmall + "--seed 1 --out r --force", 1, "cannot write r/");
  EXPECT_EQ(read("r/layers.csv") + read("r/run.json"), before);
}

// OpenBLAS, left to itself, spins for ever where it cannot map a buffer.
TEST_F(Command, RunsOrRefusesUnderALimitOnAddressSpace) {
  const std::string large =
      "timeout -s KILL 60 haarflow sweep --backend cpu --threads 2 --dim 300 --vary 1 --layers 2 --rotations 2 "
      "--no-figures";
  expect_failure("ulimit -v 160000; " + large, 2, "ulimit -v");
  for (const int mib : {250, 300, 400, 500, 1000}) {
    const Finished finished = start("ulimit -v " + std::to_string(1024 * mib) + "; " + large).wait();
    if (finished.status == 0) continue;
    EXPECT_LT(mib, 1000) << finished.err;
    EXPECT_THAT(finished.err, HasSubstr("memory")) << mib;
  }
}

TEST_F(Command, UsesEveryCoreThatItMay) {
  const auto threads = [&](const std::string& prefix) {
    return Json::parse(start(prefix + " haarflow " + kSmall + "--json").wait().out).at("options").at("threads");
  };
  EXPECT_EQ(threads(""), usable_cores());
  EXPECT_EQ(threads("taskset -c " + std::to_string(sched_getcpu())), 1);
}

TEST_F(Command, OverwritesOnlyItsOwnFilesAndOnlyWithForce) {
  succeed(kSmall + "--out r --keep-covariances 1");
  write("r/notes.txt", "mine");
  expect_failure("haarflow " + kSmall + "--out r", 2, "--force");
  succeed(kSmall + "--out r --force");
  EXPECT_THAT(files(), ElementsAre("r", "r/checkpoint.safetensors", "r/checkpoint.values", "r/inputs.csv",
                                   "r/layers.csv", "r/notes.txt", "r/run.json", "r/trajectories.npy"));

  write("r/covariances.npy", "mine");
  expect_failure("haarflow " + kSmall + "--out r --force --keep-covariances 1", 2, "not from a haarflow run");
  succeed(kSmall + "--out r --force");
  EXPECT_EQ(read("r/covariances.npy") + read("r/notes.txt"), "minemine");
  expect_failure("haarflow sweep --data r/trajectories.npy --noise 1 --out r --force", 2, "is an input of this run");
  write("run.json", "{\"files\": [\"r/notes.txt\"]}");
  expect_failure("haarflow " + kSmall + "--out . --force", 2, "not from a haarflow run");
}

TEST_F(Command, ShowsProgressLocksItsFolderAndTakesACheckpointWhenInterrupted) {
  for (const int signal : {SIGINT, SIGTERM}) {
    fs::remove_all(path("runs"));
    Process process =
        start("exec haarflow sweep --backend cpu --dim 8 --rotations 1e9 --out runs/long --checkpoint-seconds 1e6");
    for (int wait = 0; wait < 6000 && process.err().empty(); ++wait) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
    EXPECT_THAT(process.err(), ::testing::ContainsRegex("steps, .*/s, .* left\n"));
    expect_failure("haarflow " + kSmall + "--out runs/long --force", 2, "another run");
    kill(process.id(), signal);
    EXPECT_EQ(process.wait().status, 128 + signal);
    EXPECT_THAT(files(), ElementsAre("runs", "runs/long", "runs/long/checkpoint.safetensors", "runs/long/run.json"));
  }
}

TEST_F(Command, ReadsAConfigFileThatTheCommandLineOverrides) {
  write("c.toml",
        "dim = 1_5\nvary = 2\n[haar]\ncount = 2\n[sweep]\ndim = 5\nlayers = 9\nkeep_covariances = "
        "[\n1,\n2]\nindependent = true\n"
        "family = [\"one\", \"halves\"]\ngroup = \"unitary\"\n");
  const Json options = Json::parse(succeed("sweep --no-figures --config c.toml --layers 010 --json").out).at("options");
  for (const auto& [key, value] : Json::object_t{{"dim", 5},
                                                 {"layers", 10},
                                                 {"keep_covariances", {1, 2}},
                                                 {"independent", true},
                                                 {"family", Json::array({"one", "halves"})},
                                                 {"group", "unitary"}}) {
    EXPECT_EQ(options.at(key), value) << key;
  }
}

TEST_F(Command, KeepsAFileNameAsText) {
  write("=1+1,\"\x1b\xff.csv", "1,2\n3,5\n4,4\n");
  EXPECT_EQ(Json::parse(succeed("sweep --data =* --no-figures --json --out r").out).at("complete"), true);
  EXPECT_THAT(read("r/inputs.csv"), Not(::testing::ContainsRegex(",\"?=")));
  EXPECT_THAT(run("sweep --covariance =*").err, Not(HasSubstr("\x1b")));
}

TEST_F(Command, ShowsControlAndReorderingCharactersOfANameAsCodes) {
  // A control sequence introducer, as a character and as a byte, and a right-to-left override.
  EXPECT_THAT(succeed(R"(haar --dim 2 --out $'é\xc2\x9b\x9b\xe2\x80\xae.npy')").out,
              HasSubstr(R"(Wrote é\xc2\x9b\x9b\xe2\x80\xae.npy:)"));
  expect_failure(R"(haarflow haar --out $'\xc2\x9b/q.npy')", 2, R"(no folder \xc2\x9b;)");
}

TEST_F(Command, ExplainsItself) {
  for (const std::string command : {"", "analyze", "sweep", "bounds", "scan", "report", "merge", "haar", "devices",
                                    "flow", "flow train", "flow evaluate", "flow sample"}) {
    EXPECT_THAT(succeed(command + " --help").out, ::testing::ContainsRegex("Example:\n  haarflow [^\n]*\n+$"));
    EXPECT_EQ(succeed(command + " --version").out, "haarflow " HAARFLOW_VERSION "\n");
  }
  const Json devices = Json::parse(succeed("devices --json").out).at("devices");
  EXPECT_EQ(devices.at(0).at("backend"), "cpu");
  EXPECT_EQ(devices.at(0).at("usable"), true);
  const Finished automatic = succeed(kSmall + "--json");
  if (devices.at(1).at("usable")) {
    EXPECT_TRUE(Json::parse(automatic.out).at("backend") != "cpu" ||
                automatic.err.find("double precision") != std::string::npos);
  } else {
    EXPECT_THAT(automatic.err, HasSubstr(devices.at(1).at("reason").get<std::string>()));
    EXPECT_THAT(succeed("devices").out, HasSubstr(devices.at(1).at("reason").get<std::string>()));
  }
  const Finished quiet = succeed(kSmall + "--quiet");
  EXPECT_EQ(quiet.out + quiet.err, "");
}

TEST_F(Command, LoadsNoVendorLibraryForTheCpu) {
  const Finished finished = start("LD_DEBUG=files haarflow " + kSmall + "--backend cpu").wait();
  EXPECT_THAT(finished.err, HasSubstr("libhaarflow"));
  EXPECT_THAT(finished.err, Not(::testing::ContainsRegex("libcublas|libcusolver|libcurand|libmpi|libcuda\\.")));
}

}  // namespace
}  // namespace haarflow::test
