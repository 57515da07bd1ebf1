#include "host/vi/evidence.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numeric>

#include "haarflow/error.hpp"

namespace haarflow {

std::vector<double> residuals(const Regression::Parts& data, std::span<const double> mean) {
  std::vector<double> left = data.response;
  for (Index i = 0; i < data.rows; ++i) {
    left[i] -= std::inner_product(mean.begin(), mean.end(), &data.design[i * data.dim], 0.0);
  }
  return left;
}

Evidence::Evidence(const Regression::Parts& data, blas::Matrix<const double> gram, std::span<const double> target)
    : dim_(data.dim), values_(dim_), vectors_(dim_ * dim_) {
  std::vector<double> full(dim_ * dim_);
  std::vector<double> left(dim_ * dim_);
  for (Index i = 0; i < dim_; ++i) {
    for (Index j = 0; j < dim_; ++j) full[i * dim_ + j] = gram(std::max(i, j), std::min(i, j));
  }
  const auto square = [&](std::vector<double>& values) { return blas::dense(values.data(), dim_, dim_); };
  if (!blas::singular_value_decomposition(square(full), square(left), values_, square(vectors_))) {
    throw RuntimeFailure("the features' eigenvalues did not converge; please report this");
  }
  const double rounding = 10 * static_cast<double>(dim_) * DBL_EPSILON * values_.front();
  std::erase_if(values_, [&](double value) { return value <= rounding; });
  values_.resize(std::min(std::ssize(values_), data.rows));
  for (Index k = 0; k < std::ssize(values_); ++k) {
    projections_.push_back(std::inner_product(target.begin(), target.end(), &vectors_[k * dim_], 0.0));
  }
  free_rows_ = static_cast<double>(data.rows - std::ssize(values_));
  // From the rows themselves: yᵀy less the part that is explained would cancel in a close fit.
  for (const double residual : residuals(data, mean(0))) residual_ += residual * residual;
}

std::vector<double> Evidence::mean(double variance) const {
  std::vector<double> sum(dim_);
  for (Index k = 0; k < std::ssize(values_); ++k) {
    const double weight = projections_[k] / (values_[k] + variance);
    for (Index j = 0; j < dim_; ++j) sum[j] += weight * vectors_[k * dim_ + j];
  }
  return sum;
}

// Along the k-th left singular vector of X, y has the variance λ + σ² and the square (vᵀXᵀy)² / λ.
double Evidence::deviance(double variance) const {
  double sum = free_rows_ * std::log(variance) + residual_ / variance;
  for (std::size_t k = 0; k < values_.size(); ++k) {
    sum += std::log(values_[k] + variance) + abs2(projections_[k]) / values_[k] / (values_[k] + variance);
  }
  return sum;
}

double Evidence::slope(double variance) const {
  double sum = free_rows_ - residual_ / variance;
  for (std::size_t k = 0; k < values_.size(); ++k) {
    const double total = values_[k] + variance;
    sum += variance / total * (1 - abs2(projections_[k]) / values_[k] / total);
  }
  return sum;
}

// There may be several local optima, so a grid finds each, and bisection its place. None lies above yᵀy, the rows.
double Evidence::best_variance(double least) const {
  constexpr double kGridFactor = 1.25;
  constexpr int kBisections = 52;
  const double rows = free_rows_ + static_cast<double>(values_.size());
  double best = least;
  for (double next = least; next < rows;) {
    double low = next;
    double high = next *= kGridFactor;
    if (!(slope(low) < 0 && slope(high) >= 0)) continue;
    for (int step = 0; step < kBisections; ++step) {
      const double middle = (low + high) / 2;
      (slope(middle) < 0 ? low : high) = middle;
    }
    if (deviance(high) < deviance(best)) best = high;
  }
  return best;
}

}  // namespace haarflow
