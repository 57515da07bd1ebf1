#include "tests/reference/couplings.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <numeric>
#include <stdexcept>

namespace haarflow::reference {
namespace {

using Entries = std::span<const double>;
using Vector = std::vector<double>;

constexpr double kEps = 1e-3;
constexpr Index kUnits = 8;

double scale(double rho) { return std::exp(2 * std::tanh(rho)); }
double softplus(double t) { return std::max(t, 0.0) + std::log1p(std::exp(-std::abs(t))); }
double positive(double rho) { return kEps + (1 - kEps) * softplus(rho + std::log(std::numbers::e - 1)); }

double log_sum_exp(Entries terms) {
  const double top = std::ranges::max(terms);
  double sum = 0;
  for (const double term : terms) sum += std::exp(term - top);
  return top + std::log(sum);
}

Point affine(Point p, Entries r) { return {scale(r[0]) * p.value + r[1], p.log_slope + std::log(scale(r[0]))}; }

Point nonlinear_squared(double x, Entries r) {
  const double a = scale(r[0]);
  const double d = scale(r[3]);
  const double q = 0.95 * 8 * std::sqrt(3) / 9 * a / d * std::tanh(r[2]);
  const double u = d * x + r[4];
  return {a * x + r[1] + q / (1 + u * u), std::log(a - 2 * q * d * u / abs2(1 + u * u))};
}

Point mixture(Point p, Entries r, Index count, bool neurons) {
  Vector below;
  Vector above;
  Vector density;
  const double log_sum = log_sum_exp(r.first(count));
  for (Index j = 0; j < count; ++j) {
    const double log_pi = r[j] - log_sum;
    const double e = scale(r[count + j]);
    const double place = r[2 * count + j] + (count == 1 ? 0 : -0.1 + 0.2 * j / (count - 1));
    const double u = neurons ? e * p.value + place : (p.value - place) / e;
    below.push_back(log_pi - softplus(-u));
    above.push_back(log_pi - softplus(u));
    density.push_back(log_pi + std::log(neurons ? e : 1 / e) - softplus(-u) - softplus(u));
  }
  return {log_sum_exp(below) - log_sum_exp(above),
          p.log_slope + log_sum_exp(density) - log_sum_exp(below) - log_sum_exp(above)};
}

/// It multiplies the squares out, and integrates each power.
Point sum_of_squares(const Coupling& c, double x, Entries r) {
  const double t = std::clamp(x / c.bound, -1.0, 1.0);
  double norm = 0;
  for (Index k = 1; k <= c.components; ++k) norm += abs2(k);
  double f = kEps;
  double integral = kEps * t;
  for (Index k = 0; k < c.components; ++k) {
    const Entries own = r.subspan(1 + k * (c.degree + 1), c.degree + 1);
    Vector terms(own.begin(), own.end());
    for (double& term : terms) term = std::clamp(term, -8.0, 8.0);
    terms[0] += (k + 1) / std::sqrt(norm);
    for (Index l = 0; l <= c.degree; ++l) terms[l] *= std::pow(t, l);
    for (Index l = 0; l <= c.degree; ++l) {
      for (Index m = 0; m <= c.degree; ++m) {
        f += (1 - kEps) * terms[l] * terms[m];
        integral += (1 - kEps) * terms[l] * terms[m] * t / (l + m + 1);
      }
    }
  }
  if (std::abs(x) > c.bound) f = std::min(f, 8.0);
  return {r[0] + c.bound * integral + (x - c.bound * t) * f, std::log(f)};
}

/// The weight at each of 32 nodes on [-1, 1].
std::map<double, double> gauss_legendre() {
  constexpr int kNodes = 32;
  std::map<double, double> rule;
  for (int i = 0; i < kNodes; ++i) {
    double x = std::cos(std::numbers::pi * (i + 0.75) / (kNodes + 0.5));
    const auto slope = [&] {
      return kNodes * (x * std::legendre(kNodes, x) - std::legendre(kNodes - 1, x)) / (x * x - 1);
    };
    for (int step = 0; step < 8; ++step) x -= std::legendre(kNodes, x) / slope();
    rule[x] = 2 / ((1 - x * x) * abs2(slope()));
  }
  return rule;
}

Point monotonic_network(const Coupling& c, double x, Entries r, const double* shared) {
  static const std::map<double, double> kRule = gauss_legendre();
  Vector biases(shared + kUnits, shared + 2 * kUnits);
  for (Index h = 0; h < kUnits; ++h) {
    biases[h] += std::inner_product(r.begin() + 1, r.end(), shared + 3 * kUnits + 1 + h * c.components, 0.0);
  }
  const auto f = [&](double u) {
    double phi = shared[3 * kUnits];
    for (Index h = 0; h < kUnits; ++h) phi += shared[2 * kUnits + h] * std::tanh(shared[h] * u / c.bound + biases[h]);
    return scale(phi);
  };
  const double end = std::clamp(x, -c.bound, c.bound);
  double value = r[0] + (x - end) * f(end);
  for (const auto& [node, weight] : kRule) value += end / 2 * weight * f(end / 2 * (node + 1));
  return {value, std::log(f(end))};
}

Vector lengths(const Coupling& c, Entries logits) {
  const double log_sum = log_sum_exp(logits);
  Vector result;
  for (const double logit : logits) {
    result.push_back(2 * c.bound * (kEps + (1 - c.bins * kEps) * std::exp(logit - log_sum)));
  }
  return result;
}

Vector widths_of(const Coupling& c, Entries r) {
  return c.name == "linear-spline" ? Vector(c.bins, 2 * c.bound / c.bins) : lengths(c, r.first(c.bins));
}

/// The heights of the bins, and the slopes at the knots.
std::pair<Vector, Vector> heights_and_slopes(const Coupling& c, const Vector& w, Entries r) {
  const Index bins = c.bins;
  Vector d(bins + 1, 1);
  if (c.name == "linear-spline") return {lengths(c, r), d};
  if (c.name == "quadratic-spline") {
    double area = 0;
    for (Index i = 1; i < bins; ++i) area += positive(r[bins + i - 1]) * (w[i - 1] + w[i]) / 2;
    for (Index i = 1; i < bins; ++i) d[i] = positive(r[bins + i - 1]) * (2 * c.bound - (w[0] + w.back()) / 2) / area;
    Vector h(bins);
    for (Index i = 0; i < bins; ++i) h[i] = w[i] * (d[i] + d[i + 1]) / 2;
    return {h, d};
  }
  const Vector h = lengths(c, r.subspan(bins, bins));
  const auto mean = [&](Index i) { return i < 0 || i == bins ? 1 : h[i] / w[i]; };
  for (Index i = 0; i <= bins; ++i) {
    if (c.name == "cubic-spline") d[i] = 2 * mean(i - 1) * mean(i) / (mean(i - 1) + mean(i));
    if (c.name == "rq-spline" && i > 0 && i < bins) d[i] = positive(r[2 * bins + i - 1]);
  }
  return {h, d};
}

Point spline(const Coupling& c, double x, Entries r) {
  if (!(std::abs(x) < c.bound)) return {x, 0};
  const Vector widths = widths_of(c, r);
  const auto [heights, slopes] = heights_and_slopes(c, widths, r);
  double left = -c.bound;
  double y = -c.bound;
  Index k = 0;
  for (; k + 1 < c.bins && x >= left + widths[k]; ++k) left += widths[k], y += heights[k];
  const double w = widths[k];
  const double h = heights[k];
  const double m = h / w;
  const double d0 = slopes[k];
  const double d1 = slopes[k + 1];
  const double u = (x - left) / w;
  const double v = 1 - u;
  if (c.name == "linear-spline") return {y + h * u, std::log(m)};
  if (c.name == "quadratic-spline") return {y + w * (d0 * u + (d1 - d0) * u * u / 2), std::log(d0 * v + d1 * u)};
  if (c.name == "cubic-spline") {
    const double second = 3 * m - 2 * d0 - d1;
    const double third = d0 + d1 - 2 * m;
    return {y + w * u * (d0 + u * (second + u * third)), std::log(d0 + 2 * second * u + 3 * third * u * u)};
  }
  const double n = m + (d0 + d1 - 2 * m) * u * v;
  return {y + h * (m * u * u + d0 * u * v) / n, std::log(m * m * (d1 * u * u + 2 * m * u * v + d0 * v * v) / (n * n))};
}

}  // namespace

Index outputs_of(const Coupling& c) {
  const std::map<std::string, Index> counts = {{"affine", 2},
                                               {"additive", 1},
                                               {"nlsq", 5},
                                               {"sos", c.components * (c.degree + 1) + 1},
                                               {"flowpp", 3 * c.components + 2},
                                               {"linear-spline", c.bins},
                                               {"quadratic-spline", 2 * c.bins - 1},
                                               {"cubic-spline", 2 * c.bins},
                                               {"rq-spline", 3 * c.bins - 1},
                                               {"naf", 6 * c.components + 2},
                                               {"umnn", c.components + 1}};
  if (!counts.contains(c.name)) throw std::logic_error("the coupling " + c.name + " has no reference");
  return counts.at(c.name);
}

std::vector<Index> shared_groups(const Coupling& c) {
  if (c.name != "umnn") return {};
  return {kUnits, kUnits, kUnits, 1, kUnits * c.components};
}

Point couple(const Coupling& c, double x, std::span<const double> r, const double* shared) {
  const Index count = c.components;
  if (c.name == "affine") return affine({x, 0}, r);
  if (c.name == "additive") return {x + r[0], 0};
  if (c.name == "nlsq") return nonlinear_squared(x, r);
  if (c.name == "sos") return sum_of_squares(c, x, r);
  if (c.name == "flowpp") return affine(mixture({x, 0}, r, count, false), r.last(2));
  if (c.name == "naf")
    return affine(mixture(mixture({x, 0}, r, count, true), r.subspan(3 * count), count, true), r.last(2));
  if (c.name == "umnn") return monotonic_network(c, x, r, shared);
  return spline(c, x, r);
}

std::vector<double> knots_of(const Coupling& c, std::span<const double> r) {
  if (c.bound == 0) return {};
  Vector knots = {-c.bound};
  const Vector widths = c.bins > 0 ? widths_of(c, r) : Vector();
  for (Index k = 0; k + 1 < c.bins; ++k) knots.push_back(knots.back() + widths[k]);
  knots.push_back(c.bound);
  return knots;
}

double distance_to_knots(const Coupling& coupling, double x, std::span<const double> r) {
  double distance = INFINITY;
  for (const double knot : knots_of(coupling, r)) distance = std::min(distance, std::abs(x - knot));
  return distance;
}

}  // namespace haarflow::reference
