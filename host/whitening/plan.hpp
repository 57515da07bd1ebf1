// From a sweep's options to a checked job, and from that to chunks that fit.
#pragma once

#include <functional>
#include <optional>

#include "haarflow/sweep.hpp"
#include "host/io/array_writer.hpp"
#include "host/whitening/ranges.hpp"
#include "kernels/api/whitening.hpp"

namespace haarflow {

/// A trajectory stops here at the latest. Below, rounding takes over.
inline constexpr double kLowestStop = 1e-24;

/// The defaults that differ between releases, as a run that goes on had them.
struct RunDefaults {
  double stop = kLowestStop;
  std::optional<bool> keeps_trajectories = {};  ///< By their bytes, if it is not set.
  bool has_haar_basis = true;                   ///< Where one is called for.
};

/// A sweep with every default filled in and every limit checked.
struct SweepPlan {
  /// Throws InvalidArgument for a bad option, or for statistics that cannot fit in memory.
  SweepPlan(Inputs sweep_inputs, SweepOptions given, Shard shard = {}, const RunDefaults& defaults = {});

  Index trajectories() const { return shape.inputs * shape.rotations; }
  Range own_trajectories() const { return {own_rotations.first * shape.inputs, own_rotations.end * shape.inputs}; }
  /// Where a trajectory lies along the first two axes of the kept arrays.
  Index place_of(Index trajectory) const {
    return trajectory % shape.inputs * own_rotations.size() + trajectory / shape.inputs - own_rotations.first;
  }
  bool is_complex() const { return shape.group == Group::kUnitary; }
  /// The theorems say nothing of permutations, whether drawn or replayed.
  bool has_bounds() const;
  bool exact_quartiles() const;
  /// Under a group that is not Haar, a spectrum's own basis is not typical: a permutation keeps the matrix diagonal,
  /// and one block then whitens it. A replay starts from the diagonal matrix, as its author expects.
  bool needs_haar_basis() const;
  /// The mean ratio as S -> 0 under Haar rotations: the share of the free entries of Σ - I that a block keeps.
  double limiting_ratio() const;
  /// The same, but NaN for permutations and replays.
  double haar_limit() const;

  /// Of the shard's own rotations. Nothing for an array that is not kept.
  std::optional<OutputLayout> trajectories_layout() const;
  std::optional<OutputLayout> covariances_layout() const;

  Inputs inputs;
  SweepOptions options;  ///< With `active`, `layers`, `rotations` and `stop` as they take effect.
  SweepShape shape;
  Range own_rotations;  ///< The shard's.
  bool keeps_trajectories = false;
  bool has_haar_basis = false;  ///< Whether each spectrum starts in a random basis.
};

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
