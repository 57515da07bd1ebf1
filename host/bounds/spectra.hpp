// The eigenvalues of inputs, whichever way they were given.
#pragma once

#include <vector>

#include "host/core/device.hpp"
#include "host/inputs/parts.hpp"

namespace haarflow {

/// (count, dim): the eigenvalues of `count` inputs from `first` on, each with mean 1. Those of a covariance rise, and
/// the small ones keep their relative accuracy however its coordinates are scaled; a given spectrum keeps its order.
/// All `count` matrices are in memory at once.
std::vector<double> input_spectra(Device::Parts& device, const Inputs::Parts& inputs, Index first, Index count = 1);

}  // namespace haarflow
