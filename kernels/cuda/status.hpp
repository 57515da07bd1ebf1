#pragma once

#include <cuda_runtime_api.h>

#include <string>
#include <string_view>

namespace haarflow::gpu {

/// The cause of a failed runtime call, and the way out.
std::string explain(cudaError_t status);

/// Clears the runtime's record of the last failure. Thrust and the libraries would take it for one of their own.
void forget_last_error() noexcept;

/// Unless `status` is success, throws RuntimeFailure: "cannot <action>: <cause>; <way out>".
void check(cudaError_t status, std::string_view action);

}  // namespace haarflow::gpu
