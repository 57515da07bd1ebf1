// A trained flow, and its data on a device.
#pragma once

#include "haarflow/flow.hpp"
#include "host/data/covariance.hpp"
#include "host/data/dataset.hpp"
#include "host/flow/network.hpp"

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

/// Calls visit(name, pointer to member) for each size of a Coupling. Options and files share the names.
template <class Visit>
void for_each_size(const Visit& visit) {
  visit("bins", &Coupling::bins);
  visit("components", &Coupling::components);
  visit("degree", &Coupling::degree);
  visit("bound", &Coupling::bound);
}

struct Flow::Parts {
  Design design;
  Weights weights;
  Normalization normalization;
  Columns columns;
  std::optional<bool> asked_to_transpose = {};  ///< When its images were read.
  double noise = 0;                             ///< That of the training.
  double gaussian_share = 0;                    ///< Of a table's density; see ScoredData.
  std::optional<Index> unfinished_step = {};    ///< If it is from a checkpoint of a training that had not ended.
};

/// For each use of a flow.
void warn_if_unfinished(const Flow::Parts& flow, const Monitor& monitor);

/// Throws InvalidArgument unless it is from 0 to a size that a float can square.
void check_deviation(double value, std::string_view option);

/// A data set where a network's back end can draw from it: normalised, and with fresh noise.
class ResidentData {
 public:
  struct Noise {
    double deviation;  ///< In the data's own units.
    std::uint64_t seed;
    Purpose purpose;
  };

  /// Throws InvalidArgument if it does not fit in the back end's memory.
  ResidentData(const Network& network, Dataset data, const Normalization& normalization, Noise noise);

  const RowSource& source() const { return source_; }

 private:
  void hold_images(const Network& network, const Normalization& normalization);
  void hold_table(Backend& backend, const Normalization& normalization, const std::vector<double>& whitener);

  Dataset data_;
  Buffer<std::uint8_t> bytes_;
  Buffer<float> floats_, scale_, offset_, noise_, matrix_;
  RowSource source_;
};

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

  const RowSource& source() const { return resident_.source(); }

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
