#include "kernels/common/batched.hpp"
#include "kernels/cuda/batched.hpp"
#include "kernels/cuda/tile.cuh"

namespace haarflow::gpu {
namespace {

template <class T>
__device__ Factored<T> factored(const BatchArgs<T>& args, const T* factors, Index item) {
  const Index at = item * args.dim * args.dim;
  return {args.matrices + at, factors + at, args.dim, args.dim - args.active};
}

template <class T>
__device__ void fill_by_block(T* out, Index item, Index size) {
  for (Index n = threadIdx.x; n < size; n += blockDim.x) out[item * size + n] = not_a_number<T>();
}

// One block for each matrix. It settles the status, and spoils a bad item's outputs; later kernels pass over that item.
template <class T>
__global__ void screen_kernel(BatchArgs<T> args) {
  const Index item = blockIdx.x;
  const T* matrix = args.matrices + item * args.dim * args.dim;
  std::int32_t status = args.operation == BatchOperation::kEigenvalues ? kFactored : args.status[item];
  Flaws flaws;
  for_each_entry(static_cast<int>(args.dim), [&](int i, int j, int /*at*/) {
    if (j <= i) flaws.judge_entry(matrix, args.dim, i, j, args.tolerance);
  });
  if (__syncthreads_or(flaws.asymmetric) != 0) status = kNotHermitian;
  if (__syncthreads_or(flaws.non_finite) != 0) status = kNonFinite;
  if (threadIdx.x == 0) args.status[item] = status;
  if (status == kFactored) return;
  fill_by_block(args.results, item, args.result_size());
  fill_by_block(args.couplings, item, args.coupling_size());
  fill_by_block(args.values, item, args.value_size());
}

// One block for each matrix, and a thread for each row. Thread 0 adds the rows' shares in order, as the CPU does.
template <class T>
__global__ void non_standardness_kernel(BatchArgs<T> args, const T* factors) {
  const Index item = blockIdx.x;
  if (args.status[item] != kFactored) return;
  auto* shares = SharedArrays().take<double>(static_cast<int>(blockDim.x));
  const Factored<T> f = factored(args, factors, item);
  double s = 0;
  for (Index first = 0; first < f.dim; first += blockDim.x) {
    shares[threadIdx.x] = first + threadIdx.x < f.dim ? f.non_standardness(first + threadIdx.x) : 0;
    __syncthreads();
    for (unsigned k = 0; threadIdx.x == 0 && k < blockDim.x; ++k) s += shares[k];
    __syncthreads();
  }
  if (threadIdx.x == 0) args.values[item] = s;
}

// One thread for each row of a coupling.
template <class T>
__global__ void coupling_kernel(Index elements, BatchArgs<T> args, const T* factors) {
  for (Index n = first_element(); n < elements; n += element_step()) {
    if (args.status[n / args.dim] != kFactored) continue;
    const Factored<T> f = factored(args, factors, n / args.dim);
    f.begin_coupling(n % args.dim, args.couplings + n * args.dim);
    if (n % args.dim >= f.passive) f.finish_coupling(args.couplings + n * args.dim, 1);
  }
}

// One thread for each entry of a Schur complement, or of a whitened covariance. Those of the lower triangle work.
template <class T>
__global__ void hermitian_kernel(Index elements, BatchArgs<T> args, const T* factors) {
  const bool whitens = args.operation == BatchOperation::kWhiten;
  const Index side = whitens ? args.dim : args.active;
  for (Index n = first_element(); n < elements; n += element_step()) {
    const Entry at(n, side);
    if (at.col > at.row || args.status[at.item] != kFactored) continue;
    const Factored<T> f = factored(args, factors, at.item);
    const auto complement = [&](Index i, Index j) { return f.complement(i, j); };
    const T value = whitens ? f.whitened(at.row, at.col, args.couplings + at.item * side * side, complement)
                            : complement(f.passive + at.row, f.passive + at.col);
    args.results[(at.item * side + at.col) * side + at.row] = conj(value);
    args.results[n] = value;
  }
}

}  // namespace

template <class T>
void finish_batch(Card& card, const BatchArgs<T>& args, const T* factors) {
  launch(card, screen_kernel<T>, {args.count, threads_for_lines(args.dim)}, args);
  if (!args.derives_from_factors()) return;
  if (args.operation == BatchOperation::kNonStandardness) {
    const auto threads = static_cast<int>(std::min<Index>(round_up(args.dim, kWarp), kMaxThreads));
    launch(card, non_standardness_kernel<T>, {args.count, threads, threads * Index{sizeof(double)}}, args, factors);
    return;
  }
  if (args.operation == BatchOperation::kWhiten) {
    launch_elementwise(card, coupling_kernel<T>, args.count * args.dim, args, factors);
  }
  launch_elementwise(card, hermitian_kernel<T>, args.count * args.result_size(), args, factors);
}

template void finish_batch(Card&, const BatchArgs<double>&, const double*);
template void finish_batch(Card&, const BatchArgs<Complex>&, const Complex*);

}  // namespace haarflow::gpu
