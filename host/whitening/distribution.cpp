#include "host/whitening/distribution.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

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

void Distribution::save(Index series, TallyImage& image) {
  image.extremes.insert(image.extremes.end(), {low_, high_});
  for (Index index = 0; index < std::ssize(pages_); ++index) {
    if (!pages_[index]) continue;
    image.pages.insert(image.pages.end(), {series, index});
    image.pages.insert(image.pages.end(), pages_[index]->begin(), pages_[index]->end());
  }
  if (const Index count = std::ssize(values_) - saved_; count > 0) {
    image.values.insert(image.values.end(), {static_cast<double>(series), static_cast<double>(count)});
    image.values.insert(image.values.end(), values_.begin() + saved_, values_.end());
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

}  // namespace haarflow
