#include "host/vi/self_check.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "haarflow/error.hpp"
#include "host/vi/model.hpp"
#include "kernels/api/factories.hpp"

namespace haarflow {
namespace {

constexpr Index kRows = 150;  // More than a block takes at a time.
constexpr Index kDim = 9;

Regression trial_regression(bool logistic) {
  auto parts = std::make_shared<Regression::Parts>();
  parts->logistic = logistic;
  parts->rows = kRows;
  parts->dim = kDim;
  for (int i = 0; i < kRows * kDim; ++i) parts->design.push_back(std::sin(i * i));
  for (Index i = 0; i < kRows; ++i) parts->response.push_back(parts->design[i * kDim] > 0.3 ? 1 : -1);
  return Regression(std::move(parts));
}

/// The first scale needs the projection, and the second has rows for both rules of quadrature.
std::vector<double> try_kernels(Backend& backend, const RegressionModel& model) {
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
  return batch->evaluate();
}

}  // namespace

void check_vi_kernels(Device::Parts& device, bool logistic) {
  const std::array<Index, 5> key = {0, 0, 0, 0, logistic ? -1 : -2};  // No sweep's, and no flow's.
  if (device.backend->id() == "cpu" || device.checked_kernels.contains(key)) return;
  const Regression regression = trial_regression(logistic);
  const RegressionModel model(regression, device.pool);
  const auto agree = [](double found, double expected) {
    return std::abs(found - expected) <= 1e-11 * std::abs(expected);
  };
  if (!std::ranges::equal(try_kernels(*device.backend, model), try_kernels(*make_cpu_backend(device.pool), model),
                          agree)) {
    throw RuntimeFailure(fmt::format(
        "the regression's kernels give wrong results on {} ({}); choose another --backend, and please report this",
        device.backend->id(), device.backend->name()));
  }
  device.checked_kernels.insert(key);
}

}  // namespace haarflow
