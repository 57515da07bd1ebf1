// What this process may use of the machine, within its affinity mask, control group and resource limits.
#pragma once

#include <filesystem>
#include <limits>
#include <optional>
#include <string>

#include "kernels/common/scalar.hpp"

namespace haarflow {

/// What the control groups of this process leave it, in version 1 or 2.
struct ControlGroupLimits {
  Index cores = std::numeric_limits<Index>::max();
  Index free_bytes = std::numeric_limits<Index>::max();
};

/// `root` holds proc/ and sys/.
ControlGroupLimits control_group_limits(const std::filesystem::path& root = "/");

/// Whether a driver offers this process a card, as far as can be told without CUDA.
bool has_nvidia_card();

int usable_cores();

/// Bytes that could be allocated and touched now without swapping or being killed.
Index free_host_memory();

/// What `ulimit -v` leaves; nothing if there is no such limit.
std::optional<Index> free_address_space();

std::string processor_name();

}  // namespace haarflow
