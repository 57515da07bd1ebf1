#pragma once

#include "host/core/device.hpp"
#include "host/flow/architecture.hpp"

namespace haarflow {

/// The first time that a card meets a shape of block with a coupling, compares it with the CPU on a few rows: forward,
/// backward and inverse. Throws RuntimeFailure if they differ.
void check_flow_kernels(Device::Parts& device, const Architecture& architecture);

}  // namespace haarflow
