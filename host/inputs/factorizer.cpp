// With C = F F* the correlation matrix and V the diagonal of variances, the covariance is L L* with L = V^1/2 F.
#include "host/inputs/factorizer.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "host/core/cholesky.hpp"
#include "host/inputs/spectrum.hpp"
#include "kernels/api/blas.hpp"
#include "kernels/api/factories.hpp"
#include "kernels/common/non_standardness.hpp"

namespace haarflow {
namespace {

constexpr double kEpsilon = 0x1p-52;

/// The squared lengths of the columns of a lower triangle. For F^-1 they are the diagonal of C^-1.
template <class T>
std::vector<double> column_squares(blas::Matrix<T> x) {
  std::vector<double> squares(x.cols);
  for (Index i = 0; i < x.rows; ++i) {
    for (Index j = 0; j <= i; ++j) squares[j] += abs2(x(i, j));
  }
  return squares;
}

template <class T>
bool is_singular(std::span<const T> correlation, const std::vector<double>& inverse_diagonal) {
  const Index dim = std::ssize(inverse_diagonal);
  // lambda_min(F F*) >= 1 / tr (F F*)^-1. The rule's threshold is at most D² eps, since lambda_max <= tr C = D, and the
  // factorisation's backward error, |F F* - C| <= (D + 3) eps tr C even if complex, is at most 2.5 D² eps.
  const double inverse_trace = std::accumulate(inverse_diagonal.begin(), inverse_diagonal.end(), 0.0);
  if (1 / inverse_trace > 4 * kEpsilon * dim * dim) return false;
  if (!is_finite(inverse_trace)) return true;

  std::vector<T> copy(correlation.begin(), correlation.end());
  const std::vector<double> lambda = blas::eigenvalues(blas::dense(copy.data(), dim, dim));
  return !(lambda.front() > dim * kEpsilon * lambda.back());
}

/// The square of the spectral norm.
template <class T>
double largest_gram_eigenvalue(blas::Matrix<T> a) {
  std::vector<T> values(a.rows * a.rows);
  const blas::Matrix<T> gram = blas::dense(values.data(), a.rows, a.rows);
  blas::gram(blas::read(a), blas::Op::kPlain, 0, gram);
  return blas::eigenvalues(gram).back();
}

/// A lower bound on the condition number of L L* that is past the limit if the condition number is. `inverse` holds
/// F^-1 and may be overwritten.
template <class T>
double decisive_condition(blas::Matrix<T> l, blas::Matrix<T> inverse, const std::vector<double>& inverse_diagonal,
                          const std::vector<double>& variances) {
  // The largest eigenvalue of L L*, and of its inverse, lies between the largest diagonal entry and the trace.
  const Index dim = l.rows;
  double largest = 0;
  double trace = 0;
  for (Index j = 0; j < dim; ++j) {
    largest = std::max(largest, inverse_diagonal[j] / variances[j]);
    trace += inverse_diagonal[j] / variances[j];
  }
  const double lower = std::ranges::max(variances) * largest;
  if (exceeds_condition_limit(lower) || !exceeds_condition_limit(dim * trace)) return lower;

  // Rounding would swamp the smallest eigenvalue of L L*, so take the largest of its inverse: L^-1 = F^-1 V^-1/2.
  for (Index i = 0; i < dim; ++i) {
    for (Index j = 0; j <= i; ++j) inverse(i, j) = inverse(i, j) / std::sqrt(variances[j]);
  }
  return largest_gram_eigenvalue(l) * largest_gram_eigenvalue(inverse);
}

}  // namespace

template <class T>
double correlation_part(blas::Matrix<const T> f) {
  Log1pSum sum;
  for (Index i = 1; i < f.rows; ++i) {
    double off_diagonal = 0;
    for (Index j = 0; j < i; ++j) off_diagonal += abs2(f(i, j));
    sum.add(off_diagonal / abs2(f(i, i)));
  }
  return sum.total() / 2;
}

template double correlation_part(blas::Matrix<const double>);
template double correlation_part(blas::Matrix<const Complex>);

Factorizer::Factorizer() : backend_(make_cpu_backend(pool_)) {}

template <class T>
Factorization<T> Factorizer::factor(std::span<const T> correlation, std::vector<double> variances, double min_pivot) {
  const Index dim = std::ssize(variances);
  CholeskyResult<T> result = cholesky<T>(*backend_, correlation, dim);
  if (result.status[0] != kFactored) return {.defect = Defect::kBadPivot, .pivot = result.status[0]};
  const blas::Matrix<T> f = blas::dense(result.factors.data(), dim, dim);
  for (Index i = 0; i < dim; ++i) {
    if (!(abs2(f(i, i)) > min_pivot)) return {.defect = Defect::kBadPivot, .pivot = i + 1};
  }

  std::vector<T> inverse_values = result.factors;
  const blas::Matrix<T> inverse = blas::dense(inverse_values.data(), dim, dim);
  if (!blas::invert_triangle(inverse)) return {.defect = Defect::kSingular};
  const std::vector<double> inverse_diagonal = column_squares(inverse);
  if (is_singular(correlation, inverse_diagonal)) return {.defect = Defect::kSingular};

  const auto [smallest, largest] = std::ranges::minmax(variances);
  if (exceeds_condition_limit(largest / smallest)) {
    return {.defect = Defect::kIllConditioned, .condition = largest / smallest};
  }
  const double s = normalize_spectrum(variances) + correlation_part(blas::read(f));
  for (Index i = 0; i < dim; ++i) {
    const double deviation = std::sqrt(variances[i]);
    for (Index j = 0; j <= i; ++j) f(i, j) = f(i, j) * deviation;
  }
  const double condition = decisive_condition(f, inverse, inverse_diagonal, variances);
  if (exceeds_condition_limit(condition)) return {.defect = Defect::kIllConditioned, .condition = condition};
  return {.factor = std::move(result.factors), .s = s};
}

template Factorization<double> Factorizer::factor(std::span<const double>, std::vector<double>, double);
template Factorization<Complex> Factorizer::factor(std::span<const Complex>, std::vector<double>, double);

}  // namespace haarflow
