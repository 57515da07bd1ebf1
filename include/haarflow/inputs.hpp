#pragma once

#include <complex>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "haarflow/device.hpp"
#include "haarflow/export.hpp"
#include "haarflow/fields.hpp"
#include "haarflow/monitor.hpp"
#include "haarflow/source.hpp"

namespace haarflow {

/// The synthetic spectra of Draxler, Schnörr and Köthe (2022), appendix A.4.
struct FamilyOptions {
  /// Any of "one", "all-but-one", "halves", "uniform" and "log-uniform"; empty for all five.
  std::vector<std::string> family = {};
  std::int64_t dim = 48;
  std::int64_t vary = 128;  ///< Spectra in each family.
  double vmax = 1000;       ///< The varied eigenvalue runs from 1/vmax to vmax.
  double epsilon = 1e-5;    ///< Parts equal eigenvalues by factors from 1 - epsilon to 1 + epsilon.
  std::uint64_t seed = 0;   ///< Fixes the two random families.

  Fields fields() {
    return {{"family", &family, "Any of one, all-but-one, halves, uniform, log-uniform [all]"},
            {"dim", &dim, "The dimension D, from 2 to 8192"},
            {"vary", &vary, "Spectra in each family"},
            {"vmax", &vmax, "The varied eigenvalue runs from 1/vmax to vmax"},
            {"epsilon", &epsilon, "Parts equal eigenvalues by this share"},
            {"seed", &seed}};
  }
};

/// How a file is read, and what is done to its covariances.
struct FileOptions {
  bool standardize = false;  ///< Scale each coordinate to unit variance; refused for spectra, which it would erase.
  double noise = 0;          ///< Then add noise² to the diagonal.

  // For text. What is not set is told from the content, and is an error where two readings are equally likely.
  std::string delimiter = {};  ///< ",", ";", "|", "tab" or "space".
  std::string decimal = {};    ///< "." or ",".
  bool header = false;         ///< The table's first row holds names, even if they are numbers.
  bool no_header = false;      ///< It is data.

  // Names, or numbers from 1: for text, and for samples in any format. Columns keep the order of the file.
  std::vector<std::string> columns = {};  ///< Read only these; empty for all that hold numbers.
  std::vector<std::string> drop = {};     ///< Leave these out.

  /// Take the rows and columns that release 0.1 took, to go on with a run that it began. options_to_resume() sets it.
  bool as_release_0_1 = false;

  Fields fields() {
    return {{"standardize", &standardize, "Scale each coordinate to unit variance"},
            {"noise", &noise, "Then add the square of this to the diagonal"},
            {"delimiter", &delimiter, "',', ';', '|', tab or space [told from the text]"},
            {"decimal", &decimal, "'.' or ',' [told from the text]"},
            {"header", &header, "The table's first row holds names, even if they are numbers"},
            {"no_header", &no_header, "The table's first row is data"},
            {"columns", &columns, "Read only these columns: names, or numbers from 1"},
            {"drop", &drop, "Leave out these columns"}};
  }
};

/// The covariances that a sweep starts from: checked, immutable and cheap to copy. Each is divided by its mean
/// eigenvalue. Every factory throws InvalidArgument, naming the item, for one that is non-finite, asymmetric,
/// indefinite, singular or past a limit; but a single covariance whose units lie too far apart is refused only by the
/// jobs that keep its units. Files may be text, .npy or IDX, gzipped or not; "-" is standard input.
class HAARFLOW_API Inputs {
 public:
  static Inputs families(const FamilyOptions& options = {});
  /// `values` has shape (N, dim).
  static Inputs from_spectra(std::span<const double> values, std::int64_t dim);
  /// `values` has shape (N, dim, dim), row-major.
  static Inputs from_covariances(std::span<const double> values, std::int64_t dim);
  static Inputs from_covariances(std::span<const std::complex<double>> values, std::int64_t dim);
  /// One spectrum a row; a single column is one spectrum.
  static Inputs read_spectra(const Source& given, const FileOptions& options = {}, const Monitor& monitor = {});
  /// One D x D matrix, or shape (N, D, D).
  static Inputs read_covariances(const Source& given, const FileOptions& options = {}, const Monitor& monitor = {});
  /// The covariance, with divisor n, of n samples: one a row, further axes flattened. Rows are streamed.
  /// Text, dates, identifiers, rows with a missing value, a last row of totals and, without noise, constant and
  /// dependent columns are left out with a warning.
  static Inputs read_data(Device& device, const Source& given, const FileOptions& options = {},
                          const Monitor& monitor = {});

  std::int64_t count() const;
  std::int64_t dim() const;
  bool is_complex() const;
  std::string label(std::int64_t input) const;

  struct Parts;  ///< Internal.
  explicit Inputs(std::shared_ptr<const Parts> parts) : parts_(std::move(parts)) {}
  const Parts& parts() const { return *parts_; }

 private:
  std::shared_ptr<const Parts> parts_;
};

}  // namespace haarflow
