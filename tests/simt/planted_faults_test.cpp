// Each fault is planted in a small kernel, beside a twin without it. A fault that only a sanitizer can see is checked
// in that sanitizer's program; the twin runs in all of them.
#include "tests/simt/device.hpp"

#include <gtest/gtest.h>

#include <numeric>
#include <vector>

#include "haarflow/error.hpp"
#include "kernels/api/buffer.hpp"
#include "kernels/api/factories.hpp"
#include "kernels/cuda/launch.cuh"
#include "tests/simt/machine.hpp"
#include "tests/simt/sanitizers.hpp"

/// A race ends the program at once, as every other fault does.
extern "C" [[gnu::visibility("default")]] const char* __tsan_default_options() {  // NOLINT: the sanitizer's name.
  return "halt_on_error=1";
}

namespace haarflow::simt {
namespace {

constexpr int kThreads = 64;
constexpr Index kSharedBytes = kThreads * sizeof(double);

using Kernel = void (*)(double* out, bool planted);

double* shared_values() { return static_cast<double*>(gpu::shared_memory()); }

// Thread t takes the value of the next thread, through shared memory.
__global__ void block_barrier_kernel(double* out, bool planted) {
  shared_values()[threadIdx.x] = (threadIdx.x + kThreads - 1) % kThreads;
  if (!planted) __syncthreads();
  out[threadIdx.x] = shared_values()[(threadIdx.x + 1) % kThreads];
}

// Thread t takes the value of its neighbour in the warp.
__global__ void warp_barrier_kernel(double* out, bool planted) {
  shared_values()[threadIdx.x] = threadIdx.x ^ 1;
  if (!planted) __syncwarp();
  out[threadIdx.x] = shared_values()[threadIdx.x ^ 1];
}

// Thread t takes its number back from global memory, by a copy that a barrier does not wait for.
__global__ void async_copy_kernel(double* out, bool planted) {
  auto* number = reinterpret_cast<float*>(out + threadIdx.x);
  auto* copy = reinterpret_cast<float*>(shared_values() + threadIdx.x);
  *number = static_cast<float>(threadIdx.x);
  gpu::copy_async(copy, number);
  if (!planted) gpu::wait_for_copies();
  __syncthreads();
  const float early = *copy;
  gpu::wait_for_copies();
  out[threadIdx.x] = early;
}

// The fault changes no value: every thread writes the same one.
__global__ void same_value_kernel(double* out, bool planted) {
  if (planted || threadIdx.x == 0) shared_values()[0] = 0;
  __syncthreads();
  out[threadIdx.x] = shared_values()[0] + threadIdx.x;
}

__global__ void shared_overrun_kernel(double* out, bool planted) {
  double& own = shared_values()[threadIdx.x + (planted ? 1 : 0)];
  own = threadIdx.x;
  __syncthreads();
  out[threadIdx.x] = own;
}

__global__ void global_overrun_kernel(double* out, bool planted) { out[threadIdx.x + (planted ? 1 : 0)] = threadIdx.x; }

// The second warp waits at a barrier of its own.
__global__ void divergent_warps_kernel(double* out, bool planted) {
  out[threadIdx.x] = threadIdx.x;
  if (planted && threadIdx.x >= kWarpSize) {
    __syncthreads();
    return;
  }
  __syncthreads();
}

__global__ void early_return_kernel(double* out, bool planted) {
  out[threadIdx.x] = threadIdx.x;
  if (planted && threadIdx.x == 5) return;
  __syncthreads();
}

// Every collective's result is checked against its definition, and a wrong one spoils the thread's number.
__global__ void collectives_kernel(double* out, bool planted) {
  using gpu::kAllLanes;
  const int thread = threadIdx.x;  // NOLINT(bugprone-narrowing-conversions)
  const int lane = thread % gpu::kWarp;
  bool right = __shfl_sync(kAllLanes, thread + 0.5, lane + 1) == thread - lane + (lane + 1) % gpu::kWarp + 0.5;
  right &= __shfl_sync(kAllLanes, thread, 11, 8) == thread / 8 * 8 + 3;
  right &= __shfl_xor_sync(kAllLanes, thread, 5) == (thread ^ 5);
  right &= __shfl_xor_sync(kAllLanes, thread, 8, 8) == (thread & ~8);
  right &= __ballot_sync(kAllLanes, lane % 4 == 1) == 0x22222222;
  right &= __any_sync(kAllLanes, thread == 40) == thread / gpu::kWarp;
  right &= __all_sync(kAllLanes, thread != 3) == thread / gpu::kWarp;
  struct Wide {
    double values[kMaxExchangeBytes / sizeof(double)];
  } mine = {};
  mine.values[15] = thread;
  right &= warp_exchange({__FILE__, __LINE__}, mine)[31 - lane].values[15] == (thread ^ 31);
  out[thread] = right ? thread : -1;
  if (planted && lane == 7) __shfl_sync(kAllLanes, thread, 0);
  __shfl_sync(kAllLanes, thread, 0);
}

// The fault changes no value, as the lanes meet at the shuffle; but a shuffle does not order memory.
__global__ void shuffle_as_barrier_kernel(double* out, bool planted) {
  shared_values()[threadIdx.x] = threadIdx.x ^ 1;
  const double zero = __shfl_xor_sync(gpu::kAllLanes, 0.0, 1);
  if (!planted) __syncwarp();
  out[threadIdx.x] = shared_values()[threadIdx.x ^ 1] + zero;
}

__global__ void partial_mask_kernel(double* out, bool planted) {
  out[threadIdx.x] = __shfl_xor_sync(planted ? 0xFFFF : gpu::kAllLanes, threadIdx.x ^ 1, 1);
}

// Adds to a sum that it may have forgotten to clear.
__global__ void unwritten_kernel(double* out, bool planted) {
  if (!planted) shared_values()[threadIdx.x] = 0;
  out[threadIdx.x] = shared_values()[threadIdx.x] + threadIdx.x;
}

// The same for a maximum, which swallows NaN.
__global__ void unwritten_maximum_kernel(double* out, bool planted) {
  if (!planted) shared_values()[threadIdx.x] = 0;
  out[threadIdx.x] = std::fmax(shared_values()[threadIdx.x], threadIdx.x);
}

struct Bench {
  explicit Bench(int ordinal = kForwardCard) : backend(make_cuda_backend({.ordinal = ordinal})) {}

  void launch(Kernel kernel, bool planted, gpu::Grid grid = {1, kThreads, kSharedBytes}) const {
    gpu::launch(card, kernel, grid, out.data(), planted);
  }

  std::unique_ptr<Backend> backend;
  gpu::Card& card = static_cast<gpu::Card&>(*backend);
  Buffer<double> out{card, kThreads};
};

/// What every kernel above writes if it is right.
std::vector<double> thread_numbers() {
  std::vector<double> numbers(kThreads);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

bool is_right(Kernel kernel, bool planted, int ordinal = kForwardCard) {
  const Bench bench(ordinal);
  bench.launch(kernel, planted);
  return bench.out.read() == thread_numbers();
}

constexpr int kEveryCard[] = {kForwardCard, kReverseCard, kShuffledCard};

class PlantedFault : public ::testing::Test {
 protected:
  // A child of a plain fork would inherit the locks of the BLAS's threads.
  void SetUp() override { GTEST_FLAG_SET(death_test_style, "threadsafe"); }

  static void expect_right_twin(Kernel kernel) {
    for (const int card : kEveryCard) EXPECT_TRUE(is_right(kernel, false, card)) << "card " << card;
  }
};

TEST_F(PlantedFault, AMissingBarrierIsWrongInEveryOrderAndIsARace) {
  for (const Kernel kernel : {block_barrier_kernel, warp_barrier_kernel}) {
    expect_right_twin(kernel);
    if (has_tsan()) {
      EXPECT_DEATH(is_right(kernel, true), "ThreadSanitizer: data race");
    } else {
      for (const int card : kEveryCard) EXPECT_FALSE(is_right(kernel, true, card)) << "card " << card;
    }
  }
}

TEST_F(PlantedFault, ACopyThatIsNotWaitedForHasNotArrived) {
  expect_right_twin(async_copy_kernel);
  for (const int card : kEveryCard) EXPECT_FALSE(is_right(async_copy_kernel, true, card)) << "card " << card;
}

TEST_F(PlantedFault, ThreadSanitizerSeesARaceThatChangesNoValue) {
  expect_right_twin(same_value_kernel);
  if (!has_tsan()) return;
  EXPECT_DEATH(is_right(same_value_kernel, true), "ThreadSanitizer: data race");
}

TEST_F(PlantedFault, AddressSanitizerSeesAnOverrunOfSharedOrGlobalMemory) {
  for (const Kernel kernel : {shared_overrun_kernel, global_overrun_kernel}) {
    expect_right_twin(kernel);
    if (!has_asan()) continue;
    EXPECT_DEATH(is_right(kernel, true), "AddressSanitizer: heap-buffer-overflow");
  }
}

TEST_F(PlantedFault, ADivergentBarrierIsAFault) {
  expect_right_twin(divergent_warps_kernel);
  expect_right_twin(early_return_kernel);
  EXPECT_DEATH(is_right(divergent_warps_kernel, true), "divergent barrier.*thread 32 waits at");
  EXPECT_DEATH(is_right(early_return_kernel, true), "divergent barrier.*thread 5 has returned");
}

TEST_F(PlantedFault, ACollectiveOfLessThanTheWholeWarpIsAFault) {
  expect_right_twin(collectives_kernel);
  expect_right_twin(partial_mask_kernel);
  EXPECT_DEATH(is_right(collectives_kernel, true), "divergent collective.*thread 7 waits at");
  EXPECT_DEATH(is_right(partial_mask_kernel, true), "only the full mask");
  EXPECT_DEATH(Bench().launch(partial_mask_kernel, false, {1, 40}), "part of a warp is missing");
}

TEST_F(PlantedFault, ThreadSanitizerSeesAShuffleTakenForABarrier) {
  expect_right_twin(shuffle_as_barrier_kernel);
  if (!has_tsan()) return;
  EXPECT_DEATH(is_right(shuffle_as_barrier_kernel, true), "ThreadSanitizer: data race");
}

TEST_F(PlantedFault, AReadOfUnwrittenSharedMemoryIsWrongUnderOneFillAtLeast) {
  expect_right_twin(unwritten_kernel);
  expect_right_twin(unwritten_maximum_kernel);
  for (const int card : kEveryCard) EXPECT_FALSE(is_right(unwritten_kernel, true, card));
  EXPECT_TRUE(is_right(unwritten_maximum_kernel, true, kForwardCard));
  EXPECT_FALSE(is_right(unwritten_maximum_kernel, true, kReverseCard));
}

TEST_F(PlantedFault, NothingArrivesWithoutAWaitForTheStream) {
  const std::vector<double> stale(kThreads, -1);
  std::vector<double> host = stale;
  const Bench bench;
  bench.launch(block_barrier_kernel, false);
  bench.card.copy_out(host.data(), bench.out.data(), kThreads * sizeof(double));
  EXPECT_EQ(host, stale);
  bench.card.wait();
  EXPECT_EQ(host, thread_numbers());
}

TEST_F(PlantedFault, TheHostCannotReadTheCardsMemory) {
  const Bench bench;
  EXPECT_TRUE(std::isnan(bench.out.read()[0]));
  if (!has_asan()) return;
  EXPECT_DEATH(std::exit(bench.out.data()[0] > 0), "AddressSanitizer: use-after-poison");
}

TEST_F(PlantedFault, AKernelCannotTakeMemoryOfTheHostOrOfAnotherCard) {
  const Bench bench;
  const Bench other(kReverseCard);
  std::vector<double> host(kThreads);
  const auto write_to = [&](double* out) { gpu::launch(bench.card, global_overrun_kernel, {1, kThreads}, out, false); };
  write_to(bench.out.data());
  EXPECT_EQ(bench.out.read(), thread_numbers());
  EXPECT_DEATH(write_to(host.data()), "points outside the memory of the current card");
  EXPECT_DEATH(write_to(other.out.data()), "points outside the memory of the current card");
}

TEST_F(PlantedFault, ALaunchPastALimitFails) {
  const Bench bench;
  const gpu::CardProperties& limits = bench.card.properties();
  const auto queue = [&](unsigned blocks, unsigned threads, Index shared_bytes) {
    return gpu::queue_kernel(unwritten_kernel, blocks, threads, shared_bytes, bench.card.stream(), bench.out.data(),
                             false);
  };
  EXPECT_EQ(queue(1, kThreads, limits.plain_shared_bytes), cudaSuccess);
  EXPECT_EQ(queue(1, kThreads, limits.plain_shared_bytes + 1), cudaErrorInvalidValue);
  EXPECT_EQ(queue(1, kMaxBlockThreads + 1, kSharedBytes), cudaErrorInvalidConfiguration);
  EXPECT_EQ(queue(0, kThreads, kSharedBytes), cudaErrorInvalidConfiguration);
  EXPECT_EQ(queue(1U << 31, kThreads, kSharedBytes), cudaErrorInvalidConfiguration);

  bench.launch(block_barrier_kernel, false, {1, kThreads, limits.max_shared_bytes});  // It opts in.
  EXPECT_EQ(bench.out.read(), thread_numbers());
  EXPECT_THROW(bench.launch(block_barrier_kernel, false, {1, kThreads, limits.max_shared_bytes + 1}), RuntimeFailure);
  EXPECT_THROW(bench.launch(block_barrier_kernel, false, {(Index{1} << 32) + 1, kThreads}), RuntimeFailure);
}

}  // namespace
}  // namespace haarflow::simt
