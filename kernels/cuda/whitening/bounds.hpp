// The bounds on one block, from spectra or from the factors of a sweep.
#pragma once

#include "kernels/api/buffer.hpp"
#include "kernels/common/bounds_plan.hpp"
#include "kernels/cuda/linalg/eigen/solver.hpp"

namespace haarflow::gpu {

/// Where the bounds go: (layers, kBoundKinds, slots). A slot past the last counts on into the next layer.
struct BoundRows {
  double* data;
  Index slots;

  HAARFLOW_HD double& at(Index kind, Index slot) const {
    return data[(slot / slots * kBoundKinds + kind) * slots + slot % slots];
  }
};

/// The bounds of up to `capacity` spectra of one size.
class SpectrumBounds {
 public:
  static Index bytes(const Card& card, Index dim, Index capacity);

  SpectrumBounds(Card& card, Index dim, Index capacity);

  Index dim() const { return dim_; }
  Index capacity() const { return capacity_; }

  /// `spectra` is (items.count, dim), and `items.s` holds their S. An item that is not wanted gets NaN.
  void compute(const BoundsPlan& plan, const Selection& items, const double* spectra, BoundRows out);

 private:
  Card& card_;
  Index dim_;
  Index capacity_;
  Buffer<double> scratch_;  // Empty if shared memory serves.
};

/// The bounds of up to `capacity` trajectories that have taken a step. It never waits.
template <class T>
class FactorBounds {
 public:
  static Index bytes(const Card& card, const SweepShape& shape, Index capacity);

  FactorBounds(Card& card, const SweepShape& shape, Index capacity);

  /// `factors` is (slots, dim, dim): two triangles with unit rows, and zeros.
  void compute(const Selection& items, const T* factors, BoundRows out);

 private:
  BoundsPlan plan_;
  Eigensolver<T> passive_;
  Eigensolver<T> active_;
  Buffer<double> spectra_;
  SpectrumBounds bounds_;
};

}  // namespace haarflow::gpu
