#include "host/flow/self_check.hpp"

#include <fmt/format.h>

#include <cmath>

#include "haarflow/error.hpp"
#include "host/flow/network.hpp"
#include "kernels/api/factories.hpp"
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

struct Trial {
  std::vector<float> gradients, latents, inverse;
  std::vector<double> losses;
};

/// Two blocks, so that a gradient passes through a subnet and a rotation.
Trial try_kernels(Backend& backend, const BlockShape& shape, const Weights& weights) {
  Architecture architecture;
  architecture.add(shape);
  architecture.add(shape);
  Network network(backend, architecture, weights, kRows, Network::Use::kTraining);
  const Buffer<float> ones(backend, std::vector<float>(shape.features(), 1));
  const Source normals = {.count = kRows, .noise = ones.view()};
  Trial trial;
  network.score(normals, {kRows});
  network.backward(kRows);
  trial.gradients = network.gradients().read();
  network.forward(normals, {kRows});
  trial.latents = network.read_output(kRows);
  trial.losses = network.read_losses(kRows);
  network.inverse(normals, {kRows});
  trial.inverse = network.read_output(kRows);
  return trial;
}

/// In the Euclidean norm. False for NaN.
template <class T>
bool agree(const std::vector<T>& found, const std::vector<T>& expected, double share) {
  double error = 0;
  double size = 0;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    error += abs2(found[i] - expected[i]);
    size += abs2(expected[i]);
  }
  return error <= abs2(share) * size;
}

/// No sweep's starts below 0. The kernels take the same path for any bound.
std::array<Index, 5> key_of(const BlockShape& shape) {
  const CouplingShape& c = shape.coupling;
  const Index sizes = (c.bins * (kMaxComponents + 1) + c.components) * (kMaxDegree + 1) + c.degree;
  return {-1 - c.kind, shape.channels, shape.side, shape.hidden, sizes};
}

}  // namespace

void check_flow_kernels(Device::Parts& device, const Architecture& architecture) {
  constexpr double kRounding = 1e-4;
  constexpr double kOneKink = 0.1;  // Rounding may put a unit on the other side of its ReLU.
  if (device.backend->id() == "cpu") return;
  for (const Block& block : architecture.blocks()) {
    const BlockShape& shape = block.shape;
    const std::array<Index, 5> key = key_of(shape);
    if (device.checked_kernels.contains(key)) continue;
    const Weights weights = trial_weights(shape);
    const Trial expected = try_kernels(*make_cpu_backend(device.pool), shape, weights);
    const Trial found = try_kernels(*device.backend, shape, weights);
    if (!agree(found.latents, expected.latents, kRounding) || !agree(found.losses, expected.losses, kRounding) ||
        !agree(found.inverse, expected.inverse, kRounding) || !agree(found.gradients, expected.gradients, kOneKink)) {
      throw RuntimeFailure(
          fmt::format("the flow's kernels give wrong results on {} ({}) for {} blocks of {} channels; "
                      "choose another --backend, and please report this",
                      device.backend->id(), device.backend->name(), coupling_name(shape.coupling), shape.channels));
    }
    device.checked_kernels.insert(key);
  }
}

}  // namespace haarflow
