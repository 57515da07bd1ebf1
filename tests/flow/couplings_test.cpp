// Whole runs with every coupling, through one body.
#include <gmock/gmock.h>

#include <iterator>
#include <sstream>

#include "haarflow/error.hpp"
#include "host/flow/architecture.hpp"
#include "tests/flow/tables.hpp"
#include "tests/support/compare.hpp"
#include "tests/support/files.hpp"

namespace haarflow::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

const fs::path kModels = fs::path(HAARFLOW_FIXTURES) / "format1/models";

/// Those that the stored models were trained with. No size is its default.
TrainOptions small(const std::string& coupling, Index steps) {
  TrainOptions options = {.depth = 2, .coupling = coupling, .hidden = 3, .steps = steps, .batch = 8, .lr = 0.05};
  options.network = "paper";
  options.schedule = "constant";
  options.validation = 0;
  const Coupling defaults = resolve_coupling({coupling});
  if (defaults.bins) options.bins = 3;
  if (defaults.components) options.components = 2;
  if (defaults.degree) options.degree = 2;
  if (defaults.bound) options.bound = 2.3;
  return options;
}

class WholeRuns : public ::testing::Test {
 protected:
  Training train_into(const char* name, const Dataset& data, const TrainOptions& options) {
    const OutputOptions output = {.out = folder.path() / name, .no_figures = true};
    return write_flow(device, data, {}, options, output, {.resume = true, .checkpoint_seconds = 1000}, monitor).result;
  }
  std::string model(const char* name) const { return test::read_file(folder.path() / name / "model.safetensors"); }

  const Dataset table = bent_table(40, 3, 1, 1);
  test::TemporaryFolder folder;
  Device device{{.backend = "cpu"}};
  std::string warnings;
  Monitor monitor = Monitor{{}, [this](const std::string& warning) { warnings += warning + '\n'; }};
};

class EachCoupling : public WholeRuns, public ::testing::WithParamInterface<std::string> {};

INSTANTIATE_TEST_SUITE_P(Runs, EachCoupling, ::testing::ValuesIn(list_couplings()), [](const auto& test) {
  std::string name = test.param;
  std::ranges::replace(name, '-', '_');
  return name;
});

TEST_P(EachCoupling, FitsADensityThatIntegratesToOne) {
  const Training run =
      train_flow(device, bent_table(2000, 2, 1, 1), {},
                 {.depth = 3, .coupling = GetParam(), .hidden = 16, .steps = 200, .lr = 0.01, .network = "paper"});
  EXPECT_LT(run.validation_loss, run.gaussian_loss - 0.2);  // So the blocks are far from the identity.
  EXPECT_NEAR(mass_on_bent_plane(device, run.flow, 400), 1, 2e-3);
}

// Given x, y is x / 2 ± 1 with a little noise. One affine block makes y normal given x, and so does an additive one,
// which is its special case. So neither can beat the Gaussian, over which the truth gains 0.72 nats.
TEST_P(EachCoupling, FitsTwoModesInOneBlockUnlessItIsAffine) {
  constexpr double kNoise = 0.25;
  constexpr Index kRows = 4000;
  const auto rows = [](std::uint64_t seed) {
    std::mt19937_64 engine(seed);
    std::normal_distribution<double> normal;
    std::vector<double> values;
    for (Index row = 0; row < kRows; ++row) {
      const double x = normal(engine);
      values.insert(values.end(), {x, x / 2 + (row % 2 == 0 ? 1 : -1) + kNoise * normal(engine)});
    }
    return Dataset::from_table(values, 2);
  };
  TrainOptions options = {.depth = 1, .coupling = GetParam(), .hidden = 16, .steps = 0, .lr = 0.02, .validation = 0};
  options.network = "paper";
  const double gaussian = evaluate_flow(device, train_flow(device, rows(1), {}, options).flow, rows(2)).log_likelihood;
  if (GetParam() == "linear-spline") options.bins = 16;  // They cannot move, and one of 8 is wider than a mode.
  options.steps = 2000;    // A mixture stays near the Gaussian for several hundred, until its components part.
  options.whiten = false;  // The block itself must find x / 2.
  const Flow flow = train_flow(device, rows(1), {}, options).flow;
  const double gain = evaluate_flow(device, flow, rows(2)).log_likelihood - gaussian;

  const std::vector<double> drawn = sample_flow(device, flow, {.count = kRows, .temperature = 1}).values;
  double between = 0;  // The truth has 2.3% of its rows there, and the Gaussian 37%.
  for (Index row = 0; row < kRows; ++row) between += std::abs(drawn[2 * row + 1] - drawn[2 * row] / 2) < 0.5 ? 1 : 0;
  if (GetParam() == "affine" || GetParam() == "additive") {
    EXPECT_NEAR(gain, 0, 0.02);
    EXPECT_NEAR(between / kRows, 0.37, 0.04);
  } else {
    EXPECT_GT(gain, 0.72 * 2 / 3);
    EXPECT_LT(gain, 0.72 + 0.05);
    EXPECT_LT(between / kRows, 0.37 / 2);
  }
}

TEST_P(EachCoupling, ResumesToTheSameBytesWhateverWasScoredBetween) {
  train_into("whole", table, small(GetParam(), 20));
  const Flow half = train_into("broken", table, small(GetParam(), 10)).flow;
  const std::vector<double> scores = evaluate_flow(device, half, table).log_density.values;
  const Flow loaded = Flow::load(folder.path() / "broken");
  std::vector<double> shifted = bent_rows(40, 3, 1, 1);
  for (double& value : shifted) value += 5;
  evaluate_flow(device, loaded, Dataset::from_table(shifted, 3));
  EXPECT_TRUE(same(evaluate_flow(device, loaded, table).log_density.values, scores));

  device = Device({.backend = "cpu", .threads = 3});
  train_into("broken", table, small(GetParam(), 20));
  EXPECT_TRUE(model("broken") == model("whole"));
}

// Twenty blocks throw the farthest of such rows beyond float32.
TEST_P(EachCoupling, TrainsAtTheDefaultDepthAndRateOnHeavyTails) {
  std::vector<double> rows = bent_rows(400, 4, 0, 3);
  for (std::size_t k = 0; k < rows.size(); ++k) rows[k] = std::exp(1.5 * rows[k] / std::pow(10.0, k % 4));
  const Training run =
      train_flow(device, Dataset::from_table(rows, 4), {},
                 {.coupling = GetParam(), .steps = 120, .batch = 64, .schedule = "constant", .network = "paper"});
  EXPECT_LT(run.validation_loss, run.gaussian_loss);
}

TEST_P(EachCoupling, RefusesBadDataAndStopsAtDivergence) {
  TrainOptions options = small(GetParam(), 100);
  std::vector<double> rows = bent_rows(40, 3, 1, 1);
  const auto train = [&](Index dim) {
    return train_flow(device, Dataset::from_table(rows, dim), {}, options, monitor);
  };
  EXPECT_THAT([&] { train(1); }, ThrowsMessage<InvalidArgument>(HasSubstr("dimension is 1")));
  for (std::size_t k = 1; k < rows.size(); k += 3) rows[k] = 7;
  const Training run = train(3);
  EXPECT_THAT(warnings, ContainsRegex("constant.*column 2"));
  EXPECT_EQ(run.flow.dim(), 2);
  EXPECT_TRUE(std::isfinite(run.losses.back()));
  rows[15] = NAN;
  EXPECT_THAT([&] { train(3); }, ThrowsMessage<InvalidArgument>(HasSubstr("row 6")));

  options.lr = 1e3;
  EXPECT_THAT([&] { train_into("m", table, options); },
              ThrowsMessage<RuntimeFailure>(ContainsRegex("diverged (at|by) step [0-9]+.* checkpoint of step 0")));
  EXPECT_NEAR(evaluate_flow(device, Flow::load(folder.path() / "m"), table).loss, 0.5, 0.01);
}

// Depth 13 has a block of every kind.
TEST_P(EachCoupling, LearnsImagesAndGivesThemBackFromItsFile) {
  std::mt19937 engine(3);
  std::vector<std::uint8_t> pixels(6 * 784);
  for (std::uint8_t& pixel : pixels) pixel = engine() % 4 == 0 ? 255 : 0;
  const Dataset images = Dataset::from_images(pixels);
  TrainOptions options = small(GetParam(), 6);
  options.depth = 13;
  options.lr = 3e-3;
  const Training run = train_into("m", images, options);
  EXPECT_LT(run.losses.back(), run.losses.front() - 0.005);
  const Flow flow = Flow::load(folder.path() / "m");
  const Evaluation e = evaluate_flow(device, flow, images, {.noise = 0, .keep_latents = true});
  std::vector<double> back = invert_flow(device, flow, e.latents).values;
  for (double& value : back) value *= 255;
  EXPECT_TRUE(all_close(back, std::vector<double>(pixels.begin(), pixels.end()), {.absolute = 255 * 1e-4}));
}

// These files must never change: every later release must open them, score as they did, and train them further.
TEST_P(EachCoupling, OpensItsModelOfFormat1) {
  const fs::path file = kModels / (GetParam() + ".safetensors");
  const Flow flow = Flow::load(file);
  EXPECT_EQ(flow.coupling(), GetParam());
  std::istringstream text(test::read_file(kModels / (GetParam() + ".txt")));
  const std::vector<double> recorded = {std::istream_iterator<double>(text), {}};
  const Dataset rows = Dataset::read(kModels / "rows.csv");
  EXPECT_TRUE(all_close(evaluate_flow(device, flow, rows).log_density.values, recorded, {.absolute = 1e-4}));

  fs::create_directory(folder.path() / "m");
  fs::copy_file(file, folder.path() / "m/model.safetensors");
  EXPECT_EQ(train_into("m", rows, small(GetParam(), 31)).steps, 31);
}

TEST_F(WholeRuns, GoOnOnlyWithTheSameCouplingAndSizes) {
  train_into("m", table, small("sos", 2));
  const auto refusal = [&](const auto& change, const char* cause) {
    TrainOptions options = small("sos", 4);
    change(options);
    EXPECT_THAT([&] { train_into("m", table, options); }, ThrowsMessage<InvalidArgument>(HasSubstr(cause)));
  };
  refusal([](TrainOptions& o) { o = small("rq-spline", 4); }, "--coupling sos, not rq-spline");
  refusal([](TrainOptions& o) { o.components.reset(); }, "--components 2, not 3");
  refusal([](TrainOptions& o) { o.degree = 3; }, "--degree 2, not 3");
  refusal([](TrainOptions& o) { o.bound = 2.5; }, "--bound 2.3, not 2.5");
}

TEST_F(WholeRuns, RefuseAModelWhoseSizesAreDamaged) {
  const auto refusal = [&](const char* coupling, std::string_view from, std::string_view to, const char* cause) {
    std::string bytes = test::read_file(kModels / (coupling + std::string(".safetensors")));
    bytes.replace(bytes.find(from), from.size(), to);
    const auto load = [&] { Flow::load(folder.write("edited", bytes)); };
    EXPECT_THAT(load, ThrowsMessage<InvalidArgument>(HasSubstr("checksum")));
    bytes[bytes.find("checksum")] = 'x';  // As another program would write it.
    EXPECT_THAT(load, ThrowsMessage<InvalidArgument>(HasSubstr(cause)));
  };
  refusal("rq-spline", R"("bins":"3")", R"("bins":"1")", "--bins is 1");
  refusal("rq-spline", R"("bins":"3")", R"("bins":"4")", "layers.2.weight");
  refusal("rq-spline", R"("bins":"3")", R"("bins":"x")", "its bins is 'x'");
  refusal("rq-spline", R"("bound":"2.3")", R"("bound":"nan")", "--bound is nan");
  refusal("rq-spline", R"("bound")", R"("round")", "has no 'bound'");
  refusal("rq-spline", R"("coupling":"rq-)", R"("coupling":"my-)", "'my-spline', which this version does not know");
  refusal("flowpp", R"("coupling":"flowpp")", R"("coupling":"affine")", "no size of the affine coupling");
}

}  // namespace
}  // namespace haarflow::testing
