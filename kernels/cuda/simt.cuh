// All that only a CUDA compiler understands. The tests compile the same kernels for the CPU, and define these names
// themselves before they include a .cu file.
#pragma once

#include <cuda_runtime.h>

#include <cmath>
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

/// Starts to copy a float from global to shared memory. It has arrived after this thread's wait_for_copies().
__device__ __forceinline__ void copy_async(float* to, const float* from) {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(static_cast<unsigned>(__cvta_generic_to_shared(to))),
               "l"(__cvta_generic_to_global(from))
               : "memory");
#else
  *to = *from;
#endif
}

__device__ __forceinline__ void wait_for_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

// The FP64 tensor cores, for a whole warp: C += A B. With g = lane / 4 and t = lane % 4, a lane holds C(g, 2 t) and
// C(g, 2 t + 1), and for a step of 4 in the inner index A(g, t) and B(t, g).

__device__ __forceinline__ void mma_m8n8k4(double (&c)[2], [[maybe_unused]] double a, [[maybe_unused]] double b) {
#if __CUDA_ARCH__ >= 800
  asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
               : "+d"(c[0]), "+d"(c[1])
               : "d"(a), "d"(b));
#else
  c[0] = c[1] = NAN;  // Older cards never take a kernel that needs it.
#endif
}

/// `a` holds the upper and then the lower tile's value for the first step, and then both for the second.
__device__ __forceinline__ void mma_m16n8k8(double (&upper)[2], double (&lower)[2], const double (&a)[4],
                                            const double (&b)[2]) {
#if __CUDA_ARCH__ >= 900
  asm volatile(
      "mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+d"(upper[0]), "+d"(upper[1]), "+d"(lower[0]), "+d"(lower[1])
      : "d"(a[0]), "d"(a[1]), "d"(a[2]), "d"(a[3]), "d"(b[0]), "d"(b[1]));
#else
  mma_m8n8k4(upper, a[0], b[0]);
  mma_m8n8k4(lower, a[1], b[0]);
  mma_m8n8k4(upper, a[2], b[1]);
  mma_m8n8k4(lower, a[3], b[1]);
#endif
}

/// a b, which nvcc does not fuse with a later addition.
__device__ __forceinline__ double unfused_product(double a, double b) { return __dmul_rn(a, b); }

/// 1 / a, to 20 bits.
__device__ __forceinline__ double estimate_reciprocal(double a) {
  asm("rcp.approx.ftz.f64 %0, %0;" : "+d"(a));
  return a;
}

/// 1 / sqrt(a), to 20 bits.
__device__ __forceinline__ double estimate_inverse_root(double a) {
  asm("rsqrt.approx.ftz.f64 %0, %0;" : "+d"(a));
  return a;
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
