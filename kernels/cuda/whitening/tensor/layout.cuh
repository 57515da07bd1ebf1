// How the tensor-core kernels hold a trajectory and a rotation.
//
// The coordinates form two sides, the passive ones in order and the active ones reversed. Each side is padded to kTiles
// tiles with coordinates on which Σ and Q are the identity. In this order the factor L of Σ is a lower triangle on side
// 0 and an upper one on side 1, and L^-*, a factor of Σ^-1, is the other way round. So each side's half of a step (see
// docs/method.md) multiplies its rows of Q by a lower triangle on its own side and an upper one on the other.
#pragma once

#include "kernels/cuda/whitening/tensor/fragment.cuh"

namespace haarflow::gpu::tensor {

struct Sides {
  int dim;
  int passive;

  /// The coordinate at a place on a side, or -1 for padding.
  HAARFLOW_HD int coordinate(int side, int place) const {
    if (side == 0) return place < passive ? place : -1;
    return place < dim - passive ? dim - 1 - place : -1;
  }
};

enum Shape { kLower, kUpper };

/// A tile in shared memory. Its entries are swizzled so that no access below meets a bank conflict.
template <class T>
struct SharedTile {
  T* data;

  __device__ T& operator()(int row, int column) const {
    return data[(column * kSide + row) ^ (kIsComplex<T> ? column : column / 2 * 4)];
  }

  __device__ FragmentOf<T> load() const {
    return make_tile([this](int row, int column, int /*e*/) { return (*this)(row, column); });
  }

  __device__ FragmentOf<T> adjoint() const {
    if constexpr (kIsComplex<T>) {
      return make_tile([this](int row, int column, int /*e*/) { return conj((*this)(column, row)); });
    } else {
      return *reinterpret_cast<const Fragment*>(&(*this)(tile_column(0), tile_row()));
    }
  }

  __device__ void store(FragmentOf<T> value) const {
    (*this)(tile_row(), tile_column(0)) = value.x[0];
    (*this)(tile_row(), tile_column(1)) = value.x[1];
  }
};

HAARFLOW_HD constexpr int triangle_size(int tiles) { return tiles * (tiles + 1) / 2 * kTileSize; }

/// A triangle of tiles in shared memory; the other half of each diagonal tile is zero.
template <class T, Shape kShape>
struct Triangle {
  int offset;  ///< In the block's shared memory. A pointer would take two registers.

  __device__ T* data() const { return static_cast<T*>(shared_memory()) + offset; }
  __device__ static bool has(int row, int column) { return kShape == kLower ? column <= row : row <= column; }

  __device__ SharedTile<T> tile(int i, int j) const {
    return {data() + (kShape == kLower ? i * (i + 1) / 2 + j : j * (j + 1) / 2 + i) * kTileSize};
  }
  __device__ T& operator()(int row, int column) const {
    return tile(row / kSide, column / kSide)(row % kSide, column % kSide);
  }
};

/// The triangles that one side's half of a step reads, and then overwrites with F and F^-* of its own side.
template <class T>
struct Half {
  Triangle<T, kLower> lower;
  Triangle<T, kUpper> upper;
};

/// A trajectory in shared memory. Half 0 is L and half 1 is L^-*.
template <class T>
struct Factors {
  int tiles;
  int offset;       ///< In the block's shared memory.
  int swapped = 0;  ///< After a step each half holds the upper triangle that the other needs next.

  __device__ int rows() const { return tiles * kSide; }
  __device__ Half<T> half(int side) const {
    return {{offset + side * triangle_size(tiles)}, {offset + (2 + (side ^ swapped)) * triangle_size(tiles)}};
  }
};

/// One side's rows of Q, as columns of tiles: those of its own side, then those of the other. Pairs of tiles are
/// interleaved in the order in which an mma takes them, and a warp reads 512 consecutive bytes at a time.
template <int kTiles>
struct PackedRows {
  static constexpr int kSize = 2 * kTiles * kTiles * kTileSize;

  const double* data;

  HAARFLOW_HD static int place(int row, int column) {
    const int i = row / kSide;
    const int e = column % 2;
    const bool paired = (i | 1) < kTiles;
    const int plane = column / kSide * kTiles + (paired ? i / 2 * 2 + e : i);
    return plane * kTileSize + row % kSide * kSide + column % kSide - e + (paired ? i % 2 : e);
  }

  __device__ double operator()(int row, int column) const { return data[place(row, column)]; }

  __device__ void load_column(int k, Fragment (&tiles)[kTiles]) const {
    const double2* planes = reinterpret_cast<const double2*>(data) + k * kTiles * kWarp + own_lane();
#pragma unroll
    for (int i = 0; i < kTiles; i += 2) {
      const double2 first = __ldg(planes + i * kWarp);
      if (i + 1 < kTiles) {
        const double2 second = __ldg(planes + (i + 1) * kWarp);
        tiles[i] = {{first.x, second.x}};
        tiles[i + 1] = {{first.y, second.y}};
      } else {
        tiles[i] = {{first.x, first.y}};
      }
    }
  }
};

}  // namespace haarflow::gpu::tensor
