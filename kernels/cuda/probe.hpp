// Whether this build has code for a card.
#pragma once

#include <cuda_runtime_api.h>

namespace haarflow::gpu {

/// Whether the build names an architecture that this compute capability runs. If not, the driver may still be able to
/// compile the build's PTX for it.
bool is_built_for(int major, int minor);

/// Loads a kernel on the current card, which gives the certain answer at the price of a context.
cudaError_t load_probe_kernel();

}  // namespace haarflow::gpu
