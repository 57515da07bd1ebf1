// Jaini, Selby and Yu's sum of squares: the integral of f = eps + (1 - eps) sum_j p_j(x / B)², for K polynomials.
//
// r holds the shift, and then each polynomial's coefficients from the constant up. To the constant of p_j comes b_j,
// which grows as j + 1, with sum b_j² = 1: that starts at the identity, and keeps the polynomials apart.
#pragma once

#include "kernels/common/flow/couplings/integral.hpp"

namespace haarflow::couplings {

template <class Real>
class SquaredPolynomials {
 public:
  static constexpr float kLeast = kEpsilon;

  static constexpr CouplingTraits traits() {
    const auto outputs = [](const CouplingShape& s) { return 1 + s.components * (s.degree + 1); };
    return {"sos", {.components = 3, .degree = 4, .bound = 4}, outputs, true};
  }

  HAARFLOW_HD explicit SquaredPolynomials(const Arguments<Real>& r)
      : r_(r), count_(r.shape.components), terms_(r.shape.degree + 1) {
    const int sum_of_squares = count_ * (count_ + 1) * (2 * count_ + 1) / 6;
    unit_ = 1 / sqrt(static_cast<float>(sum_of_squares));
    for (int k = 0; k < count_ * terms_; ++k) grad_coefficients_[k] = 0;
  }

  /// So many integrate f exactly.
  HAARFLOW_HD int nodes() const { return terms_; }
  HAARFLOW_HD const Node* rule() const { return GaussLegendre<2, kMaxDegree + 1>::rule(terms_); }

  HAARFLOW_HD Real at(Real t) const {
    Real sum = 0;
    for (int j = 0; j < count_; ++j) {
      const Real p = polynomial(j, t).value;
      sum = sum + p * p;
    }
    return kEpsilon + (1 - kEpsilon) * sum;
  }

  HAARFLOW_HD Real pull(Real t, Real grad_f, const Gradients<Real>& /*by*/) {
    Real grad_t = 0;
    for (int j = 0; j < count_; ++j) {
      const Tangent<Real> p = polynomial(j, t);
      Real grad_term = 2 * (1 - kEpsilon) * grad_f * p.value;
      grad_t = grad_t + grad_term * p.slope;
      for (int k = j * terms_; k < (j + 1) * terms_; ++k) {
        grad_coefficients_[k] = grad_coefficients_[k] + grad_term;
        grad_term = grad_term * t;
      }
    }
    return grad_t;
  }

  HAARFLOW_HD void finish(const Gradients<Real>& by) const {
    for (int k = 0; k < count_ * terms_; ++k) by.set(1 + k, select(abs(r_[1 + k]) > kMost, 0, grad_coefficients_[k]));
  }

 private:
  /// Of an entry's size. A subnet is linear far out, so without it each block would square a far row's distance.
  static constexpr float kMost = 8;

  HAARFLOW_HD Tangent<Real> polynomial(int j, Real t) const {
    Real value = 0;
    Real slope = 0;
    for (int power = terms_ - 1; power >= 0; --power) {
      slope = slope * t + value;
      value = value * t + clip(r_[1 + j * terms_ + power], -kMost, kMost);
    }
    return {value + unit_ * static_cast<float>(j + 1), slope};
  }

  Arguments<Real> r_;
  int count_;
  int terms_;
  float unit_;
  Real grad_coefficients_[kMaxComponents * (kMaxDegree + 1)];
};

template <class Real>
struct Listed<Real, 3> : std::type_identity<Integral<Real, SquaredPolynomials<Real>>> {};

}  // namespace haarflow::couplings
