// What the back end says and leaves behind when the machine lets it down.
#include <gmock/gmock.h>

#include "haarflow/error.hpp"
#include "kernels/api/factories.hpp"
#include "tests/simt/jobs.hpp"
#include "tests/simt/machine.hpp"
#include "tests/support/compare.hpp"

namespace haarflow::simt {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

template <class Action>
std::string failure_of(Action action) {
  try {
    action();
  } catch (const RuntimeFailure& error) {
    return error.what();
  }
  return "no failure";
}

void expect_no_card(const MachineSpec& spec, const std::string& reason) {
  const TemporaryMachine machine(spec);
  const std::vector<CardInfo> devices = list_cuda_devices();
  ASSERT_EQ(devices.size(), 1);
  EXPECT_EQ(devices[0].backend, "cuda");
  EXPECT_FALSE(devices[0].usable);
  EXPECT_THAT(devices[0].reason, HasSubstr(reason));
  EXPECT_EQ(failure_of([] { make_cuda_backend(); }), spell(devices[0].reason));

  const Device automatic({.threads = 1});
  EXPECT_EQ(automatic.backend(), "cpu");
  EXPECT_EQ(automatic.fallback_reason(), spell(devices[0].reason));
}

TEST(CudaFailure, TellsNoDriverFromAnOldOneAndFromNoCard) {
  expect_no_card({.driver_version = 0}, "no NVIDIA driver is installed");
  expect_no_card({.driver_version = 11'080}, "the NVIDIA driver supports CUDA 11.8, but");
  expect_no_card({.cards = {}}, "sees no card; check nvidia-smi and CUDA_VISIBLE_DEVICES");
}

TEST(CudaFailure, NamesTheLastCardForAnOrdinalPastIt) {
  const TemporaryMachine machine({.cards = {{}, {}}});
  EXPECT_THAT(failure_of([] { make_cuda_backend({.ordinal = 2}); }),
              HasSubstr("no card cuda:2, as the last is cuda:1"));
  EXPECT_THAT(failure_of([] { make_cuda_backend({.ordinal = -1}); }), HasSubstr("no card cuda:-1"));
}

// The second call compacts with Thrust, which would report the failed allocation again if it were left on record.
TEST(CudaFailure, GoesOnAfterRunningOutOfMemory) {
  const TemporaryMachine machine({.cards = {{.memory_bytes = 8 << 20}}});
  const auto backend = make_cuda_backend();
  EXPECT_EQ(backend->free_memory(), 8 << 20);
  EXPECT_THAT(failure_of([&] { backend->allocate(9 << 20); }), HasSubstr("9 MiB on cuda:0: the card is out of memory"));

  const auto job = ramp_job<double>({.dim = 4, .active = 2, .inputs = 2, .rotations = 1}, 2);
  EXPECT_THAT(failure_of([&] { run(*backend, job, {100'000, 2}); }), HasSubstr("out of memory"));
  EXPECT_EQ(backend->free_memory(), 8 << 20);
  EXPECT_TRUE(testing::all_close(run(*backend, job, {2, 1}).s, expected_outcome(job).s, {.relative = 1e-11}));
}

TEST(CudaFailure, NamesAFailedLaunchAndAFaultInQueuedWork) {
  TemporaryMachine machine;
  const auto backend = make_cuda_backend();
  const auto draw = [&] { testing::draw<double>(*backend, {.dim = 3, .count = 1}); };
  machine.plan_failure(0, "cudaLaunchKernel");
  EXPECT_THAT(failure_of(draw), AllOf(HasSubstr("cannot launch a kernel"), HasSubstr("cudaErrorLaunchOutOfResources")));
  machine.plan_failure(0, "cudaStreamSynchronize");
  EXPECT_THAT(failure_of(draw), AllOf(HasSubstr("cannot finish the work"), HasSubstr("cudaErrorIllegalAddress")));
}

/// Every operation of the back end, once. It calls `finished` before it frees anything, as freeing cannot throw.
template <class Finished>
void use_everything(bool force_libraries, Finished finished) {
  constexpr Index kDim = 3;
  auto job = ramp_job<double>({.dim = kDim, .active = 1, .inputs = 2, .rotations = 1, .bounds = true}, 1);
  job.spectra[0] = job.spectra[1] = 1e-14;  // So that the step takes the LQ factorisation too.
  std::vector<double> s(job.trajectories());

  const auto backend = make_cuda_backend({.force_libraries = force_libraries});
  const ReadyChunk<double> ready(*backend, job, {1, 1});
  const Buffer<double> matrices(*backend, 2 * kDim * kDim);
  const Buffer<double> factors(*backend, 2 * kDim * kDim);
  const Buffer<double> log_det(*backend, 2);
  const Buffer<std::int32_t> status(*backend, 2);
  backend->free_memory();
  ready.chunk->start(0, 2);
  for (const Index layer : {0, 1}) ready.chunk->advance({layer, 1, false, ready.s.view(), ready.bounds.view()});
  ready.chunk->covariances(matrices.view());
  backend->whitening<double>().cholesky({kDim, 2, matrices.view(), factors.view(), log_det.view(), status.view()});
  backend->whitening<double>().eigenvalues({kDim, 2, matrices.view(), factors.view().first(2 * kDim)});
  backend->whitening<double>().bounds({kDim, 1, 2, ready.spectra.view(), ready.initial_s.view(), ready.bounds.view()});
  backend->whitening<double>().haar({.dim = kDim, .count = 2, .rotations = matrices.view()});
  ready.s.read(s);
  finished();
}

TEST(CudaFailure, ThrowsAndLeaksNothingWhicheverCallFails) {
  for (const bool force_libraries : {false, true}) {
    Index calls = 0;
    for (bool failed = true; failed; ++calls) {
      TemporaryMachine machine({.cards = {{.plain_shared_bytes = 64}}});  // So that kernels opt in.
      machine.plan_failure(calls);
      const std::string message =
          failure_of([&] { use_everything(force_libraries, [&] { machine.cancel_failure(); }); });
      failed = machine.cancel_failure();
      ASSERT_EQ(message != "no failure", failed) << "call " << calls << ": " << message;
      ASSERT_EQ(machine.usage().bytes, 0) << message;
      ASSERT_EQ(machine.usage().open_handles, 0) << message;
    }
    EXPECT_GT(calls, 50);
  }
}

}  // namespace
}  // namespace haarflow::simt
