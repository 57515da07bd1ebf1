// What this process may use of the machine, within its affinity mask, control group and resource limits.
#pragma once

#include <string>

#include "kernels/common/scalar.hpp"

namespace haarflow {

int usable_cores();

/// Bytes that could be allocated and touched now without swapping or being killed.
Index free_host_memory();

std::string processor_name();

}  // namespace haarflow
