#include "host/black_box/base.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

namespace haarflow::black_box {
namespace {

/// Near nu = 2, r² would overflow. Out there, weight times log p has long reached its limit.
constexpr double kMaxSquaredRadius = 1e12;

std::array<double, 2> normals_of(Words words) {
  const double radius = std::sqrt(-2 * std::log(uniform(words.x, words.y)));
  const double angle = 2 * std::numbers::pi * uniform(words.z, words.w);
  return {radius * std::sin(angle), radius * std::cos(angle)};
}

/// std::lgamma writes a global.
double log_gamma(double x) {
  int sign = 0;
  return lgamma_r(x, &sign);
}

/// A draw of Gamma(shape) for shape >= 1, by Marsaglia and Tsang (2000). Each attempt takes two blocks, from block 1.
double draw_gamma(double shape, StreamId id, std::uint64_t seed) {
  const double d = shape - 1.0 / 3;
  for (Index block = 1;; block += 2) {
    const double x = normals_of(philox(counter_of(Purpose::kBlackBoxRadius, id, block), seed))[0];
    const Words words = philox(counter_of(Purpose::kBlackBoxRadius, id, block + 1), seed);
    const double root = 1 + x / std::sqrt(9 * d);
    const double v = root * root * root;
    if (v > 0 && std::log(uniform(words.x, words.y)) < x * x / 2 + d * (1 - v + std::log(v))) return d * v;
  }
}

}  // namespace

Base::Base(Index dim, std::optional<double> degrees_of_freedom, std::uint64_t seed)
    : dim_(static_cast<double>(dim)), nu_(degrees_of_freedom), seed_(seed) {
  log_peak_ = -dim_ / 2 * std::log((nu_ ? *nu_ - 2 : 2) * std::numbers::pi);
  if (nu_) log_peak_ += log_gamma((*nu_ + dim_) / 2) - log_gamma(*nu_ / 2);
}

double Base::draw(StreamId id, std::span<double> u) const {
  double squared_radius = 1;
  if (nu_) {
    // chi²(2 a) = 2 Gamma(a) = 2 Gamma(a + 1) U^(1 / a).
    const Words words = philox(counter_of(Purpose::kBlackBoxRadius, id, 0), seed_);
    const double a = *nu_ / 2 - words.z % 2;
    const double chi2 = 2 * draw_gamma(a + 1, id, seed_) * std::pow(uniform(words.x, words.y), 1 / a);
    squared_radius = std::min((*nu_ - 2) / chi2, kMaxSquaredRadius);
  }
  const double radius = std::sqrt(squared_radius);
  for (Index k = 0; k < std::ssize(u); k += 2) {
    const auto [first, second] = normals_of(philox(counter_of(Purpose::kBlackBoxNormal, id, k / 2), seed_));
    u[k] = radius * first;
    if (k + 1 < std::ssize(u)) u[k + 1] = radius * second;
  }
  return 2 / (1 + squared_radius);
}

double Base::log_density(double squares) const {
  return log_peak_ - (nu_ ? (*nu_ + dim_) * std::log1p(squares / (*nu_ - 2)) : squares) / 2;
}

double Base::pull(double squares) const { return nu_ ? (*nu_ + dim_) / (*nu_ - 2 + squares) : 1; }

}  // namespace haarflow::black_box
