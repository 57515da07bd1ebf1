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
    count([](double value) { return linear_bin(value); });
  } else {
    count([](double value) { return log_bin(value); });
  }
}

void Distribution::add(const DrainedLayer::Series& series) {
  if (series.counts.empty()) return;
  low_ = std::min(low_, series.low);
  high_ = std::max(high_, series.high);
  const Index first = kind_ == Kind::kLinear ? linear_bin(series.low) : slot_of(0, series.low) + kLowestLogBin - 1;
  for (Index at = 0; at < std::ssize(series.counts); ++at) {
    if (series.counts[at] == 0) continue;
    const std::uint64_t bin = at == 0 && series.low == 0 ? 0 : first + at;
    page(bin / kPageSize)[bin % kPageSize] += series.counts[at];
    count_ += series.counts[at];
  }
}

void Distribution::merge(const Distribution& other) {
  if (other.kind_ == Kind::kExact) return add(other.values_);
  count_ += other.count_;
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
      return std::clamp(std::midpoint(edge(bin), edge(bin + 1)), low_, high_);
    }
  }
  return high_;
}

std::vector<double> Distribution::quantiles(std::span<const double> shares, Index zeros) {
  std::vector<double> out(shares.size(), kNaN);
  const Index count = zeros + count_;
  Index settled = 0;
  const auto at = [&](Index rank) { return rank < zeros ? 0 : at_rank(rank - zeros, settled); };
  for (std::size_t n = 0; n < shares.size() && count > 0; ++n) {
    const long double place = static_cast<long double>(count - 1) * shares[n];
    const auto rank = static_cast<Index>(place);
    const auto fraction = static_cast<double>(place - rank);
    const double below = at(rank);
    const double above = fraction > 0 ? at(rank + 1) : below;
    out[n] = fraction < 0.5 ? below + (above - below) * fraction : above - (above - below) * (1 - fraction);
  }
  return out;
}

std::array<double, 3> Distribution::quartiles(Index zeros) {
  const std::vector<double> found = quantiles(std::array{0.25, 0.5, 0.75}, zeros);
  return {found[0], found[1], found[2]};
}

std::vector<Distribution::Bin> Distribution::histogram(Kind scale) const {
  constexpr std::uint64_t kMostBins = 64;
  if (kind_ == Kind::kExact) {
    Distribution binned(scale);
    binned.add(values_);
    return binned.histogram(scale);
  }
  std::vector<std::pair<std::uint64_t, Index>> filled;
  for (std::uint64_t index = 0; index < pages_.size(); ++index) {
    for (std::uint64_t offset = 0; pages_[index] && offset < kPageSize; ++offset) {
      if (const Index count = (*pages_[index])[offset]) filled.emplace_back(index * kPageSize + offset, count);
    }
  }
  int shift = 0;
  while (!filled.empty() && (filled.back().first >> shift) - (filled.front().first >> shift) >= kMostBins) ++shift;
  std::vector<Bin> bins;
  for (const auto& [fine, count] : filled) {
    const std::uint64_t bin = fine >> shift;
    if (bins.empty() || bins.back().low != edge(bin << shift))
      bins.push_back({edge(bin << shift), edge((bin + 1) << shift), 0});
    bins.back().count += count;
  }
  return bins;
}

}  // namespace haarflow
