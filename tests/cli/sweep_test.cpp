#include <iterator>

#include "tests/cli/fixture.hpp"
#include "tests/support/compare.hpp"

namespace haarflow::test {
namespace {

using SweepCommand = Command;

TEST_F(SweepCommand, RunsThePapersSweepByDefault) {
  const std::string printed = succeed("sweep").out;
  const std::string out = *std::next(files().begin());
  EXPECT_THAT(out, ::testing::StartsWith("runs/sweep-"));
  EXPECT_THAT(files(), ::testing::IsSupersetOf({out + "/inputs.csv", out + "/layers.csv", out + "/report.html",
                                                out + "/run.json", out + "/trajectories.npy"}));
  EXPECT_THAT(printed, HasSubstr("tends to 0.469787"));
  EXPECT_THAT(printed, HasSubstr("Report: " + out + "/report.html\n"));
  // The printed bounds of layer 1, against the same simulation as below.
  std::istringstream first_layer(split(printed, '\n').at(4));
  const std::vector<double> numbers(std::istream_iterator<double>(first_layer), {});
  ASSERT_EQ(numbers.size(), 11);
  EXPECT_TRUE(
      testing::all_close<double>({numbers.begin() + 8, numbers.end()}, {0.564, 0.867, 0.979}, {.absolute = 0.005}));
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

TEST_F(SweepCommand, WritesTheFilesOfTheInterface) {
  write("s.csv", "1 4\n3 3\n");
  const Json record = Json::parse(succeed("sweep --spectra s.csv --layers 2 --rotations 3 --keep-covariances 0,1 "
                                          "--group unitary --seed 18446744073709551615 --backend cpu --json --out r "
                                          "--no-bounds --no-figures")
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
              ::testing::EndsWith("\n1,3,0,0,0,0,0,0,0,0,0,,,,,,,,,,,,\n2,0,0,0,0,0,,,,,,,,,,,,,,,,,\n"));
  EXPECT_EQ(row("r/layers.csv", 0).size(), 23);
  EXPECT_THAT(row("r/inputs.csv", 0), ElementsAre("input", "label", "layer", "count", "s_mean", "s_se", "theorem3"));
  EXPECT_THAT(row("r/inputs.csv", 5), ElementsAre("1", Not(IsEmpty()), "1", "0", "0", "0", ""));

  const double s = std::stod(row("r/inputs.csv", 1)[4]);
  EXPECT_NEAR(s, 0.223143551314210, 1e-15);
  const std::string trajectories = read("r/trajectories.npy");
  EXPECT_THAT(trajectories, HasSubstr("{'descr': '<f8', 'fortran_order': False, 'shape': (2, 3, 3,)}"));
  EXPECT_EQ(trajectories.substr(128, 16), bytes_of<double>({s, 0}));
  EXPECT_EQ(trajectories.size(), 128 + 18 * 8);
  EXPECT_THAT(read("r/covariances.npy"), HasSubstr("'<c16', 'fortran_order': False, 'shape': (2, 3, 2, 2, 2,)"));
  EXPECT_EQ(read("r/covariances.npy").size(), 128 + 48 * 16);
}

TEST_F(SweepCommand, GivesTheSameFilesForAnyThreadsChunkOrReplay) {
  for (const std::string group : {"orthogonal", "unitary", "special-orthogonal", "permutation"}) {
    const std::string common = " --backend cpu --force --seed 4 --group " + group;
    const std::string drawn = kSmall + common;
    succeed(drawn + " --out a --threads 1");
    succeed(drawn + " --out b --threads 3 --chunk 7");
    succeed("haar --dim 4 --count 3 --layers 2 --out q.npy" + common);
    succeed("sweep --no-figures --dim 4 --vary 2 --rotation-file q.npy --out c --backend cpu --force --seed 4");
    for (const std::string name : {"/layers.csv", "/inputs.csv", "/trajectories.npy"}) {
      EXPECT_EQ(read("a" + name), read("b" + name)) << group;
      // Under drawn permutations a spectrum's first rotation is Haar, and a replay starts from the diagonal matrix.
      EXPECT_EQ(read("a" + name) == read("c" + name), group != "permutation") << group;
    }
  }
}

TEST_F(SweepCommand, ReadsAnUntidyTableAsTheCleanOne) {
  write("clean.csv", "1.5,2\n-1,0.25\n3,7\n2,1\n");
  write("untidy.csv", "id;2019;same;2020\n9;1,5;1;2\n4;-1;1;0,25\n5;NA;1;1\n7;3;1;7\n1;2;1;1\n");
  succeed("sweep --no-figures --data clean.csv --no-header --columns 1,2 --out clean");
  expect_failure("haarflow sweep --data untidy.csv", 2, "--header or --no-header");
  const Finished finished = succeed(
      "sweep --no-figures --data untidy.csv --header --delimiter ';' --decimal , --drop id --json --out untidy");
  EXPECT_EQ(read("untidy/layers.csv"), read("clean/layers.csv"));
  EXPECT_THAT(finished.err, ::testing::AllOf(HasSubstr("line 4"), HasSubstr("'same'")));
  const Json options = Json::parse(finished.out).at("options");
  EXPECT_EQ(options.at("kept_columns"), Json({2, 4}));
  EXPECT_EQ(options.at("decimal"), ",");
}

TEST_F(SweepCommand, StandardizesAndThenAddsNoiseToEveryKindOfFile) {
  const auto initial_s = [&](const std::string& arguments) {
    succeed("sweep --no-figures --out r --force " + arguments);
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

TEST_F(SweepCommand, SweepsFashionMnistFromStandardInput) {
  const Finished finished = start(
                                "haarflow sweep --data - --noise 0.1 --layers 2 --rotations 2 --no-figures --out r "
                                "< /usr/share/datasets/fashion-mnist/t10k-images-idx3-ubyte.gz")
                                .wait();
  ASSERT_EQ(finished.status, 0) << finished.err;
  EXPECT_NEAR(std::stod(row("r/layers.csv", 1)[2]), 570.686496623, 1e-7);  // From NumPy's slogdet.
  EXPECT_NEAR(std::stod(row("r/layers.csv", 3)[6]), 0.5, 0.1);
}

TEST_F(SweepCommand, RefusesBadUsageAndInputWithStatusTwo) {
  write("nan.csv", "1,2\n3,nan\n5,7\n");
  write("ragged.csv", "1,2,3\n4,5\n6,7,9\n");
  write("indefinite.csv", "1,2\n2,1\n");
  write("extreme.csv", "1,1e30\n");
  write("short.npy", npy({2, 2}, bytes_of<double>({1, 2, 3})));
  write("skew.npy", npy({1, 1, 2, 2}, bytes_of<double>({1, 1, 0, 1})));
  write("eye.npy", npy({1, 1, 2, 2}, bytes_of<double>({1, 0, 0, 1})));
  write("hermitian.npy", npy({2, 2}, bytes_of<double>({2, 0, 0, 1, 0, -1, 2, 0}), {.descr = "<c16"}));
  expect_refusals({{"sweep --dim 1", "at least 2"},
                   {"sweep --dim 8193", "8192"},
                   {"sweep --dim 4.5", "whole number"},
                   {"sweep --layers 100001", "100000"},
                   {"sweep --rotations 0", "--rotations"},
                   {"sweep --rotations 99999999999999999999", "--rotations"},
                   {"sweep --seed -1", "--seed"},
                   {"sweep --active 48", "from 0 to 47"},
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
                   {"sweep --out nan.csv", "must be a folder"}});
}

}  // namespace
}  // namespace haarflow::test
