#pragma once

#include "kernels/api/buffer.hpp"
#include "kernels/cuda/linalg/eigen/stages.hpp"

namespace haarflow::gpu {

/// Up to this size a block reduces a matrix, and many do so at once. Above it, cuSOLVER gives each the whole card.
inline constexpr int kLargestOwnEigenvalues = 1024;

/// The eigenvalues of up to `capacity` Hermitian matrices of one size. It owns all the scratch, and never waits.
template <class T>
class Eigensolver {
 public:
  /// The most memory that it takes, without the libraries' handles.
  static Index bytes(const Card& card, int dim, Index capacity);

  Eigensolver(Card& card, int dim, Index capacity);

  int dim() const { return dim_; }
  Index capacity() const { return tridiagonals_.size() / (2 * Index{dim_}); }

  /// Writes the rising eigenvalues of each wanted matrix, or NaN if it is not finite. They err by a few ulps of the
  /// largest; those of an ill-conditioned factored matrix, by a few ulps of their geometric mean with it.
  void solve(const Hermitians<T>& matrices, ValueRows values);

 private:
  Workspaces<T> workspaces() const;
  Index query_workspace() const;
  void reduce_with_libraries(const Hermitians<T>& matrices, Index item, Tridiagonals out);

  Card& card_;
  int dim_;
  Buffer<double> tridiagonals_;
  Buffer<T> workspaces_;  // Empty if shared memory holds them.
  Buffer<T> workspace_;
  Buffer<double> scale_;
  Buffer<int> info_;  // It tells only of bad arguments, which the status tells too.
};

}  // namespace haarflow::gpu
