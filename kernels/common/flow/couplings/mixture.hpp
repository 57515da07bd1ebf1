// x -> logit(sum_j pi_j sigma(u_j)), with u_j = a_j x + b_j: the layer that flowpp and naf are made of.
//
// That is A - A', where A = log sum pi sigma(u) and A' = log sum pi sigma(-u). Its log-slope is F - A - A', where
// F = log sum pi a sigma(u) sigma(-u). Each sum is scaled by its largest term, and 1 - CDF is never formed.
#pragma once

#include "kernels/common/flow/couplings/solve.hpp"

namespace haarflow::couplings {

/// How a component's second and third entries give a and b.
enum class MixtureForm {
  kLocations,  ///< u = (x - (r + delta)) / E(r).
  kNeurons,    ///< u = E(r) x + (r + delta).
};

/// It takes 3 K entries from `first` on: the logits of pi, the scales, and the locations or biases.
template <class Real, MixtureForm kForm>
class Mixture {
 public:
  HAARFLOW_HD Mixture(const Arguments<Real>& r, int first) : count_(r.shape.components), first_(first) {
    Real top = -kInfinity;
    for (int j = 0; j < count_; ++j) top = at_least(top, r[first + j]);
    for (int j = 0; j < count_; ++j) {
      // Evenly over [-0.1, 0.1]. Equal components would get equal gradients, and the coupling would stay affine.
      const float delta =
          count_ > 1 ? 0.1F * static_cast<float>(2 * j + 1 - count_) / static_cast<float>(count_ - 1) : 0;
      const Scale<Real> scale(kSign * r[first + count_ + j]);
      const Real place = r[first + 2 * count_ + j] + delta;
      Component& c = components_[j];
      c.logit = r[first + j] - top;
      c.weight = fading(c.logit);
      c.a = scale.value;
      c.a_slope = kSign * scale.grad_rho(1);
      c.b = kLocations ? -place * c.a : place;
      weights_ = weights_ + c.weight;
    }
  }

  /// It keeps the terms for pull().
  HAARFLOW_HD Coupled<Real> forward(Real x) {
    Real top_below = -kInfinity;
    Real top_above = -kInfinity;
    Real top_density = -kInfinity;
    for (int j = 0; j < count_; ++j) {
      const Component& c = components_[j];
      const Real u = c.a * x + c.b;
      top_below = at_least(top_below, c.logit + at_most(u, 0));
      top_above = at_least(top_above, c.logit - at_least(u, 0));
      top_density = at_least(top_density, c.logit - abs(u));
    }
    below_ = above_ = density_ = 0;
    for (int j = 0; j < count_; ++j) {
      Component& c = components_[j];
      const Real u = c.a * x + c.b;
      const Real small = fading(-abs(u));
      const Real large = 1 / (1 + small);  // sigma(|u|).
      c.below = fading(c.logit + at_most(u, 0) - top_below) * large;
      c.above = fading(c.logit - at_least(u, 0) - top_above) * large;
      c.density = fading(c.logit - abs(u) - top_density) * large * large * c.a;
      c.sigma = select(u < 0, small * large, large);
      below_ = below_ + c.below;
      above_ = above_ + c.above;
      density_ = density_ + c.density;
    }
    // Far out, the first difference is exactly 0.
    const Real tops = (top_density - at_most(top_below, top_above)) - at_least(top_below, top_above);
    return {(top_below - top_above) + log(below_ / above_), tops + log(density_ * weights_ / (below_ * above_))};
  }

  /// After forward(x): writes the gradient by its entries, and returns that by x.
  HAARFLOW_HD Real pull(Real x, Real grad_value, const Gradients<Real>& by) const {
    const Real per_below = 1 / below_;
    const Real per_above = 1 / above_;
    const Real per_density = 1 / density_;
    const Real per_weight = 1 / weights_;
    Real grad_x = 0;
    for (int j = 0; j < count_; ++j) {
      const Component& c = components_[j];
      const Real below = c.below * per_below;
      const Real above = c.above * per_above;
      const Real density = c.density * per_density;
      const Real rises = below * (1 - c.sigma);
      const Real falls = above * c.sigma;
      const Real grad_u = grad_value * (rises + falls) + (rises - falls - density * (1 - 2 * c.sigma));
      by.set(first_ + j, grad_value * (below - above) + (below + above - density - c.weight * per_weight));
      by.set(first_ + count_ + j, c.a_slope * (grad_u * (kLocations ? c.a * x + c.b : c.a * x) - density));
      by.set(first_ + 2 * count_ + j, kLocations ? -grad_u * c.a : grad_u);
      grad_x = grad_x + grad_u * c.a;
    }
    return grad_x;
  }

  /// The root lies among those of the components.
  HAARFLOW_HD Real inverse(Real value) {
    Real least = kInfinity;
    Real most = -kInfinity;
    Real mean = 0;
    for (int j = 0; j < count_; ++j) {
      const Real root = (value - components_[j].b) / components_[j].a;
      least = at_most(least, root);
      most = at_least(most, root);
      mean = mean + components_[j].weight / weights_ * root;
    }
    const auto tangent = [&](Real x) {
      const Coupled<Real> coupled = forward(x);
      return Tangent<Real>{coupled.value, exp(coupled.log_slope)};
    };
    return solve(tangent, value, mean, most - least);
  }

 private:
  static constexpr bool kLocations = kForm == MixtureForm::kLocations;
  static constexpr float kSign = kLocations ? -1 : 1;  // 1 / E(r) = E(-r).

  struct Component {
    Real logit, weight;  ///< The largest are 0 and 1.
    Real a, b;
    Real a_slope;                ///< Of log a, by its entry.
    Real below, above, density;  ///< Its terms of A, A' and F.
    Real sigma;
  };

  int count_;
  int first_;
  Real weights_ = 0;
  Real below_ = 0, above_ = 0, density_ = 0;
  Component components_[kMaxComponents];
};

}  // namespace haarflow::couplings
