// What the four splines share: K bins on (-B, B), and the identity outside.
//
// In a bin with the corner (X, Y), the width w and the height h, c(x) = Y + w g(u), with u = (x - X) / w.
#pragma once

#include "kernels/common/flow/couplings/knots.hpp"

namespace haarflow::couplings {

/// What fixes g; or the gradients by it.
template <class Real>
struct Slopes {
  Real mean;   ///< m = h / w.
  Real left;   ///< d0.
  Real right;  ///< d1.
};

/// The gradients of grad_g g - log g'.
template <class Real>
struct CurveGradient {
  Real grad_u;  ///< Of the second term alone.
  Slopes<Real> grad_slopes;
};

template <class Real>
struct BinGradient {
  Span<Real> grad_x, grad_y;
  Real grad_left, grad_right;  ///< By the slopes at its ends.
};

/// A Form has the Knots `xs` and `ys`, and:
///
///   Slopes<Real> slopes(Real bin, Real mean);
///   void pull(Real bin, const BinGradient<Real>& gradient, const Gradients<Real>& by);  // After slopes().
///   static Tangent<Real> curve(Real u, const Slopes<Real>& s);                          // g and g'.
///   static CurveGradient<Real> pull_curve(Real u, const Slopes<Real>& s, Real grad_g);
///   static Real invert_curve(Real eta, const Slopes<Real>& s);  // The u at which g = m eta.
template <class Real, class Form>
class Spline {
 public:
  static constexpr CouplingTraits traits() { return Form::traits(); }

  HAARFLOW_HD explicit Spline(const Arguments<Real>& r) : form_(r), bound_(r.shape.bound) {}

  HAARFLOW_HD Coupled<Real> forward(Real x) {
    const Bin bin = bin_at(form_.xs.bin_of(x));
    const Tangent<Real> g = Form::curve(share_of(x, bin.left, bin.width), bin.slopes);
    return {value_of(x, bin, g.value), select(is_inside(x), log(g.slope), 0)};
  }

  HAARFLOW_HD Pulled<Real> backward(Real x, Real grad_value, const Gradients<Real>& by) {
    const Real number = form_.xs.bin_of(x);
    const Bin bin = bin_at(number);
    const Real u = share_of(x, bin.left, bin.width);
    const Tangent<Real> g = Form::curve(u, bin.slopes);
    const CurveGradient<Real> curve = Form::pull_curve(u, bin.slopes, grad_value * bin.width);
    const Real grad_x = grad_value * g.slope + curve.grad_u / bin.width;
    const Real grad_height = curve.grad_slopes.mean / bin.width;
    const Real grad_width = grad_value * g.value - grad_x * u - grad_height * bin.slopes.mean;
    const auto inside = [&](Real gradient) { return select(is_inside(x), gradient, 0); };
    form_.pull(number,
               {{inside(-grad_x), inside(grad_width)},
                {inside(grad_value), inside(grad_height)},
                inside(curve.grad_slopes.left),
                inside(curve.grad_slopes.right)},
               by);
    return {value_of(x, bin, g.value), select(is_inside(x), grad_x, grad_value)};
  }

  HAARFLOW_HD Real inverse(Real value) {
    const Bin bin = bin_at(form_.ys.bin_of(value));
    const Real u = Form::invert_curve(share_of(value, bin.bottom, bin.top - bin.bottom), bin.slopes);
    return select(is_inside(value), at_most(bin.left + bin.width * at_least(u, 0), bin.right), value);
  }

 private:
  struct Bin {
    Real left, right, width, bottom, top;
    Slopes<Real> slopes;
  };

  /// Its sizes are differences of the rounded knots, so that the bins join whatever the rounding.
  HAARFLOW_HD Bin bin_at(Real number) {
    const Real left = form_.xs.at(number);
    const Real right = form_.xs.at(number + 1);
    const Real bottom = form_.ys.at(number);
    const Real top = form_.ys.at(number + 1);
    return {left, right, right - left, bottom, top, form_.slopes(number, (top - bottom) / (right - left))};
  }

  /// It is clipped, so that no formula is taken outside its bin.
  HAARFLOW_HD static Real share_of(Real x, Real start, Real length) { return clip((x - start) / length, 0, 1); }

  HAARFLOW_HD auto is_inside(Real x) const { return abs(x) < bound_; }

  HAARFLOW_HD Real value_of(Real x, const Bin& bin, Real g) const {
    return select(is_inside(x), at_most(bin.bottom + bin.width * g, bin.top), x);
  }

  Form form_;
  float bound_;
};

}  // namespace haarflow::couplings
