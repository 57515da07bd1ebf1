// The nodes of the two rules in expectations-inl.hpp.
#pragma once

#include <cmath>
#include <numbers>

#include "kernels/common/scalar.hpp"

namespace haarflow {

/// Both rules are even in u, so only u >= 0 is kept.
struct Quadrature {
  static constexpr int kNarrowNodes = 24;  ///< u = k kNarrowStep.
  static constexpr int kWideNodes = 14;    ///< u = (k + 1/2) kWideStep.
  static constexpr double kNarrowStep = 0.4;
  static constexpr double kWideStep = 0.6;

  double narrow[kNarrowNodes];  ///< The step times the normal density; half of that at u = 0.
  double wide[kWideNodes];      ///< The step times exp(-u² / 2).
};

inline Quadrature make_quadrature() {
  const auto weight = [](long double step, long double node) {
    return step * std::exp(-node * node * step * step / 2);
  };
  const long double root = std::sqrt(2 * std::numbers::pi_v<long double>);
  Quadrature rule{};
  for (int k = 0; k < Quadrature::kNarrowNodes; ++k) {
    rule.narrow[k] = static_cast<double>(weight(Quadrature::kNarrowStep, k) / (k == 0 ? 2 * root : root));
  }
  for (int k = 0; k < Quadrature::kWideNodes; ++k) {
    rule.wide[k] = static_cast<double>(weight(Quadrature::kWideStep, k + 0.5L));
  }
  return rule;
}

}  // namespace haarflow
