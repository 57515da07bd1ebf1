#include "bench/peers/vendor.hpp"
#include "kernels/cuda/libraries.hpp"
#include "kernels/cuda/warp.cuh"

namespace haarflow::peers {
namespace {

using gpu::kWarp;

constexpr int kWarps = 4;

// One block for each factor.
__global__ void diagonal_kernel(int dim, Index inputs, const double* spectra, double* factors) {
  const double* spectrum = spectra + blockIdx.x % inputs * dim;
  double* l = factors + Index{blockIdx.x} * dim * dim;
  for (auto n = static_cast<int>(threadIdx.x); n < dim * dim; n += static_cast<int>(blockDim.x)) {
    l[n] = n % (dim + 1) == 0 ? std::sqrt(spectrum[n / dim]) : 0;
  }
}

// One warp for each column-major factor, a lane for each row. It drops F_ap, sums S and scales the rows.
__global__ void finish_kernel(Index count, int dim, double* factors, double* s) {
  const Index item = gpu::first_element() / kWarp;
  if (item >= count) return;
  double* f = factors + item * dim * dim;
  const int passive = dim - dim / 2;
  const double sum = gpu::sum_in_warp(0, dim, [&](int i) {
    const int first = i < passive ? 0 : passive;
    double rest = 0;
#pragma unroll 8
    for (int j = first; j < i; ++j) rest += abs2(f[j * dim + i]);
    const double pivot = abs2(f[i * dim + i]);
    const double scale = rsqrt(rest + pivot);
#pragma unroll 8
    for (int j = 0; j < dim; ++j) f[j * dim + i] = j >= first && j <= i ? f[j * dim + i] * scale : 0;
    return std::log1p(rest / pivot);
  });
  if (gpu::own_lane() == 0) s[item] = sum / 2;
}

}  // namespace

VendorSweep::VendorSweep(gpu::Card& card, Index dim, Index inputs, Index rotations)
    : inputs_(inputs),
      rotations_(rotations),
      factors_(card, dim, inputs * rotations),
      products_(card, inputs * rotations * dim * dim) {}

void VendorSweep::run(const double* spectra, const double* q, Index layers, double* s) {
  gpu::Card& card = factors_.card();
  const auto blas = card.libraries().blas<double>();
  const auto dim = static_cast<int>(factors_.dim());
  const Index size = factors_.dim() * dim;
  const Index count = inputs_ * rotations_;
  const auto gemm = blas.gemm_batched;
  const double one = 1;
  const double zero = 0;
  double* l = factors_.matrices();
  double* g = products_.data();
  gpu::launch(card, diagonal_kernel, {count, kWarps * kWarp}, dim, inputs_, spectra, l);
  for (Index layer = 0; layer < layers; ++layer) {
    // The factors that share a rotation lie side by side, so G = Q L is one wide product for each rotation.
    gpu::check(gemm(blas.handle, CUBLAS_OP_T, CUBLAS_OP_N, dim, dim * inputs_, dim, &one, q + layer * rotations_ * size,
                    dim, size, l, dim, inputs_ * size, &zero, g, dim, inputs_ * size, rotations_),
               "gemmStridedBatched");
    gpu::check(gemm(blas.handle, CUBLAS_OP_N, CUBLAS_OP_T, dim, dim, dim, &one, g, dim, size, g, dim, size, &zero, l,
                    dim, size, count),
               "gemmStridedBatched");
    factors_.cholesky(count);
    gpu::launch(card, finish_kernel, {ceil_div(count, kWarps), kWarps * kWarp}, count, dim, l, s + layer * count);
  }
}

}  // namespace haarflow::peers
