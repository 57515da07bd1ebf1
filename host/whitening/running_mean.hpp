#pragma once

namespace haarflow {

/// A weighted mean and sum of squared deviations, updated without cancellation (Chan, Golub and LeVeque 1979).
struct RunningMean {
  double weight = 0;
  double mean = 0;
  double squares = 0;

  void add(double value, double value_weight = 1) { merge({value_weight, value, 0}); }

  void merge(const RunningMean& other) {
    if (other.weight == 0) return;
    const double share = other.weight / (weight + other.weight);
    const double gap = other.mean - mean;
    mean += gap * share;
    squares += other.squares + gap * gap * weight * share;
    weight += other.weight;
  }

  /// The weighted sum of (value - centre)².
  double squares_about(double centre) const { return squares + weight * (mean - centre) * (mean - centre); }
};

}  // namespace haarflow
