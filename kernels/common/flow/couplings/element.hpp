// What a coupling is given for one element, and what it returns. A coupling is a class template with these members:
//
//   static constexpr CouplingTraits traits();
//   explicit Name(const Arguments<Real>& r);
//   Coupled<Real> forward(Real x);
//   Pulled<Real> backward(Real x, Real grad_value, const Gradients<Real>& by);
//   Real inverse(Real value);  // NaN if it finds none.
//
// backward() takes the gradient by c(x), and -1 by log c'(x). It writes the gradient by each entry of r.
#pragma once

#include <type_traits>
#include <vector>

#include "kernels/common/flow/block_shape.hpp"
#include "kernels/common/flow/math.hpp"

namespace haarflow::couplings {

using math::abs, math::all, math::copysign, math::exp, math::exp_in_range, math::log, math::select, math::sqrt,
    math::tanh;
using math::at_least, math::at_most, math::clip, math::kInfinity, math::kNotANumber;

/// Parameters that all elements of a block share.
struct SharedTensor {
  const char* name;  ///< Checkpoints depend on it.
  int rows;
  int columns;      ///< 0 for a vector.
  float deviation;  ///< Of the normal distribution that it starts from.
};

/// What the host must know of a coupling.
struct CouplingTraits {
  const char* name;
  CouplingShape defaults;  ///< Of the sizes that it uses.
  int (*outputs)(const CouplingShape&);
  bool inverts_numerically = false;
  std::vector<SharedTensor> (*tensors)(const CouplingShape&) = nullptr;  ///< In the order of the parameters.
  int least_bins = 2;
};

/// A coupling's file gives this its class as `type`, for the next free kind. The kinds count from 0 without a gap, and
/// give the order in which the couplings are shown.
template <class Real, int kKind>
struct Listed {};

template <class Real>
struct Arguments {
  /// Entry k of r: the subnet's output, times kRawScale.
  HAARFLOW_HD Real operator[](int k) const {
    if constexpr (std::is_same_v<Real, float>) {
      return kRawScale * raw[k * stride];
    } else {
      return kRawScale * Real::read(raw + k * stride);
    }
  }

  CouplingShape shape;
  const float* shared;
  const float* raw;
  Index stride;
};

template <class Real>
struct Gradients {
  HAARFLOW_HD void set(int k, Real grad_entry) const {
    if constexpr (std::is_same_v<Real, float>) {
      grad_raw[k * stride] = kRawScale * grad_entry;
    } else {
      (kRawScale * grad_entry).write(grad_raw + k * stride);
    }
  }

  HAARFLOW_HD void add_shared(int k, Real term) const { grad_shared[k] = grad_shared[k] + term; }

  Real* grad_shared;
  float* grad_raw;
  Index stride;
};

template <class Real>
struct Coupled {
  Real value;
  Real log_slope;
};

template <class Real>
struct Pulled {
  Real value;
  Real grad_x;
};

template <class Real>
struct Tangent {
  Real value;
  Real slope;
};

/// One map after another.
template <class Real, class Map>
HAARFLOW_HD Coupled<Real> then(const Coupled<Real>& before, Map& map) {
  const Coupled<Real> after = map.forward(before.value);
  return {after.value, before.log_slope + after.log_slope};
}

/// The least slope of sos and at a knot, and the least share of a bin.
inline constexpr float kEpsilon = 1e-3F;

/// e^x for an x up to 0, as a term beside others near 1. It stops where it no longer counts, far above the denormals.
template <class Real>
HAARFLOW_HD Real fading(Real x) {
  return exp_in_range(clip(x, -40, 0));  // A fused multiply and subtract can leave a huge x - x above 0.
}

/// E(rho) = exp(2 tanh rho), which is 1 at 0 and can neither vanish nor overflow.
template <class Real>
struct Scale {
  HAARFLOW_HD explicit Scale(Real rho) : logarithm(2 * tanh(rho)), value(exp_in_range(logarithm)) {}

  HAARFLOW_HD Real grad_rho(Real grad_logarithm) const { return grad_logarithm * (2 - logarithm * logarithm * 0.5F); }

  Real logarithm;
  Real value;
};

/// pos(rho) = eps + (1 - eps) softplus(rho + log(e - 1)), which is 1 at 0.
template <class Real>
struct Positive {
  HAARFLOW_HD explicit Positive(Real rho) {
    const Real t = rho + 0.54132485F;
    const Real small = fading(-abs(t));
    const Real sum = 1 + small;
    const Real share = 1 / sum;
    // The last term is what rounding took from `sum`.
    value = kEpsilon + (1 - kEpsilon) * (at_least(t, 0) + (log(sum) + (small - (sum - 1)) * share));
    slope = (1 - kEpsilon) * select(t < 0, small * share, share);
  }

  Real value;
  Real slope;
};

}  // namespace haarflow::couplings
