#include "host/flow/self_check.hpp"

#include <fmt/format.h>

#include <cmath>

#include "host/core/first_use.hpp"
#include "host/flow/optimizer.hpp"
#include "kernels/common/flow/actnorm.hpp"

namespace haarflow {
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
  const Source normals = {.count = kRows, .noise = ones.view()};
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
        fmt::format("{0} blocks (sizes {1}, {2}, {3}) of {4} x {5} x {5} values and {6} hidden units", coupling_name(c),
                    c.bins, c.components, c.degree, shape.channels, shape.side, shape.hidden),
        [&](Backend& backend) { return try_kernels(backend, shape); }, {});
  }
}

}  // namespace haarflow
