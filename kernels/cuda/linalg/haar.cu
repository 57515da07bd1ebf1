#include "kernels/common/structured.hpp"
#include "kernels/cuda/linalg/haar.cuh"
#include "kernels/cuda/linalg/haar.hpp"

namespace haarflow::gpu {
namespace {

template <class T>
Index shared_bytes(Index dim) {
  return Tile<T>::bytes(dim) + Reflectors<T>::bytes(dim);
}

// One block for each matrix, one thread for each row. Only the finished Q crosses global memory.
template <class T>
__global__ void haar_kernel(Draw draw, T* rotations) {
  const auto dim = static_cast<int>(draw.dim);
  SharedArrays shared;
  const Tile<T> q(shared, dim);
  const Reflectors<T> reflectors(shared, dim);
  draw_haar(draw.group, draw.seed, draw.id(blockIdx.x), q, reflectors);
  T* out = rotations + blockIdx.x * draw.dim * draw.dim;
  for_each_entry(dim, [&](int i, int j, int at) { out[at] = q(i, j); });
}

// One block for each matrix, of any size: shared memory holds only the order.
template <class T>
__global__ void permutation_kernel(Draw draw, T* rotations) {
  const auto dim = static_cast<int>(draw.dim);
  draw_permutation_matrix(draw.seed, draw.id(blockIdx.x), dim, SharedArrays().take<int>(dim),
                          rotations + blockIdx.x * draw.dim * draw.dim, dim);
}

/// The Team of a StructuredRotation.
struct WholeBlock {
  static constexpr int kStrip = 1;
  int rank;
  int size;

  HAARFLOW_HD static void sync() {
#if defined(__CUDA_ARCH__) || !defined(__CUDACC__)
    __syncthreads();
#endif
  }
};

// One block for each matrix, of any size, and one thread for each column.
__global__ void structured_kernel(Draw draw, double* rotations) {
  const WholeBlock team{own_row(), static_cast<int>(blockDim.x)};
  StructuredRotation<WholeBlock>(team, draw.seed, draw.id(blockIdx.x), static_cast<int>(draw.dim),
                                 rotations + blockIdx.x * draw.dim * draw.dim, static_cast<double*>(shared_memory()),
                                 static_cast<int*>(shared_memory()))
      .draw(draw.group, draw.reflections);
}

// One thread for each Philox block.
template <class T>
__global__ void gaussian_kernel(Index elements, Draw draw, T* matrices) {
  const Index per_matrix = draw.dim * blocks_per_row<T>(draw.dim);
  for (Index n = first_element(); n < elements; n += element_step()) {
    const Index item = n / per_matrix;
    draw_normals(draw.seed, draw.id(item), static_cast<int>(n % per_matrix), static_cast<int>(draw.dim),
                 matrices + item * draw.dim * draw.dim, draw.dim);
  }
}

// One thread for each diagonal entry of R, whose phase it saves. For SO(D), that of entry 0 takes the sign of the
// determinant too: each reflector that is not the identity gives -1, and so does each negative phase.
template <class T>
__global__ void phase_kernel(Index elements, Draw draw, const T* factored, const T* tau, T* phases) {
  const Index dim = draw.dim;
  for (Index n = first_element(); n < elements; n += element_step()) {
    const T* r = factored + n / dim * dim * dim;
    const Index i = n % dim;
    bool negate = false;
    if (draw.group == Group::kSpecialOrthogonal && i == 0) {
      for (Index k = 0; k < dim; ++k) negate ^= (real(tau[n + k]) != 0) != (real(r[k * dim + k]) < 0);
    }
    phases[n] = phase(r[i * dim + i]) * (negate ? -1.0 : 1.0);
  }
}

// One thread for each entry.
template <class T>
__global__ void scale_rows_kernel(Index elements, Index dim, const T* matrices, const T* phases, T* out) {
  for (Index n = first_element(); n < elements; n += element_step()) out[n] = matrices[n] * phases[n / dim];
}

// One thread for each Philox block, which is a complex entry of one long row.
__global__ void normals_kernel(Index elements, std::uint64_t seed, RotationRange range, Index blocks, Complex* out) {
  for (Index n = first_element(); n < elements; n += element_step())
    draw_normals(seed, range.id(n / blocks), static_cast<int>(n % blocks), static_cast<int>(blocks),
                 out + n / blocks * blocks, 0);
}

__global__ void narrow_kernel(Index elements, const double* from, float* to) {
  for (Index n = first_element(); n < elements; n += element_step()) to[n] = static_cast<float>(from[n]);
}

}  // namespace

void queue_normals(Card& card, std::uint64_t seed, RotationRange range, Index count, Index blocks, double* out) {
  launch_elementwise(card, normals_kernel, count * blocks, seed, range, blocks, reinterpret_cast<Complex*>(out));
}

void queue_narrowing(Card& card, const double* from, Index size, float* to) {
  launch_elementwise(card, narrow_kernel, size, from, to);
}

template <class T>
bool haar_fits(const Card& card, Group group, Index dim) {
  return !is_isotropic(group) || tile_fits(card, dim, shared_bytes<T>(dim));
}

template <class T>
void haar_on_chip(Card& card, const Draw& draw, T* rotations) {
  if (draw.group == Group::kPermutation) {
    const Grid grid{draw.count, threads_for_lines(draw.dim), draw.dim * Index{sizeof(int)}};
    launch(card, permutation_kernel<T>, grid, draw, rotations);
  } else if (is_structured(draw.group)) {
    const Grid grid{draw.count, static_cast<int>(std::min<Index>(round_up(draw.dim, kWarp), kMaxThreads)),
                    structured_scratch(draw.dim) * Index{sizeof(double)}};
    if constexpr (!kIsComplex<T>) launch(card, structured_kernel, grid, draw, rotations);
  } else if (!haar_in_registers(card, draw, rotations)) {
    const Grid grid{draw.count, static_cast<int>(round_up(draw.dim, kWarp)), shared_bytes<T>(draw.dim)};
    launch(card, haar_kernel<T>, grid, draw, rotations);
  }
}

// cuSOLVER sees the transpose of the row-major Z, and its QR factor is the transpose of Q: no entry has to move.
template <class T>
void haar_with_libraries(const LibraryBatch<T>& batch, const Draw& draw, T* rotations) {
  Card& card = batch.card();
  const Index rows = draw.count * draw.dim;
  launch_elementwise(card, gaussian_kernel<T>, rows * blocks_per_row<T>(draw.dim), draw, batch.matrices());
  for (Index item = 0; item < draw.count; ++item) batch.qr(batch.matrices(), item);
  launch_elementwise(card, phase_kernel<T>, rows, draw, batch.matrices(), batch.tau(), batch.diagonals());
  for (Index item = 0; item < draw.count; ++item) batch.form_q(item);
  launch_elementwise(card, scale_rows_kernel<T>, rows * draw.dim, draw.dim, batch.matrices(), batch.diagonals(),
                     rotations);
}

template bool haar_fits<double>(const Card&, Group, Index);
template bool haar_fits<Complex>(const Card&, Group, Index);
template void haar_on_chip(Card&, const Draw&, double*);
template void haar_on_chip(Card&, const Draw&, Complex*);
template void haar_with_libraries(const LibraryBatch<double>&, const Draw&, double*);
template void haar_with_libraries(const LibraryBatch<Complex>&, const Draw&, Complex*);

}  // namespace haarflow::gpu
