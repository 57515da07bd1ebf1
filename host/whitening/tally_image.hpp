#pragma once

#include <vector>

#include "kernels/api/bounds.hpp"

namespace haarflow {

/// The quantities of a layer whose quartiles are taken: S, its ratio, and each bound's. Series 5 l + q is quantity q of
/// layer l.
inline constexpr Index kQuantities = 2 + kBoundKinds;
inline constexpr Index kPageBins = 1024;

/// A Tally as plain arrays, for checkpoints and for messages between ranks. docs/formats.md describes each.
struct TallyImage {
  static constexpr Index kCounts = 4;
  static constexpr Index kCutColumns = 2 + kQuantities;
  static constexpr Index kPageColumns = 2 + kPageBins;

  /// Calls `visit(name, array, columns)` for each array but `values`.
  template <class Image, class Visit>
  static void each(Image& image, Visit visit) {
    visit("done", image.done, 2);
    visit("counts", image.counts, kCounts);
    visit("failures", image.failures, 3);
    visit("moments", image.moments, 3);
    visit("clusters", image.clusters, 1);
    visit("cut_clusters", image.cut_clusters, kCutColumns);
    visit("extremes", image.extremes, 2);
    visit("pages", image.pages, kPageColumns);
  }

  std::vector<Index> done;      ///< First trajectory, end.
  std::vector<Index> counts;    ///< Steps, failures, and the first failure's trajectory and layer.
  std::vector<Index> failures;  ///< Layer, input, and the trajectories that broke down there.
  std::vector<double> moments;  ///< Weight, mean, squares: for each layer, of each input and then five of clusters.
  std::vector<Index> clusters;  ///< For each layer reached, the clusters in those moments.
  std::vector<double> cut_clusters;  ///< Layer, cluster, count, and the sums of the four ratios.
  std::vector<double> extremes;      ///< For each series, the least and the greatest number in its histogram.
  std::vector<Index> pages;          ///< Series, page, and the counts of its bins.
  std::vector<double> values;        ///< For exact quartiles, blocks of: series, count, and as many numbers.
};

}  // namespace haarflow
