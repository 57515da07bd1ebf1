// c(x) = r[0] + the integral of a positive f from 0 to x: what sos and umnn are made of. Beyond -B and B, f keeps
// the value that it has there, or kSteepestTail if that is less.
#pragma once

#include "kernels/common/flow/couplings/quadrature.hpp"
#include "kernels/common/flow/couplings/solve.hpp"

namespace haarflow::couplings {

/// An Integrand is f as a function of t = x / B, from r[1] on. It has:
///
///   static constexpr float kLeast;  // Of f.
///   int nodes();  const Node* rule();
///   Real at(Real t);
///   Real pull(Real t, Real grad_f, const Gradients<Real>& by);  // After at(t). Adds up, and returns the gradient by
///   t. void finish(const Gradients<Real>& by);                   // Writes what it has added up.
template <class Real, class Integrand>
class Integral {
 public:
  static constexpr CouplingTraits traits() { return Integrand::traits(); }

  HAARFLOW_HD explicit Integral(const Arguments<Real>& r) : f_(r), shift_(r[0]), bound_(r.shape.bound) {}

  HAARFLOW_HD Coupled<Real> forward(Real x) {
    const Tangent<Real> tangent = at(x);
    return {tangent.value, log(tangent.slope)};
  }

  /// It differentiates the quadrature's sum, not the integral.
  HAARFLOW_HD Pulled<Real> backward(Real x, Real grad_value, const Gradients<Real>& by) {
    const Real inner = clip(x, -bound_, bound_);
    const Real end = inner / bound_;
    Real mean = 0;
    Real slope = 0;
    Real grad_end = 0;
    for (int i = 0; i <= f_.nodes(); ++i) {
      const Node node = node_at(i);
      slope = f_.at(node.place * end);
      mean = mean + node.weight * slope;
      const Real grad_f = i < f_.nodes() ? grad_value * inner * node.weight
                                         : select(is_too_steep(x, slope), 0, grad_value * (x - inner) - 1 / slope);
      grad_end = grad_end + node.place * f_.pull(node.place * end, grad_f, by);
    }
    slope = select(is_too_steep(x, slope), kSteepestTail, slope);
    by.set(0, grad_value);
    f_.finish(by);
    return {value_of(x, inner, mean, slope),
            select(abs(x) <= bound_, grad_value * mean + grad_end / bound_, grad_value * slope)};
  }

  HAARFLOW_HD Real inverse(Real value) {
    const Real rise = value - shift_;
    return solve([&](Real x) { return at(x); }, value, clip(rise, -bound_, bound_),
                 abs(rise) * (1 / Integrand::kLeast));
  }

 private:
  /// About an affine block's most. A row that is far out then grows no faster from block to block than it does there.
  static constexpr float kSteepestTail = 8;

  HAARFLOW_HD auto is_too_steep(Real x, Real slope) const { return abs(x) > bound_ && slope > kSteepestTail; }

  /// After the rule's own nodes comes the end, which gives the slope.
  HAARFLOW_HD Node node_at(int i) const { return i < f_.nodes() ? f_.rule()[i] : Node{1, 0}; }

  HAARFLOW_HD Real value_of(Real x, Real inner, Real mean, Real slope) const {
    return shift_ + (inner * mean + (x - inner) * slope);
  }

  HAARFLOW_HD Tangent<Real> at(Real x) {
    const Real inner = clip(x, -bound_, bound_);
    const Real end = inner / bound_;
    Real mean = 0;
    Real slope = 0;
    for (int i = 0; i <= f_.nodes(); ++i) {
      const Node node = node_at(i);
      slope = f_.at(node.place * end);
      mean = mean + node.weight * slope;
    }
    slope = select(is_too_steep(x, slope), kSteepestTail, slope);
    return {value_of(x, inner, mean, slope), slope};
  }

  Integrand f_;
  Real shift_;
  float bound_;
};

}  // namespace haarflow::couplings
