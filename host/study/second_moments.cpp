#include "host/study/second_moments.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "haarflow/error.hpp"
#include "host/dataset/dataset.hpp"
#include "host/flow/architecture.hpp"
#include "host/flow/normalization.hpp"

namespace haarflow {
namespace {

/// The variance of the noise that the paper's code adds to the standardised pixels.
constexpr double kNoiseVariance = 0.01;

/// By one mean and one deviation. The mean image stays, which is why the matrix is not a covariance.
void standardize_pixels(Spread& spread) {
  const double mean = std::accumulate(spread.mean.begin(), spread.mean.end(), 0.0) / kImageDim;
  double variance = 0;
  for (Index i = 0; i < kImageDim; ++i) {
    spread.mean[i] -= mean;
    variance += (spread.mean[i] * spread.mean[i] + spread.deviations[i] * spread.deviations[i]) / kImageDim;
  }
  for (double& value : spread.mean) value /= std::sqrt(variance);
  for (double& value : spread.deviations) value /= std::sqrt(variance);
}

void standardize_columns(Spread& spread) {
  std::ranges::fill(spread.mean, 0);
  for (double& value : spread.deviations) value = value > 0 ? 1 : 0;
}

}  // namespace

std::vector<double> second_moments(const Dataset& data, ThreadPool& pool, const Monitor& monitor) {
  const Dataset::Parts& parts = data.parts();
  const Index dim = parts.dim;
  Spread spread = spread_of(data, pool, monitor);
  if (std::ranges::max(spread.deviations) == 0) {
    throw InvalidArgument(fmt::format("{} has no two rows that differ, so there is nothing to whiten", parts.name));
  }
  parts.is_images() ? standardize_pixels(spread) : standardize_columns(spread);

  const auto stored = [&](Index i) { return parts.transposed ? i % kImageSide * kImageSide + i / kImageSide : i; };
  const auto& [mean, deviations, correlation] = spread;
  std::vector<double> matrix(dim * dim);
  for (Index i = 0; i < dim; ++i) {
    for (Index j = 0; j <= i; ++j) {
      const double moment = correlation[i * dim + j] * deviations[i] * deviations[j] + mean[i] * mean[j];
      matrix[stored(i) * dim + stored(j)] = matrix[stored(j) * dim + stored(i)] =
          (moment + (i == j ? kNoiseVariance : 0)) / (1 + kNoiseVariance);
    }
  }
  return matrix;
}

}  // namespace haarflow
