// Small tables with a known law.
#pragma once

#include <cmath>
#include <random>
#include <vector>

#include "haarflow/flow.hpp"
#include "kernels/common/scalar.hpp"

namespace haarflow::testing {

/// Rows whose column j is 10^j times (a normal plus `bend` times the square of the one before, plus that one), plus j.
inline std::vector<double> bent_rows(Index count, Index dim, double bend, std::uint64_t seed) {
  std::mt19937_64 engine(seed);
  std::normal_distribution<double> normal;
  std::vector<double> values;
  for (Index row = 0; row < count; ++row) {
    double before = 0;
    for (Index j = 0; j < dim; ++j) {
      const double e = normal(engine);
      values.push_back(std::pow(10.0, j % 4) * (e / 2 + before + bend * before * before) + static_cast<double>(j));
      before = e;
    }
  }
  return values;
}

inline Dataset bent_table(Index count, Index dim, double bend, std::uint64_t seed) {
  return Dataset::from_table(bent_rows(count, dim, bend, seed), dim);
}

/// The integral of a flow's density over the box that holds a bent_table(count, 2, 1, seed), on side x side points.
inline double mass_on_bent_plane(Device& device, const Flow& flow, Index side) {
  constexpr double kWidth = 10;
  constexpr double kHeight = 600;
  const auto points = static_cast<double>(side * side);
  std::vector<double> grid;
  for (Index k = 0; k < side * side; ++k) {
    grid.push_back(kWidth * (static_cast<double>(k % side) / static_cast<double>(side) - 0.5));
    grid.push_back(kHeight * (static_cast<double>(k) / points - 0.3));
  }
  double sum = 0;
  for (const double value : evaluate_flow(device, flow, Dataset::from_table(grid, 2)).log_density.values) {
    sum += std::exp(value);
  }
  return sum * kWidth * kHeight / points;
}

}  // namespace haarflow::testing
