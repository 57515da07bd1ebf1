#include "host/data/covariance.hpp"
#include "host/data/inputs.hpp"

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
      item.refuse(describe_condition(result.condition, "of at least") + "; use ⟨standardize⟩");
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

}  // namespace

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
    check_defect(result, item);
    std::ranges::copy(result.factor, matrix.begin());
    parts.s.push_back(result.s);
    parts.labels.push_back(item.label());
    report(monitor, {.unit = "covariances", .done = index + 1, .total = parts.count});
  }
  parts.factors = std::move(values);
  return parts;
}

template Inputs::Parts given_covariances(std::vector<double>, Index, double, std::string_view, const FileOptions&,
                                         const Monitor&);
template Inputs::Parts given_covariances(std::vector<Complex>, Index, double, std::string_view, const FileOptions&,
                                         const Monitor&);

}  // namespace haarflow
