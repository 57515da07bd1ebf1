#include <csignal>
#include <thread>

#include "tests/cli/fixture.hpp"
#include "tests/flow/tables.hpp"

namespace haarflow::test {
namespace {

const std::string kFashion = "/usr/share/datasets/fashion-mnist/t10k-images-idx3-ubyte.gz";
const std::string kTrain = "flow train --backend cpu --no-figures --data t.csv --depth 3 --hidden 8 ";
const std::string kPaper = kTrain + "--network paper ";

class FlowCommand : public Command {
 protected:
  void SetUp() override { write("t.csv", "a,b,c\n" + text_table(testing::bent_rows(200, 3, 1, 1), 3)); }

  Json json(const std::string& arguments) const { return Json::parse(succeed(arguments + " --json").out); }
  std::string stored(const std::string& folder) const {
    return read(folder + "/model.safetensors") + read(folder + "/history.csv");
  }
  /// The values of a float64 .npy file.
  std::vector<double> values(const std::string& name) const {
    const std::string bytes = read(name);
    const std::size_t start = bytes.find('\n') + 1;
    std::vector<double> numbers((bytes.size() - start) / sizeof(double));
    std::memcpy(numbers.data(), &bytes[start], bytes.size() - start);
    return numbers;
  }
  Index saved_steps(const std::string& folder) const {
    return files().contains(folder + "/run.json") ? Json::parse(read(folder + "/run.json")).at("steps").get<Index>()
                                                  : -1;
  }
};

TEST_F(FlowCommand, TrainsScoresAndSamplesATable) {
  const Json run = json(kPaper + "--epochs 6 --batch 60 --out m");
  EXPECT_EQ(run.at("parameters"), 3 * (24 + 72 + 18 + 6));
  EXPECT_EQ(run.at("steps"), 18);
  EXPECT_EQ(run.at("held_out_rows"), 20);
  EXPECT_GT(run.at("samples_per_second"), 0);
  EXPECT_EQ(run, Json::parse(read("m/run.json")));
  EXPECT_THAT(row("m/history.csv", 0), ElementsAre("step", "epoch", "loss", "validation_loss", "lr"));
  EXPECT_THAT(row("m/history.csv", 6), ElementsAre("6", "2", Not(""), Not(""), "0.003"));
  EXPECT_THAT(row("m/history.csv", 7), ElementsAre("7", "3", Not(""), "", ::testing::StartsWith("0.0003")));
  EXPECT_EQ(std::stod(row("m/history.csv", 13).back()), 0.003 / 100);

  // Columns are found by name, and a row that is left out keeps its place.
  write("new.csv", "c,note,a,b\n5,x,0.5,3\n7,y,,4\n-20,z,0.25,1\n");
  const Json scores = json("flow evaluate m --data new.csv --latents z.npy --log-density p.npy --out e.csv");
  EXPECT_EQ(scores.at("count"), 2);
  EXPECT_EQ(scores.at("s"), nullptr);
  EXPECT_EQ(std::stod(row("e.csv", 1).at(2)), scores.at("loss"));
  const std::vector<double> p = values("p.npy");
  EXPECT_THAT(p, ElementsAre(::testing::Lt(0), ::testing::IsNan(), ::testing::Lt(0)));
  EXPECT_NEAR((p[0] + p[2]) / 2, scores.at("log_likelihood"), 1e-12);
  succeed("flow sample m/model.safetensors --latents z.npy --out back.csv");
  EXPECT_THAT(row("back.csv", 0), ElementsAre("a", "b", "c"));
  EXPECT_THAT(row("back.csv", 2), ElementsAre("", "", ""));
  EXPECT_NEAR(std::stod(row("back.csv", 3).at(2)), -20, 1e-3);

  write("gaps.csv", "a,b,c\n,,\n0.5,3,5\n\n,,\n0.25,1,-20\n,,\n");
  EXPECT_THAT(succeed("flow evaluate m --data gaps.csv --log-density p.npy --force").err,
              HasSubstr("blank: lines 2, 4, 5, 7"));
  const auto nan = ::testing::IsNan();
  EXPECT_THAT(values("p.npy"), ElementsAre(nan, p[0], nan, p[2], nan));
  write("test.csv", "note,c,a,b\n,5,0.5,3\n1,-20,0.25,1\nnan,7,0,4\n");
  const double test_loss = json(kPaper + "--steps 3 --test test.csv --out tested").at("test_loss");
  EXPECT_NEAR(test_loss, json("flow evaluate tested --data test.csv").at("loss"),
              1e-6);  // One skips the last rotation.

  succeed("flow sample m --count 300 --out s.csv");
  succeed("flow sample m --count 300 --out s.csv --force");
  succeed("flow sample m --count 300 --out s.npy --threads 1");
  EXPECT_EQ(std::stod(row("s.csv", 300).at(1)), values("s.npy").at(898));
  EXPECT_EQ(json("flow evaluate m --data s.csv").at("loss"), json("flow evaluate m --data s.npy").at("loss"));
  write("mine.npy", npy({1, 3}, bytes_of<double>({1, 2, 3})));
  expect_refusals({{"flow sample m --out t.csv --force", "replaces only"},
                   {"flow sample m --out mine.npy --force", "replaces only"},
                   {"flow sample m --out s.png", "fitted to a table"},
                   {"flow sample m --out s.txt", "must end in"},
                   {"flow sample m --latents p.npy --out x.npy", "shape (N, 3)"},
                   {"flow sample m --latents z.npy --out z.npy --force", "uses for something else"},
                   {"flow sample m --latents z.npy --count 3 --out x.npy", "cannot go with"},
                   {"flow evaluate m --data s.npy --latents s.npy --force", "uses for something else"},
                   {"flow evaluate m --data t.csv --latents z.npy", "add --force"},
                   {"flow evaluate m --data " + kFashion, "images"}});
}

TEST_F(FlowCommand, TakesACouplingAndItsSizes) {
  write("c.toml", "[flow.train]\ncoupling = 'sos'\ncomponents = 2\nbound = 2.5\n");
  const Json run = json(kPaper + "--config c.toml --degree 3 --steps 2 --out m");
  EXPECT_EQ(run.at("parameters"), 3 * (24 + 72 + 9 * (1 + 2 * 4) + 6));
  EXPECT_EQ(run.at("options").at("bound"), 2.5);
  EXPECT_EQ(run.at("options").at("bins"), nullptr);
  EXPECT_EQ(json(kPaper + "--coupling rq-spline --steps 2 --out d").at("options").at("bins"), 8);
  EXPECT_THAT(succeed(kPaper + "--coupling rq-spline --bins 8 --steps 3 --out d --resume").out,
              HasSubstr("3 rq-spline blocks"));
  succeed("flow sample m --out s.csv");
  succeed("flow evaluate m --data s.csv");

  write("c.toml", "[flow.study]\ncoupling = ['naf', 'affine']\n");
  const std::string study = "flow study --data t.csv --depths 1 --runs 1 --steps 1 --hidden 4 --no-figures --out s ";
  EXPECT_EQ(json(study + "--config c.toml").at("options").at("coupling"), Json({"affine", "naf"}));
  EXPECT_THAT(succeed(study + "--coupling all").out, HasSubstr("Trained 9 of 11 networks"));
  expect_refusals({{kPaper + "--bins 4", "means nothing to the affine coupling"},
                   {kPaper + "--coupling quadratic-spline --bins 2", "must be from 3 to 64"},
                   {kPaper + "--coupling rq-spline --bound 51", "must be from 0.01 to 50"},
                   {kPaper + "--coupling rq-spline --bins 1e9", "--bins is 1000000000"},
                   {kPaper + "--coupling umnn --bound 0", "--bound is 0"},
                   {kPaper + "--coupling naf,sos", "must be one of"},
                   {study + "--degree 0", "--degree is 0"}});
}

TEST_F(FlowCommand, LearnsImages) {
  write("c.toml", "threads = 2\n[flow]\nlimit = 900\n[flow.train]\ndepth = 1\n[flow.sample]\ncount = 2\n");
  const Json run = json("flow train --config c.toml --steps 30 --batch 100 --no-figures --out m --data " + kFashion);
  EXPECT_EQ(run.at("parameters"), 617'792);
  EXPECT_EQ(run.at("training_rows"), 900);
  EXPECT_EQ(run.at("noise"), 0.1);
  const Json scores = json("flow evaluate m --config c.toml --data " + kFashion);
  EXPECT_NEAR(std::stod(row("m/history.csv", 1).at(2)), 0.5, 0.05);
  EXPECT_LT(scores.at("loss"), 0.3);
  EXPECT_GT(scores.at("s"), scores.at("next_bound"));
  succeed("flow sample m --count 4 --out s.png");
  EXPECT_THAT(read("s.png"), ::testing::StartsWith("\x89PNG"));
  const std::string train = "flow train --no-figures --limit 200 --batch 20 --data " + kFashion;
  succeed(train + " --depth 1 --steps 1 --transpose --out turned");
  EXPECT_THAT(succeed("flow evaluate turned --limit 2 --data " + kFashion).err, HasSubstr("trained with --transpose"));
  EXPECT_THAT(succeed(train + " --depth 1 --steps 9 --lr 0.3 --out high").err, HasSubstr("ends far above"));
  write("small.npy", npy({4, 8, 8}, std::string(256, 'x'), {.descr = "|u1"}));
  expect_refusals({{"flow evaluate m --data small.npy", "28"},
                   {"flow train --data small.npy", "28"},
                   {"flow evaluate m --data t.csv", "images"},
                   {"flow train --depth 21 --data " + kFashion, "20 blocks"}});
}

TEST_F(FlowCommand, ResumesToTheBitsOfAnUnbrokenRunAfterSignals) {
  std::string train = kTrain + "--validation 0 --batch 40 --noise 0.1 --schedule constant --steps 1e8 ";
  Index reached = 0;
  for (const int signal : {SIGKILL, SIGINT, SIGKILL, SIGTERM}) {
    Process process = start("exec haarflow " + train + "--out broken --resume --checkpoint-seconds 0");
    for (int wait = 0; wait < 60'000 && saved_steps("broken") <= reached; ++wait) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    kill(process.id(), signal);
    const Finished finished = process.wait();
    EXPECT_EQ(finished.status, signal == SIGKILL ? -signal : 128 + signal);
    EXPECT_TRUE(signal == SIGKILL || finished.err.find("--resume") != std::string::npos) << finished.err;
    EXPECT_EQ(Json::parse(read("broken/run.json")).at("complete"), false);
    reached = saved_steps("broken");
  }
  train = with(train, "--steps " + std::to_string(reached + 7)) + ' ';
  succeed(train + "--out whole --threads 1");
  EXPECT_THAT(succeed(train + "--out broken --resume").err, HasSubstr("going on from step"));
  EXPECT_TRUE(stored("broken") == stored("whole"));

  const std::string record = read("broken/run.json");
  EXPECT_THAT(succeed(train + "--out broken --resume").err, HasSubstr("finished already"));
  EXPECT_EQ(read("broken/run.json"), record);
}

TEST_F(FlowCommand, ResumesFromTheModelAloneAndOnlyWithTheSameDataAndOptions) {
  const std::string train = kTrain + "--schedule constant --batch 50 ";
  succeed(train + "--steps 20 --out whole");
  succeed(train + "--steps 10 --out half");
  write("other.csv", "a,b,c\n" + text_table(testing::bent_rows(200, 3, 1, 2), 3));
  const std::string model = read("half/model.safetensors");
  succeed("flow evaluate half --data other.csv");
  expect_refusals({{train + "--steps 20 --out half", "add --force"},
                   {train + "--steps 20 --resume", "needs --out"},
                   {train + "--steps 5 --out half --resume", "has taken 10 steps"},
                   {train + "--steps 20 --out half --resume --lr 0.1", "--lr 0.003, not 0.1"},
                   {train + "--steps 20 --out half --resume --seed 1", "--seed 0, not 1"},
                   {with(train, "--steps 20 --out half --resume --data other.csv"), "trained with other inputs"}});
  EXPECT_TRUE(read("half/model.safetensors") == model);
  start("mkdir copy && cp half/model.safetensors copy").wait();
  succeed(train + "--steps 20 --out copy --resume");
  EXPECT_TRUE(stored("copy") == stored("whole"));
}

TEST_F(FlowCommand, StopsAtDivergenceAndKeepsTheLastGoodCheckpoint) {
  const Finished finished = run(kPaper + "--lr 1e3 --out m --checkpoint-seconds 0");
  EXPECT_EQ(finished.status, 1);
  EXPECT_THAT(finished.err, ::testing::ContainsRegex("diverged at step 2, .* lower --lr.* checkpoint of step 0"));
  EXPECT_EQ(Json::parse(read("m/run.json")).at("complete"), false);
  EXPECT_NEAR(json("flow evaluate m --data t.csv").at("loss"), 0.5, 0.05);
  EXPECT_EQ(run(kPaper + "--lr 1e3 --steps 1 --validation 0 --out last").status, 1);

  int stayed_high = 0;  // Such runs are chaotic: some pass 1e8, and some only stay above 100.
  for (int seed = 0; seed < 12; ++seed) {
    const std::string err =
        run(with(kPaper, "--depth 2") +
            " --lr 20 --steps 60 --validation 0 --schedule constant --out high --force --seed " + std::to_string(seed))
            .err;
    const std::size_t at = err.find("the loss is ");
    stayed_high += at != std::string::npos && std::stod(err.substr(at + 12)) < 1e8 ? 1 : 0;
  }
  EXPECT_GT(stayed_high, 0);
}

TEST_F(FlowCommand, RefusesDamagedAndForeignCheckpoints) {
  succeed(kTrain + "--steps 2 --out m");
  const std::string model = read("m/model.safetensors");
  std::string flipped = model;
  flipped[model.size() - 20] ^= 1;
  const std::string header = R"({"w":{"dtype":"F32","shape":[1],"data_offsets":[0,4]}})";
  write("cut", model.substr(0, model.size() - 1));
  write("flipped", flipped);
  write("foreign", bytes_of<std::uint64_t>({header.size()}) + header + "1234");
  expect_refusals({{"flow evaluate cut --data t.csv", "cut"},
                   {"flow evaluate flipped --data t.csv", "checksum"},
                   {"flow sample foreign --out s.csv", "not a flow that haarflow trained"},
                   {"flow sample t.csv --out s.csv", "safetensors"},
                   {"flow sample nowhere --out s.csv", "does not exist"}});
  write("m/model.safetensors", model.substr(0, 500));
  expect_refusals({{kTrain + "--steps 4 --out m --resume", "model.safetensors"}});
}

TEST_F(FlowCommand, LeavesOutColumnsWithoutADensityAndRefusesBadInput) {
  const std::vector<double> rows = testing::bent_rows(60, 2, 1, 3);
  std::vector<double> wide;
  for (std::size_t k = 0; k < rows.size(); k += 2) wide.insert(wide.end(), {rows[k], 7, rows[k + 1], 2 * rows[k]});
  write("wide.csv", "a,same,b,twice\n" + text_table(wide, 4));
  const Finished finished = succeed(with(kPaper, "--data wide.csv --steps 2 --out m"));
  EXPECT_THAT(finished.err, ::testing::ContainsRegex("constant.*'same'"));
  EXPECT_THAT(finished.err, ::testing::ContainsRegex("dependent.*'(a|twice)'"));
  EXPECT_EQ(json("flow evaluate m --data wide.csv").at("dim"), 2);
  succeed(with(kPaper, "--data wide.csv --steps 4 --out m --resume"));

  wide[4 * 5 + 2] = INFINITY;
  write("inf.npy", npy({60, 4}, bytes_of(wide)));
  write("one.csv", "a\n1\n2\n4\n");
  expect_refusals({{with(kPaper, "--data inf.npy"), "row 6"},
                   {with(kPaper, "--data one.csv"), "2"},
                   {kPaper + "--limit 3", "more rows than columns"},
                   {with(kPaper, "--data missing.zip"), "EMNIST"},
                   {kPaper + "--epochs 2 --steps 2", "give one"},
                   {kPaper + "--whiten --no-whiten", "excludes"},
                   {kPaper + "--validation 1", "--validation"},
                   {kPaper + "--lr 0", "--lr"},
                   {kPaper + "--noise -1", "--noise"},
                   {kPaper + "--batch 0", "--batch"},
                   {kPaper + "--schedule cosine", "thirds or constant"},
                   {kPaper + "--coupling none", "--coupling"},
                   {with(kPaper, "--depth 100000 --hidden 8192"), "lower --depth"},
                   {"flow fit", "not a command"}});
}

}  // namespace
}  // namespace haarflow::test
