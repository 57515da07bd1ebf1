// Durkan and others' rational-quadratic spline. r holds the K widths, the K heights, and the slopes pos(r) at the inner
// knots; those at both ends are 1.
//
// With v = 1 - u: g = m P / N and g' = m² Q / N², where P = m u² + d0 u v, N = m (u² + v²) + (d0 + d1) u v and
// Q = d1 u² + 2 m u v + d0 v².
#pragma once

#include "kernels/common/flow/couplings/spline.hpp"

namespace haarflow::couplings {

template <class Real>
class RationalQuadraticForm {
 public:
  static constexpr CouplingTraits traits() {
    return {"rq-spline", {.bins = 8, .bound = 4}, [](const CouplingShape& s) { return 3 * s.bins - 1; }};
  }

  HAARFLOW_HD explicit RationalQuadraticForm(const Arguments<Real>& r) : xs(r, 0), ys(r, r.shape.bins), r_(r) {}

  /// Only the bin's own two are formed. Both ends take the entry 0, for pos(0) is 1.
  HAARFLOW_HD Slopes<Real> slopes(Real bin, Real mean) {
    const auto entry = [&](int knot) { return r_[entry_of(knot)]; };
    const Positive<Real> left(pick(1, xs.bins(), bin, entry));
    const Positive<Real> right(pick(1, xs.bins(), bin + 1, entry));
    left_by_entry_ = left.slope;
    right_by_entry_ = right.slope;
    return {mean, left.value, right.value};
  }

  HAARFLOW_HD void pull(Real bin, const BinGradient<Real>& gradient, const Gradients<Real>& by) const {
    xs.pull([&](int j) { return grad_length_of(j, bin, gradient.grad_x); }, by);
    ys.pull([&](int j) { return grad_length_of(j, bin, gradient.grad_y); }, by);
    const Real grad_left = gradient.grad_left * left_by_entry_;
    const Real grad_right = gradient.grad_right * right_by_entry_;
    for (int k = 1; k < xs.bins(); ++k)
      by.set(entry_of(k), only_at(k, bin, grad_left) + only_at(k - 1, bin, grad_right));
  }

  HAARFLOW_HD static Tangent<Real> curve(Real u, const Slopes<Real>& s) {
    const Terms t(u, s);
    const Real ratio = s.mean / t.n;
    return {ratio * t.p, ratio * ratio * t.q};
  }

  HAARFLOW_HD static CurveGradient<Real> pull_curve(Real u, const Slopes<Real>& s, Real grad_g) {
    const Terms t(u, s);
    const Real v = 1 - u;
    const Real ratio = s.mean / t.n;
    const Real grad_p = grad_g * ratio;
    const Real grad_n = (2 - grad_p * t.p) / t.n;
    const Real grad_q = -1 / t.q;
    return {
        2 * ((s.left + s.right - 2 * s.mean) * (v - u) / t.n + grad_q * (s.right * u + s.mean * (v - u) - s.left * v)),
        {(grad_p * t.p - 2) / s.mean + grad_p * t.uu + grad_n * (t.uu + t.vv) + 2 * grad_q * t.uv,
         (grad_p + grad_n) * t.uv + grad_q * t.vv, grad_n * t.uv + grad_q * t.uu}};
  }

  /// This radicand cannot round below 0, as b² - 4ac can, and neither branch cancels.
  HAARFLOW_HD static Real invert_curve(Real eta, const Slopes<Real>& s) {
    const Real b = s.left * (1 - eta) - s.right * eta;
    const Real below = 2 * s.mean * eta;
    const Real above = 2 * s.mean * (1 - eta);
    const Real sum = sqrt(b * b + below * above) + abs(b);
    return select(b >= 0, below, sum) / (sum + select(b >= 0, below, above));
  }

  SoftmaxKnots<Real> xs, ys;

 private:
  struct Terms {
    HAARFLOW_HD Terms(Real u, const Slopes<Real>& s)
        : uu(u * u),
          uv(u * (1 - u)),
          vv((1 - u) * (1 - u)),
          p(s.mean * uu + s.left * uv),
          n(p + (s.mean * vv + s.right * uv)),
          q(s.right * uu + 2 * s.mean * uv + s.left * vv) {}

    Real uu, uv, vv, p, n, q;
  };

  HAARFLOW_HD int entry_of(int knot) const { return 2 * xs.bins() + knot - 1; }

  Arguments<Real> r_;
  Real left_by_entry_ = 0, right_by_entry_ = 0;
};

template <class Real>
struct Listed<Real, 8> : std::type_identity<Spline<Real, RationalQuadraticForm<Real>>> {};

}  // namespace haarflow::couplings
