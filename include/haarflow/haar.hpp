#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "haarflow/device.hpp"
#include "haarflow/export.hpp"
#include "haarflow/fields.hpp"
#include "haarflow/group.hpp"
#include "haarflow/monitor.hpp"
#include "haarflow/output.hpp"

namespace haarflow {

struct HaarOptions {
  std::int64_t dim = 48;
  std::int64_t count = 1;                   ///< Rotations in each layer.
  std::optional<std::int64_t> layers = {};  ///< Without it: the first layer's rotations, and no axis for the layer.
  Group group = Group::kOrthogonal;
  std::uint64_t seed = 0;

  Fields fields() {
    return {{"dim", &dim, "The dimension D, from 2 to 8192"},
            {"count", &count, "Rotations in each layer"},
            {"layers", &layers, "Write shape (layers, count, D, D) instead of (count, D, D)"},
            {"group", &group, "orthogonal, unitary, special-orthogonal or permutation"},
            {"seed", &seed}};
  }
};

/// The shared rotations that sweep() draws from this seed, of shape (count, dim, dim) or (layers, count, dim, dim).
/// Throws InvalidArgument for a bad option, or if they do not fit in memory.
HAARFLOW_API Array haar(Device& device, const HaarOptions& options, const Monitor& monitor = {});

/// Streams the same rotations into the .npy file `output.out`, and returns their shape.
HAARFLOW_API std::vector<std::int64_t> write_haar(Device& device, const HaarOptions& options,
                                                  const OutputOptions& output, const Monitor& monitor = {});

}  // namespace haarflow
