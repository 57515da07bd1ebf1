// A block's workspace for one matrix of any size, in shared or in global memory.
#pragma once

#include "kernels/cuda/linalg/eigen/stages.hpp"
#include "kernels/cuda/linalg/reflector.cuh"

namespace haarflow::gpu {

template <class T>
struct Workspace {
  __device__ Workspace(Workspaces<T> workspaces, int size)
      : dim(size),
        stride(Workspaces<T>::stride(size)),
        data(workspaces.global != nullptr ? workspaces.global + blockIdx.x * Workspaces<T>::size(size)
                                          : static_cast<T*>(shared_memory())),
        v(data + dim * stride),
        p(v + dim) {}

  __device__ T& operator()(int i, int j) const { return data[i * stride + j]; }

  int dim;
  int stride;
  T* data;
  T* v;  ///< (dim).
  T* p;  ///< (dim).
};

/// A grid whose blocks each take a workspace through items blockIdx.x, blockIdx.x + gridDim.x, ...
template <class T>
Grid grid_for(Workspaces<T> workspaces, int dim, Index items) {
  return {std::min(workspaces.count, items), static_cast<int>(std::min<Index>(round_up(dim, kWarp), kMaxThreads)),
          workspaces.global != nullptr ? 0 : Workspaces<T>::size(dim) * Index{sizeof(T)}};
}

/// Deals the indices from `begin` to before `end` out to the block's threads.
template <class Visit>
__device__ void for_own(int begin, int end, Visit visit) {
  for (int i = begin + static_cast<int>(threadIdx.x); i < end; i += static_cast<int>(blockDim.x)) visit(i);
}

/// line[i * step] += term(i), for i from `begin` to before `end`. It loads several entries before it stores one: the
/// compiler cannot tell that they differ, and would wait for each in turn.
template <class T, class Term>
__device__ void add_to_line(T* line, int step, int begin, int end, Term term) {
  constexpr int kAhead = 8;
  int i = begin;
  for (; i + kAhead <= end; i += kAhead) {
    T sums[kAhead];
#pragma unroll
    for (int k = 0; k < kAhead; ++k) sums[k] = line[(i + k) * step] + term(i + k);
#pragma unroll
    for (int k = 0; k < kAhead; ++k) line[(i + k) * step] = sums[k];
  }
  for (; i < end; ++i) line[i * step] += term(i);
}

/// Puts into `workspace.v` the reflector of x[i * step], for i from `begin` on. Every thread gets its weight, and |x|²
/// in `squares`. It ends with a barrier.
template <class T>
__device__ double share_reflector(const Workspace<T>& workspace, const T* x, int step, int begin, double& squares) {
  squares = sum_in_warp(begin, workspace.dim, [&](int i) { return abs2(x[i * step]); });
  const Reflector<T> h(x[begin * step], squares);
  for_own(begin, workspace.dim, [&](int i) { workspace.v[i] = i == begin ? h.head : x[i * step]; });
  __syncthreads();
  return h.weight;
}

}  // namespace haarflow::gpu
