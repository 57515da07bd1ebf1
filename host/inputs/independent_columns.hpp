#pragma once

#include <span>
#include <vector>

#include "kernels/common/scalar.hpp"

namespace haarflow {

/// A column is dependent if others leave no more than this share of its variance unexplained.
inline constexpr double kDependent = 1e-10;

/// The columns, ascending, that a pivoted Cholesky factorisation takes before all the others are dependent on them.
/// `correlation` has shape (dim, dim) and a unit diagonal; only its lower triangle is used.
std::vector<Index> independent_columns(std::span<const double> correlation, Index dim);

}  // namespace haarflow
