// What is lost when an input is centred and divided by its mean eigenvalue.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "kernels/common/scalar.hpp"

namespace haarflow {

/// Coordinate j of the input is x_j / (divisor * units[j]), plus any noise, where x is a sample in the file's numbers.
struct AsGiven {
  std::optional<Index> samples = {};    ///< The rows in use. A spectrum or a covariance has none.
  double divisor = 1;                   ///< 255 for images of bytes.
  std::vector<double> mean = {};        ///< (dim), of x / divisor.
  std::vector<double> units = {};       ///< (dim): what --standardize divided by, or 1.
  std::vector<double> deviations = {};  ///< (dim): the input's standard deviations, noise included.
  double s_diagonal = 0;                ///< 1/2 sum(variance - 1 - log variance); infinite if it overflows.
  double noise = 0;
};

/// A spectrum, or the diagonal of a covariance, with mean 0 and units of 1. `variances` are positive and finite.
AsGiven given_variances(std::span<const double> variances);

/// The same from standard deviations, whose squares may overflow or underflow.
AsGiven given_deviations(std::vector<double> deviations);

}  // namespace haarflow
