// Spectra and covariances that the user gives, in memory or in a file.
#include "host/data/inputs.hpp"
#include "host/data/covariance.hpp"

namespace haarflow {
namespace {

constexpr double kBytesBesideValues = 96;  // An item's S and its label.

/// Names one spectrum or covariance.
struct Item {
  std::string_view origin;
  std::string_view kind;
  Index index;

  std::string label() const { return fmt::format("{} {}", kind, index); }
  [[noreturn]] void refuse(std::string_view fault) const { reject("{}{} (counted from 0) {}", origin, label(), fault); }
};

template <class T>
std::string describe_entry(blas::Matrix<T> a, Index i, Index j) {
  if constexpr (kIsComplex<T>) {
    return fmt::format("row {}, column {} is {}{:+}i", i + 1, j + 1, a(i, j).re, a(i, j).im);
  } else {
    return fmt::format("row {}, column {} is {}", i + 1, j + 1, a(i, j));
  }
}

bool fits_single(double x) { return std::abs(x) <= std::numeric_limits<float>::max() && static_cast<float>(x) == x; }
bool fits_single(Complex x) { return fits_single(x.re) && fits_single(x.im); }

/// The asymmetry, relative to sqrt(a_ii a_jj), that storing a matrix and computing it can leave.
template <class T>
double asymmetry_tolerance(std::span<T> matrix, Index dim, double rounding) {
  constexpr double kSingle = 0x1p-23;
  constexpr double kDouble = 0x1p-52;
  // Single precision that was widened afterwards still has the rounding of single precision.
  if (std::ranges::all_of(matrix, [](T x) { return fits_single(x); })) rounding = std::max(rounding, kSingle);
  // Sums of D terms: the typical error if they were made in single precision, the worst if in double.
  return rounding + (4 + std::sqrt(dim)) * std::min(rounding, kSingle) + 8 * dim * kDouble;
}

template <class T>
void check_finite(blas::Matrix<T> a, const Item& item) {
  for (Index i = 0; i < a.rows; ++i) {
    for (Index j = 0; j < a.cols; ++j) {
      if (!is_finite(a(i, j))) item.refuse(fmt::format("is non-finite: {}; correct it", describe_entry(a, i, j)));
    }
  }
}

/// A coordinate whose variance is not positive cannot be standardised, and stays as it is. Returns the divisors.
template <class T>
std::vector<double> apply(const FileOptions& options, blas::Matrix<T> a) {
  std::vector<double> deviations(a.rows, 1.0);
  if (options.standardize) {
    for (Index i = 0; i < a.rows; ++i) deviations[i] = real(a(i, i)) > 0 ? std::sqrt(real(a(i, i))) : 1;
    for (Index i = 0; i < a.rows; ++i) {
      for (Index j = 0; j < a.cols; ++j) a(i, j) = a(i, j) / deviations[i] / deviations[j];
    }
  }
  for (Index i = 0; i < a.rows; ++i) a(i, i) += abs2(options.noise);
  return deviations;
}

template <class T>
std::vector<double> checked_variances(blas::Matrix<T> a, const Item& item) {
  std::vector<double> variances(a.rows);
  for (Index i = 0; i < a.rows; ++i) {
    variances[i] = real(a(i, i));
    if (!is_finite(variances[i])) item.refuse("overflows with this ⟨noise⟩; lower it");
    if (variances[i] <= 0) {
      item.refuse(fmt::format("is not positive definite at pivot {}: {}, but a variance must be positive", i + 1,
                              describe_entry(a, i, i)));
    }
  }
  return variances;
}

template <class T>
[[noreturn]] void refuse_asymmetry(blas::Matrix<T> a, Index i, Index j, const Item& item) {
  if (i == j) item.refuse(fmt::format("is not Hermitian: {}, but the diagonal must be real", describe_entry(a, i, i)));
  item.refuse(
      fmt::format("is asymmetric{}: {}, but {}, which rounding does not explain; give both triangles, or "
                  "average the matrix with its {}transpose",
                  kIsComplex<T> ? " (not Hermitian)" : "", describe_entry(a, j, i), describe_entry(a, i, j),
                  kIsComplex<T> ? "conjugate " : ""));
}

/// Overwrites a covariance with the correlation matrix of the mean of its two triangles.
template <class T>
void to_correlation(blas::Matrix<T> a, const std::vector<double>& variances, double tolerance, const Item& item) {
  std::vector<double> deviations(a.rows);
  for (Index i = 0; i < a.rows; ++i) {
    deviations[i] = std::sqrt(variances[i]);
    for (Index j = 0; j <= i; ++j) {
      const T gap = conj(a(j, i)) - a(i, j);
      if (!(abs2(gap / deviations[i] / deviations[j]) <= tolerance * tolerance)) refuse_asymmetry(a, i, j, item);
      const T c = (a(i, j) + 0.5 * gap) / deviations[i] / deviations[j];
      // Any correlation above 1 fails at the same pivot, and 2 cannot overflow on the way there.
      a(i, j) = i == j ? T(1) : abs2(c) <= 4 ? c : T(2);
      a(j, i) = conj(a(i, j));
    }
  }
}

template <class T>
void check_defect(const Factorization<T>& result, const Item& item) {
  constexpr std::string_view kWayOut = "leave out dependent coordinates, or add ⟨noise⟩";
  switch (result.defect) {
    case Defect::kNone:
      return;
    case Defect::kBadPivot:
      item.refuse(fmt::format("is not positive definite at pivot {}: it is indefinite or singular; check it, {}",
                              result.pivot, kWayOut));
    case Defect::kSingular:
      item.refuse(fmt::format(
          "is singular: the smallest eigenvalue of its correlation matrix is lost in the rounding of the largest; {}",
          kWayOut));
    case Defect::kIllConditioned:
      item.refuse(describe_condition(result.condition, "of") + "; use ⟨standardize⟩");
  }
}

Inputs::Parts empty_parts(Index count, Index dim, double work_bytes, std::string_view origin, std::string_view kinds) {
  check_range(count, 1, kMaxInputs, fmt::format("{}the number of {}", origin, kinds));
  check_fits_in_memory(count * kBytesBesideValues + work_bytes, fmt::format("{}checking the {}", origin, kinds),
                       "give fewer or smaller ones");
  Inputs::Parts parts;
  parts.count = count;
  parts.dim = dim;
  return parts;
}

// These two throw InvalidArgument for the first bad item, with `origin` (a file's name and a colon, or nothing) before
// the item's name.

/// `values` has shape (N, dim), with N >= 1.
Inputs::Parts given_spectra(std::vector<double> values, Index dim, std::string_view origin) {
  Inputs::Parts parts = empty_parts(std::ssize(values) / dim, dim, 0, origin, "spectra");
  for (Index index = 0; index < parts.count; ++index) {
    const Item item{origin, "spectrum", index};
    const std::span<double> spectrum = std::span(values).subspan(index * dim, dim);
    if (const auto fault = spectrum_fault(spectrum)) item.refuse(*fault + "; correct it or leave it out");
    if (index == 0) parts.first = given_variances(spectrum);
    parts.s.push_back(normalize_spectrum(spectrum));
    parts.labels.push_back(item.label());
  }
  parts.spectra = std::move(values);
  return parts;
}

/// `values` has shape (N, dim, dim), with N >= 1. `rounding` is the relative spacing of the numbers as they were
/// stored, and sets how much asymmetry passes.
template <class T>
Inputs::Parts given_covariances(std::vector<T> values, Index dim, double rounding, std::string_view origin,
                                const FileOptions& options, const Monitor& monitor) {
  const Index size = dim * dim;
  const auto work_bytes = static_cast<double>(Factorizer::kWorkMatrices * size * Index{sizeof(T)});
  Inputs::Parts parts = empty_parts(std::ssize(values) / size, dim, work_bytes, origin, "covariances");
  Factorizer factorizer;
  for (Index index = 0; index < parts.count; ++index) {
    const Item item{origin, "covariance", index};
    const std::span<T> matrix = std::span(values).subspan(index * size, size);
    const blas::Matrix<T> a = blas::dense(matrix.data(), dim, dim);
    check_finite(a, item);
    const double tolerance = asymmetry_tolerance(matrix, dim, rounding);
    std::vector<double> units = apply(options, a);
    std::vector<double> variances = checked_variances(a, item);
    if (index == 0) {
      parts.first = given_variances(variances);
      parts.first.units = std::move(units);
    }
    to_correlation(a, variances, tolerance, item);
    const Factorization<T> result = factorizer.factor<T>(matrix, std::move(variances));
    try {
      check_defect(result, item);
    } catch (const InvalidArgument& refusal) {
      if (parts.count > 1 || result.defect != Defect::kIllConditioned) throw;
      parts.far_units = Inputs::Parts::FarUnits{result.condition, refusal.marked()};
    }
    std::ranges::copy(result.factor, matrix.begin());
    parts.s.push_back(result.s);
    parts.labels.push_back(item.label());
    report(monitor, {.unit = "covariances", .done = index + 1, .total = parts.count});
  }
  parts.factors = std::move(values);
  return parts;
}

std::optional<char> delimiter_named(const std::string& word) {
  if (word.empty()) return std::nullopt;
  if (word == "," || word == "comma") return ',';
  if (word == ";" || word == "semicolon") return ';';
  if (word == "\t" || word == "\\t" || word == "tab") return '\t';
  if (word == " " || word == "space") return ' ';
  if (word == "|") return '|';
  reject("⟨delimiter⟩ is {}, but must be ',', ';', '|', tab or space", quote(word));
}

std::optional<char> decimal_named(const std::string& word) {
  if (word.empty()) return std::nullopt;
  if (word == "." || word == "point") return '.';
  if (word == "," || word == "comma") return ',';
  reject("⟨decimal⟩ is {}, but must be '.' or ','", quote(word));
}

/// `values` as N items of this shape.
template <class Value>
Source in_memory(std::span<const Value> values, std::vector<Index> shape, const std::string& kinds) {
  check_dim(shape[0], "the " + kinds);
  const Index size = std::reduce(shape.begin(), shape.end(), Index{1}, std::multiplies());
  if (values.empty() || std::ssize(values) % size != 0)
    reject("there are {} values, which is not one or more {} of {} values each", values.size(), kinds, size);
  shape.insert(shape.begin(), std::ssize(values) / size);
  return {{values.data(), shape, std::is_same_v<Value, double> ? "f8" : "c16"}, ""};
}

std::string origin_of(const ArrayReader& reader) { return reader.name().empty() ? "" : reader.name() + ": "; }

Inputs with_source(Inputs::Parts parts, const char* option, const FileOptions& options, SourceFile source) {
  if (source.path.empty()) return Inputs(std::make_shared<Inputs::Parts>(std::move(parts)));  // Known by its values.
  parts.options = joined({{{option, source.path}}, values_of(options)});
  parts.first.noise = options.noise;
  parts.source = std::move(source);
  return Inputs(std::make_shared<Inputs::Parts>(std::move(parts)));
}

[[noreturn]] void refuse_covariance_shape(const ArrayReader& reader, std::string_view shape) {
  reject(
      "{}: its shape is {}, but ⟨covariance⟩ takes one square matrix, or shape (N, D, D) in a .npy file; for samples "
      "use ⟨data⟩",
      reader.name(), shape);
}

template <class T>
Inputs read_matrices(ArrayReader& reader, Index dim, const FileOptions& options, const Monitor& monitor) {
  std::vector<T> values = read_all<T>(reader);
  SourceFile source = reader.finish();
  if (reader.layout().shape.size() == 2 && std::ssize(values) != dim * dim) {
    refuse_covariance_shape(reader, fmt::format("({}, {})", std::ssize(values) / dim, dim));
  }
  return with_source(given_covariances(std::move(values), dim, reader.rounding(), origin_of(reader), options, monitor),
                     "covariance", options, std::move(source));
}

}  // namespace

ReadOptions check_file_options(const FileOptions& options) {
  check_value(options.noise >= 0 && is_finite(options.noise), "⟨noise⟩", options.noise, "finite and at least 0");
  if (options.header && options.no_header) reject("⟨header⟩ and ⟨no_header⟩ contradict; give one");
  const std::optional<char> decimal = decimal_named(options.decimal);
  return {.delimiter = delimiter_named(options.delimiter),
          .decimal = decimal,
          .header = options.header || options.no_header ? std::optional(options.header) : std::nullopt,
          .columns = options.columns,
          .drop = options.drop,
          .as_release_0_1 = options.as_release_0_1};
}

Inputs Inputs::from_spectra(std::span<const double> values, std::int64_t dim) {
  return read_spectra(in_memory(values, {dim}, "spectra"));
}

Inputs Inputs::from_covariances(std::span<const double> values, std::int64_t dim) {
  return read_covariances(in_memory(values, {dim, dim}, "covariances"));
}

Inputs Inputs::from_covariances(std::span<const std::complex<double>> values, std::int64_t dim) {
  return read_covariances(in_memory(values, {dim, dim}, "covariances"));
}

std::int64_t Inputs::count() const { return parts_->count; }
std::int64_t Inputs::dim() const { return parts_->dim; }
bool Inputs::is_complex() const { return std::holds_alternative<std::vector<Complex>>(parts_->factors); }

std::string Inputs::label(std::int64_t input) const {
  check_range(input, 0, count() - 1, "the input's index");
  return parts_->labels[input];
}

Inputs Inputs::read_spectra(const Source& given, const FileOptions& options, const Monitor& monitor) {
  const ReadOptions read_options = check_file_options(options);
  if (options.standardize) reject("⟨standardize⟩ would make every spectrum flat; leave it out");
  const std::unique_ptr<ArrayReader> reader = open_array(given, monitor, read_options);
  const ArrayLayout& layout = reader->layout();
  if (layout.is_complex) {
    reject("{}: holds complex numbers, but eigenvalues are real; save their real parts", reader->name());
  }
  if (layout.shape.size() > 2) {
    reject("{}: its shape is {}, but ⟨spectra⟩ takes one spectrum a row; for matrices use ⟨covariance⟩", reader->name(),
           layout.describe_shape());
  }
  const bool one_column = layout.row_size() == 1;
  Index dim = one_column ? layout.shape[0] : layout.row_size();
  if (dim != kUnknownRows) check_dim(dim, reader->name());
  std::vector<double> values = read_all<double>(*reader);
  SourceFile source = reader->finish();
  if (dim == kUnknownRows) {
    dim = std::ssize(values);
    check_dim(dim, reader->name());
  }
  for (double& value : values) value += abs2(options.noise);
  return with_source(given_spectra(std::move(values), dim, origin_of(*reader)), "spectra", options, std::move(source));
}

Inputs Inputs::read_covariances(const Source& given, const FileOptions& options, const Monitor& monitor) {
  ReadOptions read_options = check_file_options(options);
  read_options.may_be_one_column = false;
  const std::unique_ptr<ArrayReader> reader = open_array(given, monitor, read_options);
  const ArrayLayout& layout = reader->layout();
  const std::size_t axes = layout.shape.size();
  const Index dim = layout.shape.back();
  if (axes < 2 || axes > 3 || (layout.shape[axes - 2] != dim && layout.shape[0] != kUnknownRows)) {
    refuse_covariance_shape(*reader, layout.describe_shape());
  }
  check_dim(dim, reader->name());
  return layout.is_complex ? read_matrices<Complex>(*reader, dim, options, monitor)
                           : read_matrices<double>(*reader, dim, options, monitor);
}

}  // namespace haarflow
