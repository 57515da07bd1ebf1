#pragma once

#include "haarflow/monitor.hpp"
#include "host/core/device.hpp"

namespace haarflow {

/// The check_first_use() of a sweep, on a CPU too: a few trajectories of its shape. Large matrices are stood in for by
/// smaller ones.
void check_kernels(Device::Parts& device, const SweepShape& shape, const Monitor& monitor);

}  // namespace haarflow
