#include "host/core/first_use.hpp"
#include "host/flow/network.hpp"
#include "kernels/common/flow/actnorm.hpp"

namespace haarflow {

Optimizer::Optimizer(Network& network, const RowSource& source, const OptimizerOptions& options, const AdamState& state)
    : network_(network),
      source_(source),
      options_(options),
      step_(state.step),
      counter_(network.backend(), std::span<const Index>(&step_, 1)),
      losses_(network.backend(), std::vector<double>(kMaxSteps)) {
  const Index trained = options.end_trained.value_or(network.parameters().size()) - options.first_trained;
  const auto moments = [&](const std::vector<float>& given) {
    if (given.empty()) return Buffer<float>(network.backend(), std::vector<float>(trained));
    return Buffer<float>(network.backend(), given);
  };
  first_moments_ = moments(state.first_moments);
  second_moments_ = moments(state.second_moments);
  replay_ = network.kernels().record([this] { queue_step(); });
}

void Optimizer::queue_step() {
  network_.score(source_, batch());
  network_.backward(options_.batch);
  network_.kernels().adam(
      {.schedule = options_.schedule,
       .scale = scale(),
       .gradients = network_.gradients().view().part(options_.first_trained, first_moments_.size()),
       .parameters = network_.parameters().view().part(options_.first_trained, first_moments_.size()),
       .first_moments = first_moments_.view(),
       .second_moments = second_moments_.view(),
       .row_losses = network_.losses().view().first(options_.batch),
       .losses = losses_.view(),
       .step = counter_.view(),
       .guarded = options_.guarded});
}

std::vector<double> Optimizer::run(Index steps) {
  for (Index i = 0; i < steps; ++i) replay_();
  const std::vector<double> ring = losses_.read();
  std::vector<double> losses(steps);
  for (double& loss : losses) loss = ring[step_++ % kMaxSteps];
  return losses;
}

double Optimizer::next_loss() {
  network_.score(source_, batch());
  const std::vector<double> losses = network_.read_losses(options_.batch);
  return scale() * std::accumulate(losses.begin(), losses.end(), 0.0);
}

namespace {

constexpr Index kRows = 3;

/// Random, and of a size that keeps values near 1. Both sides apply the same matrix, so it need not be a rotation.
Weights trial_weights(const BlockShape& shape) {
  Index drawn = 0;
  const auto draw = [&](std::vector<float>& values, Index count, Index terms, float mean = 0) {
    const double bound = std::sqrt(3 / static_cast<double>(terms));
    for (Index k = 0; k < count; ++k) {
      const Words words = philox(counter_of(Purpose::kWeights, {0, drawn++, 0}, 0), 0);
      values.push_back(mean + static_cast<float>(bound * (2 * uniform(words.x, words.y) - 1)));
    }
  };
  Weights weights;
  for (int block = 0; block < 2; ++block) {
    for (int index = 0; index < shape.layers(); ++index) {
      const LayerShape layer = shape.layer(index);
      draw(weights.parameters, layer.end() - layer.weights, layer.inputs * layer.taps);
    }
    draw(weights.parameters, shape.channels, 1, kUnitGamma);
    draw(weights.parameters, shape.channels, 10);
    draw(weights.parameters, shape.coupling.shared, 4);
    draw(weights.rotations, shape.channels * shape.channels, shape.channels);
  }
  return weights;
}

/// Two blocks, so that a gradient passes through a subnet and a rotation.
std::vector<Reading> try_kernels(Backend& backend, const BlockShape& shape) {
  constexpr double kRounding = 1e-4;
  constexpr double kOneKink = 0.1;  // Rounding may put a unit on the other side of its ReLU.
  const Weights weights = trial_weights(shape);
  Architecture architecture;
  architecture.add(shape);
  architecture.add(shape);
  Network network(backend, architecture, weights, kRows, Network::Use::kTraining);
  const Buffer<float> ones(backend, std::vector<float>(shape.features(), 1));
  const RowSource normals = {.count = kRows, .noise = ones.view()};
  std::vector<Reading> readings;
  network.forward(normals, {kRows});
  readings.push_back({doubles_of(network.read_output(kRows)), kRounding});
  readings.push_back({network.read_losses(kRows), kRounding});
  network.inverse(normals, {kRows});
  readings.push_back({doubles_of(network.read_output(kRows)), kRounding});

  // A step of training, as a graph. Adam's first moments are then a tenth of the gradients, and its first move has
  // only their signs, of which a kink changes a few.
  Optimizer optimizer(network, normals, {.batch = kRows, .schedule = {1e-2}});
  readings.push_back({optimizer.run(1), kRounding});
  readings.push_back({doubles_of(optimizer.state().first_moments), kOneKink});
  std::vector<double> moves = doubles_of(network.parameters().read());
  for (std::size_t i = 0; i < moves.size(); ++i) moves[i] -= weights.parameters[i];
  readings.push_back({moves, 5 * kOneKink});
  return readings;
}

}  // namespace

void check_flow_kernels(Device::Parts& device, const Architecture& architecture) {
  if (!is_card(device)) return;
  for (const Block& block : architecture.blocks()) {
    const BlockShape& shape = block.shape;
    const CouplingShape& c = shape.coupling;  // The kernels take the same path for any bound.
    check_first_use(
        device,
        fmt::format("{0} blocks (sizes {1}, {2}, {3}) of {4} x {5} x {5} values{7} and {6} hidden units",
                    coupling_name(c), c.bins, c.components, c.degree, shape.channels, shape.side, shape.hidden,
                    shape.context > 0 ? fmt::format(", {} of them given,", shape.context) : ""),
        [&](Backend& backend) { return try_kernels(backend, shape); }, {});
  }
}

}  // namespace haarflow
