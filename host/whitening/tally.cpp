#include "host/whitening/tally.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "host/bounds/theorem3.hpp"
#include "host/core/monitor.hpp"

namespace haarflow {
namespace {

constexpr Index kMostHeldValues = Index{1} << 24;

Index count_steps(std::span<const double> s) {
  return std::ranges::count_if(s, [](double value) { return !std::isnan(value); });
}

}  // namespace

double largest_theorem3_share(const SweepResult& result) {
  double largest = kNaN;
  if (result.bounds.empty() || std::isnan(result.limiting_ratio)) return largest;
  for (Index layer = 1; layer < std::ssize(result.layers); ++layer) {
    const std::vector<InputStatistics>& inputs = result.layers[layer].inputs;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      largest = std::fmax(largest, inputs[i].s_mean / theorem3_bound(result.bounds[i], layer));
    }
  }
  return largest;
}

void Tally::Failures::merge(const Failures& other) {
  if (other.count > 0) first = count > 0 ? std::min(first, other.first) : other.first;
  count += other.count;
  for (const auto& [place, there] : other.places) places[place] += there;
}

void Tally::reach(Index layers) {
  while (std::ssize(layers_) < layers) {
    layers_.emplace_back(plan_->inputs, plan_->independent ? 1 : plan_->inputs, plan_->exact, !plan_->bounds.empty());
  }
}

void Tally::add(const WindowValues& window, bool is_last) {
  if (!is_last) open_steps_ += count_steps(window.s);
  held_values_ += std::ssize(window.s) + std::ssize(window.bounds);
  if (!is_last && held_values_ <= kMostHeldValues) {
    const auto copy = [](std::span<const double> values) { return std::vector(values.begin(), values.end()); };
    held_.push_back({window, copy(window.before), copy(window.s), copy(window.bounds)});
    return;
  }
  is_torn_ = true;
  for (const HeldWindow& held : held_) take({held.window, held.before, held.s, held.bounds});
  held_.clear();
  take(window);
  if (!is_last) return;

  done_.add({window.first, window.first + window.count});
  steps_ = 0;
  for (LayerAccumulator& layer : layers_) {
    layer.settle(done_);
    steps_ += layer.count();
  }
  steps_ -= done_.size();
  held_values_ = open_steps_ = 0;
  is_torn_ = false;
}

void Tally::take(const WindowValues& window) {
  const auto is_live = [&](double s) { return s > plan_->stop; };
  Index last = window.end;
  while (last > window.done && std::ranges::none_of(window.row(last - 1), is_live)) --last;
  reach(last + 1);
  const Index first = window.done == 0 ? 0 : window.done + 1;
  const Range seen = done_.joined({window.first, window.first + window.count});
  std::vector<Failures> failures(last + 1 - first);
  pool_->parallel_for(std::ssize(failures),
                      [&](Index task, int) { failures[task] = take_layer(window, first + task, seen); });
  for (const Failures& of_layer : failures) failures_.merge(of_layer);
}

Tally::Failures Tally::take_layer(const WindowValues& window, Index layer, Range seen) {
  const std::span<const double> s = window.row(layer);
  if (layer == 0) {
    layers_[0].add(window.first, s, {}, {}, seen);
    return {};
  }
  std::span<const double> bounds;
  if (layer == 1 && !plan_->bounds.empty()) {
    first_bounds_.resize(kBoundKinds * window.count);
    for (Index i = 0; i < window.count; ++i) {
      const Bounds& input = plan_->bounds[(window.first + i) % plan_->inputs];
      first_bounds_[kUnitaryBound * window.count + i] = input.unitary;
      first_bounds_[kVarMaxBound * window.count + i] = input.var_max;
      first_bounds_[kLossOnlyBound * window.count + i] = input.loss_only;
    }
    bounds = first_bounds_;
  } else if (!plan_->bounds.empty()) {
    bounds = window.bounds.subspan((layer - window.done - 1) * kBoundKinds * window.count, kBoundKinds * window.count);
  }
  const std::span<const double> before = window.row(layer - 1);
  layers_[layer].add(window.first, s, before, bounds, seen);

  const Index failed =
      std::ranges::count_if(before, [&](double value) { return value > plan_->stop; }) - count_steps(s);
  Failures failures;
  for (Index i = 0; failures.count < failed; ++i) {
    if (!(before[i] > plan_->stop && std::isnan(s[i]))) continue;
    const Index trajectory = window.first + i;
    failures.merge({1, {trajectory, layer}, {{{layer, trajectory % plan_->inputs}, 1}}});
  }
  return failures;
}

void Tally::merge(const Tally& other) {
  done_.add_each(other.done_.parts());
  steps_ += other.steps_;
  failures_.merge(other.failures_);
  reach(std::ssize(other.layers_));
  pool_->parallel_for(std::ssize(layers_), [&](Index layer, int) {
    if (layer < std::ssize(other.layers_)) layers_[layer].merge(other.layers_[layer]);
    layers_[layer].settle(done_);
  });
}

SweepResult Tally::finish(double haar_limit, const Monitor& monitor) {
  // For each input, the layers at which its trajectories broke down, and how many did.
  std::multimap<Index, std::pair<Index, Index>> broken;
  Index placed = 0;
  for (const auto& [place, count] : failures_.places) {
    broken.emplace(place.second, std::pair(place.first, count));
    placed += count;
  }
  SweepResult result;
  // Past the last layer that was reached, nothing changes.
  const Index reached = std::ssize(layers_);
  if (reached > 0) reach(std::min(reached, plan_->layers) + 1);
  result.layers.resize(layers_.size());
  pool_->parallel_for(std::ssize(layers_), [&](Index layer, int) {
    result.layers[layer] = layers_[layer].finish([&](Index input) {
      Index unbroken = layers_[0].count_of(input);
      for (auto [at, end] = broken.equal_range(input); at != end; ++at) {
        if (at->second.first <= layer) unbroken -= at->second.second;
      }
      return unbroken;
    });
  });
  result.layers.resize(plan_->layers + 1, reached > 0 ? LayerStatistics(result.layers.back()) : LayerStatistics());
  result.bounds = plan_->bounds;
  result.limiting_ratio = haar_limit;
  result.theorem3_share = largest_theorem3_share(result);
  result.exact_quartiles = plan_->exact;
  result.steps = steps_;
  result.failed = failures_.count;
  if (result.failed > 0) {
    const auto [trajectory, layer] = failures_.first;
    warn(monitor,
         fmt::format("{} of {} trajectories broke down, the first at layer {} of input {}, rotation {}; each is "
                     "left out from that layer on",
                     result.failed, done_.size(), layer, trajectory % plan_->inputs, trajectory / plan_->inputs));
  }
  if (placed < result.failed) {
    warn(monitor, fmt::format("the release that began this run did not store where {} of them broke down, so their S "
                              "counts as 0 from there on; run it anew to leave them out",
                              result.failed - placed));
  }
  return result;
}

}  // namespace haarflow
