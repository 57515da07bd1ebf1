// One dense block without a rotation, whose log-scales are constant and whose shift is linear in the passive half.
#pragma once

#include <span>
#include <vector>

#include "haarflow/study.hpp"
#include "host/core/device.hpp"

namespace haarflow {

/// The trained block as z = A x + c.
struct LinearBlock {
  std::vector<double> matrix;  ///< (dim, dim): A, which is lower triangular with a positive diagonal.
  std::vector<double> offset;
  std::vector<double> losses;
};

/// Throws InvalidArgument for a bad option.
void check_linear(const LinearOptions& options);

/// Trains on samples L e, where `factor` is L, of shape (dim, dim). Throws RuntimeFailure if the loss diverges.
LinearBlock train_linear_block(Device::Parts& device, std::span<const double> factor, Index dim,
                               const LinearOptions& options, const Monitor& monitor);

}  // namespace haarflow
