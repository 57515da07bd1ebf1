#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "kernels/api/backend.hpp"

namespace haarflow {

template <class T>
struct CholeskyResult {
  std::vector<T> factors;            ///< (N, dim, dim), lower triangular; unspecified for a failed item.
  std::vector<double> log_det;       ///< NaN for a failed item.
  std::vector<std::int32_t> status;  ///< kFactored, kNonFinite, or the failing pivot from 1.
};

/// Factors host matrices of shape (N, dim, dim) from their lower triangles, `chunk` at a time (0: as many as suit).
template <class T>
CholeskyResult<T> cholesky(Backend& backend, std::span<const T> matrices, Index dim, Index chunk = 0);

}  // namespace haarflow
