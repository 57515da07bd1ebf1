// The affine coupling of one element: c(x) = x exp(s) + r[1], with the soft clamp s = 2 tanh r[0].
#pragma once

#include "kernels/common/flow/math.hpp"

namespace haarflow {

struct Coupled {
  float value;
  float log_slope;
};

/// `r` is the subnet's outputs for the element, times kRawScale.
struct Affine {
  static constexpr int kOutputs = 2;

  HAARFLOW_HD static Coupled forward(float x, const float* r) {
    const float s = 2 * math::tanh(r[0]);
    return {x * math::exp(s) + r[1], s};
  }

  /// Takes the gradient by c(x), and -1 by the log-slope. Writes the gradient by r, and returns that by x.
  HAARFLOW_HD static float backward(float x, const float* r, float by_value, float* by_r) {
    const float s = 2 * math::tanh(r[0]);
    const float by_x = by_value * math::exp(s);
    by_r[0] = (by_x * x - 1) * (2 - s * s / 2);
    by_r[1] = by_value;
    return by_x;
  }

  HAARFLOW_HD static float inverse(float value, const float* r) {
    return (value - r[1]) * math::exp(-2 * math::tanh(r[0]));
  }
};

}  // namespace haarflow
