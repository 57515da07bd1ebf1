// The stages of Eigensolver, and what they hand each other. Every pointer is to the card's memory.
#pragma once

#include "kernels/cuda/card.hpp"
#include "kernels/cuda/whitening/selection.hpp"

namespace haarflow::gpu {

/// Hermitian matrices, each a diagonal block of a dense `stride` x `stride` matrix. Only lower triangles are read.
template <class T>
struct Hermitians {
  Selection items;
  const T* data;  ///< The block of slot 0.
  int dim;
  int stride;
  bool factored;  ///< Whether a block holds L, with unit rows and zeros above its diagonal, and stands for L L*.

  HAARFLOW_HD const T* matrix(Index n) const { return data + items.slot(n) * stride * stride; }
};

/// Real tridiagonal matrices with entries of order 1, whose eigenvalues times scale() are those wanted.
struct Tridiagonals {
  double* data;  ///< (count, 2 dim).
  int dim;

  HAARFLOW_HD double* diagonal(Index n) const { return data + n * 2 * dim; }
  /// Of the dim - 1 entries beside the diagonal.
  HAARFLOW_HD double* squares(Index n) const { return diagonal(n) + dim; }
  /// NaN for a matrix that is not finite or not wanted. Its other entries are then unspecified.
  HAARFLOW_HD double& scale(Index n) const { return squares(n)[dim - 1]; }
};

/// Where the rising eigenvalues of each item go.
struct ValueRows {
  double* data;
  Index stride;

  HAARFLOW_HD double* row(Index n) const { return data + n * stride; }
};

/// A workspace for each block of a grid, which holds a matrix and two vectors.
template <class T>
struct Workspaces {
  /// An odd stride spreads a column over the shared-memory banks.
  HAARFLOW_HD static int stride(int dim) { return dim | 1; }
  HAARFLOW_HD static Index size(int dim) { return Index{dim} * (stride(dim) + 2); }

  T* global;  ///< (count, size), or null if each block's workspace is its shared memory.
  Index count;
};

/// Householder's reduction in a warp's registers.
inline constexpr int kLargestInWarp = 32;
template <class T>
Index reduce_in_warps_bytes(int dim);
template <class T>
void reduce_in_warps(Card& card, const Hermitians<T>& matrices, Tridiagonals out);

/// The same by a block for each matrix, of any size.
template <class T>
void reduce_in_blocks(Card& card, const Hermitians<T>& matrices, Workspaces<T> workspaces, Tridiagonals out);

/// Writes one matrix over `*scale`, or zeros if it is not finite, into both triangles of a workspace in global memory.
template <class T>
void load_for_library(Card& card, const Hermitians<T>& matrices, Index item, T* workspace, double* scale);

/// Completes the tridiagonal matrix that a library has written as this item: squares its couplings, and adds `*scale`.
void finish_after_library(Card& card, const double* scale, Tridiagonals out, Index item);

void solve_tridiagonals(Card& card, Tridiagonals matrices, Index count, ValueRows values);

/// Where the `values` of a factored matrix show too high a condition number, replaces them by the squares of the
/// singular values of L. It overwrites `scratch`.
template <class T>
void refine_from_factors(Card& card, const Hermitians<T>& matrices, Workspaces<T> workspaces, Tridiagonals scratch,
                         ValueRows values);

}  // namespace haarflow::gpu
