// The statistics of a long sweep, taken where its S is made, so that only sums and counts reach the host. They have the
// bits of host/whitening/statistics.cpp: the same operations in the order of the trajectories, and no fused ones.
#pragma once

#include <array>
#include <functional>
#include <span>

#include "kernels/api/bounds.hpp"
#include "kernels/api/view.hpp"
#include "kernels/common/bins.hpp"
#include "kernels/common/sharing.hpp"

namespace haarflow {

/// S, its ratio, and each bound's ratio.
inline constexpr Index kSeries = 2 + kBoundKinds;

struct ReducerShape {
  Sharing sharing;  ///< Of depth 1.
  Index layers = 0;
  Index trajectories = 0;  ///< Of a chunk, at most.
  double stop = 0;
  View<const double> initial_s = {};     ///< (inputs). Both must outlive the reducer.
  View<const double> first_bounds = {};  ///< (kBoundKinds, inputs), or empty for a sweep without bounds.

  HAARFLOW_HD Index series() const { return first_bounds.size > 0 ? kSeries : 2; }
  HAARFLOW_HD Index slots() const { return kLogSlots + (series() - 1) * kLinearBins; }
  Index most_clusters() const { return ceil_div(trajectories * sharing.slices(), sharing.inputs) + 2; }
  /// The most back-end memory that a reducer takes, but for rounding to pages.
  Index bytes() const { return layers * (4 * slots() + 24 * sharing.inputs + 48 * most_clusters() + 256); }
};

/// A cluster's part of a chunk, at one layer.
struct ClusterSums {
  Index count = 0;  ///< Those that took the step.
  Index live = 0;   ///< Those of them that are above the stop value.
  double sums[kSeries - 1] = {};
};

/// A chunk's trajectories through all layers, as AdvanceArgs has them.
struct ReduceArgs {
  Index first = 0;
  Index count = 0;
  View<const double> s = {};
  View<const double> bounds = {};
  std::span<const ClusterSums> carried = {};  ///< On the host, (layers): the sums from which the first cluster's go on.
};

/// What a layer has gathered since the last drain, on the host.
struct DrainedLayer {
  struct Series {
    double low;
    double high;
    std::span<const std::uint32_t> counts;  ///< From the slot_of() `low` to that of `high`.
  };

  std::span<const double> moments;  ///< As in Reducer::set_moments(), and not reset.
  std::array<Series, kSeries> series = {};
};

class Reducer {
 public:
  virtual ~Reducer() = default;
  /// From the host, (layers, 3, inputs): the weight, mean and squared deviations of S, from which add() goes on.
  virtual void set_moments(std::span<const double> moments) = 0;
  /// It waits, and returns (layers, clusters of the chunk), which lasts until the next call.
  virtual std::span<const ClusterSums> add(const ReduceArgs& args) = 0;
  /// Gives each layer, from 0 for the first step, and empties the histograms. A bin counts to 2^32.
  virtual void drain(const std::function<void(Index layer, const DrainedLayer&)>& take) = 0;
};

}  // namespace haarflow
