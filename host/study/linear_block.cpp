#include "host/study/linear_block.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "host/core/limits.hpp"
#include "host/core/monitor.hpp"
#include "host/flow/optimizer.hpp"
#include "host/flow/plan.hpp"
#include "host/flow/self_check.hpp"
#include "kernels/common/flow/actnorm.hpp"

namespace haarflow {
namespace {

constexpr Index kStepsBetweenReports = 8;

/// There is no data, but its rows are still shuffled, which takes longer for a count that is not a power of 4.
constexpr Index kNoRows = 16;

/// The subnet's first rows give the log-scales. Their weights stay 0, and this is where the others start.
Index first_trained(const BlockShape& shape) { return shape.active() * shape.passive(); }

/// The subnet's weights and biases are uniform within 1 / sqrt(inputs).
Weights linear_weights(const BlockShape& shape, std::uint64_t seed) {
  const Index dim = shape.channels;
  Weights weights = {std::vector<float>(shape.parameters()), std::vector<float>(dim * dim)};
  for (Index k = first_trained(shape); k < shape.gammas(); ++k) {
    const Words w = philox(counter_of(Purpose::kWeights, {0, k, 0}, 0), seed);
    weights.parameters[k] = static_cast<float>((2 * uniform(w.x, w.y) - 1) / std::sqrt(shape.passive()));
  }
  std::fill_n(&weights.parameters[shape.gammas()], dim, kUnitGamma);
  for (Index i = 0; i < dim; ++i) weights.rotations[i * dim + i] = 1;
  return weights;
}

/// z = g (p, a exp(s) + 0.1 (W p + b_t)) + o, with s = 2 tanh(0.1 b_s).
LinearBlock affine_map(const BlockShape& shape, const std::vector<float>& parameters) {
  const Index dim = shape.channels;
  const Index passive = shape.passive();
  const float* weights = &parameters[first_trained(shape)];
  const float* biases = &parameters[shape.layer(0).biases()];
  const double raw_scale = kRawScale;
  LinearBlock block = {std::vector<double>(dim * dim), std::vector<double>(dim), {}};
  for (Index i = 0; i < dim; ++i) {
    const double gain = Gain(parameters[shape.gammas() + i]).value;
    double* row = &block.matrix[i * dim];
    row[i] = gain;
    block.offset[i] = parameters[shape.offsets() + i];
    if (i < passive) continue;
    const Index a = i - passive;
    row[i] *= std::exp(2 * std::tanh(raw_scale * biases[a]));
    for (Index j = 0; j < passive; ++j) row[j] = gain * raw_scale * weights[a * passive + j];
    block.offset[i] += gain * raw_scale * biases[shape.active() + a];
  }
  return block;
}

void check_finite(double loss, Index step) {
  if (std::isfinite(loss)) return;
  throw RuntimeFailure(fmt::format("the loss diverged at step {}; lower --lr", step));
}

}  // namespace

void check_linear(const LinearOptions& options) {
  check_range(options.steps, 1, 100'000'000, "--steps");
  check_range(options.batch, 1, 1 << 20, "--batch");
  schedule_of(options.schedule, options.lr, options.steps);
}

LinearBlock train_linear_block(Device::Parts& device, std::span<const double> factor, Index dim,
                               const LinearOptions& options, const Monitor& monitor) {
  const BlockShape shape = {.channels = dim};
  Architecture architecture;
  architecture.add(shape);
  check_flow_kernels(device, architecture);
  Backend& backend = *device.backend;
  Network network(backend, architecture, linear_weights(shape, options.seed), options.batch, Network::Use::kTraining);
  const Buffer<float> ones(backend, std::vector<float>(dim, 1));
  const Buffer<float> matrix(backend, std::vector<float>(factor.begin(), factor.end()));
  Optimizer optimizer(network,
                      {.count = kNoRows,
                       .noise = ones.view(),
                       .matrix = matrix.view(),
                       .seed = options.seed,
                       .purpose = Purpose::kTrainingNoise},
                      {.batch = options.batch,
                       .schedule = schedule_of(options.schedule, options.lr, options.steps),
                       .first_trained = first_trained(shape)});

  std::vector<double> losses;
  report(monitor, {"steps", 0, options.steps});
  while (optimizer.step() < options.steps) {
    for (const double loss : optimizer.run(std::min(kStepsBetweenReports, options.steps - optimizer.step()))) {
      losses.push_back(loss);
      check_finite(loss, std::ssize(losses));
    }
    report(monitor, {.unit = "steps", .done = optimizer.step(), .total = options.steps, .loss = losses.back()});
  }
  check_finite(optimizer.next_loss(), options.steps);  // The last update may be the one that breaks it.
  LinearBlock block = affine_map(shape, network.parameters().read());
  block.losses = std::move(losses);
  return block;
}

}  // namespace haarflow
