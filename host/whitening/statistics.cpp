#include "host/whitening/statistics.hpp"

#include <cmath>

namespace haarflow {
namespace {

Summary summarize(const RunningMean& moments, Distribution& distribution) {
  if (moments.weight == 0) return {};
  const auto [q25, median, q75] = distribution.quartiles();
  return {moments.mean, q25, median, q75};
}

}  // namespace

LayerAccumulator::LayerAccumulator(Index inputs, Index cluster, bool exact)
    : cluster_(cluster),
      inputs_(inputs),
      s_(exact ? Distribution::Kind::kExact : Distribution::Kind::kLogarithmic),
      ratios_(exact ? Distribution::Kind::kExact : Distribution::Kind::kLinear) {}

void LayerAccumulator::add(Index first, std::span<const double> s, std::span<const double> before) {
  auto input = inputs_.begin() + first % std::ssize(inputs_);
  for (Index i = 0; i < std::ssize(s); ++i, ++input) {
    if (input == inputs_.end()) input = inputs_.begin();
    if (std::isnan(s[i])) continue;
    ++input->count;
    input->s.add(s[i]);
    s_.add(s[i]);
    if (before.empty()) continue;
    if (first + i >= open_end_) {
      close_cluster();
      open_end_ = round_up(first + i + 1, cluster_);
    }
    const double ratio = s[i] / before[i];
    ratios_.add(ratio);
    open_sum_ += ratio;
    ++open_count_;
  }
}

void LayerAccumulator::close_cluster() {
  if (open_count_ == 0) return;
  const auto count = static_cast<double>(open_count_);
  ++clusters_;
  by_count_.add(open_sum_ / count, count);
  by_square_.add(open_sum_ / count, count * count);
  open_count_ = 0;
  open_sum_ = 0;
}

void LayerAccumulator::merge(LayerAccumulator other) {
  close_cluster();
  other.close_cluster();
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    inputs_[i].count += other.inputs_[i].count;
    inputs_[i].s.merge(other.inputs_[i].s);
  }
  s_.merge(other.s_);
  ratios_.merge(other.ratios_);
  clusters_ += other.clusters_;
  by_count_.merge(other.by_count_);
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
  layer.ratio = summarize(by_count_, ratios_);
  if (clusters_ > 1) {
    // se² = R / (R - 1) * sum n² (m - mean)² / (sum n)², over the R clusters. For clusters of one it is the usual one.
    const auto clusters = static_cast<double>(clusters_);
    layer.ratio_se = std::sqrt(clusters / (clusters - 1) * by_square_.squares_about(by_count_.mean)) / by_count_.weight;
  }
  return layer;
}

}  // namespace haarflow
