#include "host/whitening/tally.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "host/bounds/theorem3.hpp"
#include "host/core/monitor.hpp"

namespace haarflow {
namespace {

double largest_theorem3_share(const SweepResult& result, Index rotations) {
  double largest = kNaN;
  for (Index layer = 1; layer < std::ssize(result.layers) && !result.bounds.empty(); ++layer) {
    const std::vector<InputStatistics>& inputs = result.layers[layer].inputs;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i].count == rotations)
        largest = std::fmax(largest, inputs[i].s_mean / theorem3_bound(result.bounds[i], layer));
    }
  }
  return largest;
}

}  // namespace

Tally::Tally(ThreadPool& pool, const SweepPlan& plan, std::vector<Bounds> bounds) : pool_(pool), plan_(plan) {
  result_.bounds = std::move(bounds);
}

void Tally::add(const WindowValues& window) {
  const auto is_live = [&](double s) { return s > plan_.options.stop; };
  Index last = window.end;
  while (last > window.done && std::ranges::none_of(window.row(last - 1), is_live)) --last;
  while (std::ssize(layers_) <= last) {
    layers_.emplace_back(plan_.shape.inputs, plan_.options.independent ? 1 : plan_.shape.inputs,
                         plan_.exact_quartiles());
  }
  const Index first = window.done == 0 ? 0 : window.done + 1;
  std::vector<Counts> counts(last + 1 - first);
  pool_.parallel_for(std::ssize(counts), [&](Index task, int) { counts[task] = add_layer(window, first + task); });
  for (Index task = 0; task < std::ssize(counts); ++task) {
    if (counts[task].failed > 0 && result_.failed == 0) name_failure(window, first + task);
    result_.steps += counts[task].steps;
    result_.failed += counts[task].failed;
  }
}

Tally::Counts Tally::add_layer(const WindowValues& window, Index layer) {
  const std::span<const double> s = window.row(layer);
  if (layer == 0) {
    layers_[0].add(window.first, s, {});
    return {};
  }
  std::span<const double> bounds;
  if (layer == 1 && plan_.has_bounds()) {
    first_bounds_.resize(kBoundKinds * window.count);
    for (Index i = 0; i < window.count; ++i) {
      const Bounds& input = result_.bounds[(window.first + i) % plan_.shape.inputs];
      first_bounds_[kUnitaryBound * window.count + i] = input.unitary;
      first_bounds_[kVarMaxBound * window.count + i] = input.var_max;
      first_bounds_[kLossOnlyBound * window.count + i] = input.loss_only;
    }
    bounds = first_bounds_;
  } else if (plan_.has_bounds()) {
    bounds = window.bounds.subspan((layer - window.done - 1) * kBoundKinds * window.count, kBoundKinds * window.count);
  }
  const std::span<const double> before = window.row(layer - 1);
  layers_[layer].add(window.first, s, before, bounds);
  const Index steps = std::ranges::count_if(s, [](double value) { return !std::isnan(value); });
  return {steps, std::ranges::count_if(before, [&](double value) { return value > plan_.options.stop; }) - steps};
}

void Tally::name_failure(const WindowValues& window, Index layer) {
  Index i = 0;
  while (!(window.row(layer - 1)[i] > plan_.options.stop && std::isnan(window.row(layer)[i]))) ++i;
  first_failure_ = fmt::format("layer {} of input {}, rotation {}", layer, (window.first + i) % plan_.shape.inputs,
                               (window.first + i) / plan_.shape.inputs);
}

SweepResult Tally::finish(const Monitor& monitor) {
  result_.layers.resize(plan_.options.layers + 1);
  pool_.parallel_for(std::ssize(layers_), [&](Index layer, int) { result_.layers[layer] = layers_[layer].finish(); });
  result_.theorem3_share = largest_theorem3_share(result_, plan_.shape.rotations);
  if (result_.failed > 0) {
    warn(monitor, fmt::format("{} of {} trajectories broke down, the first at {}; each is left out from that layer on",
                              result_.failed, plan_.trajectories(), first_failure_));
  }
  return std::move(result_);
}

}  // namespace haarflow
