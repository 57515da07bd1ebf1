// When simulated trajectories arrive at a target, and when Theorem 3 says that their mean must.
#pragma once

#include <optional>
#include <vector>

#include "haarflow/analyze.hpp"
#include "kernels/common/scalar.hpp"

namespace haarflow {

/// S of the trajectories of one input.
class Depths {
 public:
  /// `trajectories` is a sweep's, of shape (1, rotations, layers + 1), and `stop` <= `target` is where it ended them.
  Depths(Array trajectories, double stop, double target);

  /// The layer by which all have arrived, or the last that a trajectory on its way took.
  Index last_layer() const { return last_layer_; }
  /// Whether a trajectory was stopped before last_layer(). Its S then counts as 0.
  bool has_gaps() const;

  /// The fewest blocks by which `percent` of the trajectories, and at least one, have arrived.
  std::optional<Index> blocks_for(Index percent) const;
  /// The first to arrive; of several, the one with the lowest S.
  std::optional<Index> first_to_arrive() const;
  /// All but `theorem3`.
  DepthStatistics statistics(Index layer) const;

 private:
  double s(Index rotation, Index layer) const { return values_[rotation * length_ + layer]; }

  std::vector<double> values_;
  Index length_;
  double stop_;
  std::vector<Index> ends_;      ///< (rotations): the last layer with an S.
  std::vector<Index> arrivals_;  ///< (rotations): the first layer at or below the target, or `length_`.
  Index last_layer_ = 0;
};

/// log10 of the least L >= 1 with gamma^L s <= target, where `log_gap` is log(1 - gamma).
double guaranteed_log10(double s, double target, double log_gap);

}  // namespace haarflow
