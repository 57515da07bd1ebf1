// Wehenkel and Louppe's unconstrained monotonic neural network: the integral of f = E(phi(x / B, e)).
//
// r holds the shift, and then the embedding e of M numbers. phi(t, e) = v . tanh(w t + W e + b) + v0 is shared by the
// block's elements; v and v0 start at 0, which gives the identity.
#pragma once

#include "kernels/common/flow/couplings/integral.hpp"

namespace haarflow::couplings {

template <class Real>
class TanhNetwork {
 public:
  static constexpr float kLeast = 0.135F;  // Just under e^-2.

  static constexpr CouplingTraits traits() {
    const auto tensors = [](const CouplingShape& s) {
      return std::vector<SharedTensor>{{"input_weight", kUnits, 0, 3},
                                       {"hidden_bias", kUnits, 0, 1},
                                       {"output_weight", kUnits, 0, 0},
                                       {"output_bias", 1, 0, 0},
                                       {"embedding_weight", kUnits, s.components, 1 / std::sqrt(1.0F * s.components)}};
    };
    return {
        "umnn", {.components = 8, .bound = 4}, [](const CouplingShape& s) { return 1 + s.components; }, true, tensors};
  }

  HAARFLOW_HD explicit TanhNetwork(const Arguments<Real>& r) : r_(r), width_(r.shape.components) {
    for (int h = 0; h < kUnits; ++h) {
      biases_[h] = r.shared[kHiddenBiases + h];
      for (int m = 0; m < width_; ++m) biases_[h] = biases_[h] + r.shared[embedding_weight(h, m)] * r[1 + m];
      grad_biases_[h] = 0;
    }
  }

  HAARFLOW_HD static int nodes() { return kNodes; }
  HAARFLOW_HD static const Node* rule() { return GaussLegendre<kNodes, kNodes>::rule(kNodes); }

  HAARFLOW_HD Real at(Real t) {
    Real phi = r_.shared[kOutputBias];
    for (int h = 0; h < kUnits; ++h) {
      units_[h] = tanh(r_.shared[kInputWeights + h] * t + biases_[h]);
      phi = phi + r_.shared[kOutputWeights + h] * units_[h];
    }
    const Scale<Real> f(phi);
    grad_phi_ = f.grad_rho(f.value);
    return f.value;
  }

  HAARFLOW_HD Real pull(Real t, Real grad_f, const Gradients<Real>& by) {
    const Real grad_phi = grad_f * grad_phi_;
    Real grad_t = 0;
    by.add_shared(kOutputBias, grad_phi);
    for (int h = 0; h < kUnits; ++h) {
      const Real grad_sum = grad_phi * r_.shared[kOutputWeights + h] * (1 - units_[h] * units_[h]);
      by.add_shared(kOutputWeights + h, grad_phi * units_[h]);
      by.add_shared(kInputWeights + h, grad_sum * t);
      grad_biases_[h] = grad_biases_[h] + grad_sum;
      grad_t = grad_t + grad_sum * r_.shared[kInputWeights + h];
    }
    return grad_t;
  }

  HAARFLOW_HD void finish(const Gradients<Real>& by) const {
    for (int h = 0; h < kUnits; ++h) by.add_shared(kHiddenBiases + h, grad_biases_[h]);
    for (int m = 0; m < width_; ++m) {
      Real grad_entry = 0;
      for (int h = 0; h < kUnits; ++h) {
        by.add_shared(embedding_weight(h, m), grad_biases_[h] * r_[1 + m]);
        grad_entry = grad_entry + grad_biases_[h] * r_.shared[embedding_weight(h, m)];
      }
      by.set(1 + m, grad_entry);
    }
  }

 private:
  static constexpr int kNodes = 32;
  static constexpr int kUnits = 8;
  /// Among the shared parameters.
  static constexpr int kInputWeights = 0;
  static constexpr int kHiddenBiases = kUnits;
  static constexpr int kOutputWeights = 2 * kUnits;
  static constexpr int kOutputBias = 3 * kUnits;
  static_assert(kOutputBias + 1 + kUnits * kMaxComponents <= kMaxShared);

  HAARFLOW_HD int embedding_weight(int h, int m) const { return kOutputBias + 1 + h * width_ + m; }

  Arguments<Real> r_;
  int width_;
  Real grad_phi_ = 0;    ///< Of f, at the last t.
  Real units_[kUnits];   ///< At the last t.
  Real biases_[kUnits];  ///< W e + b.
  Real grad_biases_[kUnits];
};

template <class Real>
struct Listed<Real, 10> : std::type_identity<Integral<Real, TanhNetwork<Real>>> {};

}  // namespace haarflow::couplings
