// The normal distribution and Student's t, with tails that keep their relative precision.
#pragma once

#include "host/core/common.hpp"

namespace haarflow {

inline constexpr double kHalfLogTwoPi = 0.9189385332046728;

/// P(Z < z).
inline double normal_cdf(double z) { return std::erfc(-z / std::numbers::sqrt2) / 2; }

inline double normal_log_pdf(double z) { return -z * z / 2 - kHalfLogTwoPi; }

/// The z that has these probabilities below and above it. It saturates at about 37.
inline double normal_quantile(double below, double above) {
  const double p = std::max(std::min(below, above), 1e-300);
  const double t = std::sqrt(-2 * std::log(p));
  double z = (2.30753 + 0.27061 * t) / (1 + (0.99229 + 0.04481 * t) * t) - t;  // Abramowitz and Stegun, 26.2.22.
  for (int round = 0; round < (t < 6 ? 2 : 4); ++round) {                      // Halley's method.
    const double step = (normal_cdf(z) - p) / std::exp(normal_log_pdf(z));
    z -= step / (1 + z * step / 2);
  }
  return below < above ? z : -z;
}

struct StudentPoint {
  double tail;  ///< P(T > |t|).
  double density;
};

/// With a whole number of degrees of freedom, the distribution function is the start of a series, and the tail its rest
/// (Abramowitz and Stegun, 26.7.3 and 26.7.4).
inline StudentPoint student_at(double t, Index degrees) {
  constexpr double kCancelled = 1e-5;
  const auto n = static_cast<double>(degrees);
  const double size = std::min(std::abs(t), 1e150);
  const double x = n / (n + size * size);
  const double sine = size * std::sqrt(x / n);
  const bool is_odd = degrees % 2 == 1;
  double term = is_odd ? 2 * std::numbers::inv_pi * std::sqrt(x) : 1;
  double sum = 0;
  Index m = degrees % 2;
  const auto add_term = [&] {
    sum += term;
    m += 2;
    term *= x * static_cast<double>(m - 1) / static_cast<double>(m);
  };
  while (m < degrees) add_term();
  const double density = term * std::sqrt(n * x) / 2;
  const double both = 1 - sine * sum - (is_odd ? 2 * std::numbers::inv_pi * std::atan(size / std::sqrt(n)) : 0);
  if (!(both < kCancelled)) return {both / 2, density};
  sum = 0;
  while (term > 1e-13 * sum && term > 1e-305) add_term();
  return {sine * sum / 2, density};
}

}  // namespace haarflow
