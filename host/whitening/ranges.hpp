#pragma once

#include <algorithm>
#include <vector>

#include "kernels/common/scalar.hpp"

namespace haarflow {

/// The numbers from `first` to `end - 1`.
struct Range {
  Index size() const { return end - first; }
  bool holds(Range other) const { return first <= other.first && other.end <= end; }
  bool operator==(const Range&) const = default;

  Index first = 0;
  Index end = 0;
};

/// A set of numbers, as rising ranges that do not touch.
class Ranges {
 public:
  const std::vector<Range>& parts() const { return parts_; }
  Index size() const { return size_; }

  /// `range` has none of the set's numbers.
  void add(Range range) {
    if (range.size() == 0) return;
    size_ += range.size();
    const Range whole = joined(range);
    std::erase_if(parts_, [&](Range part) { return whole.holds(part); });
    parts_.insert(std::ranges::lower_bound(parts_, whole.first, {}, &Range::first), whole);
  }

  void add_each(const std::vector<Range>& ranges) {
    for (const Range range : ranges) add(range);
  }

  /// `range` with the parts that touch it.
  Range joined(Range range) const {
    for (const Range part : parts_) {
      if (part.end == range.first) range.first = part.first;
      if (part.first == range.end) range.end = part.end;
    }
    return range;
  }

  bool holds(Range range) const {
    const auto part = std::ranges::lower_bound(parts_, range.end, {}, &Range::end);
    return range.size() == 0 || (part != parts_.end() && part->holds(range));
  }

  /// What the set lacks of `all`, which holds it.
  Ranges missing(Range all) const {
    Ranges rest;
    for (const Range part : parts_) {
      rest.add({all.first, part.first});
      all.first = part.end;
    }
    rest.add(all);
    return rest;
  }

  /// Removes and returns the lowest `count` numbers, or all that there are.
  std::vector<Range> take(Index count) {
    std::vector<Range> taken;
    while (count > 0 && !parts_.empty()) {
      Range& part = parts_.front();
      const Index size = std::min(count, part.size());
      taken.push_back({part.first, part.first + size});
      part.first += size;
      count -= size;
      size_ -= size;
      if (part.size() == 0) parts_.erase(parts_.begin());
    }
    return taken;
  }

 private:
  std::vector<Range> parts_;
  Index size_ = 0;
};

}  // namespace haarflow
