// The caller's memory and streams. They belong to the card's primary context like ours, whatever copy of the runtime
// made them.
#include "haarflow/error.hpp"
#include "kernels/cuda/card.hpp"
#include "kernels/cuda/status.hpp"

namespace haarflow::gpu {
namespace {

/// It runs wherever the last owner lets go, so it leaves that thread's current card as it was.
struct FreeOnCard {
  int ordinal;

  void operator()(void* memory) const noexcept {
    int current = ordinal;
    bool fine = cudaGetDevice(&current) == cudaSuccess;
    fine &= cudaSetDevice(ordinal) == cudaSuccess;
    fine &= cudaDeviceSynchronize() == cudaSuccess;  // Any stream may still use it.
    fine &= cudaFree(memory) == cudaSuccess;
    fine &= cudaSetDevice(current) == cudaSuccess;
    if (!fine) forget_last_error();
  }
};

}  // namespace

std::string Card::owner(const void* address) const {
  make_current();
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, address), "find out where an array lies");
  if (attributes.type == cudaMemoryTypeManaged) return "";
  return attributes.type == cudaMemoryTypeDevice ? "cuda:" + std::to_string(attributes.device) : "cpu";
}

void Card::wait_for(void* other) {
  cudaEvent_t mark = event();
  cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
  cudaError_t status = cudaStreamIsCapturing(static_cast<cudaStream_t>(other), &capture);
  if (capture != cudaStreamCaptureStatusNone) {  // The graph would outlive the scratch memory that it names.
    throw InvalidArgument("stream is being captured into a CUDA graph; make this call outside the capture");
  }
  if (status == cudaSuccess) status = cudaEventRecord(mark, static_cast<cudaStream_t>(other));
  if (status == cudaErrorInvalidResourceHandle) {
    forget_last_error();
    throw InvalidArgument("stream is not a stream of " + id() + "; pass one that was made on that card");
  }
  check(status, "mark the caller's stream");
  check(cudaStreamWaitEvent(stream(), event_, 0), "wait for the caller's stream");
}

// A wait keeps the event's state as it was then, so one event serves both ways.
void Card::signal(void* other) {
  check(cudaEventRecord(event(), stream()), "mark the end of the work");
  check(cudaStreamWaitEvent(static_cast<cudaStream_t>(other), event_, 0), "make the caller's stream wait");
}

std::shared_ptr<void> Card::allocate_shared(Index bytes) { return {allocate(bytes), FreeOnCard{properties().ordinal}}; }

// With the card made current, which also says whose default streams are meant.
cudaEvent_t Card::event() {
  make_current();
  if (event_ == nullptr) check(cudaEventCreateWithFlags(&event_, cudaEventDisableTiming), "create a CUDA event");
  return event_;
}

}  // namespace haarflow::gpu
