// The three descents of Domke (2020), for both compilers.
#pragma once

#include <cmath>

#include "kernels/common/proximal.hpp"
#include "kernels/common/vi/member.hpp"

namespace haarflow {

/// Works on one member. An Algebra is a thread or a block, all of which makes each call. Each of its functions ends
/// with a barrier:
///
///   each(count, visit)           calls visit(i)
///   each_in_triangle(visit)      calls visit(i, j) for j <= i
///   sum(count, term)             the sum of term(i), in a fixed order
///   all_finite(values, count)
///   multiply_mean(member)        gradient = curvature mean
///   multiply(member)             product = curvature factor; the lower triangle will do unless it is projected
///   invert(member)               writes the triangle and the inverse
///   inverse_is_below(member, x)  whether the inverse's squared 2-norm is below x; false for NaN
///   project(member, floor)       raise_singular_values() of the factor
///
/// The last three may overwrite the scratch.
template <class Algebra>
class MemberDescent {
 public:
  HAARFLOW_HD MemberDescent(Algebra algebra, const ViModel& model, ViMember member)
      : algebra_(algebra), model_(model), member_(member), dim_(model.dim) {}

  /// Comes before the first move, and after each.
  HAARFLOW_HD void settle() const {
    if (!algebra_.all_finite(member_.mean(), dim_ + dim_ * dim_)) {
      algebra_.each(1, [&](Index) { member_.fail(); });
    } else if (member_.method() == ViMethod::kProjected) {
      // A linear model's optimum lies on the edge of the set. The slack keeps rounding from asking for an SVD at each
      // step there.
      constexpr double kSlack = 1e-12;
      algebra_.invert(member_);
      if (algebra_.inverse_is_below(member_, model_.smoothness * (1 + kSlack))) return;
      if (algebra_.project(member_, 1 / std::sqrt(model_.smoothness)) == Projected::kRaised) algebra_.invert(member_);
    }
  }

  /// A step, but for its projection. `sums` are those at the present point; none for a linear model.
  HAARFLOW_HD void move(RowSums sums) const {
    differentiate(sums);
    const ViMethod method = member_.method();
    const double gamma = step_size(method, model_.smoothness);
    double* c = member_.factor();
    const double* bc = member_.product();
    if (method == ViMethod::kProjected) {
      const double* inverse = member_.inverse();
      algebra_.each(dim_ * dim_, [&](Index at) { c[at] -= gamma * (bc[at] - inverse[at]); });
    } else {
      algebra_.each_in_triangle([&](Index i, Index j) {
        const Index at = i * dim_ + j;
        c[at] -= gamma * (i == j && method == ViMethod::kNaive ? bc[at] - 1 / c[at] : bc[at]);
      });
    }
    algebra_.each(dim_, [&](Index i) {
      member_.mean()[i] -= gamma * member_.gradient()[i];
      if (method == ViMethod::kProximal) c[i * dim_ + i] = proximal_diagonal(c[i * dim_ + i], gamma);
    });
  }

  /// Writes l, g and B, and returns F = l - log |det C| - (d / 2) (1 + log 2 pi).
  HAARFLOW_HD double evaluate(RowSums sums) const {
    constexpr double kNormalEntropy = 1.4189385332046727418;
    differentiate(sums);
    const double* m = member_.mean();
    const double* c = member_.factor();
    double energy = 0;
    if (model_.precision != nullptr) {
      // m' B m / 2 - m' Xᵀ y + tr(Cᵀ B C) / 2.
      energy = algebra_.sum(dim_, [&](Index i) {
        double twice = m[i] * (member_.gradient()[i] - model_.target[i]);
        const Index end = member_.method() == ViMethod::kProjected ? dim_ : i + 1;
        for (Index j = 0; j < end; ++j) twice += c[i * dim_ + j] * member_.product()[i * dim_ + j];
        return twice / 2;
      });
    } else {
      energy = algebra_.sum(dim_, [&](Index i) {
        double twice = abs2(m[i]);
        for (Index j = 0; j < dim_; ++j) twice += abs2(c[i * dim_ + j]);
        return twice / 2;
      });
      energy += total(sums, RowSums::size(dim_) - 1);
    }
    energy += model_.constant;
    algebra_.each(1, [&](Index) { member_.energy() = energy; });
    const double* l = member_.triangle();
    return energy - algebra_.sum(dim_, [&](Index i) { return std::log(std::fabs(l[i * dim_ + i])) + kNormalEntropy; });
  }

 private:
  HAARFLOW_HD double total(RowSums sums, Index at) const {
    double sum = sums.values[at];
    for (Index part = 1; part < sums.parts; ++part) sum += sums.values[part * RowSums::size(dim_) + at];
    return sum;
  }

  /// Writes g, B and B C.
  HAARFLOW_HD void differentiate(RowSums sums) const {
    const double* m = member_.mean();
    double* g = member_.gradient();
    double* b = member_.curvature();
    if (const double* precision = model_.precision; precision != nullptr) {
      algebra_.each(dim_ * dim_, [&](Index at) { b[at] = precision[at]; });
      algebra_.multiply_mean(member_);
      algebra_.each(dim_, [&](Index i) { g[i] -= model_.target[i]; });
    } else {
      algebra_.each_in_triangle([&](Index k, Index j) {
        b[j * dim_ + k] = b[k * dim_ + j] = total(sums, (1 + j) * dim_ + k) + (j == k ? 1 : 0);
      });
      algebra_.each(dim_, [&](Index i) { g[i] = m[i] + total(sums, i); });
    }
    algebra_.multiply(member_);
  }

  Algebra algebra_;
  ViModel model_;
  ViMember member_;
  Index dim_;
};

}  // namespace haarflow
