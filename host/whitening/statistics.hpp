#pragma once

#include <array>
#include <functional>
#include <map>
#include <span>
#include <vector>

#include "haarflow/sweep.hpp"
#include "host/whitening/distribution.hpp"
#include "host/whitening/ranges.hpp"
#include "host/whitening/running_mean.hpp"

namespace haarflow {

/// Up to this many trajectories, quartiles are exact.
inline constexpr Index kExactTrajectories = Index{1} << 18;

/// One input's row, from the moments of S over those that took the step, and the count of those that have stopped.
InputStatistics input_statistics(const RunningMean& stepped, Index stopped);

/// The statistics of one layer. If trajectories arrive in rising order, every sum has one order, however they are cut
/// into chunks and wherever the accumulator is saved and loaded. Unless `exact`, its memory does not grow with their
/// number. Neighbours in an array share no cache line.
class alignas(128) LayerAccumulator {
 public:
  /// Trajectory t starts from input t % inputs. A *cluster* is `cluster` consecutive ones that share their rotations.
  LayerAccumulator(Index inputs, Index cluster, bool exact, bool has_bounds = false);

  /// Takes trajectories from `first` on: their S at this layer, NaN for those that did not take its step, and their S
  /// at the layer before (empty at layer 0). `bounds` is (kBoundKinds, trajectories) in nats, if there are any. With
  /// them, all of the range `seen` has arrived; a cluster that reaches out of it is *cut*, and waits for settle().
  void add(Index first, std::span<const double> s, std::span<const double> before, std::span<const double> bounds,
           Range seen);
  /// Closes the cut clusters that lie within `done`.
  void settle(const Ranges& done);

  /// Takes in other trajectories. Counts and quartiles are then those of one accumulator; means and standard errors
  /// agree to rounding.
  void merge(const LayerAccumulator& other);

  /// Appends it to the image, as Distribution::save() does.
  void save(Index layer, TallyImage& image);
  /// Takes this layer's rows of an image whose sizes are checked, after its distributions have theirs. Returns false
  /// if they do not agree.
  bool load(Index layer, const TallyImage& image);
  Distribution& distribution(Index quantity) { return quantity == 0 ? s_ : ratios_[quantity - 1].values; }

  Index count() const { return s_.count(); }
  Index count_of(Index input) const { return static_cast<Index>(inputs_[input].weight); }
  /// `unbroken(input)` counts its trajectories that have not broken down. Those that took no step here have stopped,
  /// and their S counts as 0.
  LayerStatistics finish(const std::function<Index(Index)>& unbroken);

 private:
  static constexpr Index kRatios = kQuantities - 1;

  /// The ratio of S, or of a bound, to the S of the layer before.
  struct Ratio {
    Distribution values;
    RunningMean by_count = {};  ///< With n the count of a cluster's ratios: the moments of their mean, weighted by n.
  };

  struct Cluster {
    Index number = 0;
    Index count = 0;
    std::array<double, kRatios> sums = {};
  };

  /// Takes the ratios of the trajectories `first + places[i]`, whose S is `s[i]`.
  void add_ratios(Index first, std::span<const Index> places, std::span<const double> s, std::span<const double> before,
                  std::span<const double> bounds, Range seen, Cluster& open);
  Range span_of(Index number) const { return {number * cluster_, (number + 1) * cluster_}; }
  /// With what has arrived of it before.
  Cluster open_cluster(Index number);
  void leave(const Cluster& cluster, Range seen);
  void close(const Cluster& cluster);
  void keep_cut(const Cluster& piece);

  Index cluster_;
  Index used_ratios_;
  std::vector<RunningMean> inputs_;  ///< Of S.
  Distribution s_;
  std::vector<Ratio> ratios_;  ///< That of S, then one for each kind of bound.

  Index clusters_ = 0;
  RunningMean by_square_;  ///< As `ratios_[0].by_count`, weighted by n².
  std::map<Index, Cluster> cut_;
};

}  // namespace haarflow
