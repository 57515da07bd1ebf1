// The caller's streams and cards, under the emulation: it runs queued work only when something waits for it.
#include <thread>

#include "tests/batched/support.hpp"
#include "tests/simt/events.hpp"
#include "tests/simt/machine.hpp"
#include "tests/support/compare.hpp"

namespace haarflow::testing {
namespace {

constexpr Index kCount = 3;

Device open_card(int ordinal) { return Device({.backend = "cuda:" + std::to_string(ordinal), .threads = 1}); }

/// Two cards, a Device on the first, and a caller with a stream there.
class BatchedStreams : public ::testing::Test {
 protected:
  BatchedStreams() { EXPECT_EQ(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking), cudaSuccess); }
  ~BatchedStreams() override { EXPECT_EQ(cudaStreamDestroy(stream_), cudaSuccess); }

  static void queue_copy(void* to, const void* from, Index doubles, cudaMemcpyKind kind, cudaStream_t handle) {
    EXPECT_EQ(cudaMemcpyAsync(to, from, doubles * sizeof(double), kind, simt::resolve_stream(handle)), cudaSuccess);
  }

  /// What the caller's stream, and it alone, reads from an array.
  static std::vector<double> read_on(cudaStream_t handle, Span<double> array) {
    std::vector<double> values(array.size);
    queue_copy(values.data(), array.data, array.size, cudaMemcpyDeviceToHost, handle);
    EXPECT_EQ(cudaStreamSynchronize(simt::resolve_stream(handle)), cudaSuccess);
    return values;
  }

  simt::TemporaryMachine machine_{{.cards = {{}, {}}}};
  Device device_ = open_card(0);
  cudaStream_t stream_ = nullptr;
  const std::vector<double> a_ = {2, 0, 0, 2, 3, 0, 0, 3, 4, 0, 0, 4};
  const std::vector<double> log_det_ = {std::log(4.0), std::log(9.0), std::log(16.0)};
  Placed<std::int32_t> status_{device_, Memory::kDevice, kCount};
};

TEST_F(BatchedStreams, WorkComesBetweenTheCallersEarlierAndLaterWork) {
  for (cudaStream_t handle : {stream_, cudaStream_t{nullptr}, cudaStreamLegacy, cudaStreamPerThread}) {
    Placed<double> given(device_, Memory::kDevice, 4 * kCount), values(device_, Memory::kDevice, kCount);
    queue_copy(given.span().data, a_.data(), 4 * kCount, cudaMemcpyHostToDevice, handle);
    logdet(device_, given.batch(2), values.span(), {.status = status_.span(), .stream = handle});
    // The input may be overwritten at once.
    const std::vector<double> zeros(4 * kCount);
    queue_copy(given.span().data, zeros.data(), 4 * kCount, cudaMemcpyHostToDevice, handle);
    EXPECT_TRUE(all_close(read_on(handle, values.span()), log_det_, {.relative = 1e-15}));
  }
}

// Here the Device's stream is waited for first, so work that did not wait for the caller's would read too early.
TEST_F(BatchedStreams, WorkWaitsForTheCallersInput) {
  Placed<double> given(device_, Memory::kDevice, 4 * kCount), values(device_, Memory::kDevice, kCount);
  queue_copy(given.span().data, a_.data(), 4 * kCount, cudaMemcpyHostToDevice, stream_);
  logdet(device_, given.batch(2), values.span(), {.stream = stream_});
  EXPECT_TRUE(all_close(read_on(stream_, values.span()), log_det_, {.relative = 1e-15}));
}

TEST_F(BatchedStreams, HaarIsOrderedAndACallWithoutAStreamWaits) {
  std::vector<double> expected(4 * kCount);
  haar(device_, {.dim = 2, .count = kCount}, Span<double>(expected));
  for (const std::optional<void*> stream : {std::optional<void*>(stream_), std::optional<void*>()}) {
    Placed<double> rotations(device_, Memory::kDevice, 4 * kCount);
    haar(device_, {.dim = 2, .count = kCount}, rotations.span(), stream);
    EXPECT_TRUE(same(read_on(stream_, rotations.span()), expected));
  }
}

TEST_F(BatchedStreams, ASteadyCallNeitherWaitsNorAllocatesNorCopies) {
  Placed<double> given(device_, Memory::kDevice, a_), first(device_, Memory::kDevice, 4 * kCount);
  Placed<double> second(device_, Memory::kDevice, 4 * kCount);
  const BatchOptions options{.status = status_.span(), .stream = stream_};
  const Span<double> scalars{first.span().data, kCount, Memory::kDevice};
  const auto call_all = [&] {
    cholesky(device_, given.batch(2), first.span(), options);
    logdet(device_, given.batch(2), scalars, options);
    schur_complement(device_, given.batch(2), scalars, options);
    whiten(device_, given.batch(2), first.span(), second.span(), options);
    eigenvalues(device_, given.batch(2), {first.span().data, 2 * kCount, Memory::kDevice}, options);
    non_standardness(device_, given.batch(2), scalars, options);
    haar(device_, {.dim = 2, .count = kCount}, first.span(), stream_);
  };
  set_chunk<double>(device_, 2, 2);
  call_all();
  for (const char* forbidden : {"cudaStreamSynchronize", "cudaMalloc", "cudaMemcpyAsync", "cudaEventCreateWithFlags"}) {
    machine_.plan_failure(0, forbidden);
    EXPECT_NO_THROW(call_all());
    EXPECT_FALSE(machine_.cancel_failure()) << forbidden;
  }
  EXPECT_EQ(cudaStreamSynchronize(stream_), cudaSuccess);
}

TEST_F(BatchedStreams, MemoryAndStreamsOfAnotherCardAreRefused) {
  Device other = open_card(1);
  Placed<double> here(device_, Memory::kDevice, a_), there(other, Memory::kDevice, a_);
  Placed<double> values(other, Memory::kDevice, kCount);
  const auto refused = [&](Span<const double> a, const BatchOptions& options, const char* words) {
    EXPECT_TRUE(refuses([&] { logdet(other, MatrixBatch<double>{a, 2}, values.span(), options); }, words)) << words;
  };
  refused(here.batch(2).values, {}, "a is memory of cuda:0, but the Device is cuda:1");
  refused({there.span().data, 4 * kCount}, {}, "a is memory of cuda:1; give it as Memory::kDevice");
  refused({there.span().data + 1, 4 * kCount, Memory::kDevice}, {}, "a runs past the end of its memory");
  refused(there.batch(2).values, {.stream = stream_}, "stream is not a stream of cuda:1");
}

TEST_F(BatchedStreams, AStreamInACaptureIsRefused) {
  Placed<double> rotation(device_, Memory::kDevice, 4);
  ASSERT_EQ(cudaStreamBeginCapture(stream_, cudaStreamCaptureModeRelaxed), cudaSuccess);
  EXPECT_TRUE(refuses([&] { haar(device_, {.dim = 2}, rotation.span(), stream_); }, "outside the capture"));
  cudaGraph_t graph = nullptr;
  ASSERT_EQ(cudaStreamEndCapture(stream_, &graph), cudaSuccess);
  EXPECT_EQ(cudaGraphDestroy(graph), cudaSuccess);
}

TEST_F(BatchedStreams, AllocationsOutliveTheirDeviceAndItsWork) {
  const Index before = machine_.usage().bytes;
  std::shared_ptr<void> kept;
  {
    Device other = open_card(1);
    kept = allocate_on_device(other, 64);
    const std::shared_ptr<void> early = allocate_on_device(device_, 32);
    haar(device_, {.dim = 2}, Span<double>{static_cast<double*>(early.get()), 4, Memory::kDevice}, stream_);
  }
  EXPECT_EQ(machine_.usage().bytes, before + 64);
  ASSERT_EQ(cudaSetDevice(0), cudaSuccess);
  kept.reset();
  int current = -1;
  ASSERT_EQ(cudaGetDevice(&current), cudaSuccess);
  EXPECT_EQ(current, 0);
  EXPECT_EQ(machine_.usage().bytes, before);
}

TEST_F(BatchedStreams, EveryFailureIsReportedAndLeavesTheDeviceUsable) {
  Placed<double> given(device_, Memory::kDevice, a_), values(device_, Memory::kDevice, kCount);
  const auto call = [&] { logdet(device_, given.batch(2), values.span(), {.stream = stream_}); };
  call();
  for (Index skip = 0;; ++skip) {
    ASSERT_EQ(cudaStreamSynchronize(stream_), cudaSuccess);
    machine_.plan_failure(skip);
    bool reported = false;
    try {
      call();
    } catch (const RuntimeFailure&) {
      reported = true;
    }
    ASSERT_EQ(machine_.cancel_failure(), reported) << skip;
    if (!reported) break;
  }
  EXPECT_TRUE(all_close(read_on(stream_, values.span()), log_det_, {.relative = 1e-15}));
}

// It is here so that ThreadSanitizer runs it. Blocks of this size take turns at BLAS.
TEST(BatchedThreads, TwoDevicesOnTheCpuWorkAtOnce) {
  const std::vector<double> a = random_batch<double>(66, 2);
  const auto couplings = [&] {
    Device own({.backend = "cpu", .threads = 2});
    return run_all(own, Memory::kHost, a, 66).couplings;
  };
  std::vector<double> theirs;
  std::jthread other([&] { theirs = couplings(); });
  const std::vector<double> ours = couplings();
  other.join();
  EXPECT_TRUE(same(ours, theirs));
}

}  // namespace
}  // namespace haarflow::testing
