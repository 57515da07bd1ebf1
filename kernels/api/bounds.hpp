// The seam's arguments for eigenvalues and for the bounds on one block. whitening.hpp states what all calls share.
#pragma once

#include "kernels/api/view.hpp"

namespace haarflow {

/// The eigenvalues of Hermitian matrices, each to a few ulps of its matrix's norm. Only lower triangles are read.
template <class T>
struct EigenvaluesArgs {
  Index dim = 0;
  Index count = 0;              ///< May be 0; count * dim² is below 2^31.
  View<const T> matrices = {};  ///< (count, dim, dim).
  View<double> values = {};     ///< (count, dim), rising; all NaN for a matrix that is not finite.
};

/// The bounds on the mean of S after one block, in the order in which arrays hold them.
enum BoundKind : int { kUnitaryBound, kVarMaxBound, kLossOnlyBound };
inline constexpr int kBoundKinds = 3;

/// Theorem 1 and both bounds of Theorem 2, for each spectrum on its own.
struct BoundsArgs {
  Index dim = 0;
  Index active = 0;                 ///< From 1 to dim - 1.
  Index count = 0;                  ///< May be 0.
  View<const double> spectra = {};  ///< (count, dim): positive, in any order, with mean 1 to rounding.
  View<const double> s = {};        ///< (count): the non-Standardness of each.
  View<double> bounds = {};         ///< (kBoundKinds, count), in nats; 0 where S is 0.
};

}  // namespace haarflow
