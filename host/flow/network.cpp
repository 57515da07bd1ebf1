#include "host/flow/network.hpp"

namespace haarflow {
namespace {

FlowShape flow_shape(const Architecture& architecture, Index max_rows, Network::Use use) {
  FlowShape shape = {.dim = architecture.dim(), .max_rows = max_rows, .backward = use == Network::Use::kTraining};
  for (const Block& block : architecture.blocks()) shape.blocks.push_back(block.shape);
  return shape;
}

std::vector<std::int32_t> inverted(const std::vector<std::int32_t>& order) {
  std::vector<std::int32_t> inverse(order.size());
  for (std::int32_t j = 0; j < std::ssize(order); ++j) inverse[order[j]] = j;
  return inverse;
}

/// Before the back end claims its scratch, so from the sizes alone. Training adds the gradients and Adam's moments.
void check_fits(const Backend& backend, const Architecture& architecture, Index rows, Network::Use use) {
  const bool training = use == Network::Use::kTraining;
  double features = 4 * static_cast<double>(architecture.dim());
  for (const Block& block : architecture.blocks()) {
    const BlockShape& shape = block.shape;
    features += static_cast<double>(shape.features() + shape.raw_features() +
                                    (training ? 2 * shape.hidden * shape.positions() : 0));
  }
  const auto weights = static_cast<double>((training ? 4 : 1) * architecture.parameters());
  const double bytes = sizeof(float) * (features * static_cast<double>(rows) + weights +
                                        static_cast<double>(architecture.rotation_entries()));
  const auto room = static_cast<double>(backend.free_memory());
  if (bytes <= room) return;
  reject("the network needs {} on {}, which has {} free; lower ⟨batch⟩, ⟨depth⟩ or ⟨hidden⟩", format_bytes(bytes),
         backend.id(), format_bytes(room));
}

}  // namespace

Network::Network(Backend& backend, Architecture architecture, const Weights& weights, Index max_rows, Use use)
    : backend_(backend), architecture_(std::move(architecture)), max_rows_(max_rows) {
  check_fits(backend, architecture_, max_rows, use);
  kernels_ = backend.make_flow(flow_shape(architecture_, max_rows, use));
  const bool training = use == Use::kTraining;
  const auto batch = [&](Index features) { return Buffer<float>(backend, kernels_->batch_size(features)); };
  const Index dim = architecture_.dim();
  Index most_raw = 0;
  for (const Block& block : architecture_.blocks()) {
    stages_.push_back({batch(dim),
                       batch(block.shape.raw_features()),
                       {backend, training ? kernels_->hidden_size(block.shape) : 0},
                       {backend, block.order},
                       {backend, inverted(block.order)}});
    most_raw = std::max(most_raw, block.shape.raw_features());
  }
  parameters_ = {backend, weights.parameters};
  rotations_ = {backend, weights.rotations};
  if (training) {
    gradients_ = {backend, architecture_.parameters()};
    grad_raw_ = batch(most_raw);
  }
  z_ = batch(dim);
  spare_ = batch(dim);
  log_dets_ = {backend, architecture_.depth() * max_rows};
  output_ = {backend, max_rows * dim};
  losses_ = {backend, max_rows};
}

BlockArgs Network::block_args(Index block, Index rows, bool rotate) const {
  const Block& b = architecture_.blocks()[block];
  return {b.shape, rows, parameters_.view().part(b.first_parameter, b.shape.parameters()),
          rotate ? rotations_.view().part(b.first_rotation, b.shape.channels * b.shape.channels) : View<float>()};
}

View<float> Network::entrance(Index block) const {
  if (block == architecture_.depth()) return z_.view();
  return stages_[block].reorders() ? spare_.view() : stages_[block].x.view();
}

void Network::push(const RowSource& source, const Rows& rows, bool last_rotation) {
  const Index depth = architecture_.depth();
  kernels_->draw({source, rows.count, rows.first, rows.step, entrance(0)});
  for (Index block = 0; block < depth; ++block) {
    const Stage& stage = stages_[block];
    if (stage.reorders()) kernels_->permute(rows.count, stage.order.view(), spare_.view(), stage.x.view());
    const BlockArgs args = block_args(block, rows.count, last_rotation || block + 1 < depth);
    kernels_->subnet(args, stage.tape());
    kernels_->couple(args, stage.tape(), entrance(block + 1), log_dets_.view().part(block * max_rows_, rows.count));
  }
  kernels_->loss(
      {rows.count, depth, z_.view(), log_dets_.view(), losses_.view().first(rows.count), architecture_.context()});
}

void Network::score(const RowSource& source, const Rows& rows) { push(source, rows, false); }

void Network::score_without_blocks(const RowSource& source, const Rows& rows) {
  kernels_->draw({source, rows.count, rows.first, rows.step, z_.view()});
  kernels_->loss({rows.count, 0, z_.view(), {}, losses_.view().first(rows.count), architecture_.context()});
}

void Network::forward(const RowSource& source, const Rows& rows) {
  push(source, rows, true);
  kernels_->read(rows.count, z_.view(), output_.view());
}

void Network::backward(Index rows) {
  View<float> grad_y = z_.view();  // The gradient of |z|² / 2.
  View<float> grad_x = spare_.view();
  for (Index block = architecture_.depth() - 1; block >= 0; --block) {
    const Stage& stage = stages_[block];
    const BlockArgs args = block_args(block, rows, block + 1 < architecture_.depth());
    BlockGradients gradients = {
        grad_x, grad_raw_.view(),
        gradients_.view().part(architecture_.blocks()[block].first_parameter, args.shape.parameters())};
    kernels_->couple_backward(args, stage.tape(), grad_y, gradients);
    if (block == 0) gradients.x = {};
    kernels_->subnet_backward(args, stage.tape(), gradients);
    if (block > 0 && stage.reorders()) {
      kernels_->permute(rows, stage.inverse_order.view(), grad_x, grad_y);
    } else {
      std::swap(grad_x, grad_y);
    }
  }
}

void Network::inverse(const RowSource& source, const Rows& rows) {
  kernels_->draw({source, rows.count, rows.first, rows.step, z_.view()});
  for (Index block = architecture_.depth() - 1; block >= 0; --block) {
    const Stage& stage = stages_[block];
    const BlockArgs args = block_args(block, rows.count, true);
    const BlockTape tape = {stage.x.view(), stage.raw.view()};
    kernels_->unrotate(args, entrance(block + 1), tape.x);
    kernels_->subnet(args, tape);
    kernels_->uncouple(args, tape);
    if (stage.reorders()) kernels_->permute(rows.count, stage.inverse_order.view(), tape.x, spare_.view());
  }
  kernels_->read(rows.count, entrance(0), output_.view());
}

std::vector<float> Network::read_output(Index rows) const {
  std::vector<float> values(rows * architecture_.dim());
  output_.read(values);
  return values;
}

std::vector<float> Network::read_inverse(Index rows, Index first) {
  const Index dim = architecture_.dim();
  const auto finite = [](std::span<const float> values) {
    return std::ranges::all_of(values, [](float value) { return is_finite(value); });
  };
  std::vector<float> x = read_output(rows);
  const auto numerical = std::ranges::find_if(
      architecture_.blocks(), [](const Block& block) { return inverts_numerically(block.shape.coupling); });
  if (numerical == architecture_.blocks().end() || finite(x)) return x;

  // The kernels write NaN where they fail, and it reaches the output through every later block.
  kernels_->read(rows, z_.view(), output_.view());
  const std::vector<float> z = read_output(rows);
  for (Index row = 0; row < rows; ++row) {
    if (finite(std::span(x).subspan(row * dim, dim)) || !finite(std::span(z).subspan(row * dim, dim))) continue;
    throw NoInverse(
        fmt::format("the numerical inverse of the {} coupling found no solution in float32 for row {} (counted from "
                    "1); give smaller latents or a lower ⟨temperature⟩, or train with rq-spline",
                    coupling_name(numerical->shape.coupling), first + row + 1));
  }
  return x;
}

std::vector<double> Network::read_losses(Index rows) const {
  std::vector<double> values(rows);
  losses_.read(values);
  return values;
}

}  // namespace haarflow
