// 3 x 3 convolutions of one sample by one thread block.
//
// An image is one tile of 7 x 7 positions, or four. A thread keeps one tile of one channel in registers: an output
// channel on the way forward, an input channel on the way back. It runs over a share, its *split*, of the channels on
// the other side, which lie in shared memory as *patches*: a tile, and the row and column of its neighbours.
//
// Tiles are mirrored, with their taps, so that the image's edge is always above and to the left. So one unrolled loop
// serves all four, and leaves out every product with the padding.
#pragma once

#include "kernels/cuda/launch.cuh"

namespace haarflow::gpu {

inline constexpr int kSubnetThreads = 128;
inline constexpr int kTileSide = 7;
inline constexpr int kTaps = 9;

using RegisterTile = float[kTileSide][kTileSide];

__device__ inline int own_thread() { return static_cast<int>(threadIdx.x); }

/// Calls visit(i) for i from 0 to Count - 1, unrolled.
template <int Count, class Visit>
__device__ __forceinline__ void repeat(Visit visit) {
#pragma unroll
  for (int i = 0; i < Count; ++i) visit(i);
}

template <int Side>
struct Image {
  static_assert(Side == kTileSide || Side == 2 * kTileSide);
  static constexpr int kPositions = Side * Side;
  static constexpr int kTiles = kPositions / (kTileSide * kTileSide);
  static constexpr int kSpan = kTiles == 1 ? kTileSide : kTileSide + 1;  ///< A patch's rows and columns.
  static constexpr int kPitch = 8;                                       ///< Floats from row to row of a patch.
  /// Floats from patch to patch: an odd count of float4, which spreads neighbours over the banks.
  static constexpr int kPatch = kSpan * kPitch + 4;

  /// Bit 0 of a tile's number mirrors its columns, and bit 1 its rows.
  __device__ static int position(int tile, int row, int col) {
    return ((tile & 2) != 0 ? Side - 1 - row : row) * Side + ((tile & 1) != 0 ? Side - 1 - col : col);
  }

  /// Calls fill(cell, at, is_own) for the patches of the first `count` channels. `at` is the cell's place in a
  /// (channels, Side, Side) array, and just one cell of each place is its own.
  template <int Channels, class Fill>
  __device__ __forceinline__ static void fill_patches(float* patches, int count, Fill fill) {
    constexpr int kCells = kPitch * kPitch;
    constexpr int kAtOnce = kSubnetThreads / kCells;
    const int row = own_thread() % kCells / kPitch;
    const int col = own_thread() % kPitch;
    if (row >= kSpan || col >= kSpan) return;
    const int first = own_thread() / kCells;
    repeat<Channels * kTiles / kAtOnce>([&](int round) {
      const int channel = kTiles == 1 ? round * kAtOnce + first : round * kAtOnce / kTiles;
      const int tile = kTiles == 1 ? 0 : round * kAtOnce % kTiles + first;
      if (channel >= count) return;
      fill(patches[(round * kAtOnce + first) * kPatch + row * kPitch + col],
           channel * kPositions + position(tile, row, col), row < kTileSide && col < kTileSide);
    });
  }

  /// Calls visit(value, row, col) for the first Span rows and columns of a patch.
  template <int Span = kSpan, class Visit>
  __device__ __forceinline__ static void read_patch(const float* patches, int channel, int tile, Visit visit) {
    const auto* quads = reinterpret_cast<const float4*>(patches + (channel * kTiles + tile) * kPatch);
    repeat<Span>([&](int row) {
      const float4 left = quads[2 * row];
      const float4 right = quads[2 * row + 1];
      const float values[kPitch] = {left.x, left.y, left.z, left.w, right.x, right.y, right.z, right.w};
      repeat<Span>([&](int col) { visit(values[col], row, col); });
    });
  }
};

/// A thread's part in a layer, where the tiles in registers are of `Channels` channels.
template <int Side, int Channels>
struct Role {
  static constexpr int kTiles = Image<Side>::kTiles;
  static constexpr int kFeatures = Channels * Side * Side;
  static constexpr int kSplits = kSubnetThreads / (Channels * kTiles);
  static_assert(Channels % 2 == 0 && kSplits * Channels * kTiles == kSubnetThreads);

  // Pairs of lanes read the same patch, which halves the cost of a 16-byte load. The tiles of a channel are 2 and 4
  // lanes apart.
  int tile = own_thread() / 2 % kTiles;
  int channel = (own_thread() / (2 * kTiles) * 2 + own_thread() % 2) % Channels;
  int split = own_thread() / (Channels * kTiles);

  /// Reads the taps in the order of this tile.
  __device__ __forceinline__ void read_taps(const float* weights, float (&taps)[kTaps]) const {
    repeat<kTaps>([&](int tap) {
      taps[tap] = weights[((tile & 2) != 0 ? 2 - tap / 3 : tap / 3) * 3 + ((tile & 1) != 0 ? 2 - tap % 3 : tap % 3)];
    });
  }

  /// Calls visit(row, col, at) for the tile, `at` being the place in a (Channels, Side, Side) array.
  template <class Visit>
  __device__ __forceinline__ void for_each_cell(Visit visit) const {
    repeat<kTileSide>([&](int row) {
      repeat<kTileSide>([&](int col) { visit(row, col, channel * Side * Side + Image<Side>::position(tile, row, col)); });
    });
  }

  /// Puts every split's tiles in `room`, for total(). It starts and ends with a barrier.
  __device__ __forceinline__ void publish(const RegisterTile& sums, float* room) const {
    __syncthreads();
    for_each_cell([&](int row, int col, int at) { room[split * kFeatures + at] = sums[row][col]; });
    __syncthreads();
  }

  __device__ __forceinline__ static float total(const float* room, int at) {
    float sum = room[at];
    repeat<kSplits - 1>([&](int other) { sum += room[(other + 1) * kFeatures + at]; });
    return sum;
  }
};

/// Floats that Role::publish() writes.
inline constexpr int kPublishedFloats = kSubnetThreads * kTileSide * kTileSide;

/// Calls visit(tap, y, x) for each tap that joins cell (row, col) of a patch to a cell (y, x) of its tile. Direction is
/// 1 if the patch holds outputs, and -1 if it holds inputs.
template <int Direction, class Visit>
__device__ __forceinline__ void for_each_tap(int row, int col, Visit visit) {
  repeat<3>([&](int down) {
    const int y = row + Direction * (down - 1);
    if (y < 0 || y >= kTileSide) return;
    repeat<3>([&](int across) {
      const int x = col + Direction * (across - 1);
      if (x >= 0 && x < kTileSide) visit(3 * down + across, y, x);
    });
  });
}

}  // namespace haarflow::gpu
