// The seam for the operations of haarflow/batched.hpp. whitening.hpp states what all calls share.
#pragma once

#include <cstdint>

#include "kernels/common/scalar.hpp"

namespace haarflow {

/// The input of an operation, in the back end's memory. Arrays need only the alignment of a double.
template <class T>
struct Batch {
  Index dim = 0;
  Index count = 0;                 ///< At least 1; count * dim² is below 2^31.
  double tolerance = 0;            ///< Of MatrixFaults::judge_entry().
  const T* matrices = nullptr;     ///< (count, dim, dim).
  std::int32_t* status = nullptr;  ///< (count): kFactored, kNonFinite, kNotHermitian, kNotTriangular or a pivot.

  HAARFLOW_HD Index size() const { return dim * dim; }
  HAARFLOW_HD const T* matrix(Index item) const { return matrices + item * size(); }
  /// The same for `items` items from `first` on.
  Batch part(Index first, Index items) const { return {dim, items, tolerance, matrix(first), status + first}; }
};

/// Each operation reads both triangles, writes every status, and overwrites its outputs: with NaN for a bad item.
/// `active` is from 1 to dim - 1.
template <class T>
class LinalgKernels {
 public:
  virtual ~LinalgKernels() = default;

  /// `factors` is (count, dim, dim).
  virtual void cholesky(const Batch<T>& a, T* factors) = 0;
  /// `values` is (count).
  virtual void logdet(const Batch<T>& a, double* values) = 0;
  /// `complements` is (count, active, active).
  virtual void schur_complement(const Batch<T>& a, Index active, T* complements) = 0;
  /// Both outputs are (count, dim, dim).
  virtual void whiten(const Batch<T>& a, Index active, T* covariances, T* couplings) = 0;
  /// `values` is (count, dim).
  virtual void eigenvalues(const Batch<T>& a, double* values) = 0;
  /// `values` is (count).
  virtual void non_standardness(const Batch<T>& a, double* values) = 0;
};

/// Those of variational inference, on real matrices that need not be symmetric. `results` is (count, dim, dim).
class ProjectionKernels {
 public:
  virtual ~ProjectionKernels() = default;

  virtual void clamp_singular_values(const Batch<double>& c, double floor, double* results) = 0;
  virtual void entropy_prox(const Batch<double>& c, double gamma, double* results) = 0;
};

}  // namespace haarflow
