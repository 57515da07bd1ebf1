#include "host/whitening/tally.hpp"

namespace haarflow {

Distribution::Page& Distribution::new_page(std::uint64_t index) {
  if (index >= pages_.size()) pages_.resize(index + 1);
  pages_[index] = std::make_unique<Page>();
  return *pages_[index];
}

void Distribution::add(std::span<const double> values) {
  count_ += std::ssize(values);
  if (kind_ == Kind::kExact) {
    values_.insert(values_.end(), values.begin(), values.end());
    return;
  }
  const auto count = [&](auto bin_of) {
    for (const double value : values) {
      if (value < low_) [[unlikely]]
        low_ = value;
      if (value > high_) [[unlikely]]
        high_ = value;
      const std::uint64_t bin = bin_of(value);
      ++page(bin / kPageSize)[bin % kPageSize];
    }
  };
  if (kind_ == Kind::kLinear) {
    count([](double value) { return static_cast<int>(std::min(value, 2.0) * kBinsPerUnit); });
  } else {
    count([](double value) { return std::bit_cast<std::uint64_t>(value + 0.0) >> kDroppedBits; });
  }
}

void Distribution::merge(const Distribution& other) {
  count_ += other.count_;
  values_.insert(values_.end(), other.values_.begin(), other.values_.end());
  low_ = std::min(low_, other.low_);
  high_ = std::max(high_, other.high_);
  for (std::uint64_t index = 0; index < other.pages_.size(); ++index) {
    if (!other.pages_[index]) continue;
    Page& counts = page(index);
    for (std::uint64_t bin = 0; bin < kPageSize; ++bin) counts[bin] += (*other.pages_[index])[bin];
  }
}

void Distribution::save(Index series, TallySnapshot& snapshot) {
  snapshot.extremes.insert(snapshot.extremes.end(), {low_, high_});
  for (Index index = 0; index < std::ssize(pages_); ++index) {
    if (!pages_[index]) continue;
    snapshot.pages.insert(snapshot.pages.end(), {series, index});
    snapshot.pages.insert(snapshot.pages.end(), pages_[index]->begin(), pages_[index]->end());
  }
  if (const Index count = std::ssize(values_) - saved_; count > 0) {
    snapshot.values.insert(snapshot.values.end(), {static_cast<double>(series), static_cast<double>(count)});
    snapshot.values.insert(snapshot.values.end(), values_.begin() + saved_, values_.end());
    saved_ += count;
  }
}

bool Distribution::load_extremes(double low, double high) {
  low_ = low;
  high_ = high;
  return count_ == 0 || kind_ == Kind::kExact || low <= high;
}

bool Distribution::load_page(Index index, std::span<const Index> counts) {
  constexpr Index kPages = 2048;  // One for each exponent of a double.
  if (kind_ == Kind::kExact || index < 0 || index >= kPages) return false;
  Page& bins = page(index);
  for (std::uint64_t bin = 0; bin < kPageSize; ++bin) {
    if (counts[bin] < 0 || __builtin_add_overflow(count_, counts[bin], &count_)) return false;
    bins[bin] += counts[bin];
  }
  return true;
}

bool Distribution::load_values(std::span<const double> values) {
  if (kind_ != Kind::kExact || !std::ranges::all_of(values, [](double value) { return value >= 0; })) return false;
  add(values);
  saved_ = count_;
  return true;
}

double Distribution::at_rank(Index rank, Index& settled) {
  if (kind_ == Kind::kExact) {
    const auto place = values_.begin() + rank;
    if (rank == settled) std::iter_swap(place, std::min_element(place, values_.end()));
    if (rank > settled) std::nth_element(values_.begin() + settled, place, values_.end());
    settled = std::max(settled, rank + 1);
    return *place;
  }
  for (std::uint64_t index = 0; index < pages_.size(); ++index) {
    for (std::uint64_t offset = 0; pages_[index] && offset < kPageSize; ++offset) {
      rank -= (*pages_[index])[offset];
      if (rank >= 0) continue;
      const std::uint64_t bin = index * kPageSize + offset;
      if (bin == 0 && low_ == 0) return 0;
      const double middle = kind_ == Kind::kLinear ? (static_cast<double>(bin) + 0.5) / kBinsPerUnit
                                                   : std::bit_cast<double>((2 * bin + 1) << (kDroppedBits - 1));
      return std::clamp(middle, low_, high_);
    }
  }
  return high_;
}

std::array<double, 3> Distribution::quartiles(Index zeros) {
  std::array<double, 3> out = {NAN, NAN, NAN};
  const Index count = zeros + count_;
  Index settled = 0;
  const auto at = [&](Index rank) { return rank < zeros ? 0 : at_rank(rank - zeros, settled); };
  for (Index quarter = 1; quarter <= 3 && count > 0; ++quarter) {
    // The place (count - 1) quarter / 4, as a whole and a fractional part, with no product that could overflow.
    const Index rest = (count - 1) % 4 * quarter;
    const Index rank = (count - 1) / 4 * quarter + rest / 4;
    const double fraction = static_cast<double>(rest % 4) / 4;
    const double below = at(rank);
    const double above = fraction > 0 ? at(rank + 1) : below;
    out[quarter - 1] = fraction < 0.5 ? below + (above - below) * fraction : above - (above - below) * (1 - fraction);
  }
  return out;
}

namespace {

/// Trajectories at a time. Short loops over such a block keep many misses of the histograms in flight.
constexpr Index kBlock = 256;

/// The zeros come first, so that the mean is a product, and keeps its digits where nearly all have stopped.
RunningMean with_zeros(const RunningMean& moments, Index zeros) {
  RunningMean all = {.weight = static_cast<double>(zeros)};
  all.merge(moments);
  return all;
}

Summary summarize(const RunningMean& moments, Distribution& distribution, Index zeros = 0) {
  if (moments.weight == 0 || std::isnan(moments.mean)) return {};
  const auto [q25, median, q75] = distribution.quartiles(zeros);
  return {moments.mean, q25, median, q75};
}

}  // namespace

InputStatistics input_statistics(const RunningMean& stepped, Index stopped) {
  InputStatistics row = {.count = static_cast<Index>(stepped.weight)};
  const RunningMean all = with_zeros(stepped, stopped);
  if (all.weight > 0) row.s_mean = all.mean;
  if (all.weight > 1) row.s_se = std::sqrt(all.squares / (all.weight - 1) / all.weight);
  return row;
}

LayerAccumulator::LayerAccumulator(Index inputs, Index cluster, bool exact, bool has_bounds)
    : cluster_(cluster),
      used_ratios_(has_bounds ? kRatios : 1),
      inputs_(inputs),
      s_(exact ? Distribution::Kind::kExact : Distribution::Kind::kLogarithmic) {
  for (Index kind = 0; kind < kRatios; ++kind) {
    ratios_.push_back({Distribution(exact ? Distribution::Kind::kExact : Distribution::Kind::kLinear)});
  }
}

void LayerAccumulator::add(Index first, std::span<const double> s, std::span<const double> before,
                           std::span<const double> bounds, Range seen) {
  Cluster open = open_cluster(first / cluster_);
  auto input = inputs_.begin() + first % std::ssize(inputs_);
  for (Index start = 0; start < std::ssize(s); start += kBlock) {
    std::array<Index, kBlock> places;
    std::array<double, kBlock> values;
    Index count = 0;
    for (Index i = start; i < std::min(start + kBlock, std::ssize(s)); ++i, ++input) {
      if (input == inputs_.end()) input = inputs_.begin();
      if (std::isnan(s[i])) continue;
      input->add(s[i]);
      places[count] = i;
      values[count++] = s[i];
    }
    s_.add(std::span(values).first(count));
    if (!before.empty()) add_ratios(first, std::span(places).first(count), values, before, bounds, seen, open);
  }
  leave(open, seen);
}

void LayerAccumulator::add_ratios(Index first, std::span<const Index> places, std::span<const double> s,
                                  std::span<const double> before, std::span<const double> bounds, Range seen,
                                  Cluster& open) {
  const Index count = std::ssize(places);
  std::array<std::array<double, kBlock>, kRatios> ratios;
  for (Index i = 0; i < count; ++i) {
    ratios[0][i] = s[i] / before[places[i]];
    for (Index kind = 1; kind < used_ratios_; ++kind) {
      ratios[kind][i] = bounds[(kind - 1) * std::ssize(before) + places[i]] / before[places[i]];
    }
  }
  for (Index begin = 0, end = 0; begin < count; begin = end) {
    if (const Index trajectory = first + places[begin]; trajectory >= span_of(open.number).end) {
      leave(open, seen);
      open = open_cluster(cluster_ == 1 ? trajectory : trajectory / cluster_);
    }
    for (const Index past = span_of(open.number).end - first; end < count && places[end] < past;) ++end;
    open.count += end - begin;
    for (Index kind = 0; kind < used_ratios_; ++kind) {
      open.sums[kind] = std::accumulate(ratios[kind].data() + begin, ratios[kind].data() + end, open.sums[kind]);
    }
  }
  // A bound that is not a number has reached the mean, and so empties its cells.
  for (Index kind = 0; kind < used_ratios_; ++kind) {
    const std::span values = std::span(ratios[kind]).first(count);
    for (double& value : values) value = value > 0 ? value : 0;
    ratios_[kind].values.add(values);
  }
}

LayerAccumulator::Cluster LayerAccumulator::open_cluster(Index number) {
  if (cut_.empty()) return {number};
  const auto earlier = cut_.extract(number);
  return earlier ? earlier.mapped() : Cluster{number};
}

void LayerAccumulator::leave(const Cluster& cluster, Range seen) {
  if (cluster.count == 0) return;
  seen.holds(span_of(cluster.number)) ? close(cluster) : keep_cut(cluster);
}

void LayerAccumulator::close(const Cluster& cluster) {
  const auto count = static_cast<double>(cluster.count);
  ++clusters_;
  by_square_.add(cluster.sums[0] / count, count * count);
  for (Index kind = 0; kind < used_ratios_; ++kind) ratios_[kind].by_count.add(cluster.sums[kind] / count, count);
}

void LayerAccumulator::keep_cut(const Cluster& piece) {
  Cluster& cluster = cut_.try_emplace(piece.number, Cluster{piece.number}).first->second;
  cluster.count += piece.count;
  for (Index kind = 0; kind < kRatios; ++kind) cluster.sums[kind] += piece.sums[kind];
}

void LayerAccumulator::settle(const Ranges& done) {
  std::erase_if(cut_, [&](const auto& entry) {
    const bool is_whole = done.holds(span_of(entry.first));
    if (is_whole) close(entry.second);
    return is_whole;
  });
}

void LayerAccumulator::merge(const LayerAccumulator& other) {
  for (std::size_t i = 0; i < inputs_.size(); ++i) inputs_[i].merge(other.inputs_[i]);
  s_.merge(other.s_);
  for (Index kind = 0; kind < kRatios; ++kind) {
    ratios_[kind].values.merge(other.ratios_[kind].values);
    ratios_[kind].by_count.merge(other.ratios_[kind].by_count);
  }
  clusters_ += other.clusters_;
  by_square_.merge(other.by_square_);
  for (const auto& [number, piece] : other.cut_) keep_cut(piece);
}

void LayerAccumulator::save(Index layer, TallySnapshot& snapshot) {
  const auto put = [&](const RunningMean& moments) {
    snapshot.moments.insert(snapshot.moments.end(), {moments.weight, moments.mean, moments.squares});
  };
  std::ranges::for_each(inputs_, put);
  put(by_square_);
  for (const Ratio& ratio : ratios_) put(ratio.by_count);
  snapshot.clusters.push_back(clusters_);
  for (const auto& [number, cluster] : cut_) {
    for (const Index whole : {layer, number, cluster.count})
      snapshot.cut_clusters.push_back(static_cast<double>(whole));
    snapshot.cut_clusters.insert(snapshot.cut_clusters.end(), cluster.sums.begin(), cluster.sums.end());
  }
  for (Index quantity = 0; quantity < kQuantities; ++quantity) {
    distribution(quantity).save(layer * kQuantities + quantity, snapshot);
  }
}

bool LayerAccumulator::load(Index layer, const TallySnapshot& snapshot) {
  const double* next = &snapshot.moments[layer * (std::ssize(inputs_) + kQuantities) * 3];
  const auto take = [&](RunningMean& moments) {
    moments = {next[0], next[1], next[2]};
    next += 3;
  };
  std::ranges::for_each(inputs_, take);
  take(by_square_);
  for (Ratio& ratio : ratios_) take(ratio.by_count);
  clusters_ = snapshot.clusters[layer];

  const auto all = static_cast<double>(count());
  double ratios = ratios_[0].by_count.weight;
  for (std::size_t at = 0; at < snapshot.cut_clusters.size(); at += TallySnapshot::kCutColumns) {
    const double* row = &snapshot.cut_clusters[at];
    if (row[0] != static_cast<double>(layer)) continue;
    if (!(row[1] >= 0 && row[1] * static_cast<double>(cluster_) < 0x1p62 && row[2] > 0 && row[2] <= all)) return false;
    keep_cut({static_cast<Index>(row[1]), static_cast<Index>(row[2]), {row[3], row[4], row[5], row[6]}});
    ratios += row[2];
  }
  double weight = 0;
  for (const RunningMean& input : inputs_) weight += input.weight >= 0 ? input.weight : kNaN;
  bool agrees = weight == all && ratios == (layer > 0 ? all : 0);
  for (Index quantity = 0; quantity < kQuantities; ++quantity) {
    const double* extremes = &snapshot.extremes[(layer * kQuantities + quantity) * 2];
    const bool is_used = quantity == 0 || (layer > 0 && quantity <= used_ratios_);
    agrees &= distribution(quantity).load_extremes(extremes[0], extremes[1]) &&
              distribution(quantity).count() == (is_used ? count() : 0);
  }
  return agrees;
}

LayerStatistics LayerAccumulator::finish(const std::function<Index(Index)>& unbroken) {
  for (const auto& [number, cluster] : cut_) close(cluster);
  cut_.clear();
  LayerStatistics layer;
  layer.count = count();
  RunningMean s;
  Index zeros = 0;
  for (Index input = 0; input < std::ssize(inputs_); ++input) {
    const Index stopped = std::max<Index>(unbroken(input) - count_of(input), 0);
    if (layer.count > 0) layer.inputs.push_back(input_statistics(inputs_[input], stopped));
    s.merge(inputs_[input]);
    zeros += stopped;
  }
  s = with_zeros(s, zeros);
  layer.s = summarize(s, s_, zeros);
  const auto summary = [&](Index kind) { return summarize(ratios_[kind].by_count, ratios_[kind].values); };
  layer.ratio = summary(0);
  layer.unitary = summary(1 + kUnitaryBound);
  layer.var_max = summary(1 + kVarMaxBound);
  layer.loss_only = summary(1 + kLossOnlyBound);
  if (clusters_ > 1) {
    // se² = R / (R - 1) * sum n² (m - mean)² / (sum n)², over the R clusters. For clusters of one it is the usual one.
    const auto clusters = static_cast<double>(clusters_);
    layer.ratio_se =
        std::sqrt(clusters / (clusters - 1) * by_square_.squares_about(layer.ratio.mean)) / ratios_[0].by_count.weight;
  }
  return layer;
}

}  // namespace haarflow
