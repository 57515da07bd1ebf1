#include "host/whitening/tally.hpp"

namespace haarflow {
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
    : sharing_(Sharing::of(inputs, cluster)),
      used_ratios_(has_bounds ? kRatios : 1),
      inputs_(inputs),
      s_(exact ? Distribution::Kind::kExact : Distribution::Kind::kLogarithmic),
      slices_(sharing_.slices() > 1 ? sharing_.slices() : 0),
      input_clusters_(sharing_.depth > 1 ? inputs : 0) {
  for (Index kind = 0; kind < kRatios; ++kind) {
    ratios_.push_back({Distribution(exact ? Distribution::Kind::kExact : Distribution::Kind::kLinear)});
  }
}

void LayerAccumulator::add(Index first, std::span<const double> s, std::span<const double> before,
                           std::span<const double> bounds, Range seen) {
  Cluster open = open_cluster(sharing_.cluster_of(first));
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
  const bool is_lone = sharing_.size() == 1;
  if (is_lone) {  // What close() does to clusters of one, whose two weights are alike.
    clusters_ += count;
    for (Index kind = 0; kind < used_ratios_; ++kind) {
      RunningMean moments = ratios_[kind].by_count;
      for (Index i = 0; i < count; ++i) moments.add(ratios[kind][i]);
      ratios_[kind].by_count = moments;
    }
    by_square_ = ratios_[0].by_count;
    for (Index i = 0; !slices_.empty() && i < count; ++i) {
      Slice& slice = slices_[(first + places[i]) % std::ssize(slices_)];
      slice.by_count.add(ratios[0][i]);
      slice.by_square = slice.by_count;
    }
  }
  for (Index begin = 0, end = 0; !is_lone && begin < count; begin = end) {
    if (const Index trajectory = first + places[begin]; trajectory >= span_of(open.number).end) {
      leave(open, seen);
      open = open_cluster(sharing_.cluster_of(trajectory));
    }
    for (const Index past = span_of(open.number).end - first; end < count && places[end] < past;) ++end;
    open.count += end - begin;
    for (Index i = begin; sharing_.depth > 1 && i < end; ++i) open.s[(first + places[i]) % sharing_.inputs] += s[i];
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

void LayerAccumulator::put_moments(std::span<double> moments) const {
  for (std::size_t i = 0, count = inputs_.size(); i < count; ++i)
    std::tie(moments[i], moments[count + i], moments[2 * count + i]) =
        std::tie(inputs_[i].weight, inputs_[i].mean, inputs_[i].squares);
}

ClusterSums LayerAccumulator::carried(Index trajectory) const {
  ClusterSums sums;
  if (const auto cut = cut_.find(sharing_.cluster_of(trajectory)); cut != cut_.end())
    std::ranges::copy(cut->second.sums, sums.sums);
  return sums;
}

void LayerAccumulator::add(Index first, std::span<const ClusterSums> clusters, Range seen) {
  for (Index number = sharing_.cluster_of(first); const ClusterSums& part : clusters) {
    Cluster cluster = open_cluster(number++);
    if (&part == clusters.data()) cluster.sums = {};  // They were carried.
    cluster.count += part.count;
    for (Index kind = 0; kind < used_ratios_; ++kind) cluster.sums[kind] += part.sums[kind];
    leave(cluster, seen);
  }
}

void LayerAccumulator::add(const DrainedLayer& drained) {
  for (std::size_t i = 0, count = inputs_.size(); i < count; ++i)
    inputs_[i] = {drained.moments[i], drained.moments[count + i], drained.moments[2 * count + i]};
  for (Index quantity = 0; quantity < kQuantities; ++quantity) distribution(quantity).add(drained.series[quantity]);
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

void LayerAccumulator::close(const Cluster& cluster, bool is_whole) {
  const auto count = static_cast<double>(cluster.count);
  ++clusters_;
  by_square_.add(cluster.sums[0] / count, count * count);
  for (Index kind = 0; kind < used_ratios_; ++kind) ratios_[kind].by_count.add(cluster.sums[kind] / count, count);
  if (!slices_.empty()) {
    Slice& slice = slices_[cluster.number % std::ssize(slices_)];
    slice.by_count.add(cluster.sums[0] / count, count);
    slice.by_square.add(cluster.sums[0] / count, count * count);
  }
  for (std::size_t input = 0; is_whole && input < input_clusters_.size(); ++input)
    input_clusters_[input].add(cluster.s[input] / static_cast<double>(sharing_.depth));
}

void LayerAccumulator::keep_cut(const Cluster& piece) {
  Cluster& cluster = cut_.try_emplace(piece.number, Cluster{piece.number}).first->second;
  cluster.count += piece.count;
  for (Index kind = 0; kind < kRatios; ++kind) cluster.sums[kind] += piece.sums[kind];
  for (std::size_t input = 0; input < input_clusters_.size(); ++input) cluster.s[input] += piece.s[input];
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
  for (std::size_t i = 0; i < slices_.size(); ++i) {
    slices_[i].by_count.merge(other.slices_[i].by_count);
    slices_[i].by_square.merge(other.slices_[i].by_square);
  }
  for (std::size_t i = 0; i < input_clusters_.size(); ++i) input_clusters_[i].merge(other.input_clusters_[i]);
  for (const auto& [number, piece] : other.cut_) keep_cut(piece);
}

void LayerAccumulator::save(Index layer, TallySnapshot& snapshot) {
  const auto put = [](std::vector<double>& to, const RunningMean& moments) {
    to.insert(to.end(), {moments.weight, moments.mean, moments.squares});
  };
  for (const RunningMean& input : inputs_) put(snapshot.moments, input);
  put(snapshot.moments, by_square_);
  for (const Ratio& ratio : ratios_) put(snapshot.moments, ratio.by_count);
  for (const Slice& slice : slices_) put(snapshot.slices, slice.by_count), put(snapshot.slices, slice.by_square);
  for (const RunningMean& input : input_clusters_) put(snapshot.input_clusters, input);
  snapshot.clusters.push_back(clusters_);
  for (const auto& [number, cluster] : cut_) {
    for (const Index whole : {layer, number, cluster.count})
      snapshot.cut_clusters.push_back(static_cast<double>(whole));
    snapshot.cut_clusters.insert(snapshot.cut_clusters.end(), cluster.sums.begin(), cluster.sums.end());
    snapshot.cut_s.insert(snapshot.cut_s.end(), cluster.s.begin(), cluster.s.begin() + input_clusters_.size());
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
  const std::size_t layers = snapshot.clusters.size();
  const std::size_t summed = input_clusters_.size();
  if ((!snapshot.slices.empty() && snapshot.slices.size() != layers * slices_.size() * 6) ||
      snapshot.input_clusters.size() != layers * summed * 3 ||
      snapshot.cut_s.size() != snapshot.cut_clusters.size() / TallySnapshot::kCutColumns * summed) {
    return false;
  }
  if (!snapshot.slices.empty()) {
    next = &snapshot.slices[layer * slices_.size() * 6];
    for (Slice& slice : slices_) take(slice.by_count), take(slice.by_square);
  }
  next = snapshot.input_clusters.data() + layer * summed * 3;
  std::ranges::for_each(input_clusters_, take);

  const auto all = static_cast<double>(count());
  double ratios = ratios_[0].by_count.weight;
  for (std::size_t at = 0; at < snapshot.cut_clusters.size(); at += TallySnapshot::kCutColumns) {
    const double* row = &snapshot.cut_clusters[at];
    if (row[0] != static_cast<double>(layer)) continue;
    if (!(row[1] >= 0 && row[1] * static_cast<double>(sharing_.size()) < 0x1p62 && row[2] > 0 && row[2] <= all))
      return false;
    Cluster piece = {static_cast<Index>(row[1]), static_cast<Index>(row[2]), {row[3], row[4], row[5], row[6]}};
    std::copy_n(snapshot.cut_s.data() + at / TallySnapshot::kCutColumns * summed, summed, piece.s.begin());
    keep_cut(piece);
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
  for (const auto& [number, cluster] : cut_) close(cluster, false);
  cut_.clear();
  LayerStatistics layer;
  layer.count = count();
  RunningMean s;
  Index zeros = 0;
  for (Index input = 0; input < std::ssize(inputs_); ++input) {
    const Index stopped = std::max<Index>(unbroken(input) - count_of(input), 0);
    if (layer.count > 0) layer.inputs.push_back(input_statistics(inputs_[input], stopped));
    if (!input_clusters_.empty() && layer.count > 0 && clusters_ > 0) {
      // Copies within a cluster are not independent. One in which all have stopped was never closed.
      const RunningMean& closed = input_clusters_[input];
      const Index idle =
          std::min(unbroken(input) / sharing_.depth - static_cast<Index>(closed.weight), stopped / sharing_.depth);
      const RunningMean whole = with_zeros(closed, std::max<Index>(idle, 0));
      const double share = static_cast<double>(sharing_.depth) / static_cast<double>(unbroken(input));
      layer.inputs.back().s_se = whole.weight > 1 ? std::sqrt(whole.squares / (whole.weight - 1) * share) : kNaN;
    }
    s.merge(inputs_[input]);
    zeros += stopped;
  }
  stopped_ = zeros;
  s = with_zeros(s, zeros);
  layer.s = summarize(s, s_, zeros);
  const auto summary = [&](Index kind) { return summarize(ratios_[kind].by_count, ratios_[kind].values); };
  layer.ratio = summary(0);
  layer.unitary = summary(1 + kUnitaryBound);
  layer.var_max = summary(1 + kVarMaxBound);
  layer.loss_only = summary(1 + kLossOnlyBound);
  layer.ratio_se = ratio_se(unbroken);
  return layer;
}

// With z = n (m - mean) for a cluster of n ratios whose mean is m, se² = R / (R - 1) sum z² / (sum n)². Slices differ
// by their inputs and not by chance, so each one's mean z is taken out, if it has two clusters to tell it by.
double LayerAccumulator::ratio_se(const std::function<Index(Index)>& copies) const {
  if (clusters_ < 2) return kNaN;
  const RunningMean& all = ratios_[0].by_count;
  double within = 0;
  double weight = 0;
  for (Index i = 0; i < std::ssize(slices_); ++i) {
    const auto alike = static_cast<double>(copies(i * sharing_.width));
    if (alike < 2) break;
    const auto& [by_count, by_square] = slices_[i];
    const double freedom = std::min(alike, static_cast<double>(clusters_));
    const double squares =
        by_square.squares_about(all.mean) - abs2(by_count.weight * (by_count.mean - all.mean)) / alike;
    within += std::max(squares, 0.0) * freedom / (freedom - 1);
    weight += by_count.weight;
  }
  // A checkpoint of release 0.1 has no slices either.
  if (weight == all.weight) return std::sqrt(within) / weight;
  const auto clusters = static_cast<double>(clusters_);
  return std::sqrt(clusters / (clusters - 1) * by_square_.squares_about(all.mean)) / all.weight;
}

bool LayerAccumulator::has_slices() const {
  double weight = 0;
  for (const Slice& slice : slices_) weight += slice.by_count.weight;
  return slices_.empty() || weight == ratios_[0].by_count.weight;
}

void LayerAccumulator::describe(Index layer, const SweepOptions& options, SweepResult& result) {
  const std::vector<double> s = s_.quantiles(options.quantiles, stopped_);
  const std::vector<double> ratios = ratios_[0].values.quantiles(options.quantiles);
  for (std::size_t n = 0; n < s.size(); ++n) result.quantiles.push_back({layer, options.quantiles[n], s[n], ratios[n]});
  if (!options.histograms) return;
  if (stopped_ > 0) result.histograms.push_back({layer, "s", 0, 0, stopped_});
  for (const auto [low, high, count] : s_.histogram(Distribution::Kind::kLogarithmic))
    result.histograms.push_back({layer, "s", low, high, count});
  for (const auto [low, high, count] : ratios_[0].values.histogram(Distribution::Kind::kLinear))
    result.histograms.push_back({layer, "ratio", low, high, count});
}

}  // namespace haarflow
