#pragma once

#include <vector>

#include "kernels/common/projection.hpp"

namespace haarflow::cpu {

/// raise_singular_values() for a dense matrix on the calling thread, by BLAS and LAPACK where they are faster.
/// `scratch` grows as needed.
Projected project(double* c, Index dim, double floor, std::vector<double>& scratch);

}  // namespace haarflow::cpu
