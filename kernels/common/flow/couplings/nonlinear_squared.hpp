// Ziegler and Rush's nonlinear squared coupling: c(x) = a x + b + q / (1 + u²), with u = d x + h.
//
// a = E(r[0]), b = r[1], d = E(r[3]), h = r[4], and q = k a / d with k = kDepth tanh r[2].
#pragma once

#include "kernels/common/flow/couplings/solve.hpp"

namespace haarflow::couplings {

template <class Real>
class NonlinearSquared {
 public:
  static constexpr CouplingTraits traits() {
    return {"nlsq", {}, [](const CouplingShape&) { return 5; }, true};
  }

  HAARFLOW_HD explicit NonlinearSquared(const Arguments<Real>& r)
      : a_(r[0]), d_(r[3]), b_(r[1]), h_(r[4]), k_(kDepth * tanh(r[2])), q_(k_ * a_.value / d_.value) {}

  HAARFLOW_HD Coupled<Real> forward(Real x) const {
    const Bump p = at(x);
    return {p.value, a_.logarithm + log(p.bend)};
  }

  HAARFLOW_HD Pulled<Real> backward(Real x, Real grad_value, const Gradients<Real>& by) const {
    const Bump p = at(x);
    const Real grad_u = 2 * p.w * p.w * (k_ * (4 * p.w - 3) / p.bend - grad_value * q_ * p.u);
    const Real grad_k = p.w * (grad_value * a_.value / d_.value + 2 * p.u * p.w / p.bend);
    by.set(0, a_.grad_rho(grad_value * (a_.value * x + q_ * p.w) - 1));
    by.set(1, grad_value);
    by.set(2, grad_k * (kDepth - k_ * k_ * (1 / kDepth)));
    by.set(3, d_.grad_rho(grad_u * d_.value * x - grad_value * q_ * p.w));
    by.set(4, grad_u);
    return {p.value, grad_value * a_.value + grad_u * d_.value};
  }

  /// The root lies between (y - b) / a and (y - b - q) / a. The closed form of the cubic cancels badly.
  HAARFLOW_HD Real inverse(Real value) const {
    const auto tangent = [&](Real x) {
      const Bump p = at(x);
      return Tangent<Real>{p.value, a_.value * p.bend};
    };
    return solve(tangent, value, (value - b_ - q_ * 0.5F) / a_.value, abs(q_) / a_.value);
  }

 private:
  /// 0.95 of 8 sqrt(3) / 9, at which the least slope would be 0.
  static constexpr float kDepth = 0.95F * 1.5396007F;

  struct Bump {
    Real u;
    Real w;     ///< 1 / (1 + u²).
    Real bend;  ///< c' / a, at least 0.05.
    Real value;
  };

  HAARFLOW_HD Bump at(Real x) const {
    const Real u = d_.value * x + h_;
    const Real w = 1 / (1 + u * u);
    return {u, w, 1 - 2 * k_ * (u * w * w), a_.value * x + b_ + q_ * w};
  }

  Scale<Real> a_, d_;
  Real b_, h_, k_, q_;
};

template <class Real>
struct Listed<Real, 2> : std::type_identity<NonlinearSquared<Real>> {};

}  // namespace haarflow::couplings
