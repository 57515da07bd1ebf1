#pragma once

#include "kernels/common/vi/member.hpp"
#include "kernels/cuda/linalg/projection.cuh"

namespace haarflow::gpu {

/// The Algebra of MemberDescent for a block. The member stays in global memory, so it may have any size; a small one is
/// served by the first-level cache. No result depends on the number of warps.
struct BlockAlgebra {
  int dim;

  template <class Visit>
  __device__ void each(Index count, Visit visit) const {
    for (Index i = threadIdx.x; i < count; i += blockDim.x) visit(i);
    __syncthreads();
  }

  template <class Visit>
  __device__ void each_in_triangle(Visit visit) const {
    each_entry([&](int i, int j) {
      if (j <= i) visit(i, j);
    });
  }

  /// Each warp forms the whole sum.
  template <class Term>
  __device__ double sum(Index count, Term term) const {
    const double total = sum_in_warp(0, static_cast<int>(count), term);
    __syncthreads();
    return total;
  }

  __device__ bool all_finite(const double* values, Index count) const {
    bool bad = false;
    for (Index i = threadIdx.x; i < count; i += blockDim.x) bad |= !is_finite(values[i]);
    return !WholeBlock().any(bad);
  }

  __device__ void multiply_mean(ViMember member) const {
    each(dim,
         [&](Index i) { member.gradient()[i] = dot(member.mean(), 1, member.curvature() + i, dim, 0); });  // B = Bᵀ.
  }

  __device__ void multiply(ViMember member) const {
    const bool is_full = member.method() == ViMethod::kProjected;
    each_entry([&](int i, int j) {
      if (!is_full && j > i) return;
      member.product()[i * dim + j] = dot(member.curvature() + i * dim, 1, member.factor() + j, dim, is_full ? 0 : j);
    });
  }

  /// C = L Q by modified Gram-Schmidt, and then C⁻ᵀ = L⁻ᵀ Q. The rounds work on Qᵀ, with a thread for each of Q's rows.
  __device__ void invert(ViMember member) const {
    double* l = member.triangle();
    double* qt = member.scratch();
    double* y = member.inverse();
    each_entry([&](int i, int j) {
      qt[i * dim + j] = member.factor()[j * dim + i];
      l[i * dim + j] = 0;
    });
    // Row k is final, and stays unscaled, so nothing that a round reads is written in it.
    for (int k = 0; k < dim; ++k) {
      each(dim - k, [&](Index later) {
        const Index j = k + later;
        const double squares = dot(qt + k, dim, qt + k, dim, 0);
        const double overlap = dot(qt + k, dim, qt + j, dim, 0);
        l[j * dim + k] = overlap / std::sqrt(squares);
        const double share = overlap / squares;
        for (int i = 0; i < dim && j > k; ++i) qt[i * dim + j] -= share * qt[i * dim + k];
      });
    }
    each(dim, [&](Index j) {
      for (int i = dim - 1; i >= 0; --i) {
        const double length = l[i * dim + i];
        y[i * dim + j] = (qt[j * dim + i] / length - dot(l + i, dim, y + j, dim, i + 1)) / length;
      }
    });
  }

  /// Whether limit I - Yᵀ Y has a Cholesky factor. Its columns are left unscaled.
  __device__ bool inverse_is_below(ViMember member, double limit) const {
    const double* y = member.inverse();
    double* a = member.scratch();
    each_in_triangle([&](int i, int j) { a[i * dim + j] = (i == j ? limit : 0) - dot(y + i, dim, y + j, dim, 0); });
    for (int k = 0; k < dim; ++k) {
      const double pivot = a[k * dim + k];
      if (!(pivot > 0)) return !WholeBlock().any(true);
      each_in_triangle([&](int i, int j) {
        if (j > k) a[i * dim + j] -= a[i * dim + k] * a[j * dim + k] / pivot;
      });
    }
    return true;
  }

  __device__ Projected project(ViMember member, double floor) const {
    return raise_singular_values(WholeBlock(), member.factor(), dim, dim, floor, member.scratch());
  }

 private:
  template <class Visit>
  __device__ void each_entry(Visit visit) const {
    each(dim * dim, [&](Index at) { visit(static_cast<int>(at) / dim, static_cast<int>(at) % dim); });
  }

  /// By one thread, from entry `first` on.
  __device__ double dot(const double* a, int a_stride, const double* b, int b_stride, int first) const {
    double total = 0;
    for (int k = first; k < dim; ++k) total += a[k * a_stride] * b[k * b_stride];
    return total;
  }
};

}  // namespace haarflow::gpu
