// A study's study.csv, by coupling and depth.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "host/report/figure.hpp"
#include "host/report/saved_run.hpp"
#include "kernels/common/scalar.hpp"

namespace haarflow::figures {

/// One quantity, over the runs in which it is finite.
struct Runs {
  void add(double value);
  double count() const { return static_cast<double>(values.size()); }
  double mean() const;
  double deviation() const;

  Point point(Index depth, double origin = 0) const;
  /// A bar that would reach 0 ends at the lowest run.
  Point positive_point(Index depth) const;
  std::string text(int decimals, double origin = 0) const;

  std::vector<double> values;
};

struct StudyDepth {
  Runs loss, s, g, sum, next_bound;
};

struct StudyCurve {
  /// Theorem 1's bounds on S at this depth, from the networks with one block fewer.
  Runs predicted(Index depth) const { return depths.contains(depth - 1) ? depths.at(depth - 1).next_bound : Runs(); }

  std::string coupling;  ///< One of haarflow's own names.
  std::map<Index, StudyDepth> depths = {};
};

struct StudyCurves {
  explicit StudyCurves(const SavedRun& run);

  bool several() const { return all.size() > 1; }

  std::vector<StudyCurve> all;  ///< At least one, in the order of the file.
  double least_g = kNone;       ///< Of the means.
};

/// The paper's Figure 1. With several couplings it is two figures, of S and of G, with a panel for each coupling.
std::vector<Figure> depth_figures(const SavedRun& run, const StudyCurves& curves);

}  // namespace haarflow::figures
