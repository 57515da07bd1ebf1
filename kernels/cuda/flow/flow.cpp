#include "kernels/cuda/flow/flow.hpp"

#include <algorithm>

#include "kernels/cuda/flow/graph.hpp"
#include "kernels/cuda/flow/parts.hpp"

namespace haarflow::gpu {
namespace {

Index scratch_floats(const Card& card, const FlowShape& shape) {
  Index floats = shape.max_rows * shape.dim;
  for (const BlockShape& block : shape.blocks) {
    const Index subnet = block.is_dense() ? hidden_floats(block, shape.max_rows)
                                          : convolution_scratch(card, block, shape.backward ? shape.max_rows : 0);
    floats = std::max({floats, subnet, coupling_scratch(block, shape.max_rows, shape.backward)});
  }
  return floats;
}

Index widest_layer(const FlowShape& shape) {
  Index width = shape.dim;
  for (const BlockShape& block : shape.blocks) width = std::max({width, block.hidden, block.raw_features()});
  return width;
}

class CudaFlow final : public FlowKernels {
 public:
  CudaFlow(Card& card, const FlowShape& shape)
      : card_(card),
        dim_(shape.dim),
        max_rows_(shape.max_rows),
        scratch_(card, scratch_floats(card, shape)),
        adam_constants_(card, 1),
        sgemm_(card, shape.max_rows * widest_layer(shape)) {}

  bool reads_host_memory() const override { return false; }
  Index batch_size(Index features) const override { return max_rows_ * features; }
  Index hidden_size(const BlockShape& shape) const override { return hidden_floats(shape, max_rows_); }

  void draw(const DrawArgs& args) override { draw_batch(context(), dim_, args); }

  void read(Index rows, View<const float> batch, View<float> array) override {
    permute_batch(card_, rows, dim_, nullptr, batch.data, array.data);
  }

  void permute(Index rows, View<const std::int32_t> order, View<const float> from, View<float> to) override {
    permute_batch(card_, rows, dim_, order.data, from.data, to.data);
  }

  void subnet(const BlockArgs& block, const BlockTape& tape) override {
    if (block.shape.is_dense()) return dense_forward(context(), block, tape);
    convolution_forward(card_, block, tape);
  }

  void couple(const BlockArgs& block, const BlockTape& tape, View<float> y, View<float> log_dets) override {
    couple_forward(context(), block, tape, y.data, log_dets.data);
  }

  void loss(const LossArgs& args) override { row_losses(card_, dim_, max_rows_, args); }

  void couple_backward(const BlockArgs& block, const BlockTape& tape, View<const float> grad_y,
                       const BlockGradients& gradients) override {
    gpu::couple_backward(context(), block, tape, grad_y.data, gradients);
  }

  void subnet_backward(const BlockArgs& block, const BlockTape& tape, const BlockGradients& gradients) override {
    if (block.shape.is_dense()) return dense_backward(context(), block, tape, gradients);
    convolution_backward(context(), block, tape, gradients);
  }

  void adam(const AdamArgs& args) override { adam_step(card_, args, adam_constants_.data()); }

  void unrotate(const BlockArgs& block, View<const float> y, View<float> u) override {
    gpu::unrotate(context(), block, y.data, u.data);
  }

  void uncouple(const BlockArgs& block, const BlockTape& tape) override { gpu::uncouple(card_, block, tape); }

  std::function<void()> record(std::function<void()> calls) override { return record_graph(card_, calls); }

 private:
  FlowContext context() const { return {card_, sgemm_, scratch_.data()}; }

  Card& card_;
  Index dim_;
  Index max_rows_;
  Buffer<float> scratch_;
  Buffer<AdamStep> adam_constants_;
  Sgemm sgemm_;
};

}  // namespace

std::unique_ptr<FlowKernels> make_flow_kernels(Card& card, const FlowShape& shape) {
  return std::make_unique<CudaFlow>(card, shape);
}

}  // namespace haarflow::gpu
