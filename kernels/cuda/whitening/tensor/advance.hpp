// The tensor-core kernel: real matrices whose passive and active blocks each have at most 32 rows.
#pragma once

#include "kernels/cuda/whitening/trajectories.hpp"

namespace haarflow::gpu::tensor {

/// Tiles of 8 rows in the larger block, which the kernel takes from 1 to kMaxTiles.
inline constexpr int kMaxTiles = 4;
inline int tiles_of(Index dim, Index passive) {
  return static_cast<int>(ceil_div(std::max(passive, dim - passive), 8));
}

/// Doubles in the saved state of a trajectory, and in a packed rotation.
Index state_size(int tiles);
Index packed_size(int tiles);

/// Whether the card has FP64 tensor cores, and the shared memory.
bool runs_on(const Card& card, int tiles);

/// Writes `packed.data`, which is `out`: its copies of each layer of `dense`, padded, in the kernel's order.
void pack_rotations(Card& card, const LiveSet<double>& set, const RotationTable<double>& dense,
                    const RotationTable<double>& packed, Index layers, double* out);

enum class Origin {
  kSpectra,  ///< The problem's inputs.
  kFactors,  ///< The set's dense factors, which are two triangles.
  kState,    ///< What the last launch saved.
};

struct Launch {
  SweepProblem<double> problem;
  LiveSet<double> set;
  Origin origin;
  double* states;                   ///< (chunk_size, state_size).
  RotationTable<double> rotations;  ///< Packed.
  Index first_layer;                ///< Not 0 if the rotations are varied.
  Index layers;
  bool last;            ///< Otherwise the states and the set's last S are written,
  bool writes_factors;  ///< ... and its dense factors if this is set.
  double* s;            ///< (layers, chunk_size); only the steps taken are written.
};

void advance(Card& card, const Launch& args);

}  // namespace haarflow::gpu::tensor
