// All that only a CUDA compiler understands. The tests compile the same kernels for the CPU, and define these names
// themselves before they include a .cu file.
#pragma once

#include <cuda_runtime.h>

#include <cstddef>

#ifdef __CUDACC__
namespace haarflow::gpu {

/// The architectures of this build, as 100 major + 10 minor. Only nvcc tells them.
#ifdef __CUDA_ARCH_LIST__
inline constexpr int kArchitectures[] = {__CUDA_ARCH_LIST__};
#else
inline constexpr int kArchitectures[] = {0};
#endif

/// The block's dynamic shared memory, aligned to 16 bytes.
__device__ inline void* shared_memory() {
  extern __shared__ double2 memory[];
  return memory;
}

template <class... Params>
cudaError_t queue_kernel(void (*kernel)(Params...), unsigned blocks, unsigned threads, std::size_t shared_bytes,
                         cudaStream_t stream, Params... args) {
  void* addresses[] = {static_cast<void*>(&args)...};
  return cudaLaunchKernel(reinterpret_cast<const void*>(kernel), dim3(blocks), dim3(threads), addresses, shared_bytes,
                          stream);
}

}  // namespace haarflow::gpu
#endif
