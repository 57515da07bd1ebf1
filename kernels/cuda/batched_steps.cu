// The projection and the proximal step of variational inference, on batches.
#include "kernels/common/batched.hpp"
#include "kernels/common/proximal.hpp"
#include "kernels/cuda/batched.hpp"
#include "kernels/cuda/projection.cuh"
#include "kernels/cuda/tile.cuh"

namespace haarflow::gpu {
namespace {

/// By the block, after a barrier.
__device__ void settle(const BatchArgs<double>& args, std::int32_t status) {
  if (threadIdx.x == 0) args.status[blockIdx.x] = status;
  if (status == kFactored) return;
  double* result = args.results + blockIdx.x * args.dim * args.dim;
  for_each_entry(static_cast<int>(args.dim), [&](int /*i*/, int /*j*/, int at) { result[at] = kNaN; });
}

// One block for each matrix, and a warp for each pair of rows. Without `scratch` it works in shared memory.
__global__ void projection_kernel(BatchArgs<double> args, double* scratch) {
  const auto dim = static_cast<int>(args.dim);
  const double* matrix = args.matrices + blockIdx.x * args.dim * dim;
  double* result = args.results + blockIdx.x * args.dim * dim;
  for_each_entry(dim, [&](int /*i*/, int /*j*/, int at) { result[at] = matrix[at]; });
  __syncthreads();
  double* own =
      scratch != nullptr ? scratch + blockIdx.x * projection_scratch(dim) : static_cast<double*>(shared_memory());
  const Projected outcome = raise_singular_values(WholeBlock{}, result, dim, dim, args.parameter, own);
  settle(args, outcome == Projected::kNotFinite ? kNonFinite : kFactored);
}

// One block for each matrix, and a thread for each entry.
__global__ void proximal_kernel(BatchArgs<double> args) {
  const Index first = blockIdx.x * args.dim * args.dim;
  bool non_finite = false;
  bool above = false;
  for_each_entry(static_cast<int>(args.dim), [&](int i, int j, int at) {
    const double x = args.matrices[first + at];
    non_finite |= !is_finite(x);
    above |= j > i && x != 0;
    args.results[first + at] = i == j ? proximal_diagonal(x, args.parameter) : x;
  });
  const std::int32_t status = __syncthreads_or(above) != 0 ? kNotTriangular : kFactored;
  settle(args, __syncthreads_or(non_finite) != 0 ? kNonFinite : status);
}

}  // namespace

void queue_step(Card& card, const BatchArgs<double>& args, Scratch& scratch) {
  if (args.operation == BatchOperation::kEntropyProx) {
    return launch(card, proximal_kernel, {args.count, threads_for_lines(args.dim)}, args);
  }
  const auto threads = static_cast<int>(std::min<Index>(ceil_div(args.dim, 2) * kWarp, kMaxThreads));
  const Index doubles = projection_scratch(args.dim);
  if (const Index bytes = doubles * Index{sizeof(double)}; card.fits_on_chip(bytes)) {
    launch(card, projection_kernel, {args.count, threads, bytes}, args, nullptr);
  } else {
    launch(card, projection_kernel, {args.count, threads}, args, scratch.take<double>(args.count * doubles));
  }
}

}  // namespace haarflow::gpu
