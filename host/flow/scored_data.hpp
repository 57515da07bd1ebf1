#pragma once

#include <vector>

#include "host/flow/model.hpp"
#include "host/flow/resident_data.hpp"

namespace haarflow {

/// Rows in one pass of a network that is not being trained.
inline constexpr Index kInferenceRows = 240;

/// Rows that a flow is judged on, each with noise that is the same at every use.
///
/// Each block can stretch by e², so past the training rows a flow's density can fall by billions of nats, and one such
/// row would decide any mean. A table's density is therefore (1 - share) flow + share Gaussian, which is never more
/// than -log(share) below the Gaussian's, and elsewhere is the flow's.
class ScoredData {
 public:
  /// Only the normalisation and the Gaussian's share are taken from `flow`. It overwrites the network's last pass.
  ScoredData(Network& network, const Flow::Parts& flow, const Dataset& data, double noise, std::uint64_t seed);

  const Source& source() const { return resident_.source(); }

  /// A row's loss under that density, from its |z|² / 2 - J. Infinite in place of NaN.
  double guarded(Index row, double loss) const;
  /// Whether the Gaussian gives most of that row's density.
  bool is_outlier(Index row, double loss) const;

  /// The mean of guarded() over all rows, in nats a dimension.
  double mean_loss(Network& network, const Monitor& monitor, const Progress& progress) const;
  /// The same of the Gaussian alone; NaN for images.
  double gaussian_loss() const;

 private:
  ResidentData resident_;
  Index dim_;
  double share_;
  std::vector<double> gaussian_losses_;  ///< Of each row of a table.
};

}  // namespace haarflow
