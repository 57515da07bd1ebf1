// CUDA's language for a host compiler, and the names of kernels/cuda/simt.cuh. Include it first, then a .cu file.
#pragma once

// NOLINTBEGIN(bugprone-reserved-identifier): these are CUDA's names.
#define __host__
#define __device__
#define __global__

#include <cuda_runtime.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <memory>
#include <numbers>
#include <tuple>
#include <type_traits>

#include "tests/simt/collectives.hpp"
#include "tests/simt/launch.hpp"
#include "tests/simt/tensor_cores.hpp"

#undef __forceinline__
#define __forceinline__ inline
#undef __noinline__
#define __noinline__

#undef __grid_constant__
#define __grid_constant__

#undef __launch_bounds__
#define __launch_bounds__(...)

// A static array would have no bounds to check and no fill.
#undef __shared__
#define __shared__ use_shared_memory_instead_of_static_shared_arrays

#define threadIdx (::haarflow::simt::place().thread)
#define blockIdx (::haarflow::simt::place().block)
#define blockDim (::haarflow::simt::place().block_size)
#define gridDim (::haarflow::simt::place().grid_size)

#define __syncthreads() static_cast<void>(::haarflow::simt::block_barrier({__FILE__, __LINE__}, false))
#define __syncthreads_or(vote) static_cast<int>(::haarflow::simt::block_barrier({__FILE__, __LINE__}, vote))
#define __syncwarp() ::haarflow::simt::warp_barrier({__FILE__, __LINE__})
#define __shfl_sync(...) ::haarflow::simt::shuffle({__FILE__, __LINE__}, __VA_ARGS__)
#define __shfl_xor_sync(...) ::haarflow::simt::shuffle_xor({__FILE__, __LINE__}, __VA_ARGS__)
#define __ballot_sync(mask, vote) ::haarflow::simt::ballot({__FILE__, __LINE__}, mask, vote)
#define __any_sync(mask, vote) static_cast<int>(__ballot_sync(mask, vote) != 0U)
#define __all_sync(mask, vote) static_cast<int>(__ballot_sync(mask, vote) == ~0U)
#define __ldg(address) (*(address))
// NOLINTEND(bugprone-reserved-identifier)

// A macro, as newer C libraries declare a function of this name.
#define rsqrt(value) (1 / ::std::sqrt(value))

inline void sincospi(double half_turns, double* sine, double* cosine) {
  const long double angle = std::numbers::pi_v<long double> * half_turns;
  *sine = static_cast<double>(std::sin(angle)) + haarflow::simt::defects.sine;
  *cosine = static_cast<double>(std::cos(angle));
}

inline void atomicAdd(unsigned* to, unsigned value) {
  std::atomic_ref(*to).fetch_add(value, std::memory_order_relaxed);
}

inline void atomicMax(unsigned long long* to, unsigned long long value) {
  const std::atomic_ref there(*to);  // No other thread of the card runs in between.
  there.store(std::max(there.load(std::memory_order_relaxed), value), std::memory_order_relaxed);
}

namespace haarflow::gpu {

inline double unfused_product(double a, double b) { return a * b + simt::defects.product; }

inline constexpr int kArchitectures[] = {800, 900};

inline void* shared_memory() { return simt::place().shared; }

// The copy may land at any time until it is waited for: so the old value goes at once, and the new one comes last.
inline void copy_async(float* to, const float* from) {
  *to = NAN;
  simt::defer_copy({to, from});
}

inline void wait_for_copies() {
  for (simt::Copy copy = simt::take_copy(); copy.to != nullptr; copy = simt::take_copy()) *copy.to = *copy.from;
}

template <class... Params>
cudaError_t queue_kernel(void (*kernel)(Params...), unsigned blocks, unsigned threads, std::size_t shared_bytes,
                         cudaStream_t stream, Params... args) {
  constexpr std::size_t kMaxArgumentBytes = 4096;
  static_assert((std::is_trivially_copyable_v<Params> && ...) && (sizeof args + ... + 0) <= kMaxArgumentBytes);
#if __has_builtin(__builtin_clear_padding)
  ((__builtin_clear_padding(&args), simt::check_argument(&args, sizeof args)), ...);
#endif
  struct Closure {
    void (*kernel)(Params...);
    std::tuple<Params...> args;
  };
  const auto body = [](const void* erased) {
    const auto& closure = *static_cast<const Closure*>(erased);
    std::apply(closure.kernel, closure.args);
  };
  return simt::queue_grid(reinterpret_cast<const void*>(kernel), {blocks, threads, shared_bytes}, stream, body,
                          std::make_shared<const Closure>(Closure{kernel, {args...}}));
}

}  // namespace haarflow::gpu
