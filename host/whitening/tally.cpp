#include "host/whitening/tally.hpp"
#include "host/whitening/bounds.hpp"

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

double largest_se(std::span<const LayerStatistics> layers) {
  double largest = 0;
  for (std::size_t l = 1; l < layers.size() && layers[l].count >= ceil_div(layers[0].count, 10); ++l) {
    if (std::isnan(layers[l].ratio_se)) return kNaN;
    largest = std::max(largest, layers[l].ratio_se);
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
    layers_.emplace_back(plan_->inputs, plan_->cluster(), plan_->exact, !plan_->bounds.empty());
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
  return failures_at(window, layer);
}

Tally::Failures Tally::failures_at(const WindowValues& window, Index layer) const {
  const std::span<const double> s = window.row(layer);
  const std::span<const double> before = window.row(layer - 1);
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

void Tally::lend_moments(Reducer& reducer) const {
  const Index each = 3 * plan_->inputs;
  std::vector<double> moments(plan_->layers * each);
  for (Index layer = 1; layer < std::ssize(layers_); ++layer)
    layers_[layer].put_moments(std::span(moments).subspan((layer - 1) * each, each));
  reducer.set_moments(moments);
}

std::vector<ClusterSums> Tally::carried(Index trajectory) const {
  std::vector<ClusterSums> sums(plan_->layers);
  for (Index layer = 1; layer < std::ssize(layers_); ++layer) sums[layer - 1] = layers_[layer].carried(trajectory);
  return sums;
}

// Each step that a live trajectory begins is taken, unless it breaks down.
bool Tally::has_failures(std::span<const double> before, std::span<const ClusterSums> sums) const {
  Index missing = std::ranges::count_if(before, [&](double s) { return s > plan_->stop; });
  for (const ClusterSums& part : sums) missing -= part.count;
  for (const ClusterSums& part : sums.first(sums.size() - sums.size() / plan_->layers)) missing += part.live;
  return missing > 0;
}

void Tally::add(const WindowValues& window, std::span<const ClusterSums> sums) {
  is_torn_ = true;
  const Index clusters = std::ssize(sums) / plan_->layers;
  const auto at = [&](Index layer) { return sums.subspan((layer - 1) * clusters, clusters); };
  Index last = std::ranges::any_of(window.before, [&](double s) { return s > plan_->stop; }) ? 1 : 0;
  while (last > 0 && last < plan_->layers && std::ranges::any_of(at(last), &ClusterSums::live)) ++last;
  for (const ClusterSums& part : sums) steps_ += part.count;
  if (has_failures(window.before, sums)) {
    for (Index layer = 1; layer <= last; ++layer) failures_.merge(failures_at(window, layer));
  }
  reach(last + 1);
  const Range seen = done_.joined({window.first, window.first + window.count});
  pool_->parallel_for(last + 1, [&](Index layer, int) {
    layer == 0 ? layers_[0].add(window.first, window.before, {}, {}, seen)
               : layers_[layer].add(window.first, at(layer), seen);
  });
  done_.add({window.first, window.first + window.count});
  for (LayerAccumulator& layer : layers_) layer.settle(done_);
}

void Tally::drain(Reducer& reducer) {
  reducer.drain([&](Index layer, const DrainedLayer& drained) {
    if (layer + 1 < std::ssize(layers_)) layers_[layer + 1].add(drained);
  });
  is_torn_ = false;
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

std::function<Index(Index)> Tally::unbroken_at(Index layer) const {
  std::map<Index, Index> broken;
  for (const auto& [place, count] : failures_.places) {
    if (place.first <= layer) broken[place.second] += count;
  }
  return [this, broken = std::move(broken)](Index input) {
    const auto found = broken.find(input);
    return layers_[0].count_of(input) - (found == broken.end() ? 0 : found->second);
  };
}

double Tally::largest_se() const {
  std::vector<LayerStatistics> rows(layers_.size());
  for (Index layer = 0; layer < std::ssize(rows); ++layer) {
    rows[layer].count = layers_[layer].count();
    rows[layer].ratio_se = layers_[layer].ratio_se(unbroken_at(layer));
  }
  return haarflow::largest_se(rows);
}

SweepResult Tally::finish(double haar_limit, const Monitor& monitor, const SweepOptions& options) {
  Index placed = 0;
  for (const auto& [place, count] : failures_.places) placed += count;
  SweepResult result;
  // Past the last layer that was reached, nothing changes.
  const Index reached = std::ssize(layers_);
  if (reached > 0) reach(std::min(reached, plan_->layers) + 1);
  result.layers.resize(layers_.size());
  pool_->parallel_for(std::ssize(layers_),
                      [&](Index layer, int) { result.layers[layer] = layers_[layer].finish(unbroken_at(layer)); });
  for (Index layer = 0; layer < reached; ++layer) layers_[layer].describe(layer, options, result);
  result.layers.resize(plan_->layers + 1, reached > 0 ? LayerStatistics(result.layers.back()) : LayerStatistics());
  result.bounds = plan_->bounds;
  result.limiting_ratio = haar_limit;
  result.theorem3_share = largest_theorem3_share(result);
  result.exact_quartiles = plan_->exact;
  result.rotations = done_.size() / plan_->inputs;
  result.group_size = plan_->cluster();
  result.largest_se = haarflow::largest_se(result.layers);
  result.steps = steps_;
  result.failed = failures_.count;
  if (result.failed > 0) {
    const auto [trajectory, layer] = failures_.first;
    warn(monitor,
         "{} of {} trajectories broke down, the first at layer {} of input {}, rotation {}; each is left out from that "
         "layer on",
         result.failed, done_.size(), layer, trajectory % plan_->inputs, trajectory / plan_->inputs);
  }
  if (placed < result.failed) {
    warn(monitor,
         "the release that began this run did not store where {} of them broke down, so their S counts as 0 from there "
         "on; run it anew to leave them out",
         result.failed - placed);
  }
  return result;
}

// A Tally to its snapshot, and back. A snapshot may come from a file, so load() trusts none of its numbers.

TallySnapshot Tally::save() {
  TallySnapshot snapshot;
  Index pages = 0;
  Index values = 0;
  for (LayerAccumulator& layer : layers_) {
    for (Index quantity = 0; quantity < kQuantities; ++quantity) {
      pages += layer.distribution(quantity).pages();
      values += 2 + layer.distribution(quantity).unsaved();
    }
  }
  snapshot.pages.reserve(pages * TallySnapshot::kPageColumns);
  snapshot.values.reserve(values);
  snapshot.moments.reserve(layers_.size() * (plan_->inputs + kQuantities) * 3);

  for (const Range range : done_.parts()) snapshot.done.insert(snapshot.done.end(), {range.first, range.end});
  snapshot.counts = {steps_, failures_.count, failures_.first.first, failures_.first.second};
  for (const auto& [place, count] : failures_.places) {
    snapshot.failures.insert(snapshot.failures.end(), {place.first, place.second, count});
  }
  for (Index layer = 0; layer < std::ssize(layers_); ++layer) layers_[layer].save(layer, snapshot);
  return snapshot;
}

std::optional<Tally> Tally::load(ThreadPool& pool, const TallyPlan& plan, const TallySnapshot& snapshot, Range all) {
  const Index layers = std::ssize(snapshot.clusters);
  const Index series = layers * kQuantities;
  bool has_rows = true;
  TallySnapshot::each(snapshot,
                      [&](const char*, const auto& array, Index columns) { has_rows &= array.size() % columns == 0; });
  if (!has_rows || layers > plan.layers + 1 || std::ssize(snapshot.counts) != TallySnapshot::kCounts ||
      std::ssize(snapshot.moments) != layers * (plan.inputs + kQuantities) * 3 ||
      std::ssize(snapshot.extremes) != series * 2) {
    return std::nullopt;
  }
  Tally tally(pool, plan);
  for (std::size_t at = 0; at < snapshot.done.size(); at += 2) {
    const Range range = {snapshot.done[at], snapshot.done[at + 1]};
    if (range.first >= range.end || !all.holds(range)) return std::nullopt;
    tally.done_.add(range);
    all.first = range.end;
  }
  tally.steps_ = snapshot.counts[0];
  tally.failures_ = {snapshot.counts[1], {snapshot.counts[2], snapshot.counts[3]}};
  Index unplaced = tally.failures_.count;
  for (std::span<const Index> row = snapshot.failures; !row.empty(); row = row.subspan(3)) {
    if (row[2] < 1 || row[2] > unplaced) return std::nullopt;
    tally.failures_.places[{row[0], row[1]}] += row[2];
    unplaced -= row[2];
  }
  tally.reach(layers);

  const auto distribution = [&](Index number) -> Distribution& {
    return tally.layers_[number / kQuantities].distribution(number % kQuantities);
  };
  for (std::span<const Index> rest = snapshot.pages; !rest.empty(); rest = rest.subspan(TallySnapshot::kPageColumns)) {
    if (rest[0] < 0 || rest[0] >= series || !distribution(rest[0]).load_page(rest[1], rest.subspan(2, kPageBins))) {
      return std::nullopt;
    }
  }
  for (std::span<const double> rest = snapshot.values; !rest.empty();) {
    if (rest.size() < 2 || !(rest[0] >= 0 && rest[0] < static_cast<double>(series) && rest[1] >= 0 &&
                             rest[1] <= static_cast<double>(rest.size() - 2))) {
      return std::nullopt;
    }
    const auto count = static_cast<Index>(rest[1]);
    if (!distribution(static_cast<Index>(rest[0])).load_values(rest.subspan(2, count))) return std::nullopt;
    rest = rest.subspan(2 + count);
  }

  Index steps = 0;
  for (Index layer = 0; layer < layers; ++layer) {
    const Index count = tally.layers_[layer].count();
    if (!tally.layers_[layer].load(layer, snapshot) || count > tally.done_.size()) return std::nullopt;
    steps += layer > 0 ? count : 0;
  }
  const Index started = layers > 0 ? tally.layers_[0].count() : 0;
  if (started != tally.done_.size() || steps != tally.steps_) return std::nullopt;
  return tally;
}

}  // namespace haarflow
