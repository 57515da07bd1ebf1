// A block's scale for each channel, g = 0.2 log(1 + exp(gamma / 2)).
#pragma once

#include "kernels/common/scalar.hpp"

namespace haarflow {

/// 2 log(e^5 - 1), at which g is 1.
inline constexpr float kUnitGamma = 9.9864785F;

struct Gain {
  HAARFLOW_HD explicit Gain(float gamma)
      : value(gamma > 40 ? gamma / 10 : std::log1p(std::exp(gamma / 2)) / 5),
        slope(0.1F / (1 + std::exp(-gamma / 2))) {}

  /// The gradient by gamma, from the sum of u times the gradient by g u + o over `count` rows and positions. Each of
  /// those also takes log g off the loss.
  HAARFLOW_HD float grad_gamma(float sum, Index count) const {
    return slope * (sum - static_cast<float>(count) / value);
  }

  float value;
  float slope;  ///< dg / dgamma.
};

}  // namespace haarflow
