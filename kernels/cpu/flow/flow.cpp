// The flow's seam on the CPU: each call as a chain of the kernels in tiles.hpp.
#include "kernels/cpu/flow/flow.hpp"

#include <array>
#include <cmath>
#include <numeric>
#include <span>
#include <vector>

#include "kernels/cpu/flow/denormals.hpp"
#include "kernels/cpu/flow/layers.hpp"
#include "kernels/cpu/flow/team.hpp"
#include "kernels/cpu/memory.hpp"

namespace haarflow::cpu {
namespace {

using Finish = Product::Finish;
constexpr Task kNothing;

/// Rough costs, in the Team's unit: of a feature of a tile, and of a channel's Gain.
constexpr Index kCopyWork = 4;
constexpr Index kOutputWork = 35;
constexpr Index kDrawWork = 200;
constexpr Index kGainWork = 120;

Index coupling_work(const BlockShape& shape) { return kOutputWork * (shape.outputs + shape.coupling.shared); }

class CpuFlow final : public FlowKernels {
 public:
  CpuFlow(const Context& context, const FlowShape& shape)
      : kernels_(*context.code.flow),
        team_(context.pool, kernels_, shape),
        dim_(shape.dim),
        max_rows_(shape.max_rows),
        unrotated_(aligned_array<float>(batch_size(dim_))),
        gains_(dim_, Gain(kUnitGamma)),
        log_gains_(dim_),
        tile_sums_(shape.backward ? tiles_of(max_rows_) * (2 * dim_ + kMaxShared) : 0) {
    Index most = 1;
    for (const BlockShape& block : shape.blocks) most = std::max(most, hidden_size(block));
    hidden_ = aligned_array<float>(most);
  }

  bool reads_host_memory() const override { return true; }
  Index batch_size(Index features) const override { return round_up(max_rows_, kTileRows) * features; }
  Index hidden_size(const BlockShape& shape) const override { return 2 * batch_size(hidden_features(shape)); }

  void draw(const DrawArgs& args) override {
    const View<const float> matrix = args.source.matrix;
    const Tiles<float> drawn = batch(matrix.empty() ? args.x.data : unrotated_.get());
    const Product product = matrix_product(matrix.data, dim_, 1, read_only(drawn), batch(args.x.data));
    team_.chain(
        args.rows, dim_ * kDrawWork, [&](Index tile) { kernels_.draw(args, dim_, tile, drawn[tile]); },
        {&product, matrix.empty() ? 0U : 1U}, kNothing);
  }

  void read(Index rows, View<const float> from, View<float> array) override {
    for_tiles(rows, kTileRows, [&](Index tile) {
      const float* lines = batch(from.data)[tile];
      for (Index row = 0; row < rows_in_tile(rows, tile); ++row) {
        for (Index j = 0; j < dim_; ++j) array.data[(tile * kTileRows + row) * dim_ + j] = lines[j * kTileRows + row];
      }
    });
  }

  void permute(Index rows, View<const std::int32_t> order, View<const float> from, View<float> to) override {
    for_tiles(rows, kCopyWork, [&](Index tile) {
      for (Index j = 0; j < dim_; ++j) {
        std::copy_n(batch(from.data)[tile] + order.data[j] * kTileRows, kTileRows,
                    batch(to.data)[tile] + j * kTileRows);
      }
    });
  }

  void subnet(const BlockArgs& block, const BlockTape& tape) override {
    const int layers = block.shape.layers();
    const auto values =
        activations(block.shape, tape.x.data, tape.hidden.empty() ? hidden_.get() : tape.hidden.data, tape.raw.data);
    std::array<Product, 3> products;
    for (int i = 0; i < layers; ++i) {
      products[i] = layer_product(block, i, read_only(values[i]), values[i + 1]);
      if (i + 1 < layers) products[i].finish = Finish::kRelu;
    }
    team_.chain(block.rows, 0, kNothing, std::span(products).first(layers), kNothing);
  }

  void couple(const BlockArgs& block, const BlockTape& tape, View<float> y, View<float> log_dets) override {
    const BlockShape& shape = block.shape;
    take_gains(block);
    const double log_gains = static_cast<double>(shape.positions()) *
                             std::accumulate(log_gains_.begin(), log_gains_.begin() + shape.channels, 0.0);
    const Tiles<float> v = batch(block.rotation.empty() ? y.data : unrotated_.get());
    const Product rotation =
        matrix_product(block.rotation.data, shape.channels, shape.side, read_only(v), batch(y.data));
    const auto couple_tile = [&](Index tile) {
      kernels_.couple(block_tile(block, tape, tile), batch(tape.x.data)[tile], log_gains, v[tile],
                      log_dets.data + tile * kTileRows);
    };
    team_.chain(block.rows, dim_ * coupling_work(shape), couple_tile, {&rotation, block.rotation.empty() ? 0U : 1U},
                kNothing);
  }

  void loss(const LossArgs& args) override {
    for_tiles(args.rows, kTileRows, [&](Index tile) {
      const float* z = batch(args.z.data)[tile];
      double squares[kTileRows] = {};
      for (Index j = args.context; j < dim_; ++j) {
        for (Index lane = 0; lane < kTileRows; ++lane) squares[lane] += abs2(z[j * kTileRows + lane]);
      }
      for (Index lane = 0; lane < rows_in_tile(args.rows, tile); ++lane) {
        const Index row = tile * kTileRows + lane;
        double loss = squares[lane] / 2;
        for (Index block = 0; block < args.blocks; ++block) loss -= args.log_dets.data[block * max_rows_ + row];
        args.losses.data[row] = loss;
      }
    });
  }

  void couple_backward(const BlockArgs& block, const BlockTape& tape, View<const float> grad_y,
                       const BlockGradients& gradients) override {
    const BlockShape& shape = block.shape;
    const Tiles<float> grad_raw = {gradients.raw.data, shape.raw_features()};
    const Index sums = shape.parameters() - shape.gammas();
    take_gains(block);
    unrotate_then(block, grad_y, gradients.x, coupling_work(shape), [&](Index tile) {
      kernels_.couple_backward(block_tile(block, tape, tile), batch(tape.x.data)[tile], batch(gradients.x.data)[tile],
                               grad_raw[tile], &tile_sums_[tile * sums]);
    });
    for (Index k = 0; k < sums; ++k) {
      double sum = 0;
      for (Index tile = 0; tile < tiles_of(block.rows); ++tile) sum += tile_sums_[tile * sums + k];
      const auto total = static_cast<float>(sum);
      gradients.parameters.data[shape.gammas() + k] =
          k < shape.channels ? gains_[k].grad_gamma(total, block.rows * shape.positions()) : total;
    }
    for (const Index first : {shape.gammas(), shape.offsets()})
      std::fill_n(gradients.parameters.data + first, shape.context, 0.0F);
  }

  void subnet_backward(const BlockArgs& block, const BlockTape& tape, const BlockGradients& gradients) override {
    const BlockShape& shape = block.shape;
    const int layers = shape.layers();
    const auto values = activations(shape, tape.x.data, tape.hidden.data, tape.raw.data);
    const auto by = activations(shape, gradients.x.data, hidden_.get(), gradients.raw.data);
    clear_spare_lanes(block.rows, by[layers]);

    std::array<Product, 3> products;
    std::array<LayerGradient, 3> sums;
    for (int k = 0, i = layers - 1; i >= 0; ++k, --i) {
      products[k] = transposed(layer_product(block, i, read_only(by[i + 1]), by[i]));
      products[k].finish = i == 0 ? Finish::kAdd : Finish::kGate;
      products[k].gate = read_only(values[i]);
      sums[k] = {shape.layer(i), shape.side, block.rows, read_only(values[i]), read_only(by[i + 1])};
    }
    team_.chain(block.rows, 0, kNothing, std::span(products).first(layers - (gradients.x.empty() ? 1 : 0)), kNothing);
    team_.sum_gradients(std::span(sums).first(layers), gradients.parameters.first(shape.gammas()));
  }

  void adam(const AdamArgs& args) override {
    constexpr Index kPiece = 16384;
    const Index step = (*args.step.data)++;
    const double loss =
        args.scale * std::accumulate(args.row_losses.data, args.row_losses.data + args.row_losses.size, 0.0);
    args.losses.data[step % args.losses.size] = loss;
    const AdamStep constants(args.schedule, step, args.scale, args.guarded, loss);
    const Index count = args.parameters.size;
    // The work is understated, because few parameters take longer to move between cores than to update.
    team_.for_each(ceil_div(count, kPiece), count / 4, [&](Index piece) {
      const FlushDenormals flush;
      kernels_.adam(args, constants, {piece * kPiece, std::min((piece + 1) * kPiece, count)});
    });
  }

  void unrotate(const BlockArgs& block, View<const float> y, View<float> u) override {
    const Index plane = block.shape.positions() * kTileRows;
    const float* offsets = block.parameters.data + block.shape.offsets();
    take_gains(block);
    unrotate_then(block, y, u, kTileRows, [&](Index tile) {
      for (Index channel = 0; channel < block.shape.channels; ++channel) {
        const float offset = offsets[channel];
        const float gain = gains_[channel].value;
        for (float& v : std::span(batch(u.data)[tile] + channel * plane, plane)) v = (v - offset) / gain;
      }
    });
  }

  void uncouple(const BlockArgs& block, const BlockTape& tape) override {
    for_tiles(block.rows, coupling_work(block.shape),
              [&](Index tile) { kernels_.uncouple(block_tile(block, tape, tile), batch(tape.x.data)[tile]); });
  }

  std::function<void()> record(std::function<void()> calls) override { return calls; }

 private:
  template <class T>
  Tiles<T> batch(T* data) const {
    return {data, dim_};
  }

  /// A subnet's input, and then the output of each layer.
  std::array<Tiles<float>, 4> activations(const BlockShape& shape, float* x, float* hidden, float* raw) const {
    const Index features = hidden_features(shape);
    if (shape.layers() == 1) return {batch(x), {raw, shape.raw_features()}};
    return {batch(x), {hidden, features}, {hidden + batch_size(features), features}, {raw, shape.raw_features()}};
  }

  BlockTile block_tile(const BlockArgs& block, const BlockTape& tape, Index tile) const {
    return {block.shape,
            rows_in_tile(block.rows, tile),
            Tiles<float>{tape.raw.data, block.shape.raw_features()}[tile],
            gains_.data(),
            block.parameters.data + block.shape.offsets(),
            block.parameters.data + block.shape.shared()};
  }

  void for_tiles(Index rows, Index work_per_feature, Task body) {
    team_.for_each(tiles_of(rows), tiles_of(rows) * dim_ * work_per_feature, body);
  }

  /// Writes Q^T `from` to a tile of `to`, and then calls body(tile).
  void unrotate_then(const BlockArgs& block, View<const float> from, View<float> to, Index work_per_feature,
                     Task body) {
    if (block.rotation.empty()) {
      return for_tiles(block.rows, work_per_feature, [&](Index tile) {
        std::copy_n(batch(from.data)[tile], dim_ * kTileRows, batch(to.data)[tile]);
        body(tile);
      });
    }
    const Product product = transposed(
        matrix_product(block.rotation.data, block.shape.channels, block.shape.side, batch(from.data), batch(to.data)));
    team_.chain(block.rows, dim_ * work_per_feature, kNothing, {&product, 1}, body);
  }

  void take_gains(const BlockArgs& block) {
    constexpr Index kPiece = 64;
    const Index channels = block.shape.channels;
    const float* gammas = block.parameters.data + block.shape.gammas();
    team_.for_each(ceil_div(channels, kPiece), channels * kGainWork, [&](Index piece) {
      for (Index channel = piece * kPiece; channel < std::min((piece + 1) * kPiece, channels); ++channel) {
        gains_[channel] = Gain(gammas[channel]);
        log_gains_[channel] = std::log(gains_[channel].value);
      }
    });
  }

  const TileKernels& kernels_;
  Team team_;
  Index dim_;
  Index max_rows_;
  AlignedArray<float> unrotated_;  ///< A batch.
  AlignedArray<float> hidden_;     ///< The hidden layers' gradients, or their values where no tape keeps them.
  std::vector<Gain> gains_;        ///< Of the block at hand.
  std::vector<float> log_gains_;
  std::vector<float> tile_sums_;  ///< (tiles, the parameters after the subnet's).
};

}  // namespace

std::unique_ptr<FlowKernels> make_flow(const Context& context, const FlowShape& shape) {
  return std::make_unique<CpuFlow>(context, shape);
}

}  // namespace haarflow::cpu
