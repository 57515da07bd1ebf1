// The operations of FlowKernels, by the file that holds them. A batch is a row-major (rows, features) array.
#pragma once

#include "kernels/api/flow.hpp"
#include "kernels/cuda/card.hpp"
#include "kernels/cuda/flow/sgemm.hpp"

namespace haarflow::gpu {

/// What the operations run on. Each may use the scratch as it likes, up to the floats that its file asks for.
struct FlowContext {
  Card& card;
  const Sgemm& sgemm;
  float* scratch;
};

// batches.cu

/// It needs a batch of scratch.
void draw_batch(const FlowContext& context, Index dim, const DrawArgs& args);
/// Without `order`, a copy.
void permute_batch(Card& card, Index rows, Index dim, const std::int32_t* order, const float* from, float* to);
void row_losses(Card& card, Index dim, Index max_rows, const LossArgs& args);

// adam.cu

/// `constants` is scratch on the card.
void adam_step(Card& card, const AdamArgs& args, AdamStep* constants);

// coupling.cu

Index coupling_scratch(const BlockShape& shape, Index rows, bool backward);
void couple_forward(const FlowContext& context, const BlockArgs& block, const BlockTape& tape, float* y,
                    float* log_dets);
void couple_backward(const FlowContext& context, const BlockArgs& block, const BlockTape& tape, const float* grad_y,
                     const BlockGradients& gradients);
void unrotate(const FlowContext& context, const BlockArgs& block, const float* y, float* u);
void uncouple(Card& card, const BlockArgs& block, const BlockTape& tape);

// dense.cu and convolution.cu. The tape holds both hidden layers, after their ReLU.

inline Index hidden_floats(const BlockShape& shape, Index rows) { return 2 * rows * shape.hidden * shape.positions(); }

/// Both need hidden_floats() of scratch.
void dense_forward(const FlowContext& context, const BlockArgs& block, const BlockTape& tape);
void dense_backward(const FlowContext& context, const BlockArgs& block, const BlockTape& tape,
                    const BlockGradients& gradients);

/// For the backward pass. It throws InvalidArgument for a shape that has no kernel.
Index convolution_scratch(const Card& card, const BlockShape& shape, Index rows);
void convolution_forward(Card& card, const BlockArgs& block, const BlockTape& tape);
void convolution_backward(const FlowContext& context, const BlockArgs& block, const BlockTape& tape,
                          const BlockGradients& gradients);

}  // namespace haarflow::gpu
