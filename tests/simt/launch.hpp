#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <functional>
#include <memory>

#include "tests/simt/scheduler.hpp"

namespace haarflow::simt {

/// Checks a launch against the current card's limits, and queues `body(closure)` for each of its threads.
cudaError_t queue_grid(const void* kernel, GridShape shape, cudaStream_t stream, void (*body)(const void*),
                       std::shared_ptr<const void> closure);

/// Faults if a kernel's argument holds an address that the current card cannot reach. Its padding must be zero.
void check_argument(const void* argument, std::size_t bytes);

/// Queues host code that plays a library's kernels, as `function`; it may touch the card's memory.
cudaError_t queue_work(const char* function, cudaStream_t stream, std::function<void()> work);

}  // namespace haarflow::simt
