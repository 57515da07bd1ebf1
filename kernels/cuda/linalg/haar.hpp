#pragma once

#include "kernels/cuda/linalg/library_batch.hpp"

namespace haarflow::gpu {

/// Another layout than the dense one, for matrices of up to 256 rows.
struct Arrangement {
  static constexpr int kZero = -1;
  static constexpr int kOne = -2;
  static constexpr int entry(int row, int column) { return row << 8 | column; }

  const int* sources = nullptr;  ///< On the card: one of the above for each place.
  int size = 0;
};

/// Names a batch of rotations, as HaarArgs does.
struct Draw {
  Group group = Group::kOrthogonal;
  std::uint64_t seed = 0;
  Index dim = 0;
  RotationRange range = {};
  Index first_item = 0;
  const int* items = nullptr;  ///< On the card: the items of the range to draw. Null for a run from `first_item`.
  Index count = 0;
  Index reflections = 0;
  Arrangement arrangement = {};  ///< Only where haar_suits_registers(). Without it they are dense.

  HAARFLOW_HD StreamId id(Index n) const { return range.id(items != nullptr ? items[n] : first_item + n); }
};

/// The like-named functions of LinalgKernels.
void queue_normals(Card& card, std::uint64_t seed, RotationRange range, Index count, Index blocks, double* out);
void queue_narrowing(Card& card, const double* from, Index size, float* to);

/// Whether haar_on_chip() serves. Permutations and structured rotations need no factorisation, so they always fit.
template <class T>
bool haar_fits(const Card& card, Group group, Index dim);

/// Writes `rotations`, (count, dim, dim).
template <class T>
void haar_on_chip(Card& card, const Draw& draw, T* rotations);

/// Where haar_on_chip() first tries haar_in_registers(), which is faster than a tile and rounds differently.
inline bool haar_suits_registers(Group group, Index dim) { return is_isotropic(group) && dim > 8 && dim <= 64; }

/// Returns whether it has drawn them.
template <class T>
bool haar_in_registers(Card& card, const Draw& draw, T* rotations);

/// The same through cuSOLVER, for at most the batch's capacity. It overwrites the batch.
template <class T>
void haar_with_libraries(const LibraryBatch<T>& batch, const Draw& draw, T* rotations);

}  // namespace haarflow::gpu
