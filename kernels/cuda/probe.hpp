// Whether this build has code for a card.
#pragma once

#include <cuda_runtime_api.h>

namespace haarflow::gpu {

/// Machine code, or PTX that the driver compiles for the card at its first use.
enum class Code { kNone, kPtx, kMachine };

/// From the build's list of architectures, without a word to the card.
Code code_for(int major, int minor);

/// Loads a kernel on the current card, which gives the certain answer at the price of a context.
cudaError_t load_probe_kernel();

}  // namespace haarflow::gpu
