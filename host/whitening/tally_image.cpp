// A Tally to its image, and back. An image may come from a file, so load() trusts none of its numbers.
#include "host/whitening/tally.hpp"

namespace haarflow {

TallyImage Tally::save() {
  TallyImage image;
  Index pages = 0;
  Index values = 0;
  for (LayerAccumulator& layer : layers_) {
    for (Index quantity = 0; quantity < kQuantities; ++quantity) {
      pages += layer.distribution(quantity).pages();
      values += 2 + layer.distribution(quantity).unsaved();
    }
  }
  image.pages.reserve(pages * TallyImage::kPageColumns);
  image.values.reserve(values);
  image.moments.reserve(layers_.size() * (plan_->inputs + kQuantities) * 3);

  for (const Range range : done_.parts()) image.done.insert(image.done.end(), {range.first, range.end});
  image.counts = {steps_, failures_.count, failures_.first.first, failures_.first.second};
  for (const auto& [place, count] : failures_.places) {
    image.failures.insert(image.failures.end(), {place.first, place.second, count});
  }
  for (Index layer = 0; layer < std::ssize(layers_); ++layer) layers_[layer].save(layer, image);
  return image;
}

std::optional<Tally> Tally::load(ThreadPool& pool, const TallyPlan& plan, const TallyImage& image, Range all) {
  const Index layers = std::ssize(image.clusters);
  const Index series = layers * kQuantities;
  bool has_rows = true;
  TallyImage::each(image,
                   [&](const char*, const auto& array, Index columns) { has_rows &= array.size() % columns == 0; });
  if (!has_rows || layers > plan.layers + 1 || std::ssize(image.counts) != TallyImage::kCounts ||
      std::ssize(image.moments) != layers * (plan.inputs + kQuantities) * 3 ||
      std::ssize(image.extremes) != series * 2) {
    return std::nullopt;
  }
  Tally tally(pool, plan);
  for (std::size_t at = 0; at < image.done.size(); at += 2) {
    const Range range = {image.done[at], image.done[at + 1]};
    if (range.first >= range.end || !all.holds(range)) return std::nullopt;
    tally.done_.add(range);
    all.first = range.end;
  }
  tally.steps_ = image.counts[0];
  tally.failures_ = {image.counts[1], {image.counts[2], image.counts[3]}};
  Index unplaced = tally.failures_.count;
  for (std::span<const Index> row = image.failures; !row.empty(); row = row.subspan(3)) {
    if (row[2] < 1 || row[2] > unplaced) return std::nullopt;
    tally.failures_.places[{row[0], row[1]}] += row[2];
    unplaced -= row[2];
  }
  tally.reach(layers);

  const auto distribution = [&](Index number) -> Distribution& {
    return tally.layers_[number / kQuantities].distribution(number % kQuantities);
  };
  for (std::span<const Index> rest = image.pages; !rest.empty(); rest = rest.subspan(TallyImage::kPageColumns)) {
    if (rest[0] < 0 || rest[0] >= series || !distribution(rest[0]).load_page(rest[1], rest.subspan(2, kPageBins))) {
      return std::nullopt;
    }
  }
  for (std::span<const double> rest = image.values; !rest.empty();) {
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
    if (!tally.layers_[layer].load(layer, image) || count > tally.done_.size()) return std::nullopt;
    steps += layer > 0 ? count : 0;
  }
  const Index started = layers > 0 ? tally.layers_[0].count() : 0;
  if (started != tally.done_.size() || steps != tally.steps_) return std::nullopt;
  return tally;
}

}  // namespace haarflow
