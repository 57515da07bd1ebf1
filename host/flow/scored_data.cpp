#include "host/flow/scored_data.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>

#include "host/core/monitor.hpp"

namespace haarflow {
namespace {

double finite_or_infinite(double loss) { return is_finite(loss) ? loss : INFINITY; }

}  // namespace

ScoredData::ScoredData(Network& network, const Flow::Parts& flow, const Dataset& data, double noise, std::uint64_t seed)
    : resident_(network, data, flow.normalization, {noise, seed, Purpose::kEvaluationNoise}),
      dim_(data.dim()),
      share_(flow.gaussian_share) {
  if (data.is_images()) return;
  std::optional<ResidentData> whitened;
  double log_det = 0;
  if (!flow.normalization.whitens) {
    Normalization whitening = flow.normalization;
    whitening.whitens = true;
    whitened.emplace(network, data, whitening, ResidentData::Noise{noise, seed, Purpose::kEvaluationNoise});
    log_det = whitening.log_det() - flow.normalization.log_det();
  }
  for (Index first = 0; first < data.count(); first += network.max_rows()) {
    const Index rows = std::min(network.max_rows(), data.count() - first);
    network.score_without_blocks(whitened ? whitened->source() : source(), {rows, first});
    for (const double loss : network.read_losses(rows)) gaussian_losses_.push_back(finite_or_infinite(loss) - log_det);
  }
}

double ScoredData::guarded(Index row, double loss) const {
  loss = finite_or_infinite(loss);
  if (gaussian_losses_.empty()) return loss;
  const auto [less, more] = std::ranges::minmax({loss - std::log1p(-share_), gaussian_losses_[row] - std::log(share_)});
  return std::isinf(less) ? less : less - std::log1p(std::exp(less - more));
}

bool ScoredData::is_outlier(Index row, double loss) const {
  return !gaussian_losses_.empty() && finite_or_infinite(loss) > gaussian_losses_[row] - std::log(share_);
}

double ScoredData::mean_loss(Network& network, const Monitor& monitor, const Progress& progress) const {
  const Index count = source().count;
  double sum = 0;
  for (Index row = 0; row < count;) {
    report(monitor, progress);
    const Index rows = std::min(network.max_rows(), count - row);
    network.score(source(), {rows, row});
    for (const double loss : network.read_losses(rows)) sum += guarded(row++, loss);
  }
  return sum / static_cast<double>(count * dim_);
}

double ScoredData::gaussian_loss() const {
  if (gaussian_losses_.empty()) return kNaN;
  return std::accumulate(gaussian_losses_.begin(), gaussian_losses_.end(), 0.0) /
         static_cast<double>(source().count * dim_);
}

}  // namespace haarflow
