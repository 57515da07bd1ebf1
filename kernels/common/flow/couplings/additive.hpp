// c(x) = x + r[0].
#pragma once

#include "kernels/common/flow/couplings/element.hpp"

namespace haarflow::couplings {

template <class Real>
class Additive {
 public:
  static constexpr CouplingTraits traits() {
    return {"additive", {}, [](const CouplingShape&) { return 1; }};
  }

  HAARFLOW_HD explicit Additive(const Arguments<Real>& r) : shift_(r[0]) {}

  HAARFLOW_HD Coupled<Real> forward(Real x) const { return {x + shift_, 0}; }

  HAARFLOW_HD Pulled<Real> backward(Real x, Real grad_value, const Gradients<Real>& by) const {
    by.set(0, grad_value);
    return {x + shift_, grad_value};
  }

  HAARFLOW_HD Real inverse(Real value) const { return value - shift_; }

 private:
  Real shift_;
};

template <class Real>
struct Listed<Real, 1> : std::type_identity<Additive<Real>> {};

}  // namespace haarflow::couplings
