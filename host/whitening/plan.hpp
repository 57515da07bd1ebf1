#pragma once

#include "haarflow/sweep.hpp"
#include "host/formats/writer.hpp"
#include "kernels/api/bounds.hpp"
#include "kernels/api/thread_pool.hpp"
#include "kernels/api/whitening.hpp"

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

/// One call of a chunk: trajectories `first` to `first + count - 1`, from layer `done` to layer `end`.
struct Window {
  Index first = 0;
  Index count = 0;
  Index done = 0;
  Index end = 0;
};

/// What that call gave, on the host.
struct WindowValues : Window {
  std::span<const double> before;  ///< (count): S at layer `done`.
  std::span<const double> s;       ///< As in AdvanceArgs.
  std::span<const double> bounds;  ///< Likewise.

  /// S at a layer from `done` to `end`.
  std::span<const double> row(Index layer) const {
    return layer == done ? before : s.subspan((layer - done - 1) * count, count);
  }
};

// From a sweep's options to a checked job, and from that to chunks that fit.

/// A trajectory stops here at the latest. Below, rounding takes over.
inline constexpr double kLowestStop = 1e-24;

/// The defaults that differ between releases, as a run that goes on had them.
struct RunDefaults {
  double stop = kLowestStop;
  std::optional<bool> keeps_trajectories = {};  ///< By their bytes, if it is not set.
  bool has_haar_basis = true;                   ///< Where one is called for.
  std::optional<bool> grouped = {};             ///< With a target, if it is not set.
  bool may_be_exact = true;                     ///< Not once the values have gone into histograms.
  std::vector<double> quantiles = {};
  bool histograms = false;
};

/// A sweep with every default filled in and every limit checked.
struct SweepPlan {
  /// Throws InvalidArgument for a bad option, or for statistics that cannot fit in memory.
  SweepPlan(Inputs sweep_inputs, SweepOptions given, Shard shard = {}, const RunDefaults& defaults = {});

  /// With a target, these two are the most that it may take.
  Index trajectories() const { return shape.inputs * shape.rotations; }
  Range own_trajectories() const { return {own_rotations.first * shape.inputs, own_rotations.end * shape.inputs}; }
  /// Where a trajectory lies along the first two axes of the kept arrays.
  Index place_of(Index trajectory) const {
    return trajectory % shape.inputs * own_rotations.size() + trajectory / shape.inputs - own_rotations.first;
  }
  bool is_complex() const { return shape.group == Group::kUnitary; }
  /// Whether each layer takes one isotropic rotation, or a replayed one that is no permutation.
  bool takes_any_rotation() const;
  /// The theorems need those, and a coupling.
  bool has_bounds() const;
  bool exact_quartiles() const;
  /// Under a group that is not isotropic, a spectrum's own basis is not typical: a permutation keeps the matrix
  /// diagonal, and one block then whitens it. A random basis and the first rotation together are one Haar rotation. A
  /// replay starts from the diagonal matrix, as its author expects.
  bool needs_haar_basis() const;
  /// The mean ratio as S -> 0 under Haar rotations: the share of the free entries of Σ - I that a block keeps.
  double limiting_ratio() const;
  /// The same, but NaN for other rotations and for replays.
  double haar_limit() const;

  /// Of the shard's own rotations. Nothing for an array that is not kept.
  std::optional<OutputLayout> trajectories_layout() const;
  std::optional<OutputLayout> covariances_layout() const;

  Inputs inputs;
  SweepOptions options;  ///< As they take effect. `rotations` is empty only for a target without a cap.
  SweepShape shape;
  Range own_rotations;  ///< The shard's.
  bool keeps_trajectories = false;
  bool may_be_exact;
};

/// Of a sweep without a target.
inline constexpr Index kDefaultRotations = 32;
/// A standard error is trusted from so many whole clusters on.
inline constexpr Index kLeastClusters = 32;
/// The largest group of grouped trajectories.
inline constexpr Index kLargestGroup = 32;

/// Rising, and each once. Throws InvalidArgument for one that is not from 0 to 1.
std::vector<double> checked_quantiles(std::vector<double> quantiles);

/// A replay sets both counts, whatever the options say.
void warn_of_unused_counts(const SweepOptions& given, const Monitor& monitor);

/// The rotations of a shard. The first shards have one more than the last, if they cannot all have as many.
inline Range share_of(Index rotations, Shard shard) {
  const auto start = [&](Index index) {
    return rotations / shard.count * index + std::min(index, rotations % shard.count);
  };
  return {start(shard.index), start(shard.index + 1)};
}

/// The largest chunk, down from `wanted`, that keeps 32-bit batch sizes and for which `bytes` is within `budget`.
/// Throws InvalidArgument if a single trajectory does not fit.
ChunkShape fit_chunk(ChunkShape wanted, Index dim, const std::function<Index(ChunkShape)>& bytes, Index budget);

}  // namespace haarflow
