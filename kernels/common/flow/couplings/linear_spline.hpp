// Müller and others' piecewise linear coupling. r holds the K heights.
//
// The widths are equal and fixed: log c' jumps at a knot, so no gradient could tell where to move one.
#pragma once

#include "kernels/common/flow/couplings/spline.hpp"

namespace haarflow::couplings {

template <class Real>
struct LinearForm {
  static constexpr CouplingTraits traits() {
    return {"linear-spline", {.bins = 8, .bound = 4}, [](const CouplingShape& s) { return s.bins; }};
  }

  HAARFLOW_HD explicit LinearForm(const Arguments<Real>& r) : ys(r, 0) {
    const float width = 2 * r.shape.bound / static_cast<float>(r.shape.bins);
    xs.lay(r.shape, [&](int /*bin*/) { return width; });
  }

  HAARFLOW_HD static Slopes<Real> slopes(Real /*bin*/, Real mean) { return {mean, mean, mean}; }

  HAARFLOW_HD void pull(Real bin, const BinGradient<Real>& gradient, const Gradients<Real>& by) const {
    ys.pull([&](int j) { return grad_length_of(j, bin, gradient.grad_y); }, by);
  }

  HAARFLOW_HD static Tangent<Real> curve(Real u, const Slopes<Real>& s) { return {s.mean * u, s.mean}; }

  HAARFLOW_HD static CurveGradient<Real> pull_curve(Real u, const Slopes<Real>& s, Real grad_g) {
    return {0, {grad_g * u - 1 / s.mean, 0, 0}};
  }

  HAARFLOW_HD static Real invert_curve(Real eta, const Slopes<Real>& /*s*/) { return eta; }

  Knots<Real> xs;
  SoftmaxKnots<Real> ys;
};

template <class Real>
struct Listed<Real, 5> : std::type_identity<Spline<Real, LinearForm<Real>>> {};

}  // namespace haarflow::couplings
