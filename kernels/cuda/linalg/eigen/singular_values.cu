// The eigenvalues of an ill-conditioned L L* as the squared singular values of L, which lose only the square root as
// many digits: Householder's reduction to bidiagonal form, then bisection.
#include "kernels/common/bounds.hpp"
#include "kernels/cuda/linalg/eigen/workspace.cuh"

namespace haarflow::gpu {
namespace {

/// Reflects the lines after `line` so that this one ends at its entry `begin`, and returns that entry's squared size.
/// Lines are rows or columns: they lie `across` apart, and their entries `along`. It ends with a barrier.
template <class T>
__device__ double reflect_lines(const Workspace<T>& a, int line, int begin, int across, int along) {
  double squares = 0;
  const double weight = share_reflector(a, a.data + line * across, along, begin, squares);
  for_own(line + 1, a.dim, [&](int own) {
    T* entries = a.data + own * across;
    T dot = 0;
#pragma unroll 8
    for (int i = begin; i < a.dim; ++i) dot = add_product(dot, entries[i * along], conj(a.v[i]));
    dot = dot * -weight;
    add_to_line(entries, along, begin, a.dim, [&](int i) { return dot * a.v[i]; });
  });
  __syncthreads();
  return squares;
}

/// How many eigenvalues of B* B lie below x, where q and e are the squares of the two diagonals of B. This is the
/// stationary qd transform, which keeps the relative accuracy of the small ones.
__device__ int singular_values_below(const double* q, const double* e, int dim, double x) {
  constexpr double kSmallestPivot = 1e-280;
  int count = 0;
  double t = -x;
  for (int i = 0; i < dim; ++i) {
    double pivot = q[i] + t;
    if (std::fabs(pivot) < kSmallestPivot) pivot = -kSmallestPivot;
    count += pivot < 0 ? 1 : 0;
    if (i + 1 < dim) t = t / pivot * e[i] - x;
  }
  return count;
}

/// Eigenvalue `rank` of B* B, by halving its logarithm. Unit rows keep it below dim.
__device__ double bisect(const double* q, const double* e, int dim, int rank) {
  constexpr int kHalvings = 60;
  constexpr double kSmallest = 1e-100;
  double low = kSmallest;
  double high = 2.0 * dim;
  for (int halving = 0; halving < kHalvings; ++halving) {
    const double middle = std::sqrt(low * high);
    (singular_values_below(q, e, dim, middle) > rank ? high : low) = middle;
  }
  return high;
}

// One block for each workspace, and in the bisection one thread for each value. Most items need nothing.
template <class T>
__global__ void singular_values_kernel(Hermitians<T> matrices, Workspaces<T> workspaces, Tridiagonals scratch,
                                       ValueRows values) {
  const Workspace<T> a(workspaces, matrices.dim);
  for (Index n = blockIdx.x; n < matrices.items.count; n += gridDim.x) {
    double* row = values.row(n);
    if (!(row[a.dim - 1] > kMaxEigenCondition * row[0]) || !matrices.items.wants(n)) continue;
    const T* l = matrices.matrix(n);
    for_own(0, a.dim, [&](int j) {
      for (int i = 0; i < a.dim; ++i) a(i, j) = l[i * matrices.stride + j];
    });
    __syncthreads();
    double* q = scratch.diagonal(n);
    double* e = scratch.squares(n);
    for (int k = 0; k < a.dim; ++k) {
      const double column = reflect_lines(a, k, k, 1, a.stride);
      const double rest = k + 1 < a.dim ? reflect_lines(a, k, k + 1, a.stride, 1) : 0;
      if (threadIdx.x != 0) continue;
      q[k] = column;
      e[k] = rest;
    }
    __syncthreads();
    for_own(0, a.dim, [&](int rank) { row[rank] = bisect(q, e, a.dim, rank); });
  }
}

}  // namespace

template <class T>
void refine_from_factors(Card& card, const Hermitians<T>& matrices, Workspaces<T> workspaces, Tridiagonals scratch,
                         ValueRows values) {
  launch(card, singular_values_kernel<T>, grid_for(workspaces, matrices.dim, matrices.items.count), matrices,
         workspaces, scratch, values);
}

template void refine_from_factors(Card&, const Hermitians<double>&, Workspaces<double>, Tridiagonals, ValueRows);
template void refine_from_factors(Card&, const Hermitians<Complex>&, Workspaces<Complex>, Tridiagonals, ValueRows);

}  // namespace haarflow::gpu
