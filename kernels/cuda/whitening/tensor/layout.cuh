// How the tensor-core kernel holds a trajectory and a rotation.
//
// The coordinates form two sides, the passive ones in order and the active ones reversed. Each side is padded to kTiles
// tiles with coordinates on which Σ and Q are the identity. In this order the factor L of Σ is a lower triangle on side
// 0 and an upper one on side 1, and L^-T, a factor of Σ^-1, is the other way round. So each side's half of a step (see
// docs/method.md) multiplies its rows of Q by a lower triangle on its own side and an upper one on the other.
#pragma once

#include "kernels/cuda/whitening/tensor/fragment.cuh"

namespace haarflow::gpu::tensor {

struct Sides {
  int dim;
  int passive;

  /// The coordinate at a place on a side, or -1 for padding.
  __device__ int coordinate(int side, int place) const {
    if (side == 0) return place < passive ? place : -1;
    return place < dim - passive ? dim - 1 - place : -1;
  }
};

enum Shape { kLower, kUpper };

/// A triangle of tiles in shared memory; the other half of each diagonal tile is zero. A tile is written as it is and
/// read transposed, and its entries are swizzled so that neither meets a bank conflict.
template <int kTiles, Shape kShape>
struct Triangle {
  static constexpr int kSize = kTiles * (kTiles + 1) / 2 * kTileSize;

  int offset;  ///< In the block's shared memory. A pointer would take two registers.

  __device__ double* data() const { return static_cast<double*>(shared_memory()) + offset; }
  __device__ static bool has(int row, int column) { return kShape == kLower ? column <= row : row <= column; }

  __device__ double& operator()(int row, int column) const {
    return tile(row / kSide, column / kSide)[place(row % kSide, column % kSide)];
  }

  __device__ Fragment transposed(int i, int j) const {
    return *reinterpret_cast<const Fragment*>(tile(i, j) + place(tile_column(0), tile_row()));
  }

  __device__ void store(int i, int j, Fragment value) const {
    tile(i, j)[place(tile_row(), tile_column(0))] = value.x[0];
    tile(i, j)[place(tile_row(), tile_column(1))] = value.x[1];
  }

 private:
  __device__ double* tile(int i, int j) const {
    return data() + (kShape == kLower ? i * (i + 1) / 2 + j : j * (j + 1) / 2 + i) * kTileSize;
  }
  __device__ static int place(int row, int column) { return (column * kSide + row) ^ (column / 2 * 4); }
};

/// The triangles that one side's half of a step reads, and then overwrites with F and F^-T of its own side.
template <int kTiles>
struct Half {
  Triangle<kTiles, kLower> lower;
  Triangle<kTiles, kUpper> upper;
};

/// A trajectory in its warp's shared memory. Half 0 is L and half 1 is L^-T.
template <int kTiles>
struct Factors {
  static constexpr int kTriangle = Triangle<kTiles, kLower>::kSize;
  static constexpr int kSize = 4 * kTriangle;

  int offset;       ///< In the block's shared memory.
  int swapped = 0;  ///< After a step each half holds the upper triangle that the other needs next.

  __device__ Half<kTiles> half(int side) const {
    return {{offset + side * kTriangle}, {offset + (2 + (side ^ swapped)) * kTriangle}};
  }
};

/// One side's rows of Q, as columns of tiles: those of its own side, then those of the other. Pairs of tiles are
/// interleaved in the order in which an mma takes them, and a warp reads 512 consecutive bytes at a time.
template <int kTiles>
struct PackedRows {
  static constexpr int kSize = 2 * kTiles * kTiles * kTileSize;

  const double* data;

  __device__ static int place(int row, int column) {
    const int i = row / kSide;
    const int e = column % 2;
    const bool paired = (i | 1) < kTiles;
    const int plane = column / kSide * kTiles + (paired ? i / 2 * 2 + e : i);
    return plane * kTileSize + row % kSide * kSide + column % kSide - e + (paired ? i % 2 : e);
  }

  struct Position {
    int row;
    int column;
  };

  /// The inverse of place().
  __device__ static Position entry_at(int place) {
    const int plane = place / kTileSize % kTiles;
    const bool paired = (plane | 1) < kTiles;
    const int i = paired ? plane / 2 * 2 + place % 2 : plane;
    const int e = paired ? plane % 2 : place % 2;
    return {i * kSide + place % kTileSize / kSide, place / (kTiles * kTileSize) * kSide + place % kSide / 2 * 2 + e};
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
