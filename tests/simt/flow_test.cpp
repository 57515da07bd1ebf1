// A training step as a CUDA graph: what it costs, and what a failure leaves behind.
#include <gmock/gmock.h>

#include <thread>

#include "haarflow/error.hpp"
#include "host/flow/network.hpp"
#include "kernels/api/factories.hpp"
#include "tests/network/models.hpp"
#include "tests/simt/machine.hpp"
#include "tests/support/compare.hpp"

namespace haarflow::simt {
namespace {

struct Training {
  Training(Backend& backend, const testing::Model& model, Index batch)
      : table(backend, testing::narrowed(testing::normals(batch * model.dim(), 1)), model.dim()),
        network(testing::make_network(backend, model, batch, Network::Use::kTraining)),
        optimizer(network, table.source(), {.batch = batch, .schedule = {1e-3}}) {}

  testing::Table table;
  Network network;
  Optimizer optimizer;
};

TEST(CudaFlow, ASteadyStepIsOneGraphLaunch) {
  const TemporaryMachine machine;
  const auto backend = make_cuda_backend();
  Training training(*backend, testing::case_named("table_7_19").model, 3);
  const Usage before = machine.usage();
  const std::vector<double> losses = training.optimizer.run(5);
  const Usage after = machine.usage();
  EXPECT_LT(losses.back(), losses.front());
  EXPECT_EQ(after.submissions - before.submissions, 5 + 1);  // The losses come back in one copy, at the end.
  EXPECT_EQ(after.waits - before.waits, 1);
  EXPECT_EQ(after.allocations, before.allocations);
  EXPECT_EQ(after.library_calls, before.library_calls);
}

TEST(CudaFlow, ThePapersStepTakesFewNodes) {
  const TemporaryMachine machine({.cards = {{.multiprocessors = 132}}});
  const auto backend = make_cuda_backend();
  const Architecture architecture = Architecture::for_images(kImageBlocks, 8);
  const Weights zeros = {std::vector<float>(architecture.parameters()),
                         std::vector<float>(architecture.rotation_entries())};
  Network network(*backend, architecture, zeros, 240, Network::Use::kTraining);
  const Optimizer optimizer(network, {.count = 1}, {.batch = 240});
  // The last rotation is left out both ways. Then the draw, three reorderings, the loss, and two for Adam.
  EXPECT_EQ(machine.usage().graph_nodes, 16 * 6 + 4 * 20 - 2 + 7);
}

TEST(CudaFlow, ACardWith64KiBOfSharedMemoryGivesTheSameBits) {
  const testing::Case& c = testing::case_named("stages");
  std::vector<std::vector<double>> results;
  for (const Index kib : {227, 64}) {
    const TemporaryMachine machine({.cards = {{.max_shared_bytes = kib << 10}}});
    const auto backend = make_cuda_backend();
    Network network = testing::make_network(*backend, c.model, 1, Network::Use::kTraining);
    results.push_back(testing::widened(testing::gradients(network, c.batch(1))));
  }
  EXPECT_TRUE(testing::same(results[0], results[1]));
}

TEST(CudaFlow, RefusesAConvolutionThatItHasNoKernelFor) {
  EXPECT_THROW(make_cuda_backend()->make_flow({72, 1, {{.channels = 2, .side = 6, .hidden = 16}}}), InvalidArgument);
}

class CudaRecording : public ::testing::Test {
 protected:
  void copy() { kernels->read(1, from.view(), to.view()); }

  void expect_a_working_stream() {
    EXPECT_THAT(to.read(), ::testing::Each(0));
    const std::function<void()> replay = kernels->record([&] { copy(); });
    EXPECT_THAT(to.read(), ::testing::Each(0));
    replay();
    EXPECT_EQ(to.read(), from.read());
  }

  TemporaryMachine machine;
  std::unique_ptr<Backend> backend = make_cuda_backend();
  std::unique_ptr<FlowKernels> kernels = backend->make_flow({.dim = 2, .max_rows = 1});
  Buffer<float> from{*backend, std::vector<float>{1, 2}};
  Buffer<float> to{*backend, std::vector<float>(2)};
};

TEST_F(CudaRecording, EndsCleanlyIfACallThrows) {
  const Index handles = machine.usage().open_handles;
  const auto calls = [&] {
    copy();
    throw InvalidArgument("planted");
  };
  EXPECT_THROW(kernels->record(calls), InvalidArgument);
  EXPECT_EQ(machine.usage().open_handles, handles);
  expect_a_working_stream();
}

TEST_F(CudaRecording, GoesOnWithoutTheGraphIfAnotherThreadWaitsForTheCard) {
  for (const int spoilt : {0, 1}) {  // The rehearsal, or the capture itself.
    to = {*backend, std::vector<float>(2)};
    int recording = 0;
    const std::function<void()> replay = kernels->record([&] {
      if (recording++ == spoilt) std::jthread([] { EXPECT_NE(cudaDeviceSynchronize(), cudaSuccess); }).join();
      copy();
    });
    EXPECT_THAT(to.read(), ::testing::Each(0));
    replay();
    EXPECT_EQ(to.read(), from.read());
    EXPECT_EQ(machine.usage().graph_nodes, 0);
  }
  to = {*backend, std::vector<float>(2)};
  expect_a_working_stream();
}

TEST(CudaFlow, NeedsNoCusolver) {
  const TemporaryMachine machine;
  const auto backend = make_cuda_backend();
  Training(*backend, testing::new_table_model(33, 1, 2), 1).optimizer.run(1);
  EXPECT_GT(machine.usage().library_calls, 0);
  EXPECT_EQ(machine.usage().solver_requests, 0);
}

TEST(CudaFlow, ThrowsAndLeaksNothingWhicheverCallFails) {
  const testing::Model model = testing::new_table_model(33, 1, 2);
  Index calls = 0;
  for (bool failed = true; failed; ++calls) {
    TemporaryMachine machine;
    machine.plan_failure(calls);
    bool threw = false;
    try {
      const auto backend = make_cuda_backend();
      Training training(*backend, model, 1);
      training.optimizer.run(1);
      machine.cancel_failure();  // Before anything is freed, as that cannot throw.
    } catch (const RuntimeFailure&) {
      threw = true;
    }
    failed = machine.cancel_failure();
    ASSERT_EQ(threw, failed) << "call " << calls;
    ASSERT_EQ(machine.usage().bytes, 0) << "call " << calls;
    ASSERT_EQ(machine.usage().open_handles, 0) << "call " << calls;
  }
  EXPECT_GT(calls, 100);
}

}  // namespace
}  // namespace haarflow::simt
