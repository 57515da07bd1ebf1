// The coupling, the ActNorm and the rotation. A rotation of few channels is part of the kernel, and any other is cuBLAS's.
#include "kernels/common/flow/actnorm.hpp"
#include "kernels/common/flow/affine.hpp"
#include "kernels/cuda/flow/column_sums.cuh"
#include "kernels/cuda/flow/parts.hpp"
#include "kernels/cuda/tile.cuh"
#include "kernels/cuda/warp.cuh"

namespace haarflow::gpu {
namespace {

constexpr Index kLargestOwnRotation = 32;

bool rotates_by_library(const BlockArgs& block) {
  return !block.rotation.empty() && block.shape.channels > kLargestOwnRotation;
}

/// A block as its kernels see it. Thread k of a sample takes passive feature k and active feature k, which are at the
/// same position.
struct Mixer {
  explicit Mixer(const BlockArgs& block)
      : channels(static_cast<int>(block.shape.channels)),
        positions(static_cast<int>(block.shape.positions())),
        passive(static_cast<int>(block.shape.passive()) * positions),
        active(static_cast<int>(block.shape.active()) * positions),
        gammas(block.parameters.data + block.shape.gammas()),
        rotation(block.rotation.empty() || rotates_by_library(block) ? nullptr : block.rotation.data) {}

  __host__ __device__ int features() const { return passive + active; }
  __host__ __device__ int rotation_floats() const { return rotation != nullptr ? channels * channels : 0; }
  __device__ Gain gain(int feature) const { return Gain(gammas[feature / positions]); }
  __device__ float offset(int feature) const { return gammas[channels + feature / positions]; }

  /// A feature of Q v, or of Q^T v.
  template <bool Transposed>
  __device__ float rotated(const float* q, const float* v, int feature) const {
    const float* line = q + feature / positions * (Transposed ? 1 : channels);
    const float* column = v + feature % positions;
    float sum = 0;
#pragma unroll 4
    for (int j = 0; j < channels; ++j) sum += line[j * (Transposed ? channels : 1)] * column[j * positions];
    return sum;
  }

  /// The subnet's outputs for active feature k of a row, as a coupling takes them.
  template <int Outputs>
  __device__ void read_raw(const float* raw, Index row, int k, float (&r)[Outputs]) const {
#pragma unroll
    for (int output = 0; output < Outputs; ++output) r[output] = kRawScale * raw[(row * Outputs + output) * active + k];
  }

  /// As few threads as take a sample in the fewest rounds.
  int threads() const { return static_cast<int>(round_up(ceil_div(passive, ceil_div(passive, kMaxThreads)), kWarp)); }

  int channels;
  int positions;
  int passive;  ///< Features.
  int active;
  const float* gammas;    ///< The offsets follow.
  const float* rotation;  ///< Null unless the kernel rotates.
};

template <class Visit>
__device__ void for_each_index(int count, Visit visit) {
  for (auto k = static_cast<int>(threadIdx.x); k < count; k += static_cast<int>(blockDim.x)) visit(k);
}

constexpr int kMaxWarps = kMaxThreads / kWarp;

// One block for each row.
template <class Coupling>
__global__ void couple_kernel(Mixer mixer, const float* x, const float* raw, float* y, float* log_dets) {
  const Index row = blockIdx.x;
  x += row * mixer.features();
  y += row * mixer.features();
  const bool rotates = mixer.rotation != nullptr;
  SharedArrays shared;
  auto* warp_sums = shared.take<double>(kMaxWarps);
  auto* q = shared.take<float>(mixer.rotation_floats());
  auto* v = shared.take<float>(rotates ? mixer.features() : 0);

  float log_det = 0;
  const auto normalise = [&](int feature, float u) {
    const float g = mixer.gain(feature).value;
    log_det += std::log(g);
    return g * u + mixer.offset(feature);
  };
  for_each_index(mixer.passive, [&](int k) {
    const float passive = normalise(k, x[k]);
    if (k < mixer.active) {
      float r[Coupling::kOutputs];
      mixer.read_raw(raw, row, k, r);
      const Coupled coupled = Coupling::forward(x[mixer.passive + k], r);
      log_det += coupled.log_slope;
      (rotates ? v : y)[mixer.passive + k] = normalise(mixer.passive + k, coupled.value);
    }
    (rotates ? v : y)[k] = passive;
  });
  for_each_index(mixer.rotation_floats(), [&](int at) { q[at] = mixer.rotation[at]; });
  const double warp_sum = sum_over_lanes(log_det);
  if (own_lane() == 0) warp_sums[threadIdx.x / kWarp] = warp_sum;
  __syncthreads();
  if (rotates) for_each_index(mixer.features(), [&](int feature) { y[feature] = mixer.rotated<false>(q, v, feature); });
  if (threadIdx.x != 0) return;
  double sum = 0;
  for (unsigned warp = 0; warp < blockDim.x / kWarp; ++warp) sum += warp_sums[warp];
  log_dets[row] = static_cast<float>(sum);
}

// One block for each row. `by_y` has been rotated back already, unless the kernel does that. A row of `partials` gets
// each channel's sum of u times the gradient by v = g u + o, and then each one's sum of that gradient.
template <class Coupling>
__global__ void couple_backward_kernel(Mixer mixer, const float* x, const float* raw, const float* by_y, float* by_x,
                                       float* by_raw, float* partials) {
  constexpr int kOutputs = Coupling::kOutputs;
  const Index row = blockIdx.x;
  x += row * mixer.features();
  by_y += row * mixer.features();
  by_x += row * mixer.features();
  partials += row * 2 * mixer.channels;
  const bool rotates = mixer.rotation != nullptr;
  const bool is_dense = mixer.positions == 1;
  SharedArrays shared;
  auto* q = shared.take<float>(mixer.rotation_floats());
  auto* staged = shared.take<float>(rotates ? mixer.features() : 0);
  auto* terms = shared.take<float>(is_dense ? 0 : 2 * mixer.features());

  if (rotates) {
    for_each_index(mixer.passive, [&](int k) {
      const float passive = by_y[k];
      if (k < mixer.active) staged[mixer.passive + k] = by_y[mixer.passive + k];
      staged[k] = passive;
    });
    for_each_index(mixer.rotation_floats(), [&](int at) { q[at] = mixer.rotation[at]; });
    __syncthreads();
  }
  const auto by_u = [&](int feature, float u, float g) {
    const float by_v = rotates ? mixer.rotated<true>(q, staged, feature) : by_y[feature];
    float* to = is_dense ? partials : terms;
    to[feature] = u * by_v;
    to[mixer.features() + feature] = by_v;
    return g * by_v;
  };
  for_each_index(mixer.passive, [&](int k) {
    const float passive = x[k];
    const float passive_gain = mixer.gain(k).value;
    if (k < mixer.active) {
      const int feature = mixer.passive + k;
      float r[kOutputs];
      float by_r[kOutputs];
      mixer.read_raw(raw, row, k, r);
      const float a = x[feature];
      const float by_value = by_u(feature, Coupling::forward(a, r).value, mixer.gain(feature).value);
      by_x[feature] = Coupling::backward(a, r, by_value, by_r);
#pragma unroll
      for (int output = 0; output < kOutputs; ++output) {
        by_raw[(row * kOutputs + output) * mixer.active + k] = kRawScale * by_r[output];
      }
    }
    by_x[k] = by_u(k, passive, passive_gain);
  });
  if (is_dense) return;
  __syncthreads();
  // A whole number of warps, in groups of lanes that each take one sum.
  constexpr int kLanes = 8;
  for_each_index(2 * mixer.channels * kLanes, [&](int k) {
    float sum = 0;
    for (int at = k % kLanes; at < mixer.positions; at += kLanes) sum += terms[k / kLanes * mixer.positions + at];
    const double total = sum_over_lanes<kLanes>(sum);
    if (k % kLanes == 0) partials[k / kLanes] = static_cast<float>(total);
  });
}

struct StoreActNormGradient {
  __device__ void operator()(Index col, float sum) const {
    gradients[col] = col < channels ? Gain(gammas[col]).by_gamma(sum, count) : sum;
  }

  const float* gammas;
  float* gradients;
  Index channels;
  Index count;
};

/// `y` may be `u`, unless the kernel rotates.
__global__ void unrotate_kernel(Index elements, Mixer mixer, const float* y, float* u) {
  for (Index n = first_element(); n < elements; n += element_step()) {
    const auto feature = static_cast<int>(n % mixer.features());
    const float v = mixer.rotation != nullptr ? mixer.rotated<true>(mixer.rotation, y + (n - feature), feature) : y[n];
    u[n] = (v - mixer.offset(feature)) / mixer.gain(feature).value;
  }
}

template <class Coupling>
__global__ void uncouple_kernel(Index elements, Mixer mixer, const float* raw, float* x) {
  for (Index n = first_element(); n < elements; n += element_step()) {
    const Index row = n / mixer.active;
    const auto k = static_cast<int>(n - row * mixer.active);
    float r[Coupling::kOutputs];
    mixer.read_raw(raw, row, k, r);
    float& a = x[row * mixer.features() + mixer.passive + k];
    a = Coupling::inverse(a, r);
  }
}

/// Multiplies each row by Q, or by its transpose.
void rotate_rows(const Sgemm& sgemm, const BlockArgs& block, bool transposed, const float* from, float* to) {
  const Index dim = block.shape.channels;
  sgemm.multiply({block.rows, dim, dim}, {from, dim}, {block.rotation.data, dim, !transposed}, to, dim);
}

/// Floats of shared memory for a rotation in the kernel.
Index staged_floats(const Mixer& mixer) {
  return mixer.rotation != nullptr ? mixer.rotation_floats() + mixer.features() : 0;
}

}  // namespace

Index coupling_scratch(const BlockShape& shape, Index rows, bool backward) {
  return rows * (shape.features() + (backward ? 2 * shape.channels : 0));
}

void couple_forward(const FlowContext& context, const BlockArgs& block, const BlockTape& tape, float* y,
                    float* log_dets) {
  const Mixer mixer(block);
  const Index shared_bytes = kMaxWarps * Index{sizeof(double)} + staged_floats(mixer) * Index{sizeof(float)};
  launch(context.card, couple_kernel<Affine>, {block.rows, mixer.threads(), shared_bytes}, mixer, tape.x.data,
         tape.raw.data, rotates_by_library(block) ? context.scratch : y, log_dets);
  if (rotates_by_library(block)) rotate_rows(context.sgemm, block, false, context.scratch, y);
}

void couple_backward(const FlowContext& context, const BlockArgs& block, const BlockTape& tape, const float* by_y,
                     const BlockGradients& gradients) {
  const BlockShape& shape = block.shape;
  const Mixer mixer(block);
  if (rotates_by_library(block)) {
    rotate_rows(context.sgemm, block, true, by_y, context.scratch);
    by_y = context.scratch;
  }
  float* partials = context.scratch + block.rows * shape.features();
  const Index shared_floats = staged_floats(mixer) + (shape.is_dense() ? 0 : 2 * shape.features());
  launch(context.card, couple_backward_kernel<Affine>, {block.rows, mixer.threads(), shared_floats * Index{sizeof(float)}},
         mixer, tape.x.data, tape.raw.data, by_y, gradients.x.data, gradients.raw.data, partials);
  sum_columns(context.card, block.rows, 2 * shape.channels, MatrixEntries{partials, 2 * shape.channels},
              StoreActNormGradient{mixer.gammas, gradients.parameters.data + shape.gammas(), shape.channels,
                                   block.rows * shape.positions()});
}

void unrotate(const FlowContext& context, const BlockArgs& block, const float* y, float* u) {
  if (rotates_by_library(block)) {
    rotate_rows(context.sgemm, block, true, y, u);
    y = u;
  }
  launch_elementwise(context.card, unrotate_kernel, block.rows * block.shape.features(), Mixer(block), y, u);
}

void uncouple(Card& card, const BlockArgs& block, const BlockTape& tape) {
  const Mixer mixer(block);
  launch_elementwise(card, uncouple_kernel<Affine>, block.rows * mixer.active, mixer, tape.raw.data, tape.x.data);
}

}  // namespace haarflow::gpu
