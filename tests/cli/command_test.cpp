// The command, run as a user runs it.
#include <gmock/gmock.h>
#include <sched.h>

#include <chrono>
#include <csignal>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>
#include <thread>

#include "kernels/api/host_resources.hpp"
#include "tests/support/compare.hpp"
#include "tests/support/files.hpp"
#include "tests/support/process.hpp"

namespace haarflow::test {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using Json = nlohmann::json;

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text + separator);
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

class Command : public ::testing::Test {
 protected:
  /// Starts a line of shell in the test's folder, where `haarflow` is the command.
  Process start(const std::string& line) const {
    return Process({"bash", "-c", "PATH=\"$0:$PATH\"; " + line, haarflow_command().parent_path()}, folder_.path());
  }
  Finished run(const std::string& arguments) const { return start("exec haarflow " + arguments).wait(); }
  Finished succeed(const std::string& arguments) const {
    Finished finished = run(arguments);
    EXPECT_EQ(finished.status, 0) << arguments << '\n' << finished.err;
    return finished;
  }
  /// Fails with one line that holds `cause`, and leaves the folder as it was.
  void expect_failure(const std::string& line, int status, const std::string& cause) const {
    SCOPED_TRACE(line);
    const std::set<std::string> before = files();
    const Finished finished = start(line + " --quiet").wait();
    EXPECT_EQ(finished.status, status);
    EXPECT_THAT(finished.err, ::testing::StartsWith("haarflow: error: "));
    EXPECT_THAT(finished.err, HasSubstr(cause));
    EXPECT_EQ(finished.out, "");
    EXPECT_EQ(files(), before);
  }

  std::string read(const std::string& name) const { return read_file(folder_.path() / name); }
  void write(const std::string& name, const std::string& bytes) const { folder_.write(name, bytes); }
  std::set<std::string> files() const {
    std::set<std::string> names;
    for (const auto& entry : fs::recursive_directory_iterator(folder_.path())) {
      names.insert(entry.path().lexically_relative(folder_.path()));
    }
    return names;
  }
  /// The cells of a row of a CSV file without quotes; the header is row 0.
  std::vector<std::string> row(const std::string& name, int index) const {
    return split(split(read(name), '\n').at(index), ',');
  }

 private:
  TemporaryFolder folder_;
};

const std::string kSmall = "sweep --dim 4 --vary 2 --rotations 3 --layers 2 ";

TEST_F(Command, RunsThePapersSweepByDefault) {
  EXPECT_THAT(succeed("sweep").out, HasSubstr("tends to 0.469787"));
  const std::string out = *std::next(files().begin());
  EXPECT_THAT(files(), ElementsAre("runs", ::testing::StartsWith("runs/sweep-"), out + "/inputs.csv",
                                   out + "/layers.csv", out + "/run.json", out + "/trajectories.npy"));
  // From an independent NumPy simulation that is good to about 0.005: the layer, the mean ratio and its quartiles.
  const std::vector<std::vector<double>> table = {{1, 0.522, 0.420, 0.496, 0.599},  {2, 0.537, 0.472, 0.506, 0.561},
                                                  {4, 0.514, 0.472, 0.492, 0.519},  {8, 0.477, 0.460, 0.474, 0.489},
                                                  {16, 0.470, 0.456, 0.470, 0.483}, {24, 0.470, 0.456, 0.469, 0.484}};
  for (const std::vector<double>& expected : table) {
    const std::vector<std::string> cells = row(out + "/layers.csv", static_cast<int>(expected[0]) + 1);
    std::vector<double> actual;
    for (const int column : {0, 6, 8, 9, 10}) actual.push_back(std::stod(cells[column]));
    // That error, and two standard errors of a quartile over our 32 shared rotations.
    EXPECT_TRUE(testing::all_close(actual, expected, {.absolute = 0.005 + 2 * 1.36 * std::stod(cells[7])}));
  }
}

TEST_F(Command, WritesTheFilesOfTheInterface) {
  write("s.csv", "1 4\n3 3\n");
  const Json record = Json::parse(succeed("sweep --spectra s.csv --layers 2 --rotations 3 --keep-covariances 0,1 "
                                          "--group unitary --seed 18446744073709551615 --backend cpu --json --out r")
                                      .out);
  EXPECT_EQ(record, Json::parse(read("r/run.json")));
  for (const auto& [key, value] : Json::object_t{{"format", 1},
                                                 {"command", "sweep"},
                                                 {"backend", "cpu"},
                                                 {"complete", true},
                                                 {"trajectories", 6},
                                                 {"steps", 3},
                                                 {"failed", 0}}) {
    EXPECT_EQ(record.at(key), value) << key;
  }
  EXPECT_EQ(record.at("options").at("seed"), ~std::uint64_t{0});
  EXPECT_EQ(record.at("options").at("active"), 1);
  EXPECT_EQ(record.at("steps_per_second"), 3 / record.at("seconds").get<double>());
  EXPECT_EQ(record.at("inputs").at(0).at("sha256"), start("sha256sum s.csv").wait().out.substr(0, 64));

  EXPECT_THAT(
      read("r/layers.csv"),
      ::testing::StartsWith("layer,count,s_mean,s_q25,s_median,s_q75,ratio_mean,ratio_se,ratio_q25,ratio_median,"
                            "ratio_q75,unitary_mean,unitary_q25,unitary_median,unitary_q75,var_max_mean,"));
  EXPECT_THAT(read("r/layers.csv"),
              ::testing::EndsWith("\n1,3,0,0,0,0,0,0,0,0,0,,,,,,,,,,,,\n2,0,,,,,,,,,,,,,,,,,,,,,\n"));
  EXPECT_EQ(row("r/layers.csv", 0).size(), 23);
  EXPECT_THAT(row("r/inputs.csv", 0), ElementsAre("input", "label", "layer", "count", "s_mean", "s_se", "theorem3"));
  EXPECT_THAT(row("r/inputs.csv", 5), ElementsAre("1", Not(IsEmpty()), "1", "0", "", "", ""));

  const double s = std::stod(row("r/inputs.csv", 1)[4]);
  EXPECT_NEAR(s, 0.223143551314210, 1e-15);
  const std::string trajectories = read("r/trajectories.npy");
  EXPECT_THAT(trajectories, HasSubstr("{'descr': '<f8', 'fortran_order': False, 'shape': (2, 3, 3,)}"));
  EXPECT_EQ(trajectories.substr(128, 16), bytes_of<double>({s, 0}));
  EXPECT_EQ(trajectories.size(), 128 + 18 * 8);
  EXPECT_THAT(read("r/covariances.npy"), HasSubstr("'<c16', 'fortran_order': False, 'shape': (2, 3, 2, 2, 2,)"));
  EXPECT_EQ(read("r/covariances.npy").size(), 128 + 48 * 16);
}

TEST_F(Command, GivesTheSameFilesForAnyThreadsChunkOrReplay) {
  for (const std::string group : {"orthogonal", "unitary", "special-orthogonal", "permutation"}) {
    const std::string common = " --backend cpu --force --seed 4 --group " + group;
    const std::string drawn = kSmall + common;
    succeed(drawn + " --out a --threads 1");
    succeed(drawn + " --out b --threads 3 --chunk 7");
    succeed("haar --dim 4 --count 3 --layers 2 --out q.npy" + common);
    succeed("sweep --dim 4 --vary 2 --rotation-file q.npy --out c --backend cpu --force --seed 4");
    for (const std::string name : {"/layers.csv", "/inputs.csv", "/trajectories.npy"}) {
      EXPECT_EQ(read("a" + name), read("b" + name)) << group;
      EXPECT_EQ(read("a" + name), read("c" + name)) << group;
    }
  }
}

TEST_F(Command, WritesRotationsInSeveralBatches) {
  // 300 x 300 permutations fill a batch with 46, so one layer of 50 takes two; layers of 20 go two to a batch.
  constexpr std::size_t kBytes = 300 * 300 * 8;
  succeed("haar --dim 300 --group permutation --count 50 --layers 3 --out wide.npy");
  succeed("haar --dim 300 --group permutation --count 20 --layers 3 --out narrow.npy");
  const std::string wide = read("wide.npy").substr(128);
  const std::string narrow = read("narrow.npy").substr(128);
  std::set<std::size_t> distinct;
  for (int i = 0; i < 150; ++i) distinct.insert(std::hash<std::string>()(wide.substr(i * kBytes, kBytes)));
  EXPECT_EQ(distinct.size(), 150);
  for (int layer = 0; layer < 3; ++layer) {
    EXPECT_TRUE(wide.substr(layer * kBytes * 50, kBytes * 20) == narrow.substr(layer * kBytes * 20, kBytes * 20));
  }
}

TEST_F(Command, ReadsAnUntidyTableAsTheCleanOne) {
  write("clean.csv", "1.5,2\n-1,0.25\n3,7\n2,1\n");
  write("untidy.csv", "id;2019;same;2020\n9;1,5;1;2\n4;-1;1;0,25\n5;NA;1;1\n7;3;1;7\n1;2;1;1\n");
  succeed("sweep --data clean.csv --no-header --columns 1,2 --out clean");
  expect_failure("haarflow sweep --data untidy.csv", 2, "--header or --no-header");
  const Finished finished =
      succeed("sweep --data untidy.csv --header --delimiter ';' --decimal , --drop id --json --out untidy");
  EXPECT_EQ(read("untidy/layers.csv"), read("clean/layers.csv"));
  EXPECT_THAT(finished.err, ::testing::AllOf(HasSubstr("line 4"), HasSubstr("'same'")));
  const Json options = Json::parse(finished.out).at("options");
  EXPECT_EQ(options.at("kept_columns"), Json({2, 4}));
  EXPECT_EQ(options.at("decimal"), ",");
}

TEST_F(Command, StandardizesAndThenAddsNoiseToEveryKindOfFile) {
  const auto initial_s = [&](const std::string& arguments) {
    succeed("sweep --out r --force " + arguments);
    return std::stod(row("r/layers.csv", 1)[2]);
  };
  write("data.csv", "x,y\n1,30\n-1,-30\n");
  write("singular.csv", "1 30\n30 900\n");
  write("spectrum.csv", "2 0\n");
  // Each becomes the eigenvalues 2.25 and 0.25, of mean 1.25.
  const double expected = -std::log(1.8 * 0.2) / 2;
  EXPECT_NEAR(initial_s("--data data.csv --standardize --noise 0.5"), expected, 1e-14);
  EXPECT_NEAR(initial_s("--covariance singular.csv --standardize --noise 0.5"), expected, 1e-14);
  EXPECT_NEAR(initial_s("--spectra spectrum.csv --noise 0.5"), expected, 1e-14);
  expect_failure("haarflow sweep --spectra spectrum.csv --standardize", 2, "flat");
  expect_failure("haarflow sweep --covariance singular.csv --noise 1e200", 2, "overflows");
}

TEST_F(Command, SweepsFashionMnistFromStandardInput) {
  const Finished finished = start(
                                "haarflow sweep --data - --noise 0.1 --layers 2 --rotations 2 --out r "
                                "< /usr/share/datasets/fashion-mnist/t10k-images-idx3-ubyte.gz")
                                .wait();
  ASSERT_EQ(finished.status, 0) << finished.err;
  EXPECT_NEAR(std::stod(row("r/layers.csv", 1)[2]), 570.686496623, 1e-7);  // From NumPy's slogdet.
  EXPECT_NEAR(std::stod(row("r/layers.csv", 3)[6]), 0.5, 0.1);
}

TEST_F(Command, RefusesBadUsageAndInputWithStatusTwo) {
  write("nan.csv", "1,2\n3,nan\n5,7\n");
  write("ragged.csv", "1,2,3\n4,5\n6,7,9\n");
  write("indefinite.csv", "1,2\n2,1\n");
  write("extreme.csv", "1,1e30\n");
  write("short.npy", npy({2, 2}, bytes_of<double>({1, 2, 3})));
  write("skew.npy", npy({1, 1, 2, 2}, bytes_of<double>({1, 1, 0, 1})));
  write("eye.npy", npy({1, 1, 2, 2}, bytes_of<double>({1, 0, 0, 1})));
  write("hermitian.npy", npy({2, 2}, bytes_of<double>({2, 0, 0, 1, 0, -1, 2, 0}), {.descr = "<c16"}));
  write("typo.toml", "layres = 3\n");
  write("list.toml", "layers = [2, 5]\n");
  write("broken.toml", "dim = 4\nlayers 3\n");
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"swep", "'swep' is not a command"},
      {"sweep --layres 3", "--layres"},
      {"sweep --config typo.toml", "layres"},
      {"sweep --config list.toml", "one value"},
      {"sweep --config broken.toml", "line 2"},
      {"haar --out typo.toml --force", "only a .npy file"},
      {"sweep --config missing.toml", "missing.toml"},
      {"sweep --dim 1", "at least 2"},
      {"sweep --dim 8193", "8192"},
      {"sweep --dim 4.5", "whole number"},
      {"sweep --layers 100001", "100000"},
      {"sweep --rotations 0", "--rotations"},
      {"sweep --rotations 99999999999999999999", "--rotations"},
      {"sweep --seed -1", "--seed"},
      {"sweep --active 48", "from 1 to 47"},
      {"sweep --stop nan", "--stop"},
      {"sweep --group special", "special-orthogonal"},
      {"sweep --backend cuda:x", "--backend"},
      {"sweep --threads -1", "--threads"},
      {"sweep --keep-covariances 33", "from 0 to 32"},
      {"sweep --keep-covariances 1,1", "twice"},
      {"sweep --vary 1e8 --dim 8192", "memory"},
      {"sweep --rotations 1e12 --keep-trajectories", "more than a file can hold"},
      {"sweep --noise 1", "needs an input file"},
      {"sweep --data nan.csv --dim 2", "cannot go with --data"},
      {"sweep --data nan.csv --spectra nan.csv", "two inputs"},
      {"sweep --data missing.csv", "missing.csv"},
      {"sweep --spectra nan.csv --delimiter ,", "line 2"},
      {"sweep --data nan.csv --header --no-header", "give one"},
      {"sweep --data nan.csv --decimal x", "--decimal"},
      {"sweep --drop 1", "needs an input file"},
      {"sweep --data ragged.csv", "line 2 is ragged"},
      {"sweep --covariance indefinite.csv", "positive definite"},
      {"sweep --spectra extreme.csv", "condition number"},
      {"sweep --covariance short.npy", "short.npy"},
      {"sweep --covariance hermitian.npy", "--group unitary"},
      {"sweep --dim 2 --rotation-file skew.npy", "orthogonal"},
      {"sweep --rotation-file eye.npy", "dimension 48"},
      {"sweep --dim 2 --rotation-file eye.npy --independent", "--independent"},
      {"sweep --out nan.csv", "must be a folder"},
      {"haar --dim 3", "--out"},
      {"haar --dim 1 --out q.npy", "at least 2"},
      {"haar --out eye.npy", "--force"},
      {"haar --out /dev/null --force", "plain file"}};
  for (const auto& [arguments, cause] : cases) expect_failure("haarflow " + arguments, 2, cause);
}

TEST_F(Command, ReportsADeviceOrDiskThatFailsWithStatusOne) {
  expect_failure("haarflow sweep --backend cuda:99", 1, "cuda:99 is unusable");
  expect_failure("haarflow haar --out missing/q.npy", 1, "missing/q.npy");
  expect_failure("ulimit -f 1; haarflow " + kSmall + "--out deep/er", 1, "cannot write deep/er/");
  succeed(kSmall + "--out r");
  const std::string before = read("r/layers.csv") + read("r/run.json");
  expect_failure("ulimit -f 1; haarflow " + kSmall + "--seed 1 --out r --force", 1, "cannot write r/");
  EXPECT_EQ(read("r/layers.csv") + read("r/run.json"), before);
}

// OpenBLAS, left to itself, spins for ever where it cannot map a buffer.
TEST_F(Command, RunsOrRefusesUnderALimitOnAddressSpace) {
  const std::string large =
      "timeout -s KILL 60 haarflow sweep --backend cpu --threads 2 --dim 300 --vary 1 --layers 2 --rotations 2";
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
  EXPECT_THAT(files(),
              ElementsAre("r", "r/inputs.csv", "r/layers.csv", "r/notes.txt", "r/run.json", "r/trajectories.npy"));

  write("r/covariances.npy", "mine");
  expect_failure("haarflow " + kSmall + "--out r --force --keep-covariances 1", 2, "not from a haarflow run");
  succeed(kSmall + "--out r --force");
  EXPECT_EQ(read("r/covariances.npy") + read("r/notes.txt"), "minemine");
  expect_failure("haarflow sweep --data r/trajectories.npy --noise 1 --out r --force", 2, "is an input of this run");
  write("run.json", "{\"files\": [\"r/notes.txt\"]}");
  expect_failure("haarflow " + kSmall + "--out . --force", 2, "not from a haarflow run");
}

TEST_F(Command, ShowsProgressLocksItsFolderAndLeavesNothingWhenInterrupted) {
  for (const int signal : {SIGINT, SIGTERM}) {
    Process process = start("exec haarflow sweep --backend cpu --dim 8 --rotations 1e9 --out runs/long");
    for (int wait = 0; wait < 6000 && process.err().empty(); ++wait) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
    EXPECT_THAT(process.err(), ::testing::ContainsRegex("steps, .*/s, .* left\n"));
    expect_failure("haarflow " + kSmall + "--out runs/long --force", 2, "another run");
    kill(process.id(), signal);
    EXPECT_EQ(process.wait().status, 128 + signal);
    EXPECT_THAT(files(), IsEmpty());
  }
}

TEST_F(Command, ReadsAConfigFileThatTheCommandLineOverrides) {
  write("c.toml",
        "dim = 1_5\nvary = 2\n[haar]\ncount = 2\n[sweep]\ndim = 5\nlayers = 9\nkeep_covariances = "
        "[\n1,\n2]\nindependent = true\n"
        "family = [\"one\", \"halves\"]\ngroup = \"unitary\"\n");
  const Json options = Json::parse(succeed("sweep --config c.toml --layers 010 --json").out).at("options");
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
  EXPECT_EQ(Json::parse(succeed("sweep --data =* --json --out r").out).at("complete"), true);
  EXPECT_THAT(read("r/inputs.csv"), Not(::testing::ContainsRegex(",\"?=")));
  EXPECT_THAT(run("sweep --covariance =*").err, Not(HasSubstr("\x1b")));
}

TEST_F(Command, ExplainsItself) {
  for (const std::string command : {"", "sweep", "haar", "devices"}) {
    EXPECT_THAT(succeed(command + " --help").out, ::testing::ContainsRegex("Example:\n  haarflow [^\n]*\n+$"));
    EXPECT_EQ(succeed(command + " --version").out, "haarflow " HAARFLOW_VERSION "\n");
  }
  const Json devices = Json::parse(succeed("devices --json").out).at("devices");
  EXPECT_EQ(devices.at(0).at("backend"), "cpu");
  EXPECT_EQ(devices.at(0).at("usable"), true);
  const Finished automatic = succeed(kSmall + "--json");
  if (devices.at(1).at("usable")) {
    EXPECT_EQ(Json::parse(automatic.out).at("backend"), "cuda:0");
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
  EXPECT_THAT(finished.err, Not(::testing::ContainsRegex("libcublas|libcusolver|libcurand|libcuda\\.")));
}

}  // namespace
}  // namespace haarflow::test
