// An analysis: the sweep that answers it, its depths, and the export of its blocks.
#pragma once

#include "haarflow/analyze.hpp"
#include "haarflow/scan.hpp"
#include "host/core/device.hpp"
#include "host/data/inputs.hpp"
#include "host/whitening/plan.hpp"

namespace haarflow {

/// An analysis with every default filled in and every option checked.
struct AnalysisPlan {
  /// Throws InvalidArgument, and warns of a target or an ActNorm that makes little sense.
  AnalysisPlan(const Inputs& given_inputs, const AnalyzeOptions& options, const Monitor& monitor);

  const AsGiven& given() const { return inputs.parts().first; }
  /// (dim): the sweep starts from the covariance of scale * (x / given().divisor - given().mean).
  std::vector<double> scale() const;

  Inputs inputs;
  double s_floor;
  double target;
  bool actnorm;
  SweepPlan sweep;  ///< Its input is what the first block sees.
};

/// write_analysis() and write_scan(), but for the figures.
decltype(write_analysis) analysis_into_folder;
decltype(write_scan) scan_into_folder;

/// S of the simulated trajectories of one input, and when they arrive at a target.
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

/// By Theorem 3: log10 of the least L >= 1 with gamma^L s <= target, where `log_gap` is log(1 - gamma).
double guaranteed_log10(double s, double target, double log_gap);

/// Writes the first `blocks` blocks of one trajectory of the plan, a matrix at a time. Warns if, applied to the data in
/// double precision, they may miss the target. docs/analyze.md describes each array of the .npz file.
void write_blocks(Device& device, const AnalysisPlan& plan, Index rotation, Index blocks, AtomicFile& file,
                  const Monitor& monitor);

}  // namespace haarflow
