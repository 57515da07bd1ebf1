// The fixed layers in front of a table's blocks: the columns' maps, and a mixture. With them, what makes a row valid.
#pragma once

#include "host/data/dataset.hpp"
#include "host/flow/column_map.hpp"
#include "host/flow/mixture.hpp"
#include "kernels/common/random.hpp"

namespace haarflow {

struct TrainOptions;

struct TableColumn {
  static constexpr double kFar = std::numeric_limits<double>::infinity();

  // Just one of these three is not empty, or for a dummy none.
  ColumnMap map;                ///< Of a number.
  std::vector<double> levels;   ///< Of a category: its values, ascending.
  std::vector<double> formula;  ///< Of a constant or dependent column: a constant, and then a factor for each column.

  /// Dummies of 0 and 1 that exclude each other are one category. The first has their count, and levels that tell which
  /// of them is 1, or as the count that none is. Those that follow it have -1.
  Index dummies = 0;
  bool is_given = false;
  bool is_whole = false;
  bool is_never_negative = false;
  double low = -kFar, high = kFar;    ///< As declared.
  double least = -kFar, most = kFar;  ///< For a sample.
  double tolerance = 0;               ///< Of the formula.
  double period = 0;                  ///< Or 0. Then values are modelled from `cut` on, and drawn from `least` on.
  double cut = 0;

  bool is_free() const { return formula.empty() && dummies >= 0; }
  double wrapped(double x, double from) const { return period > 0 ? x - period * std::floor((x - from) / period) : x; }
};

/// The mean of some columns, and the inverse of their covariance's Cholesky factor.
struct Ellipsoid {
  std::vector<Index> columns;
  std::vector<double> mean, whitener;

  /// Empty if their covariance is singular.
  static Ellipsoid of(const Dataset& table, std::vector<Index> columns, ThreadPool& pool);
  double squared_distance(std::span<const double> row) const;
};

/// Where a value is taken in the interval that it stands for, and what noise it gets.
struct Jitter {
  /// For a score: so many points, which are the same for every row.
  static constexpr Index kFixed = 8;

  std::uint64_t seed = 0;
  Purpose purpose = Purpose::kEvaluationNoise;
  double noise = 0;
};

struct TableModel {
  std::vector<TableColumn> columns;
  Mixture mixture;
  Ellipsoid fence;       ///< A sample lies within its unit distance.
  double log_scale = 0;  ///< Of the map that would give each modelled number the variance 1.
  double surprise = 0;   ///< What a row loses for each inferred rule that it breaks, in nats.

  /// Sets these from the columns.
  void arrange();
  std::vector<Index> order;  ///< The column of each variable: the given ones first.
  Variables variables;
  Index context = 0;  ///< The features that tell the blocks of the given variables; they precede the latents.

  Index dim() const { return variables.count() - variables.given; }
  bool is_discrete() const;
  /// The columns that are given, or the others.
  std::vector<Index> chosen(bool given) const;

  /// Writes the variables of a row, each at its entry of `shares`, and returns the sum of the modelled ones' log
  /// factors.
  double to_variables(std::span<const double> row, std::span<const double> shares, std::span<double> values) const;
  /// Of a row whose given columns are set.
  void to_context(std::span<const double> row, std::span<float> features) const;
  /// Writes the other columns of such a row.
  void from_latents(MixtureMap& map, std::span<const float> latents, std::span<double> row) const;
  /// The modelled or given columns whose inferred rules a row breaks.
  std::vector<Index> broken_columns(std::span<const double> row) const;
  bool is_within_bounds(std::span<const double> row) const;
  /// Gives a sample's value that is beyond a bound to the point mass or the whole number there.
  void snap(std::span<double> row) const;
  bool is_valid_sample(std::span<const double> row) const;
  /// Moves each number of a sample into its range.
  void clamp(std::span<double> row) const;

 private:
  void derive(std::span<double> row) const;
};

/// Rows as the blocks take them. Under the whole flow, one has the log-density log_factor - (|z|² / 2 - J).
struct EncodedRows {
  std::vector<float> features;  ///< (count, context + dim).
  std::vector<double> log_factors;
};

/// Each of `rows`, at `fixed` of Jitter's fixed points and then at `random` others.
EncodedRows encode(const TableModel& model, const Dataset& table, std::span<const Index> rows, Index fixed,
                   Index random, const Jitter& jitter, ThreadPool& pool, const std::function<void()>& between_blocks);

/// A number in (0, 1) and a standard normal one, for one variable of one use of a row.
std::pair<double, double> random_pair(const Jitter& jitter, Index use, Index variable, Index attempt = 0);

/// `count` rows, each as often as its weight asks, ascending.
std::vector<Index> rows_by_weight(std::span<const double> weights, Index count);

// Fitting.

/// The options that name columns, checked against a table. Columns count among those of `columns`.
struct ColumnPlan {
  enum class Kind { kInferred, kReal, kWhole, kCategory };
  struct Entry {
    Kind kind = Kind::kInferred;
    bool is_given = false;
    std::optional<std::pair<double, double>> bounds = {};
    double period = 0;
  };

  /// Throws InvalidArgument.
  ColumnPlan(const Dataset& table, const TrainOptions& options);

  /// Of a table with the columns of the first; 1 without the option. Throws InvalidArgument for a negative one.
  std::vector<double> weights_of(const Dataset& table) const;

  Columns columns;  ///< The table's, without the weights.
  std::vector<Entry> entries;
  std::optional<Index> weights;  ///< Among the table's.
};

/// Without the rows of weight 0. Whole weights in a table of counts and categories become as many rows.
Dataset counted_rows(const Dataset& table, const TrainOptions& options);

/// Each column's kind and rules, from all rows, which have the plan's columns. A number's map has only its grid.
std::vector<TableColumn> find_rules(const Dataset& table, const ColumnPlan& plan, double noise, ThreadPool& pool,
                                    const Monitor& monitor);

/// `all` has the training rows and those that are held out.
TableModel fit_table_model(const Dataset& all, const Dataset& training, std::span<const double> weights,
                           const ColumnPlan& plan, const Jitter& jitter, ThreadPool& pool, const Monitor& monitor);

}  // namespace haarflow
