// Every coupling. The options, both back ends and the tests take them from here.
#pragma once

#include <type_traits>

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

template <template <class> class... Each>
struct List {
  static std::vector<CouplingTraits> traits() { return {Each<float>::traits()...}; }

  /// Calls use(std::type_identity<C>()) for the coupling C at place `kind`.
  template <class Real, class Use>
  HAARFLOW_HD static void with_kind(int kind, Use use) {
    int place = 0;
    ((place++ == kind ? use(std::type_identity<Each<Real>>()) : void()), ...);
  }
};

using All = List<Affine,  // It is first, as a CouplingShape's default.
                 Additive, NonlinearSquared, SumOfSquares, FlowPlusPlus, LinearSpline, QuadraticSpline, CubicSpline,
                 RationalQuadraticSpline, DeepSigmoidal, MonotonicNetwork>;

}  // namespace haarflow::couplings
