// Spectra, covariances and rotations, once they are checked.
#pragma once

#include "haarflow/inputs.hpp"
#include "haarflow/rotations.hpp"
#include "host/formats/table.hpp"

namespace haarflow {

/// Coordinate j of the input is x_j / (divisor * units[j]), plus any noise, where x is a sample in the file's numbers.
struct AsGiven {
  std::optional<Index> samples = {};    ///< The rows in use. A spectrum or a covariance has none.
  double divisor = 1;                   ///< 255 for images of bytes.
  std::vector<double> mean = {};        ///< (dim), of x / divisor.
  std::vector<double> units = {};       ///< (dim): what --standardize divided by, or 1.
  std::vector<double> deviations = {};  ///< (dim): the input's standard deviations, noise included.
  double s_diagonal = 0;                ///< 1/2 sum(variance - 1 - log variance); infinite if it overflows.
  double noise = 0;
};

/// A spectrum, or the diagonal of a covariance, with mean 0 and units of 1. `variances` are positive and finite.
AsGiven given_variances(std::span<const double> variances);

/// The same from standard deviations, whose squares may overflow or underflow.
AsGiven given_deviations(std::vector<double> deviations);

/// Row-major matrices, one after another.
using Matrices = std::variant<std::vector<double>, std::vector<Complex>>;

struct Inputs::Parts {
  Index count = 0;
  Index dim = 0;
  std::vector<double> spectra;      ///< (count, dim), each with mean 1; or empty.
  Matrices factors;                 ///< (count, dim, dim) if `spectra` is empty: lower triangular, tr L L* = dim.
  std::vector<double> s;            ///< (count): the non-Standardness of each.
  std::vector<std::string> labels;  ///< (count).
  std::vector<Index> columns;       ///< (dim) for samples: the columns of the file that were kept, from 0. Or empty.
  AsGiven first;                    ///< Of input 0.
  std::optional<SourceFile> source;
  /// Of a single covariance whose units lie too far apart to be kept: `factors` and `s` are then its correlation's.
  struct FarUnits {
    double condition = 0;
    std::string refusal;
  };
  std::optional<FarUnits> far_units;
  /// How these inputs were asked for, by the options' names, for run.json.
  RecordFields options;
};

/// For a job that keeps the inputs' units. Throws InvalidArgument if those are too far apart.
inline void check_units(const Inputs& inputs) {
  if (inputs.parts().far_units) throw InvalidArgument(inputs.parts().far_units->refusal);
}

struct Rotations::Parts {
  Index layers = 0;
  Index count = 0;
  Index dim = 0;
  Matrices values;                ///< (layers, count, dim, dim).
  bool are_permutations = false;  ///< Whether every matrix only reorders the coordinates, up to their signs.
  std::optional<SourceFile> source;
};

// One spectrum, or the diagonal of one covariance: its checks, its scaling and its non-Standardness.

/// Divides positive, finite `values` by their mean, at any magnitude, and returns S = 1/2 sum(delta - log1p delta) with
/// delta = value - 1. S is that of the values as given, to a few ulps however small it is, and 0 if they are equal.
double normalize_spectrum(std::span<double> values);

/// Whether a computed condition number is past kMaxCondition by more than its own rounding. True for NaN.
bool exceeds_condition_limit(double condition);

/// Such as "has a condition number of 1e+30, above the limit of 1e+24". `relation` is "of" or "of at least".
std::string describe_condition(double condition, std::string_view relation);

/// Why `values` cannot be a spectrum, to follow the item's name in a message; or nothing.
std::optional<std::string> spectrum_fault(std::span<const double> values);

/// Checks all the options, and returns those that concern the reader.
ReadOptions check_file_options(const FileOptions& options);

}  // namespace haarflow
