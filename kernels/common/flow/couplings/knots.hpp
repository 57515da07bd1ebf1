// The knots of a spline along one axis. Lanes may be in different bins, so the number of a bin is a Real.
#pragma once

#include "kernels/common/flow/couplings/element.hpp"

namespace haarflow::couplings {

/// `value` if `index` is j, and otherwise 0.
template <class Real>
HAARFLOW_HD Real only_at(int j, Real index, Real value) {
  return select(index == static_cast<float>(j), value, 0);
}

/// entry(index) for an index from `first` to before `end`, and for any other `otherwise`.
template <class Real, class Entry>
HAARFLOW_HD Real pick(int first, int end, Real index, Entry entry, float otherwise = 0) {
  Real picked = otherwise;
  for (int j = first; j < end; ++j) picked = select(index == static_cast<float>(j), entry(j), picked);
  return picked;
}

/// Where a bin starts and how long it is; or the gradients by these.
template <class Real>
struct Span {
  Real start;
  Real length;
};

/// The gradient by the length of bin j, from that by the span of `bin`.
template <class Real>
HAARFLOW_HD Real grad_length_of(int j, Real bin, const Span<Real>& grad_span) {
  return select(bin > static_cast<float>(j), grad_span.start, only_at(j, bin, grad_span.length));
}

/// K + 1 places that rise from exactly -B to exactly B.
template <class Real>
class Knots {
 public:
  template <class Length>
  HAARFLOW_HD void lay(const CouplingShape& shape, Length length) {
    bins_ = shape.bins;
    places_[0] = -shape.bound;
    for (int j = 0; j + 1 < bins_; ++j) places_[j + 1] = places_[j] + length(j);
    places_[bins_] = shape.bound;
  }

  HAARFLOW_HD int bins() const { return bins_; }

  /// From 0 to K - 1 for any x, even NaN.
  HAARFLOW_HD Real bin_of(Real x) const {
    Real bin = 0;
    for (int j = 1; j < bins_; ++j) bin = select(x >= places_[j], static_cast<float>(j), bin);
    return bin;
  }

  /// Knot k; 0 if there is none.
  HAARFLOW_HD Real at(Real k) const {
    return pick(0, bins_ + 1, k, [&](int j) { return places_[j]; });
  }

 private:
  int bins_ = 0;
  Real places_[kMaxBins + 1];
};

/// Bins of the lengths 2B (eps + (1 - K eps) softmax r), from K entries.
template <class Real>
class SoftmaxKnots : public Knots<Real> {
 public:
  HAARFLOW_HD SoftmaxKnots(const Arguments<Real>& r, int first)
      : first_(first),
        least_(2 * r.shape.bound * kEpsilon),
        room_(2 * r.shape.bound * (1 - static_cast<float>(r.shape.bins) * kEpsilon)) {
    Real top = r[first];
    for (int j = 1; j < r.shape.bins; ++j) top = at_least(top, r[first + j]);
    Real sum = 0;
    for (int j = 0; j < r.shape.bins; ++j) {
      shares_[j] = fading(r[first + j] - top);
      sum = sum + shares_[j];
    }
    const Real each = 1 / sum;
    for (int j = 0; j < r.shape.bins; ++j) shares_[j] = shares_[j] * each;
    this->lay(r.shape, [&](int j) { return length(j); });
  }

  HAARFLOW_HD Real length(int j) const { return least_ + room_ * shares_[j]; }

  /// Writes the gradient by its entries, from grad_length(j).
  template <class ByLength>
  HAARFLOW_HD void pull(ByLength grad_length, const Gradients<Real>& by) const {
    Real mean = 0;
    for (int j = 0; j < this->bins(); ++j) mean = mean + shares_[j] * grad_length(j);
    for (int j = 0; j < this->bins(); ++j) by.set(first_ + j, room_ * shares_[j] * (grad_length(j) - mean));
  }

 private:
  int first_;
  float least_;
  float room_;
  Real shares_[kMaxBins];
};

}  // namespace haarflow::couplings
