// The status and the determinant of one Cholesky factor, for both engines.
#pragma once

#include <cmath>
#include <cstdint>

#include "kernels/api/whitening.hpp"

namespace haarflow::cpu {

/// The logarithm of a product of square roots of doubles, with a single call of log() unless that nears overflow.
struct LogProduct {
  double flushed = 0;
  double product = 1;

  void multiply(double root) {
    constexpr double kRange = 1e140;  // A root lies between 2e-162 and 2e154.
    product *= root;
    if (product < kRange && product > 1 / kRange) return;
    flushed = total();
    product = 1;
  }
  double total() const { return flushed + std::log(product); }
};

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
