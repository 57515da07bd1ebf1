// Small regressions and points for the tests of the descents.
#pragma once

#include <cmath>
#include <random>
#include <vector>

#include "host/vi/model.hpp"
#include "tests/reference/vi.hpp"
#include "tests/support/backends.hpp"
#include "tests/support/compare.hpp"

namespace haarflow::testing {

namespace exact = reference::vi;
using Doubles = std::vector<double>;

inline constexpr ViMethod kViMethods[] = {ViMethod::kNaive, ViMethod::kProjected, ViMethod::kProximal};
inline constexpr const char* kViMethodNames[] = {"naive", "projected", "proximal"};

inline Doubles normal_values(std::mt19937_64& random, Index count, double scale = 1) {
  std::normal_distribution<double> normal(0, scale);
  Doubles values(count);
  for (double& x : values) x = normal(random);
  return values;
}

/// The reference's linear model has a noise variance of 1.
inline RegressionOptions model_of(bool logistic) {
  return logistic ? RegressionOptions{.model = "logistic"} : RegressionOptions{.model = "linear", .noise_variance = 1};
}

/// Neighbouring features are correlated, and the response follows the first. It has both classes.
inline Regression random_regression(bool logistic, Index rows, Index dim, std::uint64_t seed = 1, double noise = 1) {
  std::mt19937_64 random(seed);
  const Index width = dim - 1;
  Doubles features = normal_values(random, rows * width);
  Doubles response = normal_values(random, rows);
  for (Index i = 0; i < rows; ++i) {
    for (Index k = 1; k < width; ++k) features[i * width + k] += 0.7 * features[i * width + k - 1];
    if (i < 2) features[i * width] = i == 0 ? -1 : 1;
    response[i] = noise * response[i] + features[i * width];
    if (logistic) response[i] = (i < 2 ? i == 1 : response[i] > 0) ? 1 : -1;
  }
  return Regression::from_arrays(features, response, model_of(logistic));
}

/// Its features are (1, 1), (2, 3), (3, 2), (4, 4), and M = 8.2.
inline Regression four_rows() {
  return Regression::from_arrays(Doubles{1, 1, 2, 3, 3, 2, 4, 4}, Doubles{1, 2, 3, 4}, model_of(false));
}

inline exact::Model exact_model(const Regression& regression) {
  return {regression.parts().logistic, regression.parts().design, regression.parts().response};
}

inline ViPoint scaled_identity(ViMethod method, Index dim, double scale) {
  ViPoint point = {method, Doubles(dim), Doubles(dim * dim)};
  for (Index i = 0; i < dim; ++i) point.factor[i * dim + i] = scale;
  return point;
}

/// Its factor is full for the projected method, and has a diagonal of either sign.
inline ViPoint random_point(std::mt19937_64& random, ViMethod method, Index dim, double scale) {
  ViPoint point = {method, normal_values(random, dim, scale), normal_values(random, dim * dim, scale)};
  for (Index at = 0; at < dim * dim && method != ViMethod::kProjected; ++at) {
    if (at % dim > at / dim) point.factor[at] = 0;
  }
  return point;
}

inline exact::Point exact_point(const ViPoint& point) {
  exact::Point result = {{point.mean.begin(), point.mean.end()}, {}};
  for (auto row = point.factor.begin(); row != point.factor.end(); row += std::ssize(point.mean)) {
    result.factor.emplace_back(row, row + std::ssize(point.mean));
  }
  return result;
}

/// m and then C, as the vector w.
inline Doubles joined(const exact::Point& point) {
  Doubles w(point.mean.begin(), point.mean.end());
  for (const exact::Vector& row : point.factor) w.insert(w.end(), row.begin(), row.end());
  return w;
}
inline Doubles joined(const ViPoint& point) { return joined(exact_point(point)); }

struct Visited : ViState {
  double objective = 0;

  /// Of the energy, by w.
  Doubles full_gradient() const {
    const Index dim = std::ssize(mean);
    Doubles result = gradient;
    for (Index at = 0; at < dim * dim; ++at) {
      double& entry = result.emplace_back();
      for (Index k = 0; k < dim; ++k) entry += curvature[at / dim * dim + k] * factor[k * dim + at % dim];
    }
    return result;
  }
};

/// Where the points are after so many steps, as one batch. Of a failed one there is only the objective.
inline std::vector<Visited> visit(Backend& backend, ViProblem problem, const std::vector<ViPoint>& points,
                                  Index steps = 0) {
  problem.capacity = std::ssize(points);
  const std::unique_ptr<ViBatch> batch = backend.make_vi(problem);
  batch->start(points);
  batch->advance(steps);
  std::vector<Visited> visited;
  for (const double objective : batch->evaluate()) {
    visited.push_back({std::isnan(objective) ? ViState() : batch->read(std::ssize(visited)), objective});
  }
  return visited;
}

inline std::vector<Visited> visit(Device& device, const Regression& regression, const std::vector<ViPoint>& points,
                                  Index steps = 0) {
  return visit(*device.parts().backend, RegressionModel(regression, device.parts().pool).problem(1), points, steps);
}

}  // namespace haarflow::testing
