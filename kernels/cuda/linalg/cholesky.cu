#include "kernels/cuda/linalg/cholesky.cuh"
#include "kernels/cuda/linalg/cholesky.hpp"

namespace haarflow::gpu {
namespace {

template <class T>
Index shared_bytes(Index dim) {
  return Tile<T>::bytes(dim) + dim * Index{sizeof(double)};
}

// One block for each matrix, in lines.
template <class T>
__global__ void cholesky_kernel(CholeskyArgs<T> args) {
  const auto dim = static_cast<int>(args.dim);
  const Index item = blockIdx.x;
  SharedArrays shared;
  const Tile<T> a(shared, dim);
  auto* logs = shared.take<double>(dim);

  const T* matrix = args.matrices.data + item * dim * dim;
  bool non_finite = false;
  for_each_entry(dim, [&](int i, int j, int at) {
    if (j > i) return;
    a(i, j) = matrix[at];
    non_finite |= !is_finite(a(i, j));
  });
  const int status = __syncthreads_or(non_finite) != 0 ? kNonFinite : factor_cholesky(a);

  if (const int i = own_row(); i < dim) logs[i] = status == kFactored ? 2 * std::log(real(a(i, i))) : kNaN;
  __syncthreads();
  if (args.factors.size > 0) {
    T* factor = args.factors.data + item * dim * dim;
    for_each_entry(dim, [&](int i, int j, int at) { factor[at] = j <= i ? a(i, j) : T(0); });
  }
  if (threadIdx.x != 0) return;
  double log_det = 0;
  for (int i = 0; i < dim; ++i) log_det += logs[i];
  args.log_det.data[item] = log_det;
  args.status.data[item] = status;
}

// One thread for each entry: the lower triangles, from row-major to column-major, with a real diagonal.
template <class T>
__global__ void to_columns_kernel(Index elements, Index dim, const T* matrices, T* columns) {
  for (Index n = first_element(); n < elements; n += element_step()) {
    const Entry at(n, dim);
    const T value = at.col >= at.row ? matrices[(at.item * dim + at.col) * dim + at.row] : T(0);
    columns[n] = at.col == at.row ? T(real(value)) : value;
  }
}

// One thread for each entry: the way back, which leaves cuSOLVER's scratch triangle behind.
template <class T>
__global__ void to_rows_kernel(Index elements, Index dim, const T* columns, T* factors) {
  for (Index n = first_element(); n < elements; n += element_step()) {
    const Entry at(n, dim);
    const T value = at.col <= at.row ? columns[(at.item * dim + at.col) * dim + at.row] : T(0);
    factors[n] = at.col == at.row ? T(real(value)) : value;
  }
}

// One block for each matrix, from item `first`. cuSOLVER can pass NaN as a success, so the block searches the input
// for itself, and thread 0 goes over the pivots again.
template <class T>
__global__ void verdict_kernel(CholeskyArgs<T> args, Index first, const T* columns, const int* info) {
  const Index dim = args.dim;
  const Index item = first + blockIdx.x;
  const T* matrix = args.matrices.data + item * dim * dim;
  bool non_finite = false;
  for_each_entry(static_cast<int>(dim), [&](int i, int j, int at) { non_finite |= j <= i && !is_finite(matrix[at]); });
  int status = __syncthreads_or(non_finite) != 0 ? kNonFinite : info[blockIdx.x];
  if (threadIdx.x != 0) return;

  const T* factor = columns + blockIdx.x * dim * dim;
  double log_det = 0;
  for (int i = 0; i < dim && status == kFactored; ++i) {
    log_det += 2 * std::log(real(factor[i * dim + i]));
    if (!is_finite(log_det)) status = i + 1;
  }
  args.log_det.data[item] = status == kFactored ? log_det : kNaN;
  args.status.data[item] = status;
}

}  // namespace

template <class T>
bool cholesky_fits(const Card& card, Index dim) {
  return tile_fits(card, dim, shared_bytes<T>(dim));
}

template <class T>
void cholesky_on_chip(Card& card, const CholeskyArgs<T>& args) {
  launch(card, cholesky_kernel<T>, {args.count, threads_for_lines(args.dim), shared_bytes<T>(args.dim)}, args);
}

template <class T>
void cholesky_with_libraries(const LibraryBatch<T>& batch, const CholeskyArgs<T>& args) {
  Card& card = batch.card();
  const Index size = args.dim * args.dim;
  for (Index first = 0; first < args.count; first += batch.capacity()) {
    const Index count = std::min(batch.capacity(), args.count - first);
    launch_elementwise(card, to_columns_kernel<T>, count * size, args.dim, args.matrices.data + first * size,
                       batch.matrices());
    batch.cholesky(count);
    launch(card, verdict_kernel<T>, {count, threads_for_lines(args.dim)}, args, first, batch.matrices(),
           batch.info().data());
    if (args.factors.empty()) continue;
    launch_elementwise(card, to_rows_kernel<T>, count * size, args.dim, batch.matrices(),
                       args.factors.data + first * size);
  }
}

template bool cholesky_fits<double>(const Card&, Index);
template bool cholesky_fits<Complex>(const Card&, Index);
template void cholesky_on_chip(Card&, const CholeskyArgs<double>&);
template void cholesky_on_chip(Card&, const CholeskyArgs<Complex>&);
template void cholesky_with_libraries(const LibraryBatch<double>&, const CholeskyArgs<double>&);
template void cholesky_with_libraries(const LibraryBatch<Complex>&, const CholeskyArgs<Complex>&);

}  // namespace haarflow::gpu
