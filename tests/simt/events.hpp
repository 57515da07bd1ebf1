#pragma once

#include <cuda_runtime_api.h>

namespace haarflow::simt {

/// The stream that a handle means to this thread on its current card: itself, or one of the default streams. Only
/// events may name those; a test queues its own work on what this returns.
cudaStream_t resolve_stream(cudaStream_t handle);

}  // namespace haarflow::simt
