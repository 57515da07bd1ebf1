// A rising map from a column's numbers to values that are about standard normal. docs/table-flows.md has the method.
#pragma once

#include "host/core/common.hpp"

namespace haarflow {

/// From the plainest to the most flexible.
enum class Warp { kLinear, kLogarithm, kArcsinh, kKnots };

/// y = the line through the knots, at t = (x - center) / width or its arcsinh. Two knots at one t are a point mass.
struct ColumnMap {
  struct Point {
    double y;
    double log_slope;
  };
  /// What a value stands for, with the logarithm of the factor from a density of y to the value's score.
  struct Drawn {
    double y;
    double log_factor;
  };

  bool bends = false;
  double center = 0;
  double width = 1;
  double per_unit = 0;         ///< The values are multiples of its reciprocal; or 0.
  std::vector<double> ts, ys;  ///< The knots: two or more, with ts.front() < ts.back().
  std::vector<double> masses;  ///< The values that have a point mass, ascending.

  Point at(double x) const;
  /// A value on the grid, or with a point mass, stands for an interval of y. `share` in (0, 1) picks a point of it.
  Drawn draw(double x, double share) const;
  /// On the grid, if there is one.
  double inverse(double y) const;
  /// Whether it has knots, and they reach that far.
  bool has_seen(double x) const {
    return ys.size() > 2 && draw(x, 0.5).y > ys.front() - 0.5 && draw(x, 0.5).y < ys.back() + 0.5;
  }
  bool is_discrete() const { return per_unit > 0 || !masses.empty(); }
  bool operator==(const ColumnMap&) const = default;
};

/// What is known of a column before its map is fitted.
struct ColumnSample {
  std::vector<double> sorted;  ///< Of equal weight.
  double rows = 0;             ///< The independent rows that they are worth.
  double per_unit = 0;
  bool may_have_masses = true;
  bool has_edges = false;  ///< Its density must end where its values do.
  double low = -std::numeric_limits<double>::infinity(),
         high = std::numeric_limits<double>::infinity();  ///< Its bounds.
};

/// Under any warp a column gets knots if it has a point mass or edges, or would otherwise spill over its bounds.
ColumnMap fit_column_map(const ColumnSample& sample, Warp warp);

/// For a column of few values on a grid: moves the edges of their cells to where the distribution function of y, `cdf`,
/// gives each its share. Other maps stay as they are.
void match_shares(ColumnMap& map, const ColumnSample& sample, const std::function<double(double)>& cdf);

}  // namespace haarflow
