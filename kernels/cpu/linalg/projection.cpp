#include "kernels/cpu/linalg/projection.hpp"

#include <algorithm>
#include <span>

#include "kernels/api/blas.hpp"

namespace haarflow::cpu {
namespace {

constexpr Index kLargestForJacobi = 12;

Projected project_by_jacobi(double* c, Index dim, double floor, double* scratch) {
  return raise_singular_values(OneThread{}, c, static_cast<int>(dim), static_cast<int>(dim), floor, scratch);
}

/// The test of lowered_diagonal(). It overwrites `gram`.
bool is_surely_above(blas::Matrix<double> a, double floor, blas::Matrix<double> gram) {
  blas::gram(blas::read(a), blas::Op::kPlain, 0, gram);
  for (Index i = 0; i < a.rows; ++i) gram(i, i) = lowered_diagonal(gram(i, i), floor, a.rows);
  return blas::cholesky(gram) == 0 && is_finite(gram(a.rows - 1, a.rows - 1));
}

}  // namespace

Projected project(double* c, Index dim, double floor, std::vector<double>& scratch) {
  const Index size = dim * dim;
  scratch.resize(std::max(std::ssize(scratch), 3 * size + dim));
  if (dim <= kLargestForJacobi) return project_by_jacobi(c, dim, floor, scratch.data());

  double largest = 0;
  bool finite = true;
  for (const double x : std::span(c, size)) {
    largest = std::max(largest, std::abs(x));
    finite &= is_finite(x);
  }
  if (!finite) return Projected::kNotFinite;
  const ProjectionScale scale(largest);
  const auto a = blas::dense(scratch.data(), dim, dim);
  const auto u = blas::dense(a.data + size, dim, dim);
  const auto vt = blas::dense(u.data + size, dim, dim);
  const std::span values(vt.data + size, dim);
  std::transform(c, c + size, a.data, [&](double x) { return scale.up(x); });
  if (is_surely_above(a, scale.up(floor), u)) return Projected::kUnchanged;
  if (!blas::singular_value_decomposition(a, u, values, vt)) return project_by_jacobi(c, dim, floor, scratch.data());

  // C += (floor - sigma_i) u_i v_iᵀ, for the last i.
  Index kept = dim;
  for (; kept > 0 && scale.down(values[kept - 1]) < floor; --kept) {
    const double gap = floor - scale.down(values[kept - 1]);
    for (double& x : std::span(&vt(kept - 1, 0), dim)) x *= gap;
  }
  if (kept == dim) return Projected::kUnchanged;
  blas::gemm(1, blas::read(u.block(0, kept, dim, dim - kept)), blas::Op::kPlain,
             blas::read(vt.block(kept, 0, dim - kept, dim)), blas::Op::kPlain, 1, blas::dense(c, dim, dim));
  return Projected::kRaised;
}

}  // namespace haarflow::cpu
