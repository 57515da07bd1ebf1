// The eigenvalues of inputs, and Theorem 3.
#pragma once

#include "haarflow/bounds.hpp"
#include "host/core/device.hpp"
#include "host/data/inputs.hpp"

namespace haarflow {

/// (count, dim): the eigenvalues of `count` inputs from `first` on, each with mean 1. Those of a covariance rise, and
/// the small ones keep their relative accuracy however its coordinates are scaled; a given spectrum keeps its order.
/// All `count` matrices are in memory at once.
std::vector<double> input_spectra(Device::Parts& device, const Inputs::Parts& inputs, Index first, Index count = 1);

/// Theorem 3's bound on the mean of S: gamma^layers s.
inline double theorem3_bound(const Bounds& input, Index layers) {
  if (input.s == 0) return 0;
  return input.s * std::exp(static_cast<double>(layers) * std::log1p(-std::exp(input.log_gap)));
}

}  // namespace haarflow
