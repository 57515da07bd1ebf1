#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "kernels/api/blas.hpp"
#include "kernels/common/vi/member.hpp"
#include "kernels/cpu/linalg/projection.hpp"
#include "kernels/cpu/vi/rows.hpp"

namespace haarflow::cpu {

/// The Algebra of MemberDescent on one thread, by BLAS and LAPACK. `work` is that thread's, and grows as needed.
struct ThreadAlgebra {
  Index dim;
  std::vector<double>& work;
  const RowKernels* small;  ///< Null if BLAS is the faster.

  template <class Visit>
  void each(Index count, Visit visit) const {
    for (Index i = 0; i < count; ++i) visit(i);
  }

  template <class Visit>
  void each_in_triangle(Visit visit) const {
    for (Index i = 0; i < dim; ++i) {
      for (Index j = 0; j < i; ++j) visit(i, j);
      visit(i, i);
    }
  }

  template <class Term>
  double sum(Index count, Term term) const {
    double total = 0;
    for (Index i = 0; i < count; ++i) total += term(i);
    return total;
  }

  bool all_finite(const double* values, Index count) const {
    // A finite sum of squares settles it, at the speed of a dot product.
    return is_finite(OneThread().dot(values, values, static_cast<int>(count))) ||
           std::all_of(values, values + count, [](double x) { return is_finite(x); });
  }

  void multiply_mean(ViMember member) const {
    for (Index i = 0; i < dim; ++i) {
      member.gradient()[i] = OneThread().dot(member.curvature() + i * dim, member.mean(), static_cast<int>(dim));
    }
  }

  void multiply(ViMember member) const {
    if (small == nullptr) return product(member.curvature(), blas::Op::kPlain, member.factor(), member.product());
    const bool triangular = member.method() != ViMethod::kProjected;
    small->multiply(dim, member.curvature(), member.factor(), triangular, member.product());
  }

  /// C = L Q, so C⁻ᵀ = L⁻ᵀ (L⁻¹ C). No product squares the condition number.
  void invert(ViMember member) const {
    const auto l = square(member.triangle());
    const auto inverse = square(member.scratch());
    double* q = member.scratch() + dim * dim;
    std::copy_n(member.factor(), dim * dim, l.data);
    blas::lq(l, std::span(q, dim), work);
    for (Index i = 0; i < dim; ++i) std::fill(&l(i, i) + 1, &l(i, 0) + dim, 0);
    std::copy_n(l.data, dim * dim, inverse.data);
    if (!blas::invert_triangle(inverse)) std::fill_n(inverse.data, dim * dim, kNaN);
    product(inverse.data, blas::Op::kPlain, member.factor(), q);
    product(inverse.data, blas::Op::kAdjoint, q, member.inverse());
  }

  bool inverse_is_below(ViMember member, double limit) const {
    const auto workspace = square(member.scratch());
    blas::gram(blas::read(square(member.inverse())), blas::Op::kPlain, 0, workspace);
    each_in_triangle([&](Index i, Index j) { workspace(i, j) = (i == j ? limit : 0) - workspace(i, j); });
    return blas::cholesky(workspace) == 0 && is_finite(workspace(dim - 1, dim - 1));
  }

  Projected project(ViMember member, double floor) const { return cpu::project(member.factor(), dim, floor, work); }

 private:
  blas::Matrix<double> square(double* values) const { return blas::dense(values, dim, dim); }

  void product(double* a, blas::Op op, double* b, double* out) const {
    blas::gemm(1, blas::read(square(a)), op, blas::read(square(b)), blas::Op::kPlain, 0, square(out));
  }
};

}  // namespace haarflow::cpu
