// The status of one matrix, for both engines.
#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/api/whitening.hpp"
#include "kernels/common/linalg.hpp"

namespace haarflow::cpu {

/// kNonFinite, kNotHermitian or kFactored.
template <class T>
std::int32_t status_of_matrix(const T* a, Index dim, double tolerance) {
  constexpr Index kBlock = 16;  // One side of each pair walks down a column; blocks keep its lines in the cache.
  MatrixFaults faults;
  for (Index top = 0; top < dim; top += kBlock) {
    for (Index j = 0; j < std::min(top + kBlock, dim); ++j) {
      for (Index i = std::max(top, j); i < std::min(top + kBlock, dim); ++i)
        faults.judge_entry(a, dim, i, j, tolerance);
    }
  }
  if (faults.non_finite) return kNonFinite;
  return faults.asymmetric ? kNotHermitian : kFactored;
}

/// Unless the item has already failed, sets its status from the diagonal root(i) of its factor; and its log det A.
template <class T, class Root>
void judge_factor(const CholeskyArgs<T>& args, Index item, const Root& root) {
  std::int32_t status = args.status.data[item];
  LogProduct roots;
  for (Index i = 0; i < args.dim && status == kFactored; ++i) {
    if (!(root(i) > 0)) status = static_cast<std::int32_t>(i + 1);
    roots.multiply(root(i));
  }
  args.status.data[item] = status;
  args.log_det.data[item] = status == kFactored ? 2 * roots.total() : kNaN;
}

}  // namespace haarflow::cpu
