// The coupling, the ActNorm and the rotation. A rotation of few channels is part of the kernel, and any other is
// cuBLAS's.
#include "kernels/common/flow/actnorm.hpp"
#include "kernels/common/flow/couplings/list.hpp"
#include "kernels/cuda/flow/column_sums.cuh"
#include "kernels/cuda/flow/parts.hpp"
#include "kernels/cuda/tile.cuh"
#include "kernels/cuda/warp.cuh"

namespace haarflow::gpu {
namespace {

constexpr Index kLargestOwnRotation = 32;

using Arguments = couplings::Arguments<float>;
using Gradients = couplings::Gradients<float>;
using Coupled = couplings::Coupled<float>;
using Pulled = couplings::Pulled<float>;
using Affine = couplings::Affine<float>;

/// Each kernel is compiled twice: for Affine, which needs few registers and no arrays, and for this. All threads take
/// the same branch.
class AnyCoupling {
 public:
  __device__ explicit AnyCoupling(const Arguments& r) : r_(r) {}

  __device__ Coupled forward(float x) const {
    return apply<Coupled>([&](auto& coupling) { return coupling.forward(x); });
  }
  __device__ Pulled backward(float x, float grad_value, const Gradients& by) const {
    return apply<Pulled>([&](auto& coupling) { return coupling.backward(x, grad_value, by); });
  }
  __device__ float inverse(float value) const {
    return apply<float>([&](auto& coupling) { return coupling.inverse(value); });
  }

 private:
  template <class Result, class Call>
  __device__ Result apply(Call call) const {
    Result result = {};
    couplings::with_kind<float>(r_.shape.kind, [&](auto kind) {
      typename decltype(kind)::type coupling(r_);
      result = call(coupling);
    });
    return result;
  }

  Arguments r_;
};

bool is_affine(const BlockShape& shape) { return shape.coupling.kind == 0; }

bool rotates_by_library(const BlockArgs& block) {
  return !block.rotation.empty() && block.shape.channels > kLargestOwnRotation;
}

/// A block as its kernels see it.
struct Mixer {
  explicit Mixer(const BlockArgs& block)
      : channels(static_cast<int>(block.shape.channels)),
        positions(static_cast<int>(block.shape.positions())),
        passive(static_cast<int>(block.shape.passive()) * positions),
        active(static_cast<int>(block.shape.active()) * positions),
        outputs(static_cast<int>(block.shape.outputs)),
        coupling(block.shape.coupling),
        gammas(block.parameters.data + block.shape.gammas()),
        rotation(block.rotation.empty() || rotates_by_library(block) ? nullptr : block.rotation.data) {}

  __host__ __device__ int features() const { return passive + active; }
  __host__ __device__ int rotation_floats() const { return rotation != nullptr ? channels * channels : 0; }
  __device__ float gamma(int feature) const { return gammas[feature / positions]; }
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

  /// Where the subnet's first output for active feature k of a row is.
  __device__ Index raw_place(Index row, int k) const { return row * outputs * active + k; }
  __device__ Arguments arguments(const float* raw, Index row, int k) const {
    return {coupling, gammas + 2 * channels, raw + raw_place(row, k), active};
  }

  /// As few threads as take a sample in the fewest rounds.
  int threads() const { return static_cast<int>(round_up(ceil_div(passive, ceil_div(passive, kMaxThreads)), kWarp)); }

  int channels;
  int positions;
  int passive;  ///< Features.
  int active;
  int outputs;
  CouplingShape coupling;
  const float* gammas;    ///< The offsets follow, and then the coupling's own parameters.
  const float* rotation;  ///< Null unless the kernel rotates.
};

/// Calls visit(k) for k from 0 to count - 1, spread over the block's threads.
template <class Visit>
__device__ void for_each_index(int count, Visit visit) {
  for (auto k = static_cast<int>(threadIdx.x); k < count; k += static_cast<int>(blockDim.x)) visit(k);
}

__device__ void start_copy(float* to, const float* from, int count) {
  for_each_index(count, [&](int at) { copy_async(to + at, from + at); });
}

/// What a thread reads for passive feature k of a row and its active partner: all before any of it is used, so that the
/// thread waits for memory once. With an odd count of features, the last passive one has no partner.
template <class Coupling>
struct Pair {
  __device__ Pair(const Mixer& mixer, const float* x, const float* raw, Index row, int k)
      : has_partner(k < mixer.active),
        features{k, has_partner ? mixer.passive + k : k},
        coupling(mixer.arguments(raw, row, has_partner ? k : 0)) {
#pragma unroll
    for (int side = 0; side < 2; ++side) {
      values[side] = x[row * mixer.features() + features[side]];
      gammas[side] = mixer.gamma(features[side]);
      offsets[side] = mixer.offset(features[side]);
    }
  }

  bool has_partner;
  int features[2];
  float values[2];
  float gammas[2];
  float offsets[2];
  Coupling coupling;
};

constexpr int kMaxWarps = kMaxThreads / kWarp;

// One block for each row.
template <class Coupling>
__global__ void couple_kernel(Mixer mixer, const float* x, const float* raw, float* y, float* log_dets) {
  const Index row = blockIdx.x;
  y += row * mixer.features();
  const bool rotates = mixer.rotation != nullptr;
  SharedArrays shared;
  auto* warp_sums = shared.take<double>(kMaxWarps);
  auto* q = shared.take<float>(mixer.rotation_floats());
  auto* v = shared.take<float>(rotates ? mixer.features() : 0);

  start_copy(q, mixer.rotation, mixer.rotation_floats());
  float log_det = 0;
  for_each_index(mixer.passive, [&](int k) {
    Pair<Coupling> pair(mixer, x, raw, row, k);
    const auto write = [&](int side, Coupled u) {
      const float g = Gain(pair.gammas[side]).value;
      log_det += u.log_slope + std::log(g);
      (rotates ? v : y)[pair.features[side]] = g * u.value + pair.offsets[side];
    };
    const Coupled coupled = pair.coupling.forward(pair.values[1]);
    write(0, {pair.values[0], 0});
    if (pair.has_partner) write(1, coupled);
  });
  const double warp_sum = sum_over_lanes(log_det);
  if (own_lane() == 0) warp_sums[threadIdx.x / kWarp] = warp_sum;
  wait_for_copies();
  __syncthreads();
  if (rotates) for_each_index(mixer.features(), [&](int feature) { y[feature] = mixer.rotated<false>(q, v, feature); });
  if (threadIdx.x != 0) return;
  double sum = 0;
  for (unsigned warp = 0; warp < blockDim.x / kWarp; ++warp) sum += warp_sums[warp];
  log_dets[row] = static_cast<float>(sum);
}

// One block for each row. `grad_y` has been rotated back already, unless the kernel does that. A row of `partials` gets
// each channel's sum of u times the gradient by v = g u + o, and then each one's sum of that gradient. A row of
// `shared_partials` gets one warp's sums for the coupling's own parameters.
template <class Coupling>
__global__ void couple_backward_kernel(Mixer mixer, const float* x, const float* raw, const float* grad_y,
                                       float* grad_x, float* grad_raw, float* partials, float* shared_partials) {
  constexpr bool kMayShare = !std::is_same_v<Coupling, Affine>;
  const Index row = blockIdx.x;
  grad_y += row * mixer.features();
  grad_x += row * mixer.features();
  partials += row * 2 * mixer.channels;
  const bool rotates = mixer.rotation != nullptr;
  const bool is_dense = mixer.positions == 1;
  SharedArrays shared;
  auto* q = shared.take<float>(mixer.rotation_floats());
  auto* staged = shared.take<float>(rotates ? mixer.features() : 0);
  auto* terms = shared.take<float>(is_dense ? 0 : 2 * mixer.features());

  if (rotates) {
    start_copy(q, mixer.rotation, mixer.rotation_floats());
    start_copy(staged, grad_y, mixer.features());
    wait_for_copies();
    __syncthreads();
  }
  float grad_shared[kMayShare ? kMaxShared : 1];
  const int shared_count = kMayShare ? mixer.coupling.shared : 0;
  for (int k = 0; k < shared_count; ++k) grad_shared[k] = 0;
  float* const to = is_dense ? partials : terms;
  for_each_index(mixer.passive, [&](int k) {
    Pair<Coupling> pair(mixer, x, raw, row, k);
    const auto read = [&](int feature) { return rotates ? mixer.rotated<true>(q, staged, feature) : grad_y[feature]; };
    const float grad_v[2] = {read(pair.features[0]), read(pair.features[1])};
    const auto grad_u = [&](int side) { return Gain(pair.gammas[side]).value * grad_v[side]; };
    const auto write = [&](int side, Pulled u) {
      to[pair.features[side]] = u.value * grad_v[side];
      to[mixer.features() + pair.features[side]] = grad_v[side];
      grad_x[pair.features[side]] = u.grad_x;
    };
    write(0, {pair.values[0], grad_u(0)});
    if (!pair.has_partner) return;
    write(1, pair.coupling.backward(pair.values[1], grad_u(1),
                                    {grad_shared, grad_raw + mixer.raw_place(row, k), mixer.active}));
  });
  for (int k = 0; k < shared_count; ++k) {
    const Index warp = (row * blockDim.x + threadIdx.x) / kWarp;
    const double sum = sum_over_lanes(grad_shared[k]);
    if (own_lane() == 0) shared_partials[warp * shared_count + k] = static_cast<float>(sum);
  }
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
    const float gradient = col < channels ? Gain(gammas[col]).grad_gamma(sum, count) : sum;
    gradients[col] = col % channels < context ? 0 : gradient;
  }

  const float* gammas;
  float* gradients;
  Index channels;
  Index count;
  Index context;
};

/// `y` may be `u`, unless the kernel rotates.
__global__ void unrotate_kernel(Index elements, Mixer mixer, const float* y, float* u) {
  for (Index n = first_element(); n < elements; n += element_step()) {
    const auto feature = static_cast<int>(n % mixer.features());
    const float v = mixer.rotation != nullptr ? mixer.rotated<true>(mixer.rotation, y + (n - feature), feature) : y[n];
    u[n] = (v - mixer.offset(feature)) / Gain(mixer.gamma(feature)).value;
  }
}

template <class Coupling>
__global__ void uncouple_kernel(Index elements, Mixer mixer, const float* raw, float* x) {
  for (Index n = first_element(); n < elements; n += element_step()) {
    const Index row = n / mixer.active;
    const auto k = static_cast<int>(n - row * mixer.active);
    float& a = x[row * mixer.features() + mixer.passive + k];
    a = Coupling(mixer.arguments(raw, row, k)).inverse(a);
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
  return rows * (shape.features() + (backward ? 2 * shape.channels + kMaxWarps * shape.coupling.shared : 0));
}

void couple_forward(const FlowContext& context, const BlockArgs& block, const BlockTape& tape, float* y,
                    float* log_dets) {
  const Mixer mixer(block);
  const Index shared_bytes = kMaxWarps * Index{sizeof(double)} + staged_floats(mixer) * Index{sizeof(float)};
  launch(context.card, is_affine(block.shape) ? couple_kernel<Affine> : couple_kernel<AnyCoupling>,
         {block.rows, mixer.threads(), shared_bytes}, mixer, tape.x.data, tape.raw.data,
         rotates_by_library(block) ? context.scratch : y, log_dets);
  if (rotates_by_library(block)) rotate_rows(context.sgemm, block, false, context.scratch, y);
}

void couple_backward(const FlowContext& context, const BlockArgs& block, const BlockTape& tape, const float* grad_y,
                     const BlockGradients& gradients) {
  const BlockShape& shape = block.shape;
  const Mixer mixer(block);
  if (rotates_by_library(block)) {
    rotate_rows(context.sgemm, block, true, grad_y, context.scratch);
    grad_y = context.scratch;
  }
  float* partials = context.scratch + block.rows * shape.features();
  float* shared_partials = partials + block.rows * 2 * shape.channels;
  const Index shared_floats = staged_floats(mixer) + (shape.is_dense() ? 0 : 2 * shape.features());
  launch(context.card, is_affine(shape) ? couple_backward_kernel<Affine> : couple_backward_kernel<AnyCoupling>,
         {block.rows, mixer.threads(), shared_floats * Index{sizeof(float)}}, mixer, tape.x.data, tape.raw.data, grad_y,
         gradients.x.data, gradients.raw.data, partials, shared_partials);
  sum_columns(context.card, block.rows, 2 * shape.channels, MatrixEntries{partials, 2 * shape.channels},
              StoreActNormGradient{mixer.gammas, gradients.parameters.data + shape.gammas(), shape.channels,
                                   block.rows * shape.positions(), shape.context});
  if (shape.coupling.shared == 0) return;
  sum_columns(context.card, block.rows * (mixer.threads() / kWarp), shape.coupling.shared,
              MatrixEntries{shared_partials, shape.coupling.shared},
              StoreSums{gradients.parameters.data + shape.shared()});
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
  launch_elementwise(card, is_affine(block.shape) ? uncouple_kernel<Affine> : uncouple_kernel<AnyCoupling>,
                     block.rows * mixer.active, mixer, tape.raw.data, tape.x.data);
}

}  // namespace haarflow::gpu
