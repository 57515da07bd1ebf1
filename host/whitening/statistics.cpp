#include "host/whitening/statistics.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

namespace haarflow {
namespace {

/// Trajectories at a time. Short loops over such a block keep many misses of the histograms in flight.
constexpr Index kBlock = 256;

Summary summarize(const RunningMean& moments, Distribution& distribution) {
  if (moments.weight == 0 || std::isnan(moments.mean)) return {};
  const auto [q25, median, q75] = distribution.quartiles();
  return {moments.mean, q25, median, q75};
}

}  // namespace

LayerAccumulator::LayerAccumulator(Index inputs, Index cluster, bool exact)
    : cluster_(cluster),
      inputs_(inputs),
      s_(exact ? Distribution::Kind::kExact : Distribution::Kind::kLogarithmic),
      ratio_(exact),
      exact_(exact) {}

void LayerAccumulator::add(Index first, std::span<const double> s, std::span<const double> before,
                           std::span<const double> bounds) {
  while (!bounds.empty() && bounds_.size() < kBoundKinds) bounds_.emplace_back(exact_);
  auto input = inputs_.begin() + first % std::ssize(inputs_);
  for (Index start = 0; start < std::ssize(s); start += kBlock) {
    std::array<Index, kBlock> places;
    std::array<double, kBlock> values;
    Index count = 0;
    for (Index i = start; i < std::min(start + kBlock, std::ssize(s)); ++i, ++input) {
      if (input == inputs_.end()) input = inputs_.begin();
      if (std::isnan(s[i])) continue;
      ++input->count;
      input->s.add(s[i]);
      places[count] = i;
      values[count++] = s[i];
    }
    s_.add(std::span(values).first(count));
    if (!before.empty()) add_ratios(first, std::span(places).first(count), values, before, bounds);
  }
}

void LayerAccumulator::add_ratios(Index first, std::span<const Index> places, std::span<const double> s,
                                  std::span<const double> before, std::span<const double> bounds) {
  const Index count = std::ssize(places);
  std::array<std::array<double, kBlock>, 1 + kBoundKinds> ratios;
  for (Index i = 0; i < count; ++i) {
    ratios[0][i] = s[i] / before[places[i]];
    for (Index kind = 0; kind < std::ssize(bounds_); ++kind) {
      ratios[1 + kind][i] = bounds[kind * std::ssize(before) + places[i]] / before[places[i]];
    }
  }
  const auto for_each_ratio = [&](auto visit) {
    visit(ratio_, ratios[0].data());
    for (std::size_t kind = 0; kind < bounds_.size(); ++kind) visit(bounds_[kind], ratios[1 + kind].data());
  };
  for (Index begin = 0, end = 0; begin < count; begin = end) {
    if (first + places[begin] >= open_end_) {
      close_cluster();
      open_end_ = round_up(first + places[begin] + 1, cluster_);
    }
    while (end < count && first + places[end] < open_end_) ++end;
    open_count_ += end - begin;
    for_each_ratio([&](Ratio& to, const double* values) {
      to.open_sum = std::accumulate(values + begin, values + end, to.open_sum);
    });
  }
  // A bound that is not a number has reached the mean, and so empties its cells.
  for_each_ratio([&](Ratio& to, double* values) {
    for (Index i = 0; i < count; ++i) values[i] = values[i] > 0 ? values[i] : 0;
    to.values.add(std::span(values, count));
  });
}

void LayerAccumulator::close_cluster() {
  if (open_count_ == 0) return;
  const auto count = static_cast<double>(open_count_);
  ++clusters_;
  by_square_.add(ratio_.open_sum / count, count * count);
  const auto close = [&](Ratio& ratio) { ratio.by_count.add(std::exchange(ratio.open_sum, 0) / count, count); };
  close(ratio_);
  std::ranges::for_each(bounds_, close);
  open_count_ = 0;
}

void LayerAccumulator::merge(LayerAccumulator other) {
  close_cluster();
  other.close_cluster();
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    inputs_[i].count += other.inputs_[i].count;
    inputs_[i].s.merge(other.inputs_[i].s);
  }
  s_.merge(other.s_);
  const auto join = [](Ratio& ours, const Ratio& theirs) {
    ours.values.merge(theirs.values);
    ours.by_count.merge(theirs.by_count);
  };
  join(ratio_, other.ratio_);
  for (std::size_t kind = 0; kind < other.bounds_.size(); ++kind) {
    if (kind == bounds_.size()) bounds_.emplace_back(exact_);
    join(bounds_[kind], other.bounds_[kind]);
  }
  clusters_ += other.clusters_;
  by_square_.merge(other.by_square_);
}

LayerStatistics LayerAccumulator::finish() {
  close_cluster();
  LayerStatistics layer;
  RunningMean s;
  for (const Input& input : inputs_) {
    InputStatistics& row = layer.inputs.emplace_back(InputStatistics{.count = input.count});
    if (input.count > 0) row.s_mean = input.s.mean;
    if (input.count > 1) row.s_se = std::sqrt(input.s.squares / (input.s.weight - 1) / input.s.weight);
    layer.count += input.count;
    s.merge(input.s);
  }
  if (layer.count == 0) return {};
  layer.s = summarize(s, s_);
  const auto summary = [](Ratio& ratio) { return summarize(ratio.by_count, ratio.values); };
  layer.ratio = summary(ratio_);
  if (!bounds_.empty()) {
    layer.unitary = summary(bounds_[kUnitaryBound]);
    layer.var_max = summary(bounds_[kVarMaxBound]);
    layer.loss_only = summary(bounds_[kLossOnlyBound]);
  }
  if (clusters_ > 1) {
    // se² = R / (R - 1) * sum n² (m - mean)² / (sum n)², over the R clusters. For clusters of one it is the usual one.
    const auto clusters = static_cast<double>(clusters_);
    layer.ratio_se =
        std::sqrt(clusters / (clusters - 1) * by_square_.squares_about(layer.ratio.mean)) / ratio_.by_count.weight;
  }
  return layer;
}

}  // namespace haarflow
