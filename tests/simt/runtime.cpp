// The runtime calls that the back end makes, in place of libcudart and with its declarations. A call that is not here
// fails to link.
#include <cstring>
#include <utility>

#include "tests/simt/defects.hpp"
#include "tests/simt/fault.hpp"
#include "tests/simt/machine_state.hpp"

using haarflow::Index;
using haarflow::simt::Call;
using haarflow::simt::fault;
using haarflow::simt::record;
using haarflow::simt::refuse_in_capture;
using haarflow::simt::refuse_unsafe_call;

namespace {

thread_local cudaError_t last_error = cudaSuccess;

/// What a call returns before it looks at its arguments.
cudaError_t admit(const Call& call, const char* function, cudaError_t typical_failure = cudaErrorUnknown) {
  return record(call->must_fail(function) ? typical_failure : call->driver_status());
}

bool is_card(const Call& call, int ordinal) { return ordinal >= 0 && ordinal < std::ssize(call->cards); }

}  // namespace

cudaError_t haarflow::simt::record(cudaError_t status) {
  if (status != cudaSuccess) last_error = status;
  return status;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): NVIDIA's names are not in our style.

cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }

const char* cudaGetErrorName(cudaError_t status) {
  switch (status) {
    case cudaErrorInvalidValue:
      return "cudaErrorInvalidValue";
    case cudaErrorInvalidConfiguration:
      return "cudaErrorInvalidConfiguration";
    case cudaErrorLaunchOutOfResources:
      return "cudaErrorLaunchOutOfResources";
    case cudaErrorIllegalAddress:
      return "cudaErrorIllegalAddress";
    case cudaErrorStreamCaptureUnsupported:
      return "cudaErrorStreamCaptureUnsupported";
    default:
      return "cudaErrorUnknown";
  }
}

const char* cudaGetErrorString(cudaError_t /*status*/) { return "the emulated card failed"; }

cudaError_t cudaDriverGetVersion(int* version) {
  *version = Call()->driver_version;
  return cudaSuccess;
}

// On a failure the count stays unwritten, as it does with no driver.
cudaError_t cudaGetDeviceCount(int* count) {
  const Call call;
  if (const cudaError_t status = admit(call, __func__)) return status;
  *count = static_cast<int>(call->cards.size());
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int ordinal) {
  const Call call;
  if (const cudaError_t status = admit(call, __func__)) return status;
  if (!is_card(call, ordinal)) return record(cudaErrorInvalidDevice);
  const haarflow::simt::CardSpec& spec = call->cards[ordinal].spec;
  *properties = {};
  spec.name.copy(properties->name, sizeof properties->name - 1);
  properties->major = spec.major;
  properties->minor = spec.minor;
  properties->multiProcessorCount = spec.multiprocessors;
  properties->sharedMemPerBlock = spec.plain_shared_bytes;
  properties->sharedMemPerBlockOptin = spec.max_shared_bytes;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int ordinal) {
  const Call call;
  if (const cudaError_t status = admit(call, __func__)) return status;
  if (!is_card(call, ordinal)) return record(cudaErrorInvalidDevice);
  const haarflow::simt::CardSpec& spec = call->cards[ordinal].spec;
  if (attribute != cudaDevAttrClockRate && attribute != cudaDevAttrSingleToDoublePrecisionPerfRatio) {
    fault("this attribute of a card is not emulated");
  }
  *value = attribute == cudaDevAttrClockRate ? spec.kilohertz : spec.double_slowdown;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int ordinal) {
  const Call call;
  if (const cudaError_t status = admit(call, __func__, cudaErrorDevicesUnavailable)) return status;
  if (!is_card(call, ordinal)) return record(cudaErrorInvalidDevice);
  call.make_current(ordinal);
  return cudaSuccess;
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* /*kernel*/) {
  const Call call;
  if (const cudaError_t status = admit(call, __func__)) return status;
  if (!call.card().spec.has_code) return record(cudaErrorNoKernelImageForDevice);
  *attributes = {};
  return cudaSuccess;
}

cudaError_t cudaFuncSetAttribute(const void* kernel, cudaFuncAttribute attribute, int value) {
  const Call call;
  if (const cudaError_t status = admit(call, __func__)) return status;
  if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize) fault("this kernel attribute is not emulated");
  if (value < 0 || value > call.card().spec.max_shared_bytes) return record(cudaErrorInvalidValue);
  call.card().shared_limits[kernel] = value;
  return cudaSuccess;
}

cudaError_t cudaMemGetInfo(std::size_t* free, std::size_t* total) {
  const Call call;
  if (const cudaError_t status = admit(call, __func__)) return status;
  *total = call.card().spec.memory_bytes;
  *free = *total - call.card().used_bytes;
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** memory, std::size_t bytes) {
  const Call call;
  if (const cudaError_t status = admit(call, __func__, cudaErrorMemoryAllocation)) return status;
  if (const cudaError_t status = refuse_unsafe_call()) return status;
  if (static_cast<Index>(bytes) <= 0) fault("cudaMalloc of no bytes, or of a negative number");
  if (!call->charge(call.ordinal(), static_cast<Index>(bytes))) return record(cudaErrorMemoryAllocation);
  ++call->usage.allocations;
  *memory = call.card().memory.allocate(static_cast<Index>(bytes));
  return cudaSuccess;
}

// It does not wait for queued work, which the real one does without promising to.
cudaError_t cudaFree(void* memory) {
  if (memory == nullptr) return cudaSuccess;
  const Call call;
  if (const cudaError_t status = refuse_unsafe_call()) return status;
  const Index bytes = call.card().memory.release(memory);
  if (bytes == 0) fault("cudaFree of what is not an allocation of the current card");
  call->charge(call.ordinal(), -bytes);
  return cudaSuccess;
}

cudaError_t cudaMallocHost(void** memory, std::size_t bytes) {
  const Call call;
  if (const cudaError_t status = admit(call, __func__, cudaErrorMemoryAllocation)) return status;
  if (const cudaError_t status = refuse_unsafe_call()) return status;
  *memory = std::memset(::operator new(bytes), haarflow::simt::kNaNFill, bytes);
  ++call->usage.open_handles;
  return cudaSuccess;
}

cudaError_t cudaFreeHost(void* memory) {
  ::operator delete(memory);
  --Call()->usage.open_handles;
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind, cudaStream_t stream) {
  const Call call;
  if (const cudaError_t status = admit(call, __func__)) return status;
  if (kind == cudaMemcpyDeviceToDevice) {
    call.require_stream(stream, "a copy");
    for (const void* side : {from, static_cast<const void*>(to)})
      call.require_device(side, static_cast<Index>(bytes), "a side of a copy");
    return haarflow::simt::enqueue(stream, [=] { std::memcpy(to, from, bytes); });
  }
  if (kind != cudaMemcpyHostToDevice && kind != cudaMemcpyDeviceToHost) fault("this kind of copy is not emulated");
  const bool inward = kind == cudaMemcpyHostToDevice;
  call.require_stream(stream, "a copy");
  call.require_device(inward ? to : from, static_cast<Index>(bytes), "the card's side of a copy");
  call.require_host(inward ? from : to, "the host's side of a copy");
  if (stream->capture) fault("a captured copy would use the host's memory at every launch of its graph");
  return haarflow::simt::enqueue(stream, [=] {
    std::memcpy(to, from, bytes);
    // The highest bits of a double's mantissa, or of the second of two floats.
    const bool is_garbled = !inward && haarflow::simt::defects.results;
    for (std::size_t at = 6; is_garbled && at < bytes; at += 8) static_cast<unsigned char*>(to)[at] ^= 0x0C;
  });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  const Call call;
  if (const cudaError_t status = admit(call, __func__, cudaErrorMemoryAllocation)) return status;
  *stream = new CUstream_st{call.ordinal(), {}};
  call.card().streams.push_back(*stream);
  ++call->usage.open_handles;
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  const Call call;
  call.require_stream(stream, "a wait");
  if (const cudaError_t status = refuse_in_capture(stream)) return status;
  ++call->usage.waits;
  const auto work = std::exchange(stream->queue, {});
  if (const cudaError_t status = admit(call, __func__, cudaErrorIllegalAddress)) return status;
  if (work.empty()) return cudaSuccess;
  call.card().memory.set_accessible(true);
  for (const auto& task : work) task();
  call.card().memory.set_accessible(false);
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  const Call call;
  std::erase(call->cards[stream->card].streams, stream);
  if (!stream->queue.empty()) fault("a stream was destroyed with work that nobody waited for");
  if (stream->capture) fault("a stream was destroyed during its capture");
  delete stream;
  --call->usage.open_handles;
  return cudaSuccess;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
