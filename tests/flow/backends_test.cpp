// Whole runs on every back end, small enough for the emulated card.
#include "tests/support/backends.hpp"
#include "haarflow/flow.hpp"
#include "host/flow/network.hpp"
#include "tests/flow/tables.hpp"
#include "tests/support/compare.hpp"
#include "tests/support/files.hpp"

namespace haarflow::testing {
namespace {

namespace fs = std::filesystem;

HAARFLOW_BACKEND_SUITE(TrainingRuns);

constexpr Index kDim = 3;
const Dataset kTable = bent_table(9, kDim, 1, 1);

/// Seven training rows make epochs of three steps.
TrainOptions small(Index steps) {
  return {.depth = 2,
          .hidden = 4,
          .steps = steps,
          .batch = 3,
          .lr = 0.03,
          .schedule = "constant",
          .noise = 0.05,
          .validation = 0.2};
}

Training train_into(const fs::path& folder, Device& device, const TrainOptions& options, const Monitor& monitor = {}) {
  return write_flow(device, kTable, {}, options, {.out = folder, .no_figures = true}, {.resume = true}, monitor).result;
}

std::string stored(const fs::path& folder) {
  return test::read_file(folder / "model.safetensors") + test::read_file(folder / "history.csv");
}

TEST_P(TrainingRuns, GoOnToTheSameBytesAfterAStopAtAnyPoint) {
  const test::TemporaryFolder folder;
  train_into(folder.path() / "whole", device(), small(7));

  train_into(folder.path() / "longer", device(), small(4));
  train_into(folder.path() / "longer", device(), small(7));
  EXPECT_EQ(stored(folder.path() / "longer"), stored(folder.path() / "whole"));

  int stops = 0;
  for (int reports = 0;; reports += emulated() ? 4 : 1, ++stops) {
    const fs::path path = folder.path() / std::to_string(reports);
    int left = reports;
    try {
      train_into(path, device(), small(7), {[&](const Progress&) { return left-- > 0; }, {}});
      break;
    } catch (const Cancelled&) {
      train_into(path, device(), small(7));
    }
    EXPECT_EQ(stored(path), stored(folder.path() / "whole")) << "stopped at report " << reports;
  }
  EXPECT_GE(stops, emulated() ? 3 : 9);
}

TEST_P(TrainingRuns, PassTheirFirstUseCheckForEveryKindOfBlock) {
  EXPECT_NO_THROW(check_flow_kernels(device().parts(), Architecture::for_images(20, emulated() ? 8 : 392)));
  for (const Index dim : {2, 3, 48})
    EXPECT_NO_THROW(check_flow_kernels(device().parts(), Architecture::for_tables(dim, 1, 64)));
}

TEST_P(TrainingRuns, MoveBetweenThisBackEndAndTheCpu) {
  const test::TemporaryFolder folder;
  Device cpu({.backend = "cpu"});
  const Training whole = train_flow(cpu, kTable, {}, small(6));
  train_into(folder.path(), cpu, small(2));
  train_into(folder.path(), device(), small(4));
  const Training moved = train_into(folder.path(), cpu, small(6));
  EXPECT_TRUE(all_close(moved.losses, whole.losses, {.absolute = 1e-4}));
  EXPECT_NEAR(moved.last_validation_loss, whole.last_validation_loss, 1e-4);
  EXPECT_GT(std::abs(whole.last_validation_loss - whole.gaussian_loss), 1e-2);
}

TEST_P(TrainingRuns, GiveAFlowThatScoresAndSamplesAsOnTheCpu) {
  Device cpu({.backend = "cpu"});
  TrainOptions options = small(20);
  options.validation = 0;
  const Flow flow = train_flow(cpu, kTable, {}, options).flow;
  const Evaluation here = evaluate_flow(device(), flow, kTable, {.noise = 0, .keep_latents = true});
  const Evaluation there = evaluate_flow(cpu, flow, kTable, {.noise = 0, .keep_latents = true});
  EXPECT_TRUE(all_close(here.log_density.values, there.log_density.values, {.absolute = 1e-4}));
  EXPECT_TRUE(all_close(here.latents.values, there.latents.values, {.absolute = 1e-4}));
  EXPECT_TRUE(all_close(invert_flow(device(), flow, here.latents).values, bent_rows(9, kDim, 1, 1), {1e-4, 1e-3}));
  EXPECT_TRUE(all_close(sample_flow(device(), flow, {.count = 5}).values, sample_flow(cpu, flow, {.count = 5}).values,
                        {1e-4, 1e-3}));
}

TEST_P(TrainingRuns, ConditionAsOnTheCpu) {
  Device cpu({.backend = "cpu"});
  for (const std::vector<std::string>& given : {std::vector<std::string>{"2"}, {"1", "3"}}) {
    TrainOptions options = small(4);
    options.validation = 0;
    options.given = given;
    const Training here = train_flow(device(), kTable, {}, options);
    const Training there = train_flow(cpu, kTable, {}, options);
    EXPECT_TRUE(all_close(here.losses, there.losses, {.absolute = 1e-4}));
    const Evaluation e = evaluate_flow(device(), here.flow, kTable, {.keep_latents = true});
    EXPECT_TRUE(all_close(e.log_density.values, log_prob(cpu, there.flow, kTable).values, {.absolute = 1e-3}));
    std::vector<double> modelled = bent_rows(9, kDim, 1, 1);
    Index at = 0;
    std::erase_if(modelled, [&](double) { return (at++ % kDim == 1) == (given.size() == 1); });
    EXPECT_TRUE(all_close(invert_flow(device(), here.flow, e.latents, {}, kTable).values, modelled, {1e-4, 1e-3}));
  }
}

TEST_P(TrainingRuns, OfEveryCouplingLearnAndSampleAsOnTheCpu) {
  Device cpu({.backend = "cpu"});
  for (const std::string& coupling : list_couplings()) {
    SCOPED_TRACE(coupling);
    TrainOptions options = small(4);
    options.coupling = coupling;
    options.validation = 0;
    const Training here = train_flow(device(), kTable, {}, options);
    const Training there = train_flow(cpu, kTable, {}, options);
    EXPECT_TRUE(all_close(here.losses, there.losses, {.absolute = 1e-4}));
    EXPECT_TRUE(all_close(sample_flow(device(), there.flow, {.count = 3}).values,
                          sample_flow(cpu, there.flow, {.count = 3}).values, {1e-4, 1e-3}));
  }
}

}  // namespace
}  // namespace haarflow::testing
