// The numerical inverse of an increasing function.
#pragma once

#include "kernels/common/flow/couplings/element.hpp"

namespace haarflow::couplings {

/// The x at which f(x).value is y, to a few ulp of the larger of |x| and 1; or NaN if it finds none.
///
/// It takes Newton's steps while they stay inside the bracket and keep halving. Otherwise it bisects; or, until it has
/// seen f on both sides of y, goes `reach` further and doubles that. So `guess` and `reach` change only the time that
/// it takes, and no end of a bracket is taken on trust. A lane that has finished keeps its x while the others go on.
template <class Real, class Function>
HAARFLOW_HD Real solve(Function f, Real y, Real guess, Real reach) {
  constexpr int kMostSteps = 100;
  constexpr float kUlp = 0x1p-23F;
  Real x = guess;
  Real low = -kInfinity;
  Real high = kInfinity;
  Real last_move = kInfinity;
  Real move_before = kInfinity;
  Real root = kNotANumber;
  auto done = !(abs(y) < kInfinity);
  for (int step = 0; step < kMostSteps && !all(done); ++step) {
    const Tangent<Real> tangent = f(x);
    const Real error = tangent.value - y;
    low = select(error < 0, x, low);
    high = select(error > 0, x, high);
    const Real newton = error / tangent.slope;
    const Real tolerance = 2 * kUlp * at_least(abs(x), 1);
    const auto is_near = abs(newton) <= tolerance && tangent.slope < kInfinity;
    const auto is_enclosed = high - low <= tolerance;
    const auto found = abs(error) < kInfinity && (is_near || is_enclosed || abs(error) <= kUlp / 2 * abs(y));
    root = select(found && !done, select(is_near, x - newton, x), root);
    done = done || found || !(abs(error) <= kInfinity);

    reach = at_least(reach, 4 * tolerance);
    const auto is_bracketed = low > -kInfinity && high < kInfinity;
    const auto trusts_newton =
        x - newton > low && x - newton < high && abs(newton) <= at_most(move_before * 0.5F, reach);
    const Real next =
        select(trusts_newton, x - newton, select(is_bracketed, low * 0.5F + high * 0.5F, x - copysign(reach, error)));
    reach = select(trusts_newton || is_bracketed, reach, 2 * reach);
    move_before = last_move;
    last_move = abs(next - x);
    x = select(done, x, next);
  }
  return root;
}

}  // namespace haarflow::couplings
