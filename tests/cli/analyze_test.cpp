#include "tests/cli/fixture.hpp"

namespace haarflow::test {
namespace {

class AnalyzeCommand : public Command {
 protected:
  /// 400 rows of a name, four correlated columns and a constant one.
  void SetUp() override {
    std::string table = "name,a,b,c,d,same\n";
    for (int i = 0; i < 400; ++i) {
      const int a = i * 7 % 31;
      const int b = a + i * 5 % 13;
      const int c = b - i * 3 % 17;
      table += "x" + std::to_string(i);
      for (const int value : {a, b, c, a + c + i % 7, 1}) table += "," + std::to_string(value);
      table += '\n';
    }
    write("t.csv", table);
  }
};

const std::string kAnalyze = "analyze --data t.csv --no-figures ";

TEST_F(AnalyzeCommand, WritesTheKeysAndFilesOfTheInterface) {
  const Json record = Json::parse(succeed(kAnalyze + "--target auto --json --out r").out);
  EXPECT_EQ(record, Json::parse(read("r/run.json")));
  EXPECT_THAT(files(), ElementsAre("r", "r/depth.csv", "r/run.json", "t.csv"));
  for (const auto& [key, value] :
       Json::object_t{{"command", "analyze"}, {"dim", 4}, {"samples", 400}, {"target", 0.0175}, {"s_floor", 0.0175}}) {
    EXPECT_EQ(record.at(key), value) << key;
  }
  // From NumPy.
  for (const auto& [key, value] : std::map<std::string, double>{{"condition", 508.048798483464},
                                                                {"s", 1220.8069477616},
                                                                {"s_mean", 897.103053125},
                                                                {"s_diagonal", 319.684697428874},
                                                                {"s_correlation", 4.01919720772173},
                                                                {"s_normalized", 4.42416322409737}}) {
    EXPECT_NEAR(record.at(key).get<double>() / value, 1, 1e-12) << key;
  }
  const int median = record.at("blocks").at("median");
  EXPECT_GE(record.at("blocks").at("q95"), median);
  EXPECT_GT(record.at("blocks").at("guaranteed_log10"), std::log10(median));

  EXPECT_THAT(row("r/depth.csv", 0), ElementsAre("layer", "count", "s_mean", "s_q25", "s_median", "s_q75", "s_min",
                                                 "s_max", "reached", "theorem3"));
  EXPECT_EQ(std::stod(row("r/depth.csv", 1)[4]), record.at("s_correlation"));
  EXPECT_LT(std::stod(row("r/depth.csv", median)[8]), 0.5);
  EXPECT_GE(std::stod(row("r/depth.csv", median + 1)[8]), 0.5);

  std::string answer = succeed(kAnalyze).out;
  std::ranges::replace(answer, '\n', ' ');
  EXPECT_THAT(answer, ::testing::StartsWith(std::to_string(median) + " coupling blocks: "));
  for (const char* phrase : {"random rotation", "One fixed whitening layer", "does not tell the non-Gaussian part"}) {
    EXPECT_THAT(answer, HasSubstr(phrase));
  }
}

TEST_F(AnalyzeCommand, SaysWhenTheTargetIsNotReachedOrNeedsNoBlock) {
  const Json record =
      Json::parse(succeed("analyze --family halves --vary 1 --group permutation --no-figures --json").out);
  EXPECT_EQ(record.at("samples"), nullptr);
  EXPECT_EQ(record.at("s_floor"), nullptr);
  EXPECT_EQ(record.at("blocks").at("guaranteed_log10"), nullptr);
  EXPECT_EQ(Json::parse(succeed(kAnalyze + "--layers 1 --target 1e-9 --json").out).at("blocks").at("median"), nullptr);
  EXPECT_THAT(succeed(kAnalyze + "--layers 1 --target 1e-9").out, ::testing::StartsWith("1 block did not suffice"));
  EXPECT_THAT(succeed(kAnalyze + "--target 9").out, ::testing::StartsWith("No coupling block is needed"));
}

TEST_F(AnalyzeCommand, GivesTheSameFilesForAnyThreadsAndFromAConfigFile) {
  write("c.toml", "seed = 3\n[analyze]\ntarget = 0.02\nno_actnorm = true\nexport = \"b.npz\"\n");
  succeed(kAnalyze + "--backend cpu --threads 1 --seed 3 --target 0.02 --no-actnorm --export a.npz --out a");
  succeed(kAnalyze + "--backend cpu --threads 3 --config c.toml --out b");
  succeed(kAnalyze + "--backend cpu --config c.toml --seed 4 --export c.npz --out c");
  EXPECT_TRUE(read("a/depth.csv") + read("a.npz") == read("b/depth.csv") + read("b.npz"));
  EXPECT_NE(read("a/depth.csv"), read("c/depth.csv"));
}

TEST_F(AnalyzeCommand, ReplacesOnlyItsOwnExportAndOnlyWithAWholeOne) {
  const std::string line = "analyze --data t.csv --columns 2,3,4,5 --no-figures --export ";
  succeed(line + "b.npz --out r");
  const std::string before = read("b.npz");
  write("mine.npz", "not from haarflow at all");
  expect_refusals({{line + "b.npz", "--force"},
                   {line + "mine.npz --force", "only an export of haarflow"},
                   {line + "t.csv --force", "ends in .npz"},
                   {line + "missing/b.npz", "no folder missing"},
                   {line + "b.npz --force --layers 1 --active 1", "nothing to --export"},
                   {"analyze", "takes one input"},
                   {"analyze --data t.csv --columns a", "at least 2"},
                   {"analyze --data t.csv --target low", "--target is 'low', but must be a number"}});
  expect_failure("ulimit -f 3; haarflow " + line + "b.npz --force --seed 1", 1,
                 "cannot write b.npz: File too large; make room or choose another --export");
  EXPECT_TRUE(read("b.npz") == before);
  succeed(line + "b.npz --force --seed 1");
  EXPECT_FALSE(read("b.npz") == before);
}

TEST_F(AnalyzeCommand, TakesNoMoreMemoryForMoreRows) {
  const auto peak = [&](const std::string& rows) {
    const Finished finished = start("yes $'1,2,4,1\\n2,1,3,5\\n4,4,1,2\\n3,7,2,2\\n5,1,1,9' | head -n " + rows +
                                    " | haarflow analyze --data - --backend cpu --no-figures --json")
                                  .wait();
    EXPECT_EQ(Json::parse(finished.out).at("samples"), std::stoi(rows));
    return finished.peak_bytes;
  };
  // Two million rows are 64 MB as doubles, and 16 MB as text.
  EXPECT_LT(peak("2000000") - peak("200000"), 4e6);
}

}  // namespace
}  // namespace haarflow::test
