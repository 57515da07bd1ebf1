// The two tensor-core kernels. A warp takes a real trajectory whose blocks each have at most 32 rows, in its registers.
// A block takes a larger or a complex one, in shared memory.
#pragma once

#include <vector>

#include "kernels/cuda/whitening/trajectories.hpp"

namespace haarflow::gpu::tensor {

/// Tiles of 8 rows in the larger block, which the warp's kernel takes from 1 to kMaxTiles.
inline constexpr int kMaxTiles = 4;
inline int tiles_of(Index dim, Index passive) {
  return static_cast<int>(ceil_div(std::max(passive, dim - passive), 8));
}

/// Entries in the saved state of a trajectory.
inline Index state_size(int tiles) { return Index{2} * tiles * (tiles + 1) * 64; }

/// Whether the card has FP64 tensor cores, and the build code for them.
bool runs_on(const Card& card);

enum class Origin {
  kSpectra,  ///< The problem's inputs.
  kFactors,  ///< The set's dense factors. Only the block's kernel takes one that is not two triangles.
  kState,    ///< What the last launch saved.
};

/// What a launch's bounds need: each trajectory before each of its steps, but for the first of a sweep.
template <class T>
struct History {
  T* factors;  ///< (layers, chunk_size, dim, dim); only the two triangles are written.
  double* s;   ///< (layers, chunk_size), or null for no history; only the steps begun are written.
};

template <class T>
struct Launch {
  SweepProblem<T> problem;
  LiveSet<T> set;
  Origin origin;
  T* states;                   ///< (chunk_size, state_size).
  RotationTable<T> rotations;  ///< For the warp's kernel, packed; and it varies none at layer 0.
  Index first_layer;
  Index layers;
  bool last;            ///< Otherwise the states and the set's last S are written,
  bool writes_factors;  ///< ... and its dense factors if this is set.
  double* s;            ///< (layers, chunk_size); only the steps taken are written.
  History<T> history;
};

// The warp's kernel.

Index warp_shared_bytes(int tiles);
/// The Arrangement of a packed rotation: padded, and in the order in which the kernel reads it.
std::vector<int> packing(Index dim, Index passive);
/// Writes `packed.data`, which is `out`: its copies of each layer of `dense`.
void pack_rotations(Card& card, Index dim, Arrangement arrangement, const RotationTable<double>& dense,
                    const RotationTable<double>& packed, Index layers, double* out);
void advance_in_warps(Card& card, const Launch<double>& args);

// The block's kernel.

template <class T>
Index block_shared_bytes(int tiles);
template <class T>
void advance_in_blocks(Card& card, const Launch<T>& args);

}  // namespace haarflow::gpu::tensor
