#include <boost/multiprecision/cpp_bin_float.hpp>

#include "tests/reference/whitening.hpp"

namespace haarflow::reference {
namespace {

using Real = boost::multiprecision::number<boost::multiprecision::cpp_bin_float<90>, boost::multiprecision::et_off>;
using Rows = std::vector<std::vector<Real>>;

Real dot(const std::vector<Real>& a, const std::vector<Real>& b) {
  Real sum = 0;
  for (std::size_t k = 0; k < a.size(); ++k) sum += a[k] * b[k];
  return sum;
}

/// A B^T.
Rows times_transpose(const Rows& a, const Rows& b) {
  Rows out = a;
  for (std::size_t i = 0; i < a.size(); ++i) {
    for (std::size_t j = 0; j < b.size(); ++j) out[i][j] = dot(a[i], b[j]);
  }
  return out;
}

Rows orthogonal(const double* values, Index dim) {
  Rows q;
  for (Index i = 0; i < dim; ++i) {
    std::vector<Real> row(values + i * dim, values + (i + 1) * dim);
    for (const std::vector<Real>& earlier : q) {
      const Real along = dot(row, earlier);
      for (Index k = 0; k < dim; ++k) row[k] -= along * earlier[k];
    }
    const Real length = sqrt(dot(row, row));
    for (Real& entry : row) entry /= length;
    q.push_back(row);
  }
  return q;
}

/// Gaussian elimination of the first `columns` columns.
Rows eliminated(Rows a, Index columns) {
  for (Index k = 0; k < columns; ++k) {
    for (Index i = k + 1; i < std::ssize(a); ++i) {
      const Real multiple = a[i][k] / a[k][k];
      for (Index j = k; j < std::ssize(a); ++j) a[i][j] -= multiple * a[k][j];
    }
  }
  return a;
}

/// -log det / 2, which is S at unit trace.
double s_of(const Rows& covariance) {
  const Rows upper = eliminated(covariance, std::ssize(covariance));
  Real product = 1;
  for (std::size_t i = 0; i < upper.size(); ++i) product *= upper[i][i];
  return static_cast<double>(product > 0.5 ? -std::log1p(static_cast<long double>(product - 1)) / 2
                                           : -std::log(static_cast<long double>(product)) / 2);
}

}  // namespace

std::vector<double> exact_trajectory(std::span<const double> spectrum, std::span<const double> rotations,
                                     Index active) {
  const Index dim = std::ssize(spectrum);
  const Index passive = dim - active;
  Real total = 0;
  for (const double value : spectrum) total += value;
  Rows covariance(dim, std::vector<Real>(dim));
  for (Index i = 0; i < dim; ++i) covariance[i][i] = Real(spectrum[i]) * dim / total;

  std::vector<double> s = {s_of(covariance)};
  for (Index first = 0; first < std::ssize(rotations); first += dim * dim) {
    const Rows q = orthogonal(&rotations[first], dim);
    const Rows rotated = times_transpose(times_transpose(q, covariance), q);
    const Rows reduced = eliminated(rotated, passive);
    for (Index i = 0; i < dim; ++i) {
      const Rows& block = i < passive ? rotated : reduced;
      for (Index j = 0; j < dim; ++j) {
        covariance[i][j] = (i < passive) == (j < passive) ? block[i][j] / sqrt(block[i][i] * block[j][j]) : 0;
      }
    }
    s.push_back(s_of(covariance));
  }
  return s;
}

}  // namespace haarflow::reference
