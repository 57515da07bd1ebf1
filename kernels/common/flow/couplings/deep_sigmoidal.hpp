// Huang and others' neural autoregressive flow in its deep sigmoidal form: two layers of K neurons, each
// x -> logit(sum_j pi_j sigma(a_j x + b_j)), and then an affine map.
#pragma once

#include "kernels/common/flow/couplings/affine.hpp"
#include "kernels/common/flow/couplings/mixture.hpp"

namespace haarflow::couplings {

template <class Real>
class DeepSigmoidal {
 public:
  static constexpr CouplingTraits traits() {
    return {"naf", {.components = 4}, [](const CouplingShape& s) { return 6 * s.components + 2; }, true};
  }

  HAARFLOW_HD explicit DeepSigmoidal(const Arguments<Real>& r)
      : first_(r, 0), second_(r, 3 * r.shape.components), last_(r, 6 * r.shape.components) {}

  HAARFLOW_HD Coupled<Real> forward(Real x) { return then(then(first_.forward(x), second_), last_); }

  HAARFLOW_HD Pulled<Real> backward(Real x, Real grad_value, const Gradients<Real>& by) {
    const Real middle = first_.forward(x).value;
    const Pulled<Real> last = last_.backward(second_.forward(middle).value, grad_value, by);
    return {last.value, first_.pull(x, second_.pull(middle, last.grad_x, by), by)};
  }

  HAARFLOW_HD Real inverse(Real value) { return first_.inverse(second_.inverse(last_.inverse(value))); }

 private:
  Mixture<Real, MixtureForm::kNeurons> first_, second_;
  Affine<Real> last_;
};

template <class Real>
struct Listed<Real, 9> : std::type_identity<DeepSigmoidal<Real>> {};

}  // namespace haarflow::couplings
