// thrust::cuda::par(allocator).on(stream) for a host compiler. Thrust's own serial algorithm does the work, but as
// queued work: called directly, it would overtake the kernels before it and trip the poison on the card's memory.
#pragma once

#include <cuda_runtime_api.h>
#include <thrust/copy.h>
#include <thrust/execution_policy.h>
#include <thrust/system_error.h>

#include <cstring>
#include <memory>

#include "tests/simt/launch.hpp"
#include "tests/simt/machine_state.hpp"

namespace haarflow::simt {

/// Only the algorithms below take it, so a call of any other does not compile.
template <class Allocator>
struct StreamPolicy {
  Allocator& allocator;
  cudaStream_t stream;

  StreamPolicy on(cudaStream_t chosen) const { return {allocator, chosen}; }
};

inline void throw_on_error(cudaError_t status) {
  if (status != cudaSuccess) throw thrust::system_error(status, thrust::system_category());
}

/// Borrows and trashes temporary storage, queues `work`, and waits for it.
template <class Allocator, class Work>
void run_algorithm(StreamPolicy<Allocator> policy, Index items, Work work) {
  throw_on_error(cudaGetLastError());  // Thrust checks its launches this way, and so inherits any failure left there.
  const Index bytes = 1024 + items / 16;
  const auto give_back = [&](char* memory) { policy.allocator.deallocate(memory, bytes); };
  const std::unique_ptr<char, decltype(give_back)> storage(policy.allocator.allocate(bytes), give_back);
  Call().require_device(storage.get(), bytes, "Thrust's temporary storage");
  throw_on_error(queue_work("thrust", policy.stream, [work, bytes, memory = storage.get()] {
    std::memset(memory, kHugeFill, bytes);
    work();
  }));
  throw_on_error(cudaStreamSynchronize(policy.stream));
}

}  // namespace haarflow::simt

THRUST_NAMESPACE_BEGIN
namespace cuda {

template <class Allocator>
haarflow::simt::StreamPolicy<Allocator> par(Allocator& allocator) {
  return {allocator, nullptr};
}

}  // namespace cuda

template <class Allocator, class Input, class Value, class Predicate>
Value* copy_if(haarflow::simt::StreamPolicy<Allocator> policy, Input first, Input last, Value* out, Predicate keep) {
  haarflow::simt::Call().require_device(out, 0, "the output of thrust::copy_if");
  Value* end = nullptr;
  haarflow::simt::run_algorithm(policy, last - first,
                                [&] { end = thrust::copy_if(thrust::seq, first, last, out, keep); });
  return end;
}
THRUST_NAMESPACE_END
