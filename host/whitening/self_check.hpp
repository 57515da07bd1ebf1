#pragma once

#include "haarflow/monitor.hpp"
#include "host/core/device.hpp"

namespace haarflow {

/// Keeps a fast kernel from being silently wrong on hardware that it has never met. The first time that a device meets
/// a shape, a few trajectories go through its kernels and through the CPU's plainest ones. If they differ, the device
/// falls back to its own plain kernels, with a warning; if those differ too, it throws RuntimeFailure. Large matrices
/// are stood in for by smaller ones.
void check_kernels(Device::Parts& device, const SweepShape& shape, const Monitor& monitor);

}  // namespace haarflow
