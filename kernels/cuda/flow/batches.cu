// Whole batches: drawing them, reordering them, and their losses.
#include "kernels/common/flow/batches.hpp"
#include "kernels/cuda/flow/parts.hpp"
#include "kernels/cuda/philox.cuh"
#include "kernels/cuda/warp.cuh"

namespace haarflow::gpu {
namespace {

constexpr int kQuad = 4;

// One thread for the four features of a Philox block. Each finds its row itself, which costs less than a barrier.
__global__ void draw_kernel(Index quads, Index dim, DrawArgs args) {
  const RowSource& source = args.source;
  const Index per_row = ceil_div(dim, kQuad);
  const bool has_data = source.bytes.size > 0 || source.floats.size > 0;
  for (Index n = first_element(); n < quads; n += element_step()) {
    const Index sample = n / per_row;
    const Index quad = n - sample * per_row;
    Index row = args.first + sample;
    Index number = row;
    if (args.step.size > 0) {
      const Index step = args.step.data[0];
      if (has_data) row = training_row(source.seed, source.count, args.rows, step, sample);
      number = step * args.rows + sample;
    }
    NormalPair pairs[2] = {};
    if (source.noise.size > 0) {
      const uint4 words = philox_block(noise_counter(source.purpose, number, quad), source.seed);
      pairs[0] = normal_pair(words.x, words.y);
      pairs[1] = normal_pair(words.z, words.w);
    }
    float values[kQuad] = {};
#pragma unroll
    for (int k = 0; k < kQuad; ++k) {
      const Index j = kQuad * quad + k;
      if (j >= dim) break;
      if (source.bytes.size > 0) values[k] = source.bytes.data[row * dim + j];
      if (source.floats.size > 0) values[k] = source.floats.data[row * dim + j];
      if (source.scale.size > 0) values[k] *= source.scale.data[j];
      if (source.offset.size > 0) values[k] += source.offset.data[j];
      if (source.noise.size > 0)
        values[k] += source.noise.data[j] * (k % 2 == 0 ? pairs[k / 2].first : pairs[k / 2].second);
    }
#pragma unroll
    for (int k = 0; k < kQuad; ++k) {
      if (kQuad * quad + k < dim) args.x.data[sample * dim + kQuad * quad + k] = values[k];
    }
  }
}

__global__ void permute_kernel(Index elements, Index dim, const std::int32_t* order, const float* from, float* to) {
  for (Index n = first_element(); n < elements; n += element_step()) {
    const Index feature = n % dim;
    to[n] = from[order != nullptr ? n - feature + order[feature] : n];
  }
}

// One warp for each row.
__global__ void loss_kernel(Index lanes, int dim, Index max_rows, LossArgs args) {
  for (Index n = first_element(); n < lanes; n += element_step()) {
    const Index row = n / kWarp;
    const float* z = args.z.data + row * dim;
    const double squares = sum_in_warp(static_cast<int>(args.context), dim, [&](int j) { return abs2(z[j]); });
    const double log_det = sum_in_warp(0, static_cast<int>(args.blocks),
                                       [&](int block) { return args.log_dets.data[block * max_rows + row]; });
    if (own_lane() == 0) args.losses.data[row] = squares / 2 - log_det;
  }
}

}  // namespace

void draw_batch(const FlowContext& context, Index dim, const DrawArgs& args) {
  const View<const float> matrix = args.source.matrix;
  DrawArgs unmixed = args;
  if (!matrix.empty()) unmixed.x.data = context.scratch;
  launch_elementwise(context.card, draw_kernel, args.rows * ceil_div(dim, kQuad), dim, unmixed);
  if (matrix.empty()) return;
  context.sgemm.multiply({args.rows, dim, dim}, {context.scratch, dim}, {matrix.data, dim, true}, args.x.data, dim);
}

void permute_batch(Card& card, Index rows, Index dim, const std::int32_t* order, const float* from, float* to) {
  launch_elementwise(card, permute_kernel, rows * dim, dim, order, from, to);
}

void row_losses(Card& card, Index dim, Index max_rows, const LossArgs& args) {
  launch_elementwise(card, loss_kernel, args.rows * kWarp, static_cast<int>(dim), max_rows, args);
}

}  // namespace haarflow::gpu
