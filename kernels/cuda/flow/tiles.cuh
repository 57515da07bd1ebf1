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
inline constexpr int kTileCells = kTileSide * kTileSide;
inline constexpr int kTaps = 9;

using RegisterTile = float[kTileCells];

__device__ inline int own_thread() { return static_cast<int>(threadIdx.x); }

/// Calls visit(i) for i from 0 to Count - 1, unrolled.
template <int Count, class Visit>
__device__ __forceinline__ void repeat(Visit visit) {
#pragma unroll
  for (int i = 0; i < Count; ++i) visit(i);
}

/// Calls visit(round, i) for i from 0 to Count - 1, spread over the block's threads, and unrolled.
template <int Count, class Visit>
__device__ __forceinline__ void spread(Visit visit) {
  repeat<ceil_div(Count, kSubnetThreads)>([&](int round) {
    const int i = round * kSubnetThreads + own_thread();
    if ((round + 1) * kSubnetThreads <= Count || i < Count) visit(round, i);
  });
}

/// The element that a cell of a patch shows.
struct Place {
  int natural;  ///< In a (channels, side, side) array.
  int tiled;    ///< In tile order.
  bool is_own;  ///< Whether the cell belongs to its patch's tile.
};

template <int Side>
struct Image {
  static_assert(Side == kTileSide || Side == 2 * kTileSide);
  static constexpr int kPositions = Side * Side;
  static constexpr int kTiles = kPositions / kTileCells;
  static constexpr int kSpan = kTiles == 1 ? kTileSide : kTileSide + 1;  ///< A patch's rows and columns.
  static constexpr int kPitch = 8;                                       ///< Floats from row to row of a patch.
  /// Floats from patch to patch: an odd count of float4, which spreads neighbours over the banks.
  static constexpr int kPatch = kSpan * kPitch + 4;

  /// Bit 0 of a tile's number mirrors its columns, and bit 1 its rows.
  __device__ static int position(int tile, int row, int col) {
    return ((tile & 2) != 0 ? Side - 1 - row : row) * Side + ((tile & 1) != 0 ? Side - 1 - col : col);
  }

  /// From a place in tile order, (channel, tile, row, col), to that in a (channels, Side, Side) array.
  __device__ static int untiled(int at) {
    if constexpr (kTiles == 1) return at;
    const int cell = at % kTileCells;
    return at / kPositions * kPositions + position(at / kTileCells % kTiles, cell / kTileSide, cell % kTileSide);
  }

  /// Starts to copy `count` channels of a (channels, Side, Side) array: an even number, and at most Channels.
  template <int Channels>
  __device__ __forceinline__ static void load_patches(float* patches, const float* from, int count = Channels) {
    for_own_cells(patches, [&](float* cells, Place place) {
      const float* elements = from + place.natural;
      repeat<Channels / kChannelStep>([&](int round) {
        if (round * kChannelStep < count) copy_async(cells + round * kCellStep, elements + round * kElementStep);
      });
    });
  }

  /// Sets each cell to value(place, offset), for the element at `place` plus `offset`. Only the offset changes with
  /// the channel, and the compiler knows it.
  template <int Channels, class Value>
  __device__ __forceinline__ static void compute_patches(float* patches, Value value) {
    constexpr int kRounds = Channels / kChannelStep;
    for_own_cells(patches, [&](float* cells, Place place) {
      float values[kRounds];  // No load from shared memory could be moved past a store to it.
      repeat<kRounds>([&](int round) { values[round] = value(place, round * kElementStep); });
      repeat<kRounds>([&](int round) { cells[round * kCellStep] = values[round]; });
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

 private:
  static constexpr int kCells = kPitch * kPitch;
  static constexpr int kAtOnce = kSubnetThreads / kCells;  ///< Patches: the tiles of a channel, or else channels.
  static constexpr int kChannelStep = kTiles == 1 ? kAtOnce : 1;
  static constexpr int kCellStep = kChannelStep * kTiles * kPatch;
  static constexpr int kElementStep = kChannelStep * kPositions;

  /// Calls visit(cell, place) for this thread's cells in the first kChannelStep channels.
  template <class Visit>
  __device__ __forceinline__ static void for_own_cells(float* patches, Visit visit) {
    const int row = own_thread() % kCells / kPitch;
    const int col = own_thread() % kPitch;
    if (row >= kSpan || col >= kSpan) return;
    // A cell past the tile's edge shows the last row or column of the mirrored neighbour.
    const int beyond = row / kTileSide * 2 + col / kTileSide;
    const int cell = (row - row / kTileSide) * kTileSide + col - col / kTileSide;
    repeat<kChannelStep * kTiles / kAtOnce>([&](int turn) {
      const int patch = turn * kAtOnce + own_thread() / kCells;
      visit(patches + (patch * kPatch + row * kPitch + col),
            Place{patch / kTiles * kPositions + position(patch % kTiles, row, col),
                  (patch ^ beyond) * kTileCells + cell, beyond == 0});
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

  /// Where the tile starts in tile order.
  __device__ int first_cell() const { return (channel * kTiles + tile) * kTileCells; }

  /// Puts every split's tiles in `workspace`, for total(). It starts and ends with a barrier.
  __device__ __forceinline__ void publish(const RegisterTile& sums, float* workspace) const {
    float* cells = workspace + (split * kFeatures + first_cell());
    __syncthreads();
    repeat<kTileCells>([&](int cell) { cells[cell] = sums[cell]; });
    __syncthreads();
  }

  /// The sum over the splits of a published element; the room is in tile order.
  __device__ __forceinline__ static float total(const float* element) {
    float sum = *element;
    repeat<kSplits - 1>([&](int other) { sum += element[(other + 1) * kFeatures]; });
    return sum;
  }
};

/// Floats that Role::publish() writes.
inline constexpr int kPublishedFloats = kSubnetThreads * kTileCells;

/// Calls visit(tap, cell) for each tap that joins (row, col) of a patch to a cell of its tile. Direction is
/// 1 if the patch holds outputs, and -1 if it holds inputs.
template <int Direction, class Visit>
__device__ __forceinline__ void for_each_tap(int row, int col, Visit visit) {
  repeat<3>([&](int down) {
    const int y = row + Direction * (down - 1);
    if (y < 0 || y >= kTileSide) return;
    repeat<3>([&](int across) {
      const int x = col + Direction * (across - 1);
      if (x >= 0 && x < kTileSide) visit(3 * down + across, y * kTileSide + x);
    });
  });
}

}  // namespace haarflow::gpu
