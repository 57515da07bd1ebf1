// Which trajectories of a sweep take the same rotations. Trajectory t is copy t / inputs of input t % inputs.
#pragma once

#include "kernels/common/random.hpp"

namespace haarflow {

/// A *cluster* is the consecutive trajectories that share their rotations: one copy of a *slice* of `width` inputs, or
/// `depth` copies of all inputs. Clusters are independent, and those of one slice are alike.
struct Sharing {
  Index inputs = 1;
  Index width = 1;  ///< The last slice may be narrower.
  Index depth = 1;

  /// With at most `size` trajectories in a cluster.
  static Sharing of(Index inputs, Index size) {
    return size < inputs ? Sharing{inputs, size, 1} : Sharing{inputs, inputs, size / inputs};
  }

  HAARFLOW_HD Index size() const { return width * depth; }
  HAARFLOW_HD Index slices() const { return ceil_div(inputs, width); }
  HAARFLOW_HD Index cluster_of(Index trajectory) const {
    return trajectory / (inputs * depth) * slices() + trajectory % inputs / width;
  }
  HAARFLOW_HD Index first_of(Index cluster) const {
    return cluster / slices() * depth * inputs + cluster % slices() * width;
  }

  /// The streams of the clusters of `count` trajectories from `first` on. A cluster's is {layer, its place among those
  /// of its slice, the slice}.
  RotationRange streams(Index first_layer, Index first, Index count) const {
    return {first_layer, cluster_of(first), cluster_of(first + count - 1) - cluster_of(first) + 1, slices()};
  }
};

}  // namespace haarflow
