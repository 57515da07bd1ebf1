// c(x) = E(r[0]) x + r[1].
#pragma once

#include "kernels/common/flow/couplings/element.hpp"

namespace haarflow::couplings {

template <class Real>
class Affine {
 public:
  static constexpr CouplingTraits traits() {
    return {"affine", {}, [](const CouplingShape&) { return 2; }};
  }

  /// As the last step of another coupling, it takes the entries from `first` on.
  HAARFLOW_HD explicit Affine(const Arguments<Real>& r, int first = 0)
      : scale_(r[first]), shift_(r[first + 1]), first_(first) {}

  HAARFLOW_HD Coupled<Real> forward(Real x) const { return {x * scale_.value + shift_, scale_.logarithm}; }

  HAARFLOW_HD Pulled<Real> backward(Real x, Real grad_value, const Gradients<Real>& by) const {
    const Real grad_x = grad_value * scale_.value;
    by.set(first_, scale_.grad_rho(grad_x * x - 1));
    by.set(first_ + 1, grad_value);
    return {forward(x).value, grad_x};
  }

  HAARFLOW_HD Real inverse(Real value) const { return (value - shift_) * exp_in_range(-scale_.logarithm); }

 private:
  Scale<Real> scale_;
  Real shift_;
  int first_;
};

template <class Real>
struct Listed<Real, 0> : std::type_identity<Affine<Real>> {};

}  // namespace haarflow::couplings
