// A study of depth: its numbers, and what a second call does with the folder.
#include "haarflow/study.hpp"

#include <numbers>
#include <set>

#include "host/flow/trainer.hpp"
#include "host/report/page.hpp"
#include "tests/report/fixture.hpp"
#include "tests/study/data.hpp"

namespace haarflow::test {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;
using ::testing::StartsWith;
using ::testing::ThrowsMessage;

class Studies : public RunFixture {
 protected:
  Study study() { return write_study(device, data, test, options, {path(), force, true}, {}, monitor).result; }
  /// study.csv of one unbroken call with today's options.
  std::string unbroken() {
    write_study(device, data, test, options, {aside.path(), true, true});
    return read_file(aside.path() / "study.csv");
  }
  Flow flow_of(const StudyRow& row) const {
    return Flow::load(path() / fmt::format("{}-depth{:02}-run{}", row.coupling, row.depth, row.run));
  }

  Dataset data = Dataset::from_table(chained_rows(200, 4), 4);
  std::optional<Dataset> test = Dataset::from_table(chained_rows(300, 4, 2), 4);
  StudyOptions options =
      StudyOptions{{1, 2}, 2, TrainOptions{.hidden = 8, .steps = 24, .batch = 50, .validation = 0.25, .seed = 5}};
  bool force = false;
};

TEST_F(Studies, ScoreEachNetworkOfATableOnOneScale) {
  options.train.noise = 0.5;
  const Study found = study();
  ASSERT_EQ(found.rows.size(), 4U);
  EXPECT_THAT(read("study.csv"), StartsWith("depth,run,loss,s,g_plus_entropy,next_bound,coupling\n1,0,"));
  std::set<double> scores;
  for (const StudyRow& row : found.rows) {
    const Flow flow = flow_of(row);
    const Evaluation expected = evaluate_flow(device, flow, *test, {.seed = 5});
    EXPECT_EQ(flow.depth(), row.depth);
    EXPECT_EQ(row.loss, expected.loss);
    EXPECT_EQ(row.s, expected.s);
    EXPECT_EQ(row.next_bound, expected.next_bound);
    EXPECT_EQ(found.s_floor, expected.s_floor);
    // S and G are of the flow alone, without the share of the Gaussian.
    EXPECT_NEAR(row.s + row.g_plus_entropy, 4 * (expected.flow_loss - expected.loss) - expected.log_likelihood, 1e-12);
    scores.insert(row.s);
  }
  EXPECT_EQ(scores.size(), 4U);
}

TEST_F(Studies, WarnWhereTheLossIsThatOfTheGaussian) {
  std::vector<double> rows = chained_rows(200, 4);
  for (std::size_t at = 0; at < rows.size(); ++at) rows[at] = at % 4 == 0 ? rows[at] : rows[at - 1] + 1e-3 * rows[at];
  test = data = Dataset::from_table(rows, 4);
  options.train.steps = 0;
  study();
  EXPECT_THAT(warnings, ::testing::Not(HasSubstr("stands in")));
  options.train.whiten = false;
  force = true;
  study();
  EXPECT_THAT(warnings, HasSubstr("affine-depth01-run0: its loss is mostly that of the Gaussian"));
}

// An untrained flow is a linear map, which cannot change the non-Gaussianity.
TEST_F(Studies, GiveOneGForOneDensityUnderAnyNormalisation) {
  options.train.steps = 0;
  const std::vector<StudyRow> rows = study().rows;
  const auto normalised = [&](int i) { return evaluate_flow(device, flow_of(rows[i]), *test).g_plus_entropy; };
  EXPECT_GT(std::abs(normalised(0) - normalised(1)), 1e-3);
  for (const StudyRow& row : rows) EXPECT_NEAR(row.g_plus_entropy, rows[0].g_plus_entropy, 1e-5);
}

TEST_F(Studies, GoOnAfterAStopWithTheBitsOfAnUnbrokenCall) {
  std::vector<Progress> seen;
  bool stops = true;
  monitor.progress = [&](const Progress& progress) {
    if (progress.unit == "steps") seen.push_back(progress);
    // The third network has begun, and its second report follows a step.
    return !stops || !fs::exists(path() / "affine-depth01-run1/run.json") || seen.end()[-2].done == progress.done;
  };
  EXPECT_THROW(study(), Cancelled);
  EXPECT_THAT(read("study.csv"), ::testing::MatchesRegex("depth[^\n]*\n1,0,[^\n]*\n2,0,[^\n]*\n"));
  EXPECT_THAT(read("run.json"), HasSubstr("\"complete\": false"));

  fs::remove(path() / "affine-depth02-run0/model.safetensors");  // A finished network is not loaded again.
  stops = false;
  seen.clear();
  std::string notes;
  monitor.note = [&](const std::string& note) { notes += note; };
  EXPECT_EQ(study().trained, 2);
  EXPECT_EQ(read("study.csv"), unbroken());
  EXPECT_THAT(notes, StartsWith("2 of 4 networks to train"));
  EXPECT_GT(seen.front().resumed, 2 * 24);
  EXPECT_TRUE(std::ranges::is_sorted(seen, {}, &Progress::done));
  EXPECT_EQ(seen.back().done, 4 * 24);
  EXPECT_EQ(seen.back().total, 4 * 24);
  EXPECT_EQ(study().trained, 0);
}

TEST_F(Studies, GrowByDepthsAndRuns) {
  options.runs = 1;
  study();
  options.depths = {3, 2, 3};
  EXPECT_EQ(study().trained, 1);
  options.depths = {1, 2, 3};
  options.runs = 2;
  EXPECT_EQ(study().trained, 3);
  options.depths = {2};
  EXPECT_EQ(study().rows.size(), 6U);
  options.depths = {1, 2, 3};
  EXPECT_EQ(read("study.csv"), unbroken());
}

TEST_F(Studies, GrowByCouplingsThatTakeTheSizesThatTheyHave) {
  options.runs = 1;
  options.train.bins = 3;
  options.train.coupling = "rq-spline";
  const std::vector<StudyRow> first = study().rows;
  options.coupling = {"rq-spline", "affine", "affine"};
  const Study found = study();
  EXPECT_EQ(found.trained, 2);
  ASSERT_EQ(found.rows.size(), 4U);
  EXPECT_EQ(found.rows[3].loss, first.at(1).loss);
  EXPECT_EQ(read("study.csv"), unbroken());
  for (const StudyRow& row : found.rows) {
    const std::int64_t outputs = 2 * (row.coupling == "affine" ? 2 : 3 * 3 - 1);
    EXPECT_EQ(flow_of(row).coupling(), row.coupling);
    EXPECT_EQ(flow_of(row).parameters(), row.depth * (24 + 72 + 9 * outputs + 8));
  }
  EXPECT_THAT(warnings, ::testing::Not(HasSubstr("--bins")));
  options.coupling = {"affine"};
  EXPECT_EQ(study().rows.size(), 4U);
  EXPECT_THAT(warnings, HasSubstr("--bins means nothing to affine"));

  options.train.bound = 4;  // Its default.
  EXPECT_EQ(study().trained, 0);
  options.train.bins.reset();
  EXPECT_THAT([&] { study(); }, ThrowsMessage<InvalidArgument>(HasSubstr("a study with --bins 3;")));
  options.coupling = {"affine", "glow"};
  EXPECT_THAT([&] { study(); }, ThrowsMessage<InvalidArgument>(HasSubstr("--coupling is 'glow'")));
}

TEST_F(Studies, ScoreAgainWhereTheScoresAreDamaged) {
  study();
  const std::string before = read("study.csv");
  folder.write("affine-depth02-run1/study-scores.csv", read("affine-depth02-run1/study-scores.csv").substr(0, 90));
  folder.write("affine-depth01-run1/study-scores.csv", read("affine-depth01-run0/study-scores.csv"));
  EXPECT_EQ(study().trained, 2);
  EXPECT_EQ(read("study.csv"), before);
}

TEST_F(Studies, ReplaceAnotherOnlyByForceAndOnlyTheirOwnFiles) {
  study();
  const auto refusal = [&](const char* cause) {
    const auto before = contents();
    EXPECT_THAT([&] { study(); }, ThrowsMessage<InvalidArgument>(HasSubstr(cause)));
    EXPECT_EQ(contents(), before);
  };
  options.train.lr = 0.01;
  refusal("--lr 0.003, not 0.01");
  test = data;
  options.train.lr = TrainOptions().lr;
  refusal("other inputs");
  force = true;
  test = Dataset::from_table(chained_rows(50, 3), 3);
  refusal("column");
  test = data;
  options.depths = {1, 0};
  refusal("--depths is 0");

  folder.write("affine-depth02-run1/notes.txt", "mine");
  options.depths = {1};
  EXPECT_EQ(study().trained, 2);
  EXPECT_EQ(read("study.csv"), unbroken());
  EXPECT_FALSE(fs::exists(path() / "affine-depth02-run0"));
  EXPECT_EQ(std::vector<fs::path>(fs::directory_iterator(path() / "affine-depth02-run1"), {}),
            std::vector{path() / "affine-depth02-run1/notes.txt"});
  EXPECT_EQ(study().trained, 0);
}

TEST_F(Studies, LeaveADivergedNetworkEmptyAndGoOn) {
  options.train.lr = 1e6;
  EXPECT_EQ(study().diverged, 4);
  EXPECT_THAT(read("study.csv"), HasSubstr("\n1,0,,,,,affine\n1,1,,,,,affine\n2,0,,,,,affine\n2,1,,,,,affine\n"));
  EXPECT_THAT(warnings, HasSubstr("affine-depth02-run1: left empty: the training diverged"));
  EXPECT_EQ(study().trained, 0);
  report(path());
  EXPECT_THAT(read("report.html"), HasSubstr("4 networks diverged"));
}

TEST_F(Studies, OfImagesScoreTheWholeFileAndShowSamples) {
  data = Dataset::from_images(bar_images(900));
  options = {{1, 2}, 1, {.hidden = 4, .steps = 2, .batch = 8, .limit = 100, .seed = 5}};
  const auto before = contents();
  EXPECT_THAT([&] { study(); }, ThrowsMessage<InvalidArgument>(HasSubstr("fitted to images")));
  EXPECT_EQ(contents(), before);
  test.reset();
  const Study found = study();
  EXPECT_THAT(warnings, HasSubstr("scored on the first 900 rows"));
  const StudyRow& row = found.rows.at(1);
  EXPECT_NEAR(row.s + row.g_plus_entropy, 784 * (row.loss + std::log(2 * std::numbers::pi) / 2), 1e-9);

  const figures::Page page = figures::study_page({path(), read("run.json"), monitor});
  const figures::Picture& sheet = page.figures.at(1).gallery.pictures.at(0);
  const Array samples = sample_flow(device, flow_of(row), {.count = 16, .seed = 5});
  ASSERT_EQ(sheet.values.size(), 2 * samples.values.size());
  EXPECT_EQ(sheet.row_ticks.at(1).label, "2");
  EXPECT_EQ(sheet.values[(28 + 3) * sheet.columns + 5 * 28 + 9], samples.values[5 * 784 + 3 * 28 + 9]);
  report(path());
  EXPECT_THAT(read("figure5.svg"), HasSubstr("data:image/png"));
}

TEST_F(Studies, KeepTheScoresOfANetworkThatCannotBeInverted) {
  data = Dataset::from_images(bar_images(4));
  test.reset();
  options = {{20}, 1, {.coupling = "sos", .hidden = 2, .steps = 0, .batch = 4, .components = 1, .degree = 1}};
  study();
  // With a constant of 0 the slope is 0.001, so that twenty blocks take the latents beyond float32.
  const fs::path network = path() / "sos-depth20-run0";
  auto [checkpoint, identity] = read_checkpoint(network / kCheckpointName);
  const Architecture architecture = checkpoint.flow.design.architecture();
  for (const Block& block : architecture.blocks()) {
    const Index constants = block.first_parameter + block.shape.layer(2).biases() + block.shape.active();
    std::fill_n(&checkpoint.state.parameters[constants], block.shape.active(), -1 / kRawScale);
  }
  checkpoint.flow.weights.parameters = checkpoint.state.parameters;
  AtomicFile file(network / kCheckpointName);
  write_checkpoint(file.appender(), checkpoint, identity);
  file.commit();
  fs::remove(network / "study-scores.csv");

  const Study found = study();
  EXPECT_THAT(warnings, HasSubstr("the numerical inverse found no solution"));
  EXPECT_EQ(found.diverged, 0);
  EXPECT_GT(found.rows.at(0).loss, 20);
  EXPECT_EQ(study().trained, 0);
  report(path());
  EXPECT_THAT(read("figure5.svg"), HasSubstr("data:image/png"));
}

}  // namespace
}  // namespace haarflow::test
