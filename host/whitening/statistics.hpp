#pragma once

#include <span>
#include <vector>

#include "haarflow/sweep.hpp"
#include "host/whitening/distribution.hpp"
#include "host/whitening/running_mean.hpp"
#include "kernels/api/bounds.hpp"

namespace haarflow {

/// Up to this many trajectories, quartiles are exact and every S is kept.
inline constexpr Index kExactTrajectories = Index{1} << 18;

/// The statistics of one layer. Trajectories must arrive in rising order; every sum then has one order, however they
/// are cut into chunks. Unless `exact`, its memory does not grow with their number. Neighbours in an array share no
/// cache line.
class alignas(128) LayerAccumulator {
 public:
  /// Trajectory t starts from input t % inputs. `cluster` consecutive ones share their rotations.
  LayerAccumulator(Index inputs, Index cluster, bool exact);

  /// Takes trajectories from `first` on: their S at this layer, NaN for those that did not take its step, and their S
  /// at the layer before (empty at layer 0). `bounds` is empty, or (kBoundKinds, trajectories) in nats.
  void add(Index first, std::span<const double> s, std::span<const double> before, std::span<const double> bounds = {});

  /// Takes in the trajectories of `other`, with which it shares no cluster. Counts and quartiles are then those of
  /// one accumulator; means and standard errors agree to rounding.
  void merge(LayerAccumulator other);

  LayerStatistics finish();

 private:
  struct Input {
    Index count = 0;
    RunningMean s;
  };

  /// The ratio of S, or of a bound, to the S of the layer before.
  struct Ratio {
    explicit Ratio(bool exact) : values(exact ? Distribution::Kind::kExact : Distribution::Kind::kLinear) {}

    Distribution values;
    RunningMean by_count;  ///< With n the count of a cluster's ratios: the moments of their mean, weighted by n.
    double open_sum = 0;
  };

  /// Takes the ratios of the trajectories `first + places[i]`, whose S is `s[i]`.
  void add_ratios(Index first, std::span<const Index> places, std::span<const double> s, std::span<const double> before,
                  std::span<const double> bounds);
  void close_cluster();

  Index cluster_;
  std::vector<Input> inputs_;
  Distribution s_;
  Ratio ratio_;
  std::vector<Ratio> bounds_;  ///< One of each kind, or none.
  bool exact_;

  Index clusters_ = 0;
  RunningMean by_square_;  ///< As `ratio_.by_count`, weighted by n².

  Index open_end_ = 0;  ///< The first trajectory past the cluster that is still being summed.
  Index open_count_ = 0;
};

}  // namespace haarflow
