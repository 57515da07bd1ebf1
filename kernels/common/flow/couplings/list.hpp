// Every coupling. The options, both back ends and the tests take them from here.
#pragma once

#include <vector>

#include "kernels/common/flow/couplings/additive.hpp"
#include "kernels/common/flow/couplings/affine.hpp"
#include "kernels/common/flow/couplings/cubic_spline.hpp"
#include "kernels/common/flow/couplings/deep_sigmoidal.hpp"
#include "kernels/common/flow/couplings/flow_plus_plus.hpp"
#include "kernels/common/flow/couplings/linear_spline.hpp"
#include "kernels/common/flow/couplings/monotonic_network.hpp"
#include "kernels/common/flow/couplings/nonlinear_squared.hpp"
#include "kernels/common/flow/couplings/quadratic_spline.hpp"
#include "kernels/common/flow/couplings/rational_quadratic_spline.hpp"
#include "kernels/common/flow/couplings/sum_of_squares.hpp"

namespace haarflow::couplings {

template <int kKind>
concept IsListed = requires { typename Listed<float, kKind>::type; };

/// By kind.
template <int kKind = 0>
std::vector<CouplingTraits> all_traits(std::vector<CouplingTraits> before = {}) {
  if constexpr (IsListed<kKind>) {
    before.push_back(Listed<float, kKind>::type::traits());
    return all_traits<kKind + 1>(before);
  } else {
    return before;
  }
}

/// Calls use(Listed<Real, kind>()).
template <class Real, int kKind = 0, class Use>
HAARFLOW_HD void with_kind(int kind, Use use) {
  if constexpr (IsListed<kKind>) {
    if (kind == kKind) return use(Listed<Real, kKind>());
    with_kind<Real, kKind + 1>(kind, use);
  }
}

}  // namespace haarflow::couplings
