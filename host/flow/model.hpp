// A trained flow, and its data on a device.
#pragma once

#include "haarflow/flow.hpp"
#include "host/core/distributions.hpp"
#include "host/data/covariance.hpp"
#include "host/data/dataset.hpp"
#include "host/flow/network.hpp"
#include "host/flow/table_model.hpp"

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
  std::optional<TableModel> table = {};         ///< In place of `normalization`.

  /// What turns a row's loss, |z|² / 2 - J, into its log-density: that is this, less the loss.
  [[gnu::visibility("hidden")]] double log_constant() const {
    return (table ? table->log_scale : normalization.log_det()) - static_cast<double>(design.dim) * kHalfLogTwoPi;
  }
  /// Those of `columns` that a sample has, or those that are given.
  [[gnu::visibility("hidden")]] Columns chosen_columns(bool given) const;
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
  /// Rows that are as the network takes them. `seed` orders them for training.
  ResidentData(const Network& network, Dataset data, const EncodedRows& rows, std::uint64_t seed);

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
/// A block that is no spline can stretch by e², so past the training rows a flow's density can fall by billions of
/// nats, and one such row would decide any mean. A table's density is then (1 - share) flow + share Gaussian, which is
/// never more than -log(share) below the Gaussian's, and elsewhere is the flow's.
class ScoredData {
 public:
  struct Options {
    double noise = 0;
    std::uint64_t seed = 0;
    bool with_latents = false;
    std::vector<double> weights = {};  ///< Of the rows, for mean_loss(); or empty.
  };
  struct Scores {
    std::vector<double> losses;       ///< Of each row: |z|² / 2 - J, or what stands for it. Infinite in place of NaN.
    std::vector<double> flow_losses;  ///< Without the Gaussian's share.
    Index outliers = 0;               ///< Rows whose density comes mostly from that.
  };
  using LatentSink = std::function<void(Index row, std::span<const float> latent)>;

  /// The blocks are the network's, and not those of `flow`. It overwrites the network's last pass.
  ScoredData(Network& network, const Flow::Parts& flow, const Dataset& data, Options options, ThreadPool& pool,
             const std::function<void()>& between_blocks);

  /// `before_pass` hears the rows that are done. `sink` needs Options::with_latents.
  Scores score(Network& network, const std::function<void(Index)>& before_pass, const LatentSink& sink = {}) const;
  /// In nats a dimension.
  double mean_loss(Network& network, const Monitor& monitor, const Progress& progress) const;
  /// The same of the Gaussian alone, for a table under the paper's network; else NaN.
  double gaussian_loss() const;
  /// The rows of the network that a row of data takes.
  static Index uses_of(const Flow::Parts& flow, bool with_latents);

 private:
  double guarded(Index at, double loss) const;

  std::optional<ResidentData> resident_;
  Index dim_;
  double share_;
  Index scored_uses_, uses_;  ///< The first uses of a row give its score, and the last its latent.
  std::vector<double> weights_;
  std::vector<double> gaussian_losses_;  ///< Of each use, if there is a share.
  std::vector<double> offsets_;          ///< Of each use: what a TableModel adds to its loss.
};

/// What sample_flow() and invert_flow() send through a flow: given latents, or else drawn ones.
struct Latents {
  Index count;  ///< In all.
  double temperature = 1;
  std::uint64_t seed = 0;
  std::span<const double> values = {};
  std::optional<Dataset> given = {};  ///< With the given columns. Each of its file's rows serves as many latents.
};

/// Takes whole rows, in order, with the number of the first.
using RowSink = std::function<void(Index first, std::span<const double> rows)>;

/// For a flow with a TableModel. A row that is drawn and not valid is drawn again.
void sample_table(Network& network, const TableModel& model, const Latents& latents, ThreadPool& pool,
                  const RowSink& sink, const Monitor& monitor);

}  // namespace haarflow
