#include "tests/reference/vi.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace haarflow::reference::vi {
namespace {

constexpr Real kPi = std::numbers::pi_v<Real>;

Real density(Real u) { return std::exp(-u * u / 2) / std::sqrt(2 * kPi); }
Real distribution(Real u) { return std::erfc(-u / std::numbers::sqrt2_v<Real>) / 2; }
Real sigmoid(Real t) { return 1 / (1 + std::exp(-t)); }
Real slope(Real t) { return sigmoid(t) * sigmoid(-t); }
Real softplus(Real t) { return std::max<Real>(t, 0) + std::log1p(std::exp(-std::abs(t))); }

Square zeros(std::size_t dim) { return {dim, Vector(dim)}; }

/// A Bᵀ.
Square times_transpose(const Square& a, const Square& b) {
  Square product = zeros(a.size());
  for (std::size_t i = 0; i < a.size(); ++i) {
    for (std::size_t j = 0; j < a.size(); ++j) {
      for (std::size_t k = 0; k < a.size(); ++k) product[i][j] += a[i][k] * b[j][k];
    }
  }
  return product;
}

struct Eigen {
  Vector values;
  Square vectors;  ///< In the rows.
};

/// By Jacobi's rotations.
Eigen decompose(Square a) {
  const std::size_t dim = a.size();
  Eigen found = {Vector(dim), zeros(dim)};
  for (std::size_t i = 0; i < dim; ++i) found.vectors[i][i] = 1;
  for (int sweep = 0; sweep < 12; ++sweep) {
    for (std::size_t p = 0; p < dim; ++p) {
      for (std::size_t q = 0; q < p; ++q) {
        if (std::abs(a[p][q]) <= 1e-25L * std::sqrt(std::abs(a[p][p] * a[q][q]))) continue;
        const Real angle = std::atan(2 * a[p][q] / (a[p][p] - a[q][q])) / 2;
        const auto turn = [c = std::cos(angle), s = std::sin(angle)](Real& x, Real& y) {
          y = c * y - s * std::exchange(x, c * x + s * y);
        };
        for (std::size_t k = 0; k < dim; ++k) turn(a[p][k], a[q][k]);
        for (std::size_t k = 0; k < dim; ++k) turn(a[k][p], a[k][q]);
        for (std::size_t k = 0; k < dim; ++k) turn(found.vectors[p][k], found.vectors[q][k]);
      }
    }
  }
  for (std::size_t i = 0; i < dim; ++i) found.values[i] = a[i][i];
  return found;
}

/// The matrix with C's singular vectors, and the singular values change(sigma).
template <class Change>
Square with_singular_values(const Square& c, Change change) {
  const Eigen eigen = decompose(times_transpose(c, c));
  Square result = zeros(c.size());
  for (std::size_t n = 0; n < c.size(); ++n) {
    const Real sigma = std::sqrt(eigen.values[n]);
    for (std::size_t j = 0; j < c.size(); ++j) {
      Real v = 0;
      for (std::size_t k = 0; k < c.size(); ++k) v += eigen.vectors[n][k] * c[k][j] / sigma;
      for (std::size_t i = 0; i < c.size(); ++i) result[i][j] += eigen.vectors[n][i] * change(sigma) * v;
    }
  }
  return result;
}

/// By elimination with pivots.
Real log_abs_det(Square a) {
  Real sum = 0;
  for (std::size_t k = 0; k < a.size(); ++k) {
    std::swap(a[k], *std::ranges::max_element(a.begin() + k, a.end(), {},
                                              [&](const Vector& row) { return std::abs(row[k]); }));
    sum += std::log(std::abs(a[k][k]));
    for (std::size_t i = k + 1; i < a.size(); ++i) {
      for (std::size_t j = k + 1; j < a.size(); ++j) a[i][j] -= a[i][k] / a[k][k] * a[k][j];
    }
  }
  return sum;
}

}  // namespace

Expectations expectations(Real a, Real s) {
  constexpr Real kStep = 0.25;
  Expectations sums = {0, 0, 0};
  const auto add = [&](Real weight, Real softplus, Real sigmoid, Real slope) {
    sums = {sums.softplus + weight * softplus, sums.sigmoid + weight * sigmoid, sums.slope + weight * slope};
  };
  if (s <= 1) {
    for (int k = -48; k <= 48; ++k) {
      const Real t = a + s * kStep * k;
      add(kStep * density(kStep * k), softplus(t), sigmoid(t), slope(t));
    }
    return sums;
  }
  const auto reach = static_cast<int>((50 + std::min<Real>(std::abs(a), 800)) / kStep);  // A tail's mass lies near a.
  for (int k = -reach; k <= reach; ++k) {
    const Real r = (a - kStep * k) / s;
    const Real below = distribution(r);
    add(kStep * slope(kStep * k), s * (r * below + density(r)), below, density(r) / s);
  }
  return sums;
}

Values evaluate(const Model& model, const Point& point) {
  const std::size_t dim = point.mean.size();
  Values values = {static_cast<Real>(dim) * std::log(2 * kPi) / 2, 0, point};
  for (std::size_t j = 0; j < dim; ++j) {
    values.energy += point.mean[j] * point.mean[j] / 2;
    for (const Real entry : point.factor[j]) values.energy += entry * entry / 2;
  }
  for (std::size_t i = 0; i < model.response.size(); ++i) {
    const double* x = &model.design[i * dim];
    const Real y = model.response[i];
    Real fitted = 0, variance = 0;
    Vector spread(dim);  // Cᵀ x.
    for (std::size_t j = 0; j < dim; ++j) {
      fitted += x[j] * point.mean[j];
      for (std::size_t k = 0; k < dim; ++k) spread[j] += point.factor[k][j] * x[k];
      variance += spread[j] * spread[j];
    }
    Real pull = fitted - y, weight = 1;
    if (model.logistic) {
      const Expectations row = expectations(-y * fitted, std::sqrt(variance));
      values.energy += row.softplus;
      pull = -y * row.sigmoid;
      weight = row.slope;
    } else {
      values.energy += (pull * pull + variance + std::log(2 * kPi)) / 2;
    }
    for (std::size_t j = 0; j < dim; ++j) {
      values.gradient.mean[j] += pull * x[j];
      for (std::size_t k = 0; k < dim; ++k) values.gradient.factor[j][k] += weight * x[j] * spread[k];
    }
  }
  values.objective = values.energy - log_abs_det(point.factor) - static_cast<Real>(dim) * (1 + std::log(2 * kPi)) / 2;
  return values;
}

std::pair<Real, Real> extreme_eigenvalues(const Model& model) {
  const std::size_t dim = model.design.size() / model.response.size();
  Square gram = zeros(dim);
  for (std::size_t at = 0; at < model.design.size(); ++at) {
    for (std::size_t k = 0; k < dim; ++k) gram[at % dim][k] += Real{model.design[at]} * model.design[at - at % dim + k];
  }
  const auto [least, largest] = std::ranges::minmax(decompose(gram).values);
  return {least, largest};
}

Square project(const Square& c, Real floor) {
  return with_singular_values(c, [&](Real sigma) { return std::max(sigma, floor); });
}

Point step(const Model& model, const Point& point, const std::string& method, Real smoothness) {
  const std::size_t dim = point.mean.size();
  const bool projected = method == "projected";
  const Real gamma = 1 / ((projected ? 2 : 1) * smoothness);
  const Point gradient = evaluate(model, point).gradient;
  const Square inverse =
      projected ? with_singular_values(point.factor, [](Real sigma) { return 1 / sigma; }) : zeros(dim);
  Point next = point;
  for (std::size_t i = 0; i < dim; ++i) {
    next.mean[i] -= gamma * gradient.mean[i];
    for (std::size_t j = 0; j < (projected ? dim : i + 1); ++j) {
      next.factor[i][j] -= gamma * (gradient.factor[i][j] - inverse[i][j]);
    }
    Real& x = next.factor[i][i];
    if (method == "naive") x += gamma / point.factor[i][i];
    if (method == "proximal") x = (x + std::sqrt(x * x + 4 * gamma)) / 2;
  }
  if (projected) next.factor = project(next.factor, 1 / std::sqrt(smoothness));
  return next;
}

}  // namespace haarflow::reference::vi
