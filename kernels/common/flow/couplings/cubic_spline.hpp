// Durkan and others' cubic spline. r holds the K widths, and then the K heights.
//
// The slope at a knot is the harmonic mean of the mean slopes on its two sides, with 1 outside. That is below twice
// either, so each cubic rises.
#pragma once

#include "kernels/common/flow/couplings/solve.hpp"
#include "kernels/common/flow/couplings/spline.hpp"

namespace haarflow::couplings {

template <class Real>
class CubicForm {
 public:
  static constexpr CouplingTraits traits() {
    return {"cubic-spline", {.bins = 8, .bound = 4}, [](const CouplingShape& s) { return 2 * s.bins; }, true};
  }

  HAARFLOW_HD explicit CubicForm(const Arguments<Real>& r) : xs(r, 0), ys(r, r.shape.bins) {}

  HAARFLOW_HD Slopes<Real> slopes(Real bin, Real mean) {
    for (int side = 0; side < 3; ++side) {
      const Real number = bin + static_cast<float>(side - 1);
      widths_[side] = pick(0, xs.bins(), number, [&](int j) { return xs.length(j); }, 1);
      means_[side] = pick(0, ys.bins(), number, [&](int j) { return ys.length(j); }, 1) / widths_[side];
    }
    return {mean, 2 * means_[1] * share(0, 1), 2 * means_[1] * share(2, 1)};
  }

  HAARFLOW_HD void pull(Real bin, const BinGradient<Real>& gradient, const Gradients<Real>& by) const {
    const auto through = [&](Real grad_slope, int side, int other) {
      const Real part = share(other, side);
      return 2 * grad_slope * part * part / widths_[side];
    };
    const Real grad_heights[3] = {through(gradient.grad_left, 0, 1),
                                  through(gradient.grad_left, 1, 0) + through(gradient.grad_right, 1, 2),
                                  through(gradient.grad_right, 2, 1)};
    const Real grad_widths[3] = {-grad_heights[0] * means_[0], -grad_heights[1] * means_[1],
                                 -grad_heights[2] * means_[2]};
    const auto around = [&](int j, const Real(&sides)[3]) {
      return only_at(j + 1, bin, sides[0]) + only_at(j, bin, sides[1]) + only_at(j - 1, bin, sides[2]);
    };
    xs.pull([&](int j) { return grad_length_of(j, bin, gradient.grad_x) + around(j, grad_widths); }, by);
    ys.pull([&](int j) { return grad_length_of(j, bin, gradient.grad_y) + around(j, grad_heights); }, by);
  }

  /// In Bernstein's form, whose terms are all positive.
  HAARFLOW_HD static Tangent<Real> curve(Real u, const Slopes<Real>& s) {
    const Real v = 1 - u;
    return {u * (s.left * v * v + (3 * s.mean - s.right) * u * v + s.mean * u * u),
            s.left * v * v + 2 * (3 * s.mean - s.left - s.right) * u * v + s.right * u * u};
  }

  HAARFLOW_HD static CurveGradient<Real> pull_curve(Real u, const Slopes<Real>& s, Real grad_g) {
    const Real v = 1 - u;
    const Real grad_slope = -1 / curve(u, s).slope;
    return {grad_slope * 2 * (s.right * u + (3 * s.mean - s.left - s.right) * (v - u) - s.left * v),
            {u * (grad_g * u * (3 - 2 * u) + grad_slope * 6 * v), v * (grad_g * u * v + grad_slope * (1 - 3 * u)),
             u * (grad_slope * (1 - 3 * v) - grad_g * u * v)}};
  }

  /// Cardano's formula divides by a coefficient that is 0 at the identity. Outside its bin the cubic may turn, so there
  /// it goes on straight.
  HAARFLOW_HD static Real invert_curve(Real eta, const Slopes<Real>& s) {
    const auto tangent = [&](Real u) {
      const Real inner = clip(u, 0, 1);
      const Tangent<Real> g = curve(inner, s);
      return Tangent<Real>{g.value + (u - inner) * g.slope, g.slope};
    };
    return solve(tangent, eta * s.mean, eta, Real(1));
  }

  SoftmaxKnots<Real> xs, ys;

 private:
  HAARFLOW_HD Real share(int side, int other) const { return means_[side] / (means_[side] + means_[other]); }

  /// Of the bin before, the bin at hand, and the bin after.
  Real widths_[3];
  Real means_[3];
};

template <class Real>
struct Listed<Real, 7> : std::type_identity<Spline<Real, CubicForm<Real>>> {};

}  // namespace haarflow::couplings
