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
  std::int64_t first = 0;  ///< The index of each layer's first rotation. The result is that slice of a longer call's.
  std::optional<std::int64_t> columns = {};  ///< Only so many orthonormal columns, at a cost of dim columns².
  bool float32 = false;  ///< Round them to single precision. An Array cannot hold that, and a Span says it by its type.
  std::optional<std::int64_t> reflections = {};  ///< For Group::kHouseholder; default dim.

  Fields fields() {
    return {{"dim", &dim, "The dimension D, from 2 to 8192"},
            {"count", &count, "Rotations in each layer"},
            {"layers", &layers, "Write shape (layers, count, D, D) instead of (count, D, D)"},
            {"group", &group, "Any of a sweep's, or special-unitary or symplectic"},
            {"reflections", &reflections, "Of a householder rotation [D]"},
            {"seed", &seed},
            {"first", &first, "The index of the first rotation"},
            {"columns", &columns, "Only so many orthonormal columns [D]"},
            {"float32", &float32, "Write single precision"}};
  }
};

/// The shared rotations that sweep() draws from this seed, of shape (count, dim, dim) or (layers, count, dim, dim).
/// Throws InvalidArgument for a bad option, or if they do not fit in memory.
HAARFLOW_API Array haar(Device& device, const HaarOptions& options, const Monitor& monitor = {});

/// Streams the same rotations into the .npy file `output.out`, and returns their shape.
HAARFLOW_API std::vector<std::int64_t> write_haar(Device& device, const HaarOptions& options,
                                                  const OutputOptions& output, const Monitor& monitor = {});

}  // namespace haarflow
