#include "tests/reference/bounds.hpp"

#include <algorithm>
#include <boost/multiprecision/cpp_bin_float.hpp>
#include <numeric>
#include <stdexcept>

namespace haarflow::reference {
namespace {

template <unsigned kDigits>
using Digits =
    boost::multiprecision::number<boost::multiprecision::cpp_bin_float<kDigits>, boost::multiprecision::et_off>;
using Wide = Digits<50>;
using Widest = Digits<320>;

template <class Real>
using Rows = std::vector<std::vector<Real>>;

template <class Real>
std::vector<Real> with_unit_mean(std::vector<Real> lambda) {
  const Real mean = std::accumulate(lambda.begin(), lambda.end(), Real(0)) / lambda.size();
  for (Real& x : lambda) x /= mean;
  return lambda;
}

/// e_0 to e_degree of 1/λ, without the eigenvalue `skipped`.
template <class Real>
std::vector<Real> symmetric_polynomials(const std::vector<Real>& lambda, Index degree, Index skipped = -1) {
  std::vector<Real> e(degree + 1);
  e[0] = 1;
  for (Index i = 0; i < std::ssize(lambda); ++i) {
    if (i == skipped) continue;
    const Real x = 1 / lambda[i];
    for (Index k = std::min(degree, i + 1); k > 0; --k) e[k] += x * e[k - 1];
  }
  return e;
}

ExactBounds bounds_from(const std::vector<Wide>& lambda, Index active, const Wide& schur_trace) {
  const Index dim = std::ssize(lambda);
  Wide determinant = 1;
  Wide variance = 0;
  for (const Wide& x : lambda) {
    determinant *= x;
    variance += (x - 1) * (x - 1) / dim;
  }
  const Wide s = -log(determinant) / 2;
  const Wide c = Wide(dim * (dim - active)) / ((dim - 1) * (dim + 2));
  const Wide w = sqrt(1 - determinant);
  const Wide x = 2 * c * determinant / ((1 + w) * (1 + w)) * (1 - exp(-2 * s / dim));
  const Wide gain = active * (x < 1e-20 ? x + x * x / 2 : -log(1 - x)) / 2;
  return {.s = static_cast<double>(s),
          .unitary = static_cast<double>(s + active * log(schur_trace / active) / 2),
          .var_max = static_cast<double>(s + active * log(1 - c * variance / std::ranges::max(lambda)) / 2),
          .loss_only = static_cast<double>(s - gain),
          .log_gap = static_cast<double>(log(gain / s)),
          .schur_trace = static_cast<double>(schur_trace)};
}

template <class Real>
Spectrum jacobi(Rows<Real> a) {
  using std::abs, std::sqrt;
  const std::size_t n = a.size();
  for (bool rotated = true; rotated;) {
    rotated = false;
    for (std::size_t p = 0; p < n; ++p) {
      for (std::size_t q = p + 1; q < n; ++q) {
        if (!(a[p][q] * a[p][q] > 1e-44 * abs(a[p][p] * a[q][q]))) continue;
        rotated = true;
        const Real theta = (a[q][q] - a[p][p]) / (2 * a[p][q]);
        const Real t = (theta < 0 ? -1 : 1) / (abs(theta) + sqrt(theta * theta + 1));
        const Real c = 1 / sqrt(t * t + 1);
        a[p][p] -= t * a[p][q];
        a[q][q] += t * a[p][q];
        a[p][q] = a[q][p] = 0;
        for (std::size_t k = 0; k < n; ++k) {
          if (k == p || k == q) continue;
          const Real left = a[k][p];
          a[k][p] = a[p][k] = c * (left - t * a[k][q]);
          a[k][q] = a[q][k] = c * (t * left + a[k][q]);
        }
      }
    }
  }
  Spectrum values;
  for (std::size_t i = 0; i < n; ++i) values.push_back(static_cast<long double>(a[i][i]));
  std::ranges::sort(values);
  return values;
}

}  // namespace

ExactBounds closed_form_bounds(const Spectrum& spectrum, Index active) {
  const Index dim = std::ssize(spectrum);
  const Index passive = dim - active;
  std::vector<Widest> lambda(spectrum.begin(), spectrum.end());
  for (Index i = 0; i < dim; ++i) lambda[i] *= 1 + ldexp(Widest(i), -70);
  lambda = with_unit_mean(lambda);

  Widest total = 0;
  Widest magnitude = 0;
  for (Index j = 0; j < dim; ++j) {
    const Widest x = 1 / lambda[j];
    Widest term = pow(x, static_cast<int>(passive - 1)) * log(x) * symmetric_polynomials(lambda, active - 1, j).back();
    for (Index i = 0; i < dim; ++i) {
      if (i != j) term /= 1 / lambda[i] - x;
    }
    total += term;
    magnitude += abs(term);
  }
  if (!(abs(total) > magnitude * 1e-280)) throw std::domain_error("the closed form needs more digits");
  return bounds_from({lambda.begin(), lambda.end()}, active, Wide(total * (passive % 2 == 0 ? passive : -passive)));
}

ExactBounds integral_bounds(const Spectrum& spectrum, Index active) {
  const Index dim = std::ssize(spectrum);
  const std::vector<Wide> lambda = with_unit_mean(std::vector<Wide>(spectrum.begin(), spectrum.end()));
  const std::vector<Wide> e = symmetric_polynomials(lambda, dim);
  const double step = std::min(0.125, 0.9 / std::sqrt(dim));
  const Wide growth = exp(Wide(step));

  // Below the first node F is 1 to 1e-18, so that the nodes there are a geometric series to 1e-36.
  Wide u = std::ranges::min(lambda) / dim * 1e-18;
  Wide sum = u / (growth - 1);
  for (Wide node = sum; node > sum * 1e-36; u *= growth) {
    Wide high = 0;
    for (Index k = dim; k >= active; --k) high = high * u + e[k];
    Wide low = 0;
    for (Index k = active - 1; k >= 0; --k) low = low * u + e[k];
    node = u * low / (low + high * pow(u, static_cast<int>(active)));
    sum += node;
  }
  return bounds_from(lambda, active, (dim - active) * sum * step);
}

Spectrum eigenvalues(const Matrix& hermitian) {
  // X + iY has the eigenvalues of [[X, -Y], [Y, X]], where each is double.
  const Index n = hermitian.dim();
  Rows<long double> a(2 * n, Spectrum(2 * n));
  for (Index i = 0; i < n; ++i) {
    for (Index j = 0; j <= i; ++j) {
      const Number z = hermitian(i, j);
      a[i][j] = a[j][i] = a[n + i][n + j] = a[n + j][n + i] = z.real();
      a[n + i][j] = a[j][n + i] = i == j ? 0 : z.imag();
      a[n + j][i] = a[i][n + j] = -a[n + i][j];
    }
  }
  const Spectrum doubled = jacobi(a);
  Spectrum values;
  for (Index i = 0; i < n; ++i) values.push_back(doubled[2 * i]);
  return values;
}

Spectrum spectrum_after_step(const Spectrum& spectrum, const Matrix& rotation, Index active) {
  const Index dim = std::ssize(spectrum);
  const Index passive = dim - active;
  Rows<Wide> q(dim, std::vector<Wide>(dim));
  for (Index i = 0; i < dim; ++i) {
    for (Index k = 0; k < dim; ++k) q[i][k] = rotation(i, k).real();
    for (Index j = 0; j <= i; ++j) {
      const Wide dot = std::inner_product(q[i].begin(), q[i].end(), q[j].begin(), Wide(0));
      for (Index k = 0; k < dim; ++k) q[i][k] = j < i ? q[i][k] - dot * q[j][k] : q[i][k] / sqrt(dot);
    }
  }
  Rows<Wide> a(dim, std::vector<Wide>(dim));
  for (Index i = 0; i < dim * dim; ++i) {
    for (Index k = 0; k < dim; ++k) a[i / dim][i % dim] += q[i / dim][k] * spectrum[k] * q[i % dim][k];
  }
  Rows<Wide> reduced = a;  // Gauss's elimination leaves the Schur complement.
  for (Index k = 0; k < passive; ++k) {
    for (Index i = k + 1; i < dim; ++i) {
      for (Index j = k + 1; j < dim; ++j) reduced[i][j] -= reduced[i][k] * reduced[k][j] / reduced[k][k];
    }
  }
  Rows<Wide> after(dim, std::vector<Wide>(dim));
  for (Index i = 0; i < dim; ++i) {
    const Rows<Wide>& block = i < passive ? a : reduced;
    for (Index j = 0; j < dim; ++j) {
      if ((i < passive) == (j < passive)) after[i][j] = block[i][j] / sqrt(block[i][i] * block[j][j]);
    }
  }
  return jacobi(after);
}

}  // namespace haarflow::reference
