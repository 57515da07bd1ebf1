// Ho and others' Flow++: the logit of a mixture of K logistic distribution functions, and then an affine map.
#pragma once

#include "kernels/common/flow/couplings/affine.hpp"
#include "kernels/common/flow/couplings/mixture.hpp"

namespace haarflow::couplings {

template <class Real>
class FlowPlusPlus {
 public:
  static constexpr CouplingTraits traits() {
    return {"flowpp", {.components = 4}, [](const CouplingShape& s) { return 3 * s.components + 2; }, true};
  }

  HAARFLOW_HD explicit FlowPlusPlus(const Arguments<Real>& r) : mixture_(r, 0), last_(r, 3 * r.shape.components) {}

  HAARFLOW_HD Coupled<Real> forward(Real x) { return then(mixture_.forward(x), last_); }

  HAARFLOW_HD Pulled<Real> backward(Real x, Real grad_value, const Gradients<Real>& by) {
    const Pulled<Real> last = last_.backward(mixture_.forward(x).value, grad_value, by);
    return {last.value, mixture_.pull(x, last.grad_x, by)};
  }

  HAARFLOW_HD Real inverse(Real value) { return mixture_.inverse(last_.inverse(value)); }

 private:
  Mixture<Real, MixtureForm::kLocations> mixture_;
  Affine<Real> last_;
};

template <class Real>
struct Listed<Real, 4> : std::type_identity<FlowPlusPlus<Real>> {};

}  // namespace haarflow::couplings
