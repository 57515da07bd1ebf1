// The fixed map from data w to what the first block sees.
#pragma once

#include <span>
#include <vector>

#include "haarflow/monitor.hpp"
#include "host/dataset/dataset.hpp"
#include "host/inputs/moments.hpp"

namespace haarflow {

/// x = scale (w - mean), and then, if it whitens, L^-1 x.
struct Normalization {
  std::vector<double> mean;
  std::vector<double> scale;
  std::vector<double> cholesky = {};  ///< (dim, dim): L, with Cov x = L L*. Empty for images that are not whitened.
  bool whitens = false;

  Index dim() const { return std::ssize(mean); }
  /// log det dx/dw.
  double log_det() const;
  /// L^-1; empty unless it whitens.
  std::vector<double> whitener() const;
  /// Turns whole rows of x into w.
  void undo(std::span<double> rows) const;
};

/// Of all its rows, bytes as 255ths.
Spread spread_of(const Dataset& data, ThreadPool& pool, const Monitor& monitor);

struct FittedNormalization {
  std::vector<Index> kept;  ///< Those of a table's columns that have a density.
  Normalization normalization;
};

/// Makes each pixel's mean 0, and their mean variance 1, noise included.
Normalization fit_to_images(const Dataset& images, double noise, bool whiten, ThreadPool& pool, const Monitor& monitor);

/// Makes each column's mean 0 and its variance 1, noise included. Without noise, constant and dependent
/// columns are left out with a warning.
FittedNormalization fit_to_table(const Dataset& table, double noise, bool whiten, ThreadPool& pool,
                                 const Monitor& monitor);

}  // namespace haarflow
