#include "tests/simt/launch.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <limits>
#include <utility>

#include "tests/simt/fault.hpp"
#include "tests/simt/machine_state.hpp"

namespace haarflow::simt {
namespace {

/// Heaps and stacks lie above this, with or without a sanitizer, and sizes and counts lie below.
constexpr std::uintptr_t kLowestAddress = std::uintptr_t{1} << 46;

bool is_mapped(const char* address) {
  const char* page = address - reinterpret_cast<std::uintptr_t>(address) % sysconf(_SC_PAGESIZE);
  unsigned char resident = 0;
  return mincore(const_cast<char*>(page), 1, &resident) == 0;
}

cudaError_t check_limits(const EmulatedCard& card, const void* kernel, GridShape shape) {
  if (!card.spec.has_code) return cudaErrorNoKernelImageForDevice;
  if (shape.blocks == 0 || shape.blocks > unsigned{std::numeric_limits<int>::max()} || shape.threads == 0 ||
      shape.threads > kMaxBlockThreads) {
    return cudaErrorInvalidConfiguration;
  }
  const auto opted_in = card.shared_limits.find(kernel);
  const Index limit = opted_in != card.shared_limits.end() ? opted_in->second : card.spec.plain_shared_bytes;
  return std::cmp_greater(shape.shared_bytes, limit) ? cudaErrorInvalidValue : cudaSuccess;
}

}  // namespace

cudaError_t queue_grid(const void* kernel, GridShape shape, cudaStream_t stream, void (*body)(const void*),
                       std::shared_ptr<const void> closure) {
  const Call call;
  if (const cudaError_t status = record(check_limits(call.card(), kernel, shape))) return status;
  if (!call.card().loaded_kernels.contains(kernel)) {
    if (const cudaError_t status = refuse_unsafe_call()) return status;
    call.card().loaded_kernels.insert(kernel);
  }
  const CardSpec& spec = call.card().spec;
  call->usage.blocks += shape.blocks;
  return queue_work("cudaLaunchKernel", stream, [&spec, shape, body, closure = std::move(closure)] {
    run_grid(shape, spec.order, spec.shared_fill, body, closure.get());
  });
}

// An argument's type does not tell which of its words are pointers, so any word that is a mapped address counts.
void check_argument(const void* argument, std::size_t bytes) {
  const Call call;
  for (std::size_t at = 0; at + sizeof(char*) <= bytes; at += sizeof(char*)) {
    const char* address = nullptr;
    std::memcpy(static_cast<void*>(&address), static_cast<const char*>(argument) + at, sizeof address);
    if (reinterpret_cast<std::uintptr_t>(address) < kLowestAddress || call.card().memory.holds(address, 0)) continue;
    if (is_mapped(address)) fault("a kernel's argument points outside the memory of the current card");
  }
}

cudaError_t queue_work(const char* function, cudaStream_t stream, std::function<void()> work) {
  const Call call;
  call.require_stream(stream, function);
  if (call->must_fail(function)) return record(cudaErrorLaunchOutOfResources);
  return enqueue(stream, std::move(work));
}

}  // namespace haarflow::simt
