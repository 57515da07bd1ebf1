// The projection and the proximal step of variational inference, on batches.
#include "kernels/common/linalg.hpp"
#include "kernels/common/proximal.hpp"
#include "kernels/cuda/linalg/linalg.hpp"
#include "kernels/cuda/linalg/projection.cuh"
#include "kernels/cuda/tile.cuh"

namespace haarflow::gpu {
namespace {

/// By the block, after a barrier.
__device__ void settle(const Batch<double>& args, double* results, std::int32_t status) {
  if (threadIdx.x == 0) args.status[blockIdx.x] = status;
  if (status == kFactored) return;
  double* result = results + blockIdx.x * args.dim * args.dim;
  for_each_entry(static_cast<int>(args.dim), [&](int /*i*/, int /*j*/, int at) { result[at] = kNaN; });
}

// One block for each matrix, and a warp for each pair of rows. Without `scratch` it works in shared memory.
__global__ void projection_kernel(Batch<double> args, double floor, double* results, double* scratch) {
  const auto dim = static_cast<int>(args.dim);
  const double* matrix = args.matrices + blockIdx.x * args.dim * dim;
  double* result = results + blockIdx.x * args.dim * dim;
  for_each_entry(dim, [&](int /*i*/, int /*j*/, int at) { result[at] = matrix[at]; });
  __syncthreads();
  double* own =
      scratch != nullptr ? scratch + blockIdx.x * projection_scratch(dim) : static_cast<double*>(shared_memory());
  const Projected outcome = raise_singular_values(WholeBlock{}, result, dim, dim, floor, own);
  settle(args, results, outcome == Projected::kNotFinite ? kNonFinite : kFactored);
}

// One block for each matrix, and a thread for each entry.
__global__ void proximal_kernel(Batch<double> args, double gamma, double* results) {
  const Index first = blockIdx.x * args.dim * args.dim;
  bool non_finite = false;
  bool above = false;
  for_each_entry(static_cast<int>(args.dim), [&](int i, int j, int at) {
    const double x = args.matrices[first + at];
    non_finite |= !is_finite(x);
    above |= j > i && x != 0;
    results[first + at] = i == j ? proximal_diagonal(x, gamma) : x;
  });
  const std::int32_t status = __syncthreads_or(above) != 0 ? kNotTriangular : kFactored;
  settle(args, results, __syncthreads_or(non_finite) != 0 ? kNonFinite : status);
}

class Projections final : public ProjectionKernels {
 public:
  explicit Projections(Card& card) : card_(card), scratch_(card) {}

  void clamp_singular_values(const Batch<double>& c, double floor, double* results) override {
    const auto threads = static_cast<int>(std::min<Index>(ceil_div(c.dim, 2) * kWarp, kMaxThreads));
    const Index doubles = projection_scratch(c.dim);
    if (const Index bytes = doubles * Index{sizeof(double)}; card_.fits_on_chip(bytes)) {
      launch(card_, projection_kernel, {c.count, threads, bytes}, c, floor, results, nullptr);
    } else {
      launch(card_, projection_kernel, {c.count, threads}, c, floor, results, scratch_.take<double>(c.count * doubles));
    }
  }

  void entropy_prox(const Batch<double>& c, double gamma, double* results) override {
    launch(card_, proximal_kernel, {c.count, threads_for_lines(c.dim)}, c, gamma, results);
  }

 private:
  Card& card_;
  Scratch scratch_;
};

}  // namespace

std::unique_ptr<ProjectionKernels> make_projections(Card& card) { return std::make_unique<Projections>(card); }

}  // namespace haarflow::gpu
