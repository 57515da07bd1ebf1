// What works on files works on values in memory, with the same result.
#include <gmock/gmock.h>

#include <cmath>
#include <numeric>

#include "haarflow/haarflow.hpp"
#include "tests/support/files.hpp"

namespace haarflow::test {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

class InMemory : public ::testing::Test {
 protected:
  InMemory() {
    for (int i = 0; i < kRows * 3; ++i) rows.push_back(std::round(1000 * std::sin(i * i + 1.0)) / 8);
    std::string text = "a,b,c\n";
    for (int i = 0; i < kRows * 3; ++i) text += std::to_string(rows[i]) + (i % 3 == 2 ? '\n' : ',');
    folder.write("t.csv", text);
  }

  double s_of(const Source& source, const FileOptions& options = {}) {
    return bounds(device, Inputs::read_data(device, source, options, monitor)).front().s;
  }

  static constexpr int kRows = 40;
  std::vector<double> rows;
  TemporaryFolder folder;
  std::filesystem::path file = folder.path() / "t.csv";
  Device device{DeviceOptions{.backend = "cpu"}};
  std::string warnings;
  Monitor monitor = Monitor{{}, [this](const std::string& text) { warnings += text; }};
};

TEST_F(InMemory, OfAnyLayoutAndTypeGiveTheFilesResult) {
  const double s = s_of(file);
  std::vector<float> columns(rows.size());
  for (int i = 0; i < kRows * 3; ++i) columns[i % 3 * kRows + i / 3] = static_cast<float>(rows[i]);
  EXPECT_EQ(s_of(ArrayView{rows.data(), {kRows, 3}}), s);
  EXPECT_EQ(s_of(ArrayView{rows.data(), {kRows, 1, 3, 1}}), s);
  EXPECT_EQ(s_of(ArrayView{columns.data(), {kRows, 3}, "f4", {4, std::int64_t{4} * kRows}}), s);
  EXPECT_EQ(s_of(ArrayView{rows.data(), {kRows, 2}, "f8", {24, 16}}), s_of(file, {.drop = {"b"}}));
  EXPECT_NEAR(s_of(ArrayView{&rows[rows.size() - 3], {kRows, 3}, "f8", {-24, 8}}), s, 1e-14);
  EXPECT_EQ(warnings, "");
  for (const ArrayView& bad :
       {ArrayView{nullptr, {2, 2}}, ArrayView{rows.data(), {0, 2}}, ArrayView{rows.data(), {2, 2}, "U4"},
        ArrayView{rows.data(), {2, 2}, "f8", {8}}, ArrayView{.data = rows.data(), .shape = {2, 2}, .names = {"a"}}}) {
    EXPECT_THAT([&] { s_of({bad, "mine"}); }, ThrowsMessage<InvalidArgument>(HasSubstr("mine has shape")));
  }
}

TEST_F(InMemory, WithNamesAndLabelsAreATable) {
  const ArrayView table = {
      .data = rows.data(), .shape = {kRows, 3}, .names = {"a", "b", "c"}, .labels = {{1, {"no", "yes"}}}};
  for (int i = 0; i < kRows; ++i) rows[3 * i + 1] = rows[3 * i] > 0 ? 1 : 0;
  EXPECT_EQ(s_of(table), s_of(file, {.columns = {"a", "c"}}));
  EXPECT_THAT(warnings, HasSubstr("left out column 2 ('b'), which holds text"));
  rows[1] = NAN;
  const Regression regression = Regression::read(table, "b", {.model = "logistic"});
  EXPECT_EQ(regression.rows(), kRows - 1);
  EXPECT_EQ(regression.positive(), "yes");
  EXPECT_THAT(regression.names(), ::testing::ElementsAre("intercept", "a", "c"));
}

TEST_F(InMemory, AFlowSavesWhatItsRunWouldHaveWritten) {
  const Dataset data = Dataset::read(file);
  const TrainOptions options = {.depth = 2, .hidden = 4, .steps = 5};
  const Training training = train_flow(device, data, {}, options);
  write_flow(device, data, {}, options, {.out = folder.path() / "run", .no_figures = true});
  const std::string stored = read_file(folder.path() / "run/model.safetensors");
  EXPECT_TRUE(training.flow.to_bytes() == stored);
  EXPECT_TRUE(Flow::from_bytes(stored).to_bytes() == stored);
  EXPECT_EQ(training.history.back().step, 5);

  const std::filesystem::path saved = folder.path() / "mine.safetensors";
  training.flow.save(saved);
  EXPECT_EQ(sample_flow(device, Flow::load(saved)).values, sample_flow(device, training.flow).values);
  EXPECT_THAT([&] { training.flow.save(saved); }, ThrowsMessage<InvalidArgument>(HasSubstr("exists")));
  training.flow.save(saved, true);
  EXPECT_THAT([&] { training.flow.save(file, true); }, ThrowsMessage<InvalidArgument>(HasSubstr("replaces only")));
}

TEST_F(InMemory, AStudyInMemoryHasTheRowsOfItsFolder) {
  const Dataset data = Dataset::read(file);
  const StudyOptions options = {.depths = {1, 2}, .runs = 1, .train = {.hidden = 4, .steps = 5}};
  const Study study = study_flows(device, data, data, options);
  const Study stored =
      write_study(device, data, data, options, {.out = folder.path() / "s", .no_figures = true}).result;
  ASSERT_EQ(study.rows.size(), 2);
  for (const int row : {0, 1}) {
    EXPECT_EQ(study.rows[row].loss, stored.rows.at(row).loss);
    EXPECT_EQ(study.rows[row].s, stored.rows.at(row).s);
  }
}

TEST_F(InMemory, AnErrorCarriesItsOptionAndLeavesAUsersTextAlone) {
  try {
    s_of(file, {.columns = {"⟨drop⟩ --noise"}});
    FAIL();
  } catch (const InvalidArgument& error) {
    EXPECT_EQ(error.option(), "columns");
    EXPECT_THAT(error.what(), HasSubstr("--columns '"));
    const std::string spelt =
        spell(error.marked(), [](std::string_view name) { return '[' + std::string(name) + ']'; });
    EXPECT_THAT(
        spelt, ::testing::AllOf(HasSubstr("[columns] '"), HasSubstr(" --noise'"), ::testing::Not(HasSubstr("[drop]"))));
  }
}

}  // namespace
}  // namespace haarflow::test
