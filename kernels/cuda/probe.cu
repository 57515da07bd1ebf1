#include "kernels/cuda/probe.hpp"
#include "kernels/cuda/simt.cuh"

namespace haarflow::gpu {
namespace {

// Loaded, never launched.
__global__ void probe_kernel() {}

}  // namespace

bool is_built_for(int major, int minor) {
  for (const int architecture : kArchitectures) {
    if (architecture / 100 == major && architecture % 100 / 10 <= minor) return true;
  }
  return false;
}

cudaError_t load_probe_kernel() {
  cudaFuncAttributes attributes{};
  return cudaFuncGetAttributes(&attributes, reinterpret_cast<const void*>(probe_kernel));
}

}  // namespace haarflow::gpu
