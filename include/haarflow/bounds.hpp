#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "haarflow/device.hpp"
#include "haarflow/export.hpp"
#include "haarflow/fields.hpp"
#include "haarflow/inputs.hpp"
#include "haarflow/monitor.hpp"
#include "haarflow/output.hpp"

namespace haarflow {

struct BoundsOptions {
  std::optional<std::int64_t> active = {};  ///< The last coordinates, which a coupling changes; default dim / 2.

  Fields fields() { return {{"active", &active, "Coordinates that a coupling changes [D/2]"}}; }
};

/// What Draxler, Schnörr and Köthe (2022) prove of one input. Each bound is on the mean of S after one block, in nats.
struct Bounds {
  double s = 0;          ///< The non-Standardness before the block.
  double unitary = 0;    ///< Theorem 1, for rotations from U(D).
  double var_max = 0;    ///< Theorem 2, for O(D), from the variance and the largest of the eigenvalues.
  double loss_only = 0;  ///< Theorem 2, for O(D), from S alone.
  double gamma = 0;      ///< Theorem 3: the mean of S after L blocks is at most gamma^L s. NaN if s is 0.
  double log_gap = 0;    ///< log(1 - gamma), which keeps its digits where gamma rounds to 1. NaN if s is 0.

  Fields fields() {
    return {{"s", &s},         {"unitary", &unitary}, {"var_max", &var_max}, {"loss_only", &loss_only},
            {"gamma", &gamma}, {"log_gap", &log_gap}};
  }
};

/// One entry for each input. Throws InvalidArgument for a bad option.
HAARFLOW_API std::vector<Bounds> bounds(Device& device, const Inputs& inputs, const BoundsOptions& options = {},
                                        const Monitor& monitor = {});

/// The same, and a row for each input in the CSV file `output.out`.
HAARFLOW_API std::vector<Bounds> write_bounds(Device& device, const Inputs& inputs, const BoundsOptions& options,
                                              const OutputOptions& output, const Monitor& monitor = {});

}  // namespace haarflow
