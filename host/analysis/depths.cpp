#include "host/analysis/depths.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "host/whitening/distribution.hpp"

namespace haarflow {

Depths::Depths(Array trajectories, double stop, double target)
    : values_(std::move(trajectories.values)), length_(trajectories.shape.back()), stop_(stop) {
  for (auto first = values_.begin(); first != values_.end(); first += length_) {
    ends_.push_back(std::find_if(first, first + length_, [](double value) { return std::isnan(value); }) - first - 1);
    arrivals_.push_back(std::find_if(first, first + length_, [&](double value) { return value <= target; }) - first);
    last_layer_ = std::max(last_layer_, std::min(arrivals_.back(), ends_.back()));
  }
}

bool Depths::has_gaps() const {
  for (Index r = 0; r < std::ssize(ends_); ++r) {
    if (ends_[r] < last_layer_ && s(r, ends_[r]) <= stop_) return true;
  }
  return false;
}

std::optional<Index> Depths::blocks_for(Index percent) const {
  std::vector<Index> sorted = arrivals_;
  const auto place = sorted.begin() + std::max<Index>(ceil_div(percent * std::ssize(sorted), 100), 1) - 1;
  std::ranges::nth_element(sorted, place);
  return *place < length_ ? std::optional(*place) : std::nullopt;
}

std::optional<Index> Depths::first_to_arrive() const {
  const std::optional<Index> fewest = blocks_for(0);
  std::optional<Index> best;
  for (Index r = 0; r < std::ssize(arrivals_); ++r) {
    if (arrivals_[r] == fewest && (!best || s(r, *fewest) < s(*best, *fewest))) best = r;
  }
  return best;
}

DepthStatistics Depths::statistics(Index layer) const {
  DepthStatistics row = {.s = {}, .s_min = kNaN, .s_max = kNaN};
  Distribution distribution(Distribution::Kind::kExact);
  long double sum = 0;
  for (Index r = 0; r < std::ssize(ends_); ++r) {
    if (layer > ends_[r] && s(r, ends_[r]) > stop_) continue;  // It broke down.
    const double value = layer > ends_[r] ? 0 : s(r, layer);
    ++row.count;
    sum += value;
    distribution.add(value);
    row.s_min = std::fmin(row.s_min, value);
    row.s_max = std::fmax(row.s_max, value);
  }
  const auto [q25, median, q75] = distribution.quartiles();
  row.s = {static_cast<double>(sum / row.count), q25, median, q75};
  const auto arrived = std::ranges::count_if(arrivals_, [&](Index arrival) { return arrival <= layer; });
  row.reached = static_cast<double>(arrived) / static_cast<double>(arrivals_.size());
  return row;
}

double guaranteed_log10(double s, double target, double log_gap) {
  constexpr double kTinyGap = -37;  // Below this, -log gamma = 1 - gamma to the last bit, and L is past 2^53.
  if (s <= target) return 0;
  const double fall = std::log1p((s - target) / target);
  if (log_gap < kTinyGap) return std::max((std::log(fall) - log_gap) / std::numbers::ln10, 0.0);
  return std::log10(std::max(std::ceil(fall / -std::log1p(-std::exp(log_gap))), 1.0));
}

}  // namespace haarflow
