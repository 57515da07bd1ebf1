// Householder's reduction of a matrix of any size to tridiagonal form, by one block. The workspace holds both triangles
// and a thread owns a column, so neighbours touch neighbours and no product crosses threads.
#include "kernels/cuda/linalg/eigen/workspace.cuh"

namespace haarflow::gpu {
namespace {

/// Fills the workspace from a lower triangle divided by a scale, which it returns. It ends with a barrier.
template <class T>
__device__ double load_scaled(const Workspace<T>& a, const T* matrix, int stride) {
  for_own(0, a.dim, [&](int j) {
    double largest = 0;
    for (int i = j; i < a.dim; ++i) largest = std::fmax(largest, largest_part(matrix[i * stride + j]));
    a.p[j] = largest;
  });
  __syncthreads();
  double largest = 0;
  for (int j = own_lane(); j < a.dim; j += kWarp) largest = std::fmax(largest, real(a.p[j]));
  const double scale = scale_for(max_over_lanes(largest));
  const double inverse = 1 / scale;
  for_own(0, a.dim, [&](int j) {
    for (int i = j; i < a.dim; ++i) {
      const T value = scale > 0 ? matrix[i * stride + j] * inverse : T(0);
      a(i, j) = value;
      a(j, i) = i == j ? T(real(value)) : conj(value);
    }
  });
  __syncthreads();
  return scale;
}

/// Fills the workspace with L L*, through the transpose of L in its upper triangle. It ends with a barrier.
template <class T>
__device__ void load_product(const Workspace<T>& a, const T* l, int stride) {
  for_own(0, a.dim, [&](int j) {
    for (int i = j; i < a.dim; ++i) a(j, i) = l[i * stride + j];
  });
  __syncthreads();
  for_own(0, a.dim, [&](int j) {
    for (int i = a.dim - 1; i > j; --i) {  // From the last row, so that a warp shares a(k, i).
      T sum = 0;
#pragma unroll 8
      for (int k = 0; k <= j; ++k) sum = add_product(sum, a(k, i), conj(a(k, j)));
      a(i, j) = sum;
    }
  });
  __syncthreads();
  for_own(0, a.dim, [&](int j) {
    a(j, j) = 1;
    for (int i = j + 1; i < a.dim; ++i) a(j, i) = conj(a(i, j));
  });
  __syncthreads();
}

/// A <- H A H, for the reflector H of the row right of entry (k, k), whose squared length it returns. With the row
/// vectors p = weight v A and q = p - weight (p v*) v, that is A - v* q - p* v. It ends with a barrier.
template <class T>
__device__ double take_step(const Workspace<T>& a, int k) {
  const int next = k + 1;
  double squares = 0;
  const double weight = share_reflector(a, &a(k, 0), 1, next, squares);
  for_own(next, a.dim, [&](int j) {
    T sum = 0;
#pragma unroll 8
    for (int i = next; i < a.dim; ++i) sum = add_product(sum, a.v[i], a(i, j));
    a.p[j] = sum * weight;
  });
  __syncthreads();
  const double along = weight * sum_in_warp(next, a.dim, [&](int j) { return real(a.p[j] * conj(a.v[j])); });
  for_own(next, a.dim, [&](int j) {
    const T v_j = -a.v[j];
    const T q_j = -(a.p[j] + v_j * along);
    add_to_line(&a(0, j), a.stride, next, a.dim,
                [&](int i) { return add_product(conj(a.v[i]) * q_j, conj(a.p[i]), v_j); });
  });
  __syncthreads();
  return squares;
}

// One block for each workspace.
template <class T>
__global__ void block_reduction_kernel(Hermitians<T> matrices, Workspaces<T> workspaces, Tridiagonals out) {
  const Workspace<T> a(workspaces, matrices.dim);
  for (Index n = blockIdx.x; n < matrices.items.count; n += gridDim.x) {
    double scale = kNaN;
    if (matrices.items.wants(n) && matrices.factored) {
      load_product(a, matrices.matrix(n), matrices.stride);
      scale = 1;
    } else if (matrices.items.wants(n)) {
      scale = load_scaled(a, matrices.matrix(n), matrices.stride);
    }
    if (threadIdx.x == 0) out.scale(n) = scale;
    if (!(scale > 0)) continue;
    for (int k = 0; k + 1 < a.dim; ++k) {
      const double squares = take_step(a, k);
      if (threadIdx.x == 0) out.squares(n)[k] = squares;
    }
    for_own(0, a.dim, [&](int k) { out.diagonal(n)[k] = real(a(k, k)); });
    __syncthreads();
  }
}

// One thread for each entry of L L*.
template <class T>
__global__ void multiply_for_library_kernel(Index elements, Hermitians<T> matrices, Index item, T* workspace) {
  const T* l = matrices.matrix(item);
  for (Index n = first_element(); n < elements; n += element_step()) {
    const Entry at(n, matrices.dim);
    if (at.col > at.row) continue;
    T sum = 0;
    for (Index k = 0; k <= at.col; ++k) {
      sum = add_product(sum, l[at.row * matrices.stride + k], conj(l[at.col * matrices.stride + k]));
    }
    workspace[at.row * Workspaces<T>::stride(matrices.dim) + at.col] = sum;
  }
}

// One block. The product of a factored matrix is in the workspace already.
template <class T>
__global__ void load_for_library_kernel(Hermitians<T> matrices, Index item, Workspaces<T> workspaces, double* scale) {
  const Workspace<T> a(workspaces, matrices.dim);
  const double found =
      matrices.factored ? load_scaled(a, a.data, a.stride) : load_scaled(a, matrices.matrix(item), matrices.stride);
  if (threadIdx.x == 0) *scale = found;
}

// One thread for each coupling, and one for the scale.
__global__ void finish_after_library_kernel(Index dim, const double* scale, Tridiagonals out, Index item) {
  for (Index i = first_element(); i < dim; i += element_step()) {
    if (i + 1 < dim) {
      out.squares(item)[i] = abs2(out.squares(item)[i]);
    } else {
      out.scale(item) = *scale;
    }
  }
}

}  // namespace

template <class T>
void reduce_in_blocks(Card& card, const Hermitians<T>& matrices, Workspaces<T> workspaces, Tridiagonals out) {
  launch(card, block_reduction_kernel<T>, grid_for(workspaces, matrices.dim, matrices.items.count), matrices,
         workspaces, out);
}

template <class T>
void load_for_library(Card& card, const Hermitians<T>& matrices, Index item, T* workspace, double* scale) {
  const int dim = matrices.dim;
  if (matrices.factored)
    launch_elementwise(card, multiply_for_library_kernel<T>, Index{dim} * dim, matrices, item, workspace);
  const Workspaces<T> workspaces{workspace, 1};
  launch(card, load_for_library_kernel<T>, grid_for(workspaces, dim, 1), matrices, item, workspaces, scale);
}

void finish_after_library(Card& card, const double* scale, Tridiagonals out, Index item) {
  launch_elementwise(card, finish_after_library_kernel, out.dim, scale, out, item);
}

template void reduce_in_blocks(Card&, const Hermitians<double>&, Workspaces<double>, Tridiagonals);
template void reduce_in_blocks(Card&, const Hermitians<Complex>&, Workspaces<Complex>, Tridiagonals);
template void load_for_library(Card&, const Hermitians<double>&, Index, double*, double*);
template void load_for_library(Card&, const Hermitians<Complex>&, Index, Complex*, double*);

}  // namespace haarflow::gpu
