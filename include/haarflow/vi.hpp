// Gaussian variational inference for Bayesian regression, by the three descents of Domke (2020).
//
// q is the law of m + C u, with u standard normal. The *objective* F is the negative ELBO, in nats, and *looseness* is
// F less its minimum. Nothing is sampled. For a density of your own, see haarflow/black_box.hpp.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "haarflow/device.hpp"
#include "haarflow/export.hpp"
#include "haarflow/fields.hpp"
#include "haarflow/inputs.hpp"
#include "haarflow/monitor.hpp"
#include "haarflow/output.hpp"

namespace haarflow {

struct RegressionOptions {
  std::string model = {};  ///< "linear" or "logistic".
  /// The class that counts as +1, for "logistic". It may be left out for numbers (the greater), false and true, no and
  /// yes, or - and +.
  std::string positive = {};
  /// For "linear", as a share of the response's variance. By default the one that maximises the evidence.
  std::optional<double> noise_variance = {};
  /// Columns of numbers to take as categories: names, or numbers from 1. Text is one anyway.
  std::vector<std::string> categories = {};
  /// Such as "month=jan". By default a category's reference is the level that sorts first.
  std::vector<std::string> reference = {};
  /// Of each standardised feature's coefficient. A result's `mean`, `sd` and `factor` are in units of it.
  double prior_sd = 1;

  Fields fields() {
    return {{"model", &model, "linear or logistic"},
            {"positive", &positive, "The class that counts as +1; not needed for numbers, true/false, yes/no or +/-"},
            {"noise_variance", &noise_variance, "Of a linear model, as a share of the response's [estimated]"},
            {"categories", &categories, "Columns of numbers to take as categories"},
            {"reference", &reference, "COLUMN=LEVEL, against which that category's effects are given [the first]"},
            {"prior_sd", &prior_sd, "Of the effect of one standard deviation of a feature"}};
  }
};

/// A model with the prior N(0, I), and its data: standardised features behind a column of ones. Constant and dependent
/// features are kept. Immutable and cheap to copy. Both factories throw InvalidArgument, naming the cause.
class HAARFLOW_API Regression {
 public:
  /// `features` has shape (n, k), row-major, and `response` (n). `names` has k entries, or none for "1", "2", ...
  static Regression from_arrays(std::span<const double> features, std::span<const double> response,
                                const RegressionOptions& options, const std::vector<std::string>& names = {},
                                const Monitor& monitor = {});
  /// `response` is a column's name, or its number from 1. A category becomes an indicator for each level but its
  /// reference. Dates, identifiers and rows with a missing value are left out with a warning. `file.standardize` and
  /// `file.noise` are refused.
  static Regression read(const Source& given, const std::string& response, const RegressionOptions& options,
                         const FileOptions& file = {}, const Monitor& monitor = {});

  std::int64_t rows() const;
  std::int64_t dim() const;                ///< d = k + 1.
  std::vector<std::string> names() const;  ///< Of the d coefficients, "intercept" first.
  std::string positive() const;            ///< The class that counts as +1; empty for "linear".

  struct Parts;  ///< Internal.
  explicit Regression(std::shared_ptr<const Parts> parts) : parts_(std::move(parts)) {}
  const Parts& parts() const { return *parts_; }

 private:
  std::shared_ptr<const Parts> parts_;
};

struct ViOptions {
  std::vector<std::string> method =
      {};                        ///< Any of "naive", "projected" and "proximal"; empty for all three; or "none".
  std::vector<double> rho = {};  ///< Each descent starts at m = 0, C = rho I; empty for 33 from 1e-6 to 1e2.
  std::int64_t iterations = 1000;
  double tolerance = 1e-3;  ///< A descent has converged if its last looseness is at most this.

  Fields fields() {
    return {{"method", &method, "Any of naive, projected, proximal; or none, for the posterior alone [all]"},
            {"rho", &rho, "Start at m = 0, C = rho I [33 values from 1e-6 to 1e2]"},
            {"iterations", &iterations, "Of each descent"},
            {"tolerance", &tolerance, "The looseness, in nats, that counts as converged"}};
  }
};

/// One method from one start.
struct ViDescent {
  std::string method;
  double rho = 0;
  std::vector<double> objective;  ///< F after each of ViResult::iterations. NaN once it has failed.
  /// The first that applies of "failed" (it overflowed, or C became singular), "worse than start", "converged" and
  /// "not converged".
  std::string verdict;
  Fields fields() { return {{"method", &method}, {"rho", &rho}, {"objective", &objective}, {"verdict", &verdict}}; }
};

/// Both sides of an inequality that holds at the optimum.
struct TheoremCheck {
  double left = 0;
  double right = 0;
  bool holds = false;  ///< But for rounding: an equality is possible.

  Fields fields() { return {{"left", &left}, {"right", &right}, {"holds", &holds}}; }
};

/// The coefficients in the data's own units: the change in the response, or in the log odds, for one unit of a feature.
/// The intercept is the value where every feature is 0. A constant feature has NaN.
struct Effects {
  std::vector<double> effect, effect_sd;
  std::vector<double> lower, upper;    ///< The central 95% interval.
  std::vector<std::string> reference;  ///< Of an indicator, the level that it is set against; else empty.

  Fields fields() {
    return {{"effect", &effect},
            {"effect_sd", &effect_sd},
            {"lower", &lower},
            {"upper", &upper},
            {"reference", &reference}};
  }
};

/// All that predict() needs: how a row becomes the d standardised features, and the posterior.
struct Predictor {
  // Of the table that was fitted.
  std::vector<std::string> names;  ///< Of all its columns; or empty.
  std::int64_t width = 0;
  bool has_response = true;  ///< Otherwise that was given apart, and counts as the last column.
  // (d): the response stands in the intercept's place.
  std::vector<std::int64_t> column;           ///< From 0.
  std::vector<std::string> level, reference;  ///< Of an indicator; else empty.
  std::vector<double> center, scale;

  std::vector<double> mean, factor;  ///< As in ViResult.
  double noise_variance = 0;
  double quantile = 0;  ///< The deviations from the middle of a 95% interval to its end.

  Fields fields() {
    return {{"names", &names},         {"has_response", &has_response},
            {"quantile", &quantile},   {"width", &width},
            {"column", &column},       {"level", &level},
            {"reference", &reference}, {"center", &center},
            {"scale", &scale},         {"mean", &mean},
            {"factor", &factor},       {"noise_variance", &noise_variance}};
  }
};

struct ViResult {
  double noise_variance = 0;  ///< Of a linear model, given or estimated; NaN for a logistic one.
  double smoothness = 0;      ///< M: the gradient of -log p is M-Lipschitz.
  double convexity = 0;       ///< c: -log p is c-strongly convex.
  double optimum = 0;         ///< The least F, found on its own and not from the descents.
  std::vector<double> mean;   ///< m at the optimum, in the order of Regression::names().
  std::vector<double> sd;     ///< The marginal standard deviations there.
  Array factor;               ///< C there: (d, d), lower triangular.
  Effects effects;
  Predictor predictor;
  TheoremCheck theorem7;                 ///< The least singular value of C >= 1 / sqrt(M).
  TheoremCheck theorem10;                ///< |C|² + |m - the posterior's mode|² <= d / c.
  std::vector<std::int64_t> iterations;  ///< 0, 1, 2, 5, 10, 20, 50, ... and the last.
  std::vector<ViDescent> descents;       ///< By method, then by rho.
  double seconds = 0;

  Fields fields() {
    return {{"noise_variance", &noise_variance},
            {"smoothness", &smoothness},
            {"convexity", &convexity},
            {"optimum", &optimum},
            {"mean", &mean},
            {"sd", &sd},
            {"factor", &factor},
            {"iterations", &iterations},
            {"seconds", &seconds}};
  }
};

/// Finds the posterior, and then runs every method from every start, as one batch. A descent that fails harms no other.
/// Throws InvalidArgument for a bad option or a job that cannot fit in memory.
HAARFLOW_API ViResult vi(Device& device, const Regression& regression, const ViOptions& options = {},
                         const Monitor& monitor = {});

/// An entry for each row; NaN for one with a missing value. The intervals are central, with 95%.
struct Prediction {
  std::vector<double> mean, sd;      ///< Of the expected response, or of the positive class's probability.
  std::vector<double> lower, upper;  ///< For that.
  std::vector<double> observation_lower, observation_upper;  ///< For a new response itself. NaN for a logistic model.

  Fields fields() {
    return {{"mean", &mean},
            {"sd", &sd},
            {"lower", &lower},
            {"upper", &upper},
            {"observation_lower", &observation_lower},
            {"observation_upper", &observation_upper}};
  }
};

/// The features of `rows` are found by name if both tables have names. Otherwise it has the fitted table's columns,
/// with or without the response, or just the features. Throws InvalidArgument if not, and for a level that was not
/// fitted.
HAARFLOW_API Prediction predict(const Predictor& predictor, const Source& rows, const FileOptions& file = {},
                                const Monitor& monitor = {});

struct ViRun {
  ViResult result;
  std::filesystem::path folder;
  std::string run_json;  ///< The text of the folder's run.json.
};

/// The same, into the run folder `output.out`; by default a new one under runs/.
HAARFLOW_API ViRun write_vi(Device& device, const Regression& regression, const ViOptions& options = {},
                            const OutputOptions& output = {}, const Monitor& monitor = {});

}  // namespace haarflow
