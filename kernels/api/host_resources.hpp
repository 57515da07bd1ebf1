// What this process may use of the machine, within its affinity mask, control group and resource limits.
#pragma once

#include <optional>
#include <string>

#include "kernels/common/scalar.hpp"

namespace haarflow {

int usable_cores();

/// Bytes that could be allocated and touched now without swapping or being killed.
Index free_host_memory();

/// What `ulimit -v` leaves; nothing if there is no such limit.
std::optional<Index> free_address_space();

std::string processor_name();

}  // namespace haarflow
