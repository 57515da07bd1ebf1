// Sweeps that are cancelled, resumed and spread over ranks, at moments that the tests choose.
#include <gmock/gmock.h>

#include <atomic>
#include <fstream>
#include <random>
#include <thread>

#include "haarflow/error.hpp"
#include "haarflow/grid.hpp"
#include "host/cli/launcher.hpp"
#include "host/run/ranks.hpp"
#include "tests/cluster/same_run.hpp"
#include "tests/cluster/thread_ranks.hpp"
#include "tests/support/backends.hpp"

namespace haarflow::test {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

const Inputs& seven_inputs() {
  static const Inputs kInputs = Inputs::families({.family = {"uniform"}, .dim = 5, .vary = 7});
  return kInputs;
}

/// Chunks cut the rotations, trajectories stop at different layers, and the kept layer gives each chunk two windows.
SweepOptions awkward() { return {.layers = 9, .rotations = 6, .stop = 1e-3, .keep_covariances = {3, 0}, .chunk = 4}; }

/// Cancels at the report of steps with this number, from 0.
Monitor cancel_at(int& reports) {
  return {[&reports](const Progress& progress) { return progress.unit != "steps" || reports-- > 0; }, {}};
}

HAARFLOW_BACKEND_SUITE(Resume);

TEST_P(Resume, DoesEachChunkOnceAndGivesTheSameBits) {
  const TemporaryFolder folder;
  const OutputOptions whole = {.out = folder.path() / "whole", .no_figures = true};
  const OutputOptions broken = {.out = folder.path() / "broken", .no_figures = true};
  SweepOptions options = awkward();
  options.rotations = 3;
  write_sweep(device(), seven_inputs(), options, whole);
  // Each call has time for one chunk of two windows, and is cancelled halfway through the next.
  int calls = 0;
  for (bool is_done = false; !is_done && calls < 20; ++calls) {
    int reports = 3;
    try {
      write_sweep(device(), seven_inputs(), options, broken, {.resume = true}, cancel_at(reports));
      is_done = true;
    } catch (const Cancelled&) {
      EXPECT_FALSE(exists(broken.out / "trajectories.npy"));
    }
  }
  EXPECT_EQ(calls, 6);
  expect_same_sweep(broken.out, whole.out, 0);
  EXPECT_EQ(std::distance(fs::directory_iterator(broken.out), {}), 7);
}

class Jobs : public ::testing::Test {
 protected:
  OutputOptions out(const std::string& name) const { return {.out = folder_.path() / name, .no_figures = true}; }

  /// Returns how many ranks were cancelled. Rank r asks for that at its report `reports[r]`.
  int run_ranks(const SweepOptions& options, const std::string& name, std::vector<int> reports, double seconds) const {
    std::atomic<int> cancelled = 0;
    ThreadRanks::run(static_cast<int>(reports.size()), [&](Ranks& ranks) {
      Device own({.backend = "cpu", .threads = 1});
      try {
        write_sweep(own, seven_inputs(), options, out(name),
                    {.resume = true, .checkpoint_seconds = seconds, .ranks = &ranks}, cancel_at(reports[ranks.rank()]));
      } catch (const Cancelled&) {
        ++cancelled;
      }
    });
    return cancelled;
  }

  void interrupt(const std::string& name, int reports = 7) {
    EXPECT_THROW(write_sweep(device, seven_inputs(), awkward(), out(name), {}, cancel_at(reports)), Cancelled);
  }
  SweepRun resume(const std::string& name) {
    return write_sweep(device, seven_inputs(), awkward(), out(name), {.resume = true});
  }

  Device device{{.backend = "cpu"}};

 private:
  TemporaryFolder folder_;
};

TEST_F(Jobs, RanksThatAreCancelledAtRandomAndChangeInNumberGiveTheSameRun) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 8; ++trial) {
    SweepOptions options = awkward();
    options.rotations = 20;
    options.independent = trial % 4 == 1;
    options.group = trial % 4 == 2 ? Group::kUnitary : Group::kOrthogonal;
    options.no_bounds = trial % 4 == 3;
    const std::string name = std::to_string(trial);
    write_sweep(device, seven_inputs(), options, out("whole" + name));
    int calls = 0;
    for (int cancelled = 1; cancelled > 0 && calls < 200; ++calls) {
      std::vector<int> reports(1 + random() % 5);
      for (int& count : reports) count = static_cast<int>(random() % 12);
      cancelled = run_ranks(options, name, reports, trial < 4 ? 0 : 100);
      EXPECT_TRUE(cancelled == 0 || cancelled == std::ssize(reports));
    }
    EXPECT_GT(calls, 1);
    expect_same_sweep(out(name).out, out("whole" + name).out, 1e-12);
  }
}

// At D = 5 four trajectories share a rotation, so the ranks' shares cut clusters.
TEST_F(Jobs, ATargetIsMetAtOnePointWhateverTheRanksAndInterruptions) {
  SweepOptions options = awkward();
  options.layers = 4;
  options.rotations = 500;
  options.target_se = 0.012;
  const SweepResult whole = write_sweep(device, seven_inputs(), options, out("whole")).result;
  ASSERT_TRUE(whole.target_met == true && whole.rotations > 30 && whole.rotations < 400) << whole.rotations;
  for (const std::vector<int>& reports : {std::vector{40}, {40, 30, 50}}) {
    const std::string name = std::to_string(reports.size());
    int calls = 1;
    while (run_ranks(options, name, reports, 0) > 0 && calls < 200) ++calls;
    EXPECT_GT(calls, 1);
    expect_same_sweep(out(name).out, out("whole").out, reports.size() == 1 ? 0 : 1e-12);
  }
}

TEST_F(Jobs, AnInterruptedExtensionLeavesTheFinishedRunAndGoesOn) {
  SweepOptions options = awkward();
  write_sweep(device, seven_inputs(), options, out("short"));
  write_sweep(device, seven_inputs(), options, out("grown"));
  options.rotations = 20;
  write_sweep(device, seven_inputs(), options, out("whole"));
  EXPECT_EQ(run_ranks(options, "grown", {9}, 0), 1);
  expect_same_sweep(out("grown").out, out("short").out, 0);

  SweepOptions other = options;
  other.rotations = 30;
  EXPECT_THAT([&] { write_sweep(device, seven_inputs(), other, out("grown"), {.resume = true}); },
              ThrowsMessage<InvalidArgument>(HasSubstr("is unfinished; finish that by its own command")));
  EXPECT_EQ(run_ranks(options, "grown", {1000, 1000}, 0), 0);
  expect_same_sweep(out("grown").out, out("whole").out, 1e-12);
}

TEST_F(Jobs, RanksShareEachSweepOfAGrid) {
  const GridOptions grid = {.active = {0, 2}};
  const GridRun whole = write_sweep_grid(device, {seven_inputs()}, grid, awkward(), out("whole"));
  ThreadRanks::run(2, [&](Ranks& ranks) {
    Device own({.backend = "cpu", .threads = 1});
    write_sweep_grid(own, {seven_inputs()}, grid, awkward(), out("ranks"), {.ranks = &ranks});
  });
  ASSERT_EQ(whole.result.size(), 2);
  for (const GridCell& cell : whole.result)
    expect_same_sweep(out("ranks").out / cell.name(), whole.folder / cell.name(), 1e-12);
}

TEST_F(Jobs, WhatARankThatSlowsDownHandsBackIsDoneOnce) {
  SweepOptions options = awkward();
  options.rotations = 150;
  write_sweep(device, seven_inputs(), options, out("whole"));
  ThreadRanks::run(3, [&](Ranks& ranks) {
    Device own({.backend = "cpu", .threads = 1});
    int reports = 20 * ranks.rank();
    const auto dawdle = [&](const Progress&) {
      std::this_thread::sleep_for(std::chrono::milliseconds(reports++ % 60 < 40 ? 2 : 12));
      return true;
    };
    write_sweep(own, seven_inputs(), options, out("ranks"), {.checkpoint_seconds = 0.3, .ranks = &ranks}, {dawdle, {}});
  });
  expect_same_sweep(out("ranks").out, out("whole").out, 1e-12);
}

TEST_F(Jobs, MoreRanksThanTrajectoriesAreIdle) {
  const SweepOptions options = {.layers = 2, .rotations = 1};
  write_sweep(device, seven_inputs(), options, out("whole"));
  for (int call = 0; call < 2; ++call) EXPECT_EQ(run_ranks(options, "ranks", std::vector(9, 1000), 0), 0);
  expect_same_sweep(out("ranks").out, out("whole").out, 1e-12);
}

TEST_F(Jobs, AFinishedSweepIsReadBackAndNotRunAgain) {
  const SweepRun first = resume("r");
  int reports = 0;
  const SweepRun again = write_sweep(device, seven_inputs(), awkward(), out("r"), {.resume = true}, cancel_at(reports));
  EXPECT_EQ(again.run_json, first.run_json);
  const auto numbers = [](const SweepResult& result) {
    std::vector<double> all = {static_cast<double>(result.steps), result.seconds, result.theorem3_share,
                               result.bounds.at(6).gamma};
    for (const LayerStatistics& layer : result.layers) {
      all.insert(all.end(), {layer.s.q25, layer.ratio.mean, layer.ratio_se, layer.loss_only.q75});
      for (const InputStatistics& input : layer.inputs)
        all.insert(all.end(), {static_cast<double>(input.count), input.s_se});
    }
    return all;
  };
  EXPECT_TRUE(testing::same(numbers(again.result), numbers(first.result)));
}

TEST_F(Jobs, InputsInMemoryThatHaveChangedAreRefused) {
  const auto run = [&](const Inputs& inputs, const char* name) {
    write_sweep(device, inputs, {}, out(name), {.resume = true});
  };
  run(Inputs::from_spectra(std::vector{1.0, 2.0, 3.0}, 3), "given");
  EXPECT_THAT([&] { run(Inputs::from_spectra(std::vector{1.0, 2.0, 3.0 + 1e-14}, 3), "given"); },
              ThrowsMessage<InvalidArgument>(HasSubstr("other inputs")));
  run(Inputs::families({.dim = 3, .vary = 1}), "drawn");
  EXPECT_THAT([&] { run(Inputs::families({.dim = 3, .vary = 1, .seed = 1}), "drawn"); },
              ThrowsMessage<InvalidArgument>(HasSubstr("other inputs")));
}

TEST_F(Jobs, ADamagedCheckpointIsRefusedAndLeftAsItIs) {
  interrupt("earlier", 3);
  interrupt("r");
  const fs::path folder = out("r").out;
  const auto expect_refusal = [&](const std::string& name, const std::string& bytes, const std::string& cause) {
    const std::string good = read_file(folder / name);
    std::ofstream(folder / name) << bytes;
    EXPECT_THAT([&] { resume("r"); }, ThrowsMessage<InvalidArgument>(HasSubstr(cause))) << name;
    EXPECT_EQ(read_file(folder / name), bytes);
    std::ofstream(folder / name) << good;
  };
  for (const char* name : {"checkpoint.safetensors", "checkpoint.values", "checkpoint.trajectories.npy.part"}) {
    expect_refusal(name, read_file(folder / name).substr(0, 1000), "cut short");
  }
  for (const char* name : {"checkpoint.safetensors", "checkpoint.values"}) {
    std::string bytes = read_file(folder / name);
    bytes.back() ^= 1;
    expect_refusal(name, bytes, "checksum");
  }
  for (const char* name : {"checkpoint.trajectories.npy.part", "checkpoint.covariances.npy.part"}) {
    expect_refusal(name, read_file(out("earlier").out / name), "older");
    std::string bytes = read_file(folder / name);
    bytes[bytes.find('\n') + 20] ^= 1;
    expect_refusal(name, bytes, "damaged");
  }
  SweepOptions other = awkward();
  other.seed = 1;
  write_sweep(device, seven_inputs(), other, out("other"), {.shard = Shard()});
  expect_refusal("checkpoint.safetensors", read_file(out("other").out / "checkpoint.safetensors"), "another run");

  // What a checkpoint that was not completed has appended does no harm.
  std::ofstream(folder / "checkpoint.values", std::ios::app) << "more";
  resume("r");
  resume("whole");
  expect_same_sweep(folder, out("whole").out, 0);
}

TEST_F(Jobs, AnInterruptionSparesTheRunThatForceWasToReplace) {
  const std::string before = resume("r").run_json;
  OutputOptions forced = out("r");
  forced.force = true;
  int reports = 7;
  EXPECT_THROW(write_sweep(device, seven_inputs(), awkward(), forced, {.checkpoint_seconds = 1e9}, cancel_at(reports)),
               Cancelled);
  EXPECT_EQ(read_file(forced.out / "run.json"), before);
  EXPECT_TRUE(exists(forced.out / "trajectories.npy"));
}

TEST_F(Jobs, ARunThatDiedAsItMovedItsResultsIntoPlaceGoesOn) {
  interrupt("r");
  const fs::path folder = out("r").out;
  fs::rename(folder / "checkpoint.trajectories.npy.part", folder / "trajectories.npy");
  std::string record = read_file(folder / "run.json");
  record.insert(record.find("\"checkpoint."), "\"trajectories.npy\", ");
  std::ofstream(folder / "run.json") << record;
  EXPECT_THAT(resume("r").run_json, HasSubstr("\"resumed_trajectories\": 12"));
  resume("whole");
  expect_same_sweep(folder, out("whole").out, 0);
}

TEST(Pacer, DealsByRateAndEndsWithAllThatIsLeft) {
  constexpr Index kMany = 1'000'000'000;
  Pacer pacer({1000, 1000, 8});
  EXPECT_THAT(pacer.shares(kMany, 5, kMany), ElementsAre(1000, 1000, 8));
  pacer.measure(0, 1000, 1);
  pacer.measure(1, 1000, 0.25);
  pacer.measure(2, 8, 1.5);
  EXPECT_THAT(pacer.shares(kMany, 5, kMany), ElementsAre(5000, 20000, 24));
  EXPECT_THAT(pacer.shares(kMany, 5, 8000), ElementsAre(2000, 8000, 8));
  EXPECT_THAT(pacer.shares(1251, 5, kMany), ElementsAre(250, 1000, 1));
}

TEST(Pacer, SetsADeadlineBeforeAnyRankRunsOut) {
  Pacer pacer({1000, 300, 8});
  pacer.measure(0, 1000, 1);
  EXPECT_EQ(pacer.deadline({5000, 300}), Pacer::kNoDeadline);
  pacer.measure(1, 300, 1);
  EXPECT_DOUBLE_EQ(pacer.deadline({5000, 1800}), 3.75);
  EXPECT_DOUBLE_EQ(pacer.deadline({1000, 300}), 1);  // The second rank's one chunk.
  EXPECT_DOUBLE_EQ(pacer.deadline({2000, 0}), 1.5);
  EXPECT_EQ(pacer.deadline({50, 15}), Pacer::kNoDeadline);
  pacer.measure(2, 8, 1);
  EXPECT_EQ(pacer.deadline({2000, 600, 16}), Pacer::kNoDeadline);
  EXPECT_DOUBLE_EQ(pacer.deadline({8000, 2400, 64}), 6);
}

TEST(Pacer, StopsARankWithinHalfAChunkOfTheDeadlineAfterFewPieces) {
  constexpr Index kShare = 50'007;  // Five seconds at the expected rate.
  for (const double rate : {7000.0, 10'000.0, 12'000.0, 30'000.0}) {
    Index done = 0;
    int pieces = 0;
    while (const Index piece = Pacer::next_piece(kShare, 100, done, static_cast<double>(done) / rate, 4)) {
      done += piece;
      ++pieces;
      EXPECT_TRUE(piece % 100 == 0 || done == kShare);
    }
    EXPECT_NEAR(static_cast<double>(done), std::min<double>(kShare, 4 * rate), 4 * rate < kShare ? 50 : 0) << rate;
    EXPECT_LE(pieces, 12);
  }
  EXPECT_EQ(Pacer::next_piece(kShare, 100, 0, 0, Pacer::kNoDeadline), kShare);
  EXPECT_EQ(Pacer::next_piece(150, 100, 0, 9, 4), 100);          // A late rank still gets on.
  EXPECT_EQ(Pacer::next_piece(kShare, 800, 3700, 3.7, 4), 300);  // A large chunk is cut.
  EXPECT_EQ(Pacer::next_piece(0, 100, 0, 0, 4), 0);
}

TEST(Seat, TakesTheCardOfItsPlaceAndItsShareOfTheCores) {
  EXPECT_EQ(cli::options_for({.local_rank = 3}, {}, 8).card, 3);
  EXPECT_EQ(cli::options_for({.sharers = 3}, {}, 8).threads, 2);
  EXPECT_EQ(cli::options_for({.sharers = 3}, {}, 2).threads, 1);
  EXPECT_EQ(cli::options_for({.sharers = 3}, {.threads = 5}, 8).threads, 5);
}

}  // namespace
}  // namespace haarflow::test
