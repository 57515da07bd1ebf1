// LAPACK's dpstrf always takes the largest pivot, so which of a, b and a + b it leaves out is an accident of the data.
// Threshold pivoting takes the earliest pivot that is large enough, and still bounds the growth of each step.
#include "host/inputs/independent_columns.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/api/blas.hpp"

namespace haarflow {
namespace {

/// A pivot is large enough with this share of the largest.
constexpr double kFreeChoice = 1e-3;

}  // namespace

std::vector<Index> independent_columns(std::span<const double> correlation, Index dim) {
  const blas::Matrix<const double> c = blas::dense(correlation.data(), dim, dim);
  std::vector<double> factor(dim * dim);
  const blas::Matrix<double> l = blas::dense(factor.data(), dim, dim);  // Its column k belongs to the k-th pivot.
  std::vector<double> unexplained(dim, 1.0);
  std::vector<Index> kept;
  for (Index k = 0; k < dim; ++k) {
    const double least = std::max(kDependent, kFreeChoice * std::ranges::max(unexplained));
    const Index pivot =
        std::ranges::find_if(unexplained, [&](double share) { return share > least; }) - unexplained.begin();
    if (pivot == dim) break;
    kept.push_back(pivot);
    const double length = std::sqrt(unexplained[pivot]);
    unexplained[pivot] = 0;
    for (Index i = 0; i < dim; ++i) {
      if (unexplained[i] <= kDependent) continue;
      const double explained = std::transform_reduce(&l(i, 0), &l(i, k), &l(pivot, 0), 0.0);
      l(i, k) = (c(std::max(i, pivot), std::min(i, pivot)) - explained) / length;
      unexplained[i] -= abs2(l(i, k));
    }
  }
  std::ranges::sort(kept);
  return kept;
}

}  // namespace haarflow
