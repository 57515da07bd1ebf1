// A square matrix in the shared memory of the block that works on it.
//
// Routines on tiles are called by the whole block, which has at least as many threads as the tile has rows. They map
// threads in one of two ways: thread i owns row i; or the block is a stack of lines, each kLineWidth columns wide.
#pragma once

#include "kernels/cuda/launch.cuh"

namespace haarflow::gpu {

/// Half a warp: as many doubles as the banks serve at once, and few idle lanes along a triangle's edge.
inline constexpr int kLineWidth = 16;

__device__ inline int own_row() { return static_cast<int>(threadIdx.x); }
__device__ inline int own_line() { return static_cast<int>(threadIdx.x) / kLineWidth; }
__device__ inline int own_column() { return static_cast<int>(threadIdx.x) % kLineWidth; }
__device__ inline int line_count() { return static_cast<int>(blockDim.x) / kLineWidth; }

/// A block size for routines that work in lines. It depends on nothing but the matrix.
inline int threads_for_lines(Index dim) {
  return static_cast<int>(std::min<Index>(round_up(5 * dim / 2, kWarp), kMaxThreads));
}

/// Whether a kernel with these needs is the one to take on this card.
inline bool tile_fits(const Card& card, Index dim, Index shared_bytes) {
  return dim <= kMaxThreads && card.fits_on_chip(shared_bytes);
}

/// Deals out the block's shared memory. Take the arrays with the widest alignment first.
class SharedArrays {
 public:
  __device__ SharedArrays() : next_(shared_memory()) {}

  template <class T>
  __device__ T* take(int size) {
    T* array = static_cast<T*>(next_);
    next_ = array + size;
    return array;
  }

 private:
  void* next_;
};

template <class T>
struct Tile {
  static Index bytes(Index size) { return size * (size | 1) * Index{sizeof(T)}; }

  // An odd stride spreads a column over the shared-memory banks.
  __device__ Tile(SharedArrays& shared, int size) : dim(size), stride(size | 1), data(shared.take<T>(dim * stride)) {}

  __device__ T* row(int i) const { return data + i * stride; }
  __device__ T& operator()(int i, int j) const { return data[i * stride + j]; }

  int dim;
  int stride;
  T* data;
};

/// Calls visit(i, j, i * dim + j) for every entry, with consecutive entries on consecutive threads, so that a dense
/// matrix in global memory is read or written in whole cache lines.
template <class Visit>
__device__ void for_each_entry(int dim, Visit visit) {
  for (int at = own_row(); at < dim * dim; at += static_cast<int>(blockDim.x)) visit(at / dim, at % dim, at);
}

/// Reads a dense matrix. No barrier.
template <class T>
__device__ void load(Tile<T> tile, const T* matrix) {
  for_each_entry(tile.dim, [&](int i, int j, int at) { tile(i, j) = matrix[at]; });
}

}  // namespace haarflow::gpu
