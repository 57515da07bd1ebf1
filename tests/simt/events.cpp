// The runtime calls that order one stream after another, and that tell where memory lies. A wait for an event runs the
// other stream just as far as the event, and nothing else does: work that is not ordered has not run.
#include "tests/simt/events.hpp"

#include <map>
#include <memory>
#include <utility>

#include "tests/simt/fault.hpp"
#include "tests/simt/launch.hpp"
#include "tests/simt/machine_state.hpp"

using haarflow::simt::Call;
using haarflow::simt::fault;
using haarflow::simt::queue_work;
using haarflow::simt::record;
using haarflow::simt::resolve_stream;

struct CUevent_st {  // NOLINT(readability-identifier-naming): the runtime's header names it.
  int card;
  cudaStream_t stream = nullptr;     ///< Of the last record.
  std::weak_ptr<bool> reached = {};  ///< Its place in that stream's queue, for as long as it is there.
};

cudaStream_t haarflow::simt::resolve_stream(cudaStream_t handle) {
  static std::map<int, CUstream_st> legacy;
  thread_local std::map<int, CUstream_st> per_thread;
  if (handle != nullptr && handle != cudaStreamLegacy && handle != cudaStreamPerThread) return handle;
  const Call call;
  CUstream_st& stream = (handle == cudaStreamPerThread ? per_thread : legacy)[call.ordinal()];
  stream.card = call.ordinal();
  return &stream;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): NVIDIA's names are not in our style.

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  const Call call;
  if (call->must_fail(__func__)) return record(cudaErrorMemoryAllocation);
  *event = new CUevent_st{call.ordinal()};
  ++call->usage.open_handles;
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  --Call()->usage.open_handles;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t handle) {
  const Call call;
  cudaStream_t stream = resolve_stream(handle);
  if (stream->card != event->card) return record(cudaErrorInvalidResourceHandle);
  const auto reached = std::make_shared<bool>(false);
  event->stream = stream;
  event->reached = reached;
  return queue_work(__func__, stream, [reached] { *reached = true; });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t handle, cudaEvent_t event, unsigned /*flags*/) {
  const Call call;
  if (event->stream == nullptr) fault("a stream waits for an event that was never recorded, which orders nothing");
  return queue_work(__func__, resolve_stream(handle), [mark = *event] {
    while (!mark.reached.expired() && !*mark.reached.lock()) {
      const std::function<void()> task = std::move(mark.stream->queue.front());
      mark.stream->queue.pop_front();
      task();
    }
  });
}

cudaError_t cudaStreamIsCapturing(cudaStream_t handle, cudaStreamCaptureStatus* status) {
  *status = resolve_stream(handle)->capture ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
  return cudaSuccess;
}

cudaError_t cudaDeviceSynchronize() {
  const Call call;
  for (cudaStream_t stream : call.card().streams) {
    if (const cudaError_t status = cudaStreamSynchronize(stream)) return status;
  }
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int* ordinal) {
  *ordinal = Call().ordinal();
  return cudaSuccess;
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* address) {
  const Call call;
  if (call->must_fail(__func__)) return record(cudaErrorUnknown);
  *attributes = {};
  attributes->type = cudaMemoryTypeUnregistered;
  for (int ordinal = 0; ordinal < std::ssize(call->cards); ++ordinal) {
    if (!call->cards[ordinal].memory.holds(address, 1)) continue;
    attributes->type = cudaMemoryTypeDevice;
    attributes->device = ordinal;
  }
  return cudaSuccess;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
