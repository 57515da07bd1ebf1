// Müller and others' piecewise quadratic coupling, whose slope is linear between the knots.
//
// r holds the K widths, and then a p = pos(r) for each inner knot. The slope there is lambda p, and 1 at both ends;
// lambda makes the heights w (d0 + d1) / 2 add up to 2B.
#pragma once

#include "kernels/common/flow/couplings/spline.hpp"

namespace haarflow::couplings {

template <class Real>
class QuadraticForm {
 public:
  static constexpr CouplingTraits traits() {
    // With two bins, the one inner slope would always be 1.
    return {.name = "quadratic-spline",
            .defaults = {.bins = 8, .bound = 4},
            .outputs = [](const CouplingShape& s) { return 2 * s.bins - 1; },
            .least_bins = 3};
  }

  HAARFLOW_HD explicit QuadraticForm(const Arguments<Real>& r) : xs(r, 0), r_(r), bins_(r.shape.bins) {
    Real area = 0;
    for (int k = 1; k < bins_; ++k) {
      slopes_[k] = Positive<Real>(r[bins_ + k - 1]).value;
      area = area + slopes_[k] * reach(k);
    }
    inner_area_ = 2 * r.shape.bound - (xs.length(0) + xs.length(bins_ - 1)) * 0.5F;
    lambda_ = inner_area_ / area;
    slopes_[0] = slopes_[bins_] = 1;
    for (int k = 1; k < bins_; ++k) slopes_[k] = lambda_ * slopes_[k];
    ys.lay(r.shape, [&](int j) { return xs.length(j) * mean_slope(j); });
  }

  HAARFLOW_HD Slopes<Real> slopes(Real bin, Real mean) const {
    const auto slope = [&](int k) { return slopes_[k]; };
    return {mean, pick(0, bins_, bin, slope), pick(1, bins_ + 1, bin + 1, slope)};
  }

  HAARFLOW_HD void pull(Real bin, const BinGradient<Real>& gradient, const Gradients<Real>& by) const {
    const auto grad_height = [&](int j) { return grad_length_of(j, bin, gradient.grad_y); };
    const auto grad_slope = [&](int k) {
      return (grad_height(k - 1) * xs.length(k - 1) + grad_height(k) * xs.length(k)) * 0.5F +
             only_at(k, bin, gradient.grad_left) + only_at(k - 1, bin, gradient.grad_right);
    };
    // Whatever adds to the area under the slopes lowers lambda by as much: this is the gradient by that area.
    Real grad_area = 0;
    for (int k = 1; k < bins_; ++k) grad_area = grad_area - grad_slope(k) * slopes_[k];
    grad_area = grad_area / inner_area_;
    for (int k = 1; k < bins_; ++k) {
      const int entry = bins_ + k - 1;
      by.set(entry, (grad_slope(k) + grad_area * reach(k)) * lambda_ * Positive<Real>(r_[entry]).slope);
    }
    xs.pull(
        [&](int j) { return grad_length_of(j, bin, gradient.grad_x) + (grad_height(j) + grad_area) * mean_slope(j); },
        by);
  }

  HAARFLOW_HD static Tangent<Real> curve(Real u, const Slopes<Real>& s) {
    const Real slope = s.left * (1 - u) + s.right * u;
    return {u * (s.left + slope) * 0.5F, slope};
  }

  HAARFLOW_HD static CurveGradient<Real> pull_curve(Real u, const Slopes<Real>& s, Real grad_g) {
    const Real grad_slope = -1 / curve(u, s).slope;
    const Real half = u * u * 0.5F;
    return {grad_slope * (s.right - s.left),
            {0, grad_g * (u - half) + grad_slope * (1 - u), grad_g * half + grad_slope * u}};
  }

  /// The school formula is 0 / 0 at the identity.
  HAARFLOW_HD static Real invert_curve(Real eta, const Slopes<Real>& s) {
    const Real g = eta * s.mean;
    return 2 * g / (s.left + sqrt(at_least(s.left * s.left + 2 * (s.right - s.left) * g, 0)));
  }

  SoftmaxKnots<Real> xs;
  Knots<Real> ys;

 private:
  /// The area that a slope of 1 at inner knot k adds.
  HAARFLOW_HD Real reach(int k) const { return (xs.length(k - 1) + xs.length(k)) * 0.5F; }
  HAARFLOW_HD Real mean_slope(int j) const { return (slopes_[j] + slopes_[j + 1]) * 0.5F; }

  Arguments<Real> r_;
  int bins_;
  Real inner_area_;
  Real lambda_;
  Real slopes_[kMaxBins + 1];
};

template <class Real>
struct Listed<Real, 6> : std::type_identity<Spline<Real, QuadraticForm<Real>>> {};

}  // namespace haarflow::couplings
