#pragma once

#include "host/core/device.hpp"

namespace haarflow {

/// The first time that a card meets a kind of model, compares a few steps of each method on a small regression with the
/// CPU's. Throws RuntimeFailure if they differ.
void check_vi_kernels(Device::Parts& device, bool logistic);

}  // namespace haarflow
