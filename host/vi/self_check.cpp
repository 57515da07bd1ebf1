#include "host/vi/self_check.hpp"

#include <cmath>

#include "host/core/first_use.hpp"
#include "host/vi/model.hpp"

namespace haarflow {
namespace {

constexpr Index kRows = 150;  // More than a block takes at a time.
constexpr Index kDim = 9;

Regression trial_regression(bool logistic) {
  auto parts = std::make_shared<Regression::Parts>();
  parts->logistic = logistic;
  if (!logistic) parts->noise_variance = 1;
  parts->rows = kRows;
  parts->dim = kDim;
  for (int i = 0; i < kRows * kDim; ++i) parts->design.push_back(std::sin(i * i));
  for (Index i = 0; i < kRows; ++i) parts->response.push_back(parts->design[i * kDim] > 0.3 ? 1 : -1);
  return Regression(std::move(parts));
}

/// The first scale needs the projection, and the second has rows for both rules of quadrature.
std::vector<Reading> try_kernels(Backend& backend, ThreadPool& pool, bool logistic) {
  const Regression regression = trial_regression(logistic);
  const RegressionModel model(regression, pool);
  std::vector<ViPoint> points;
  for (const ViMethod method : {ViMethod::kNaive, ViMethod::kProjected, ViMethod::kProximal}) {
    for (const double scale : {0.1, 0.4}) {
      ViPoint& point = points.emplace_back(ViPoint{method, std::vector(kDim, scale), std::vector<double>(kDim * kDim)});
      for (Index i = 0; i < kDim; ++i) {
        for (Index j = 0; j <= i; ++j) point.factor[i * kDim + j] = scale * std::cos(static_cast<double>(i - j) * 1.3);
      }
    }
  }
  const std::unique_ptr<ViBatch> batch = backend.make_vi(model.problem(std::ssize(points)));
  batch->start(points);
  batch->advance(2);
  std::vector<Reading> readings;
  for (const double objective : batch->evaluate()) readings.push_back({{objective}, 1e-11});
  return readings;
}

}  // namespace

void check_vi_kernels(Device::Parts& device, bool logistic) {
  if (!is_card(device)) return;
  check_first_use(device, logistic ? "logistic regression" : "linear regression",
                  [&](Backend& backend) { return try_kernels(backend, device.pool, logistic); }, {});
}

}  // namespace haarflow
