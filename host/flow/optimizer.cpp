#include "host/flow/optimizer.hpp"

#include <numeric>

namespace haarflow {

Optimizer::Optimizer(Network& network, const Source& source, const OptimizerOptions& options, const AdamState& state)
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

}  // namespace haarflow
