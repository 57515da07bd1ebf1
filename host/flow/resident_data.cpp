#include "host/flow/model.hpp"

namespace haarflow {
namespace {

/// `value(j)` for each j below `count`, rounded to float.
template <class Value>
Buffer<float> upload(Backend& backend, Index count, const Value& value) {
  std::vector<float> values(count);
  for (Index j = 0; j < count; ++j) values[j] = static_cast<float>(value(j));
  return {backend, values};
}

void check_room(const Backend& backend, const Dataset& data, Index value_bytes) {
  const auto bytes = static_cast<double>(data.count() * data.dim() * value_bytes);
  const auto room = static_cast<double>(backend.free_memory());
  if (bytes <= room) return;
  reject("{} takes {} on {}, which has {} free; use fewer rows with ⟨limit⟩", data.parts().name, format_bytes(bytes),
         backend.id(), format_bytes(room));
}

double finite_or_infinite(double loss) { return is_finite(loss) ? loss : INFINITY; }

}  // namespace

ResidentData::ResidentData(const Network& network, Dataset data, const Normalization& normalization, Noise noise)
    : data_(std::move(data)), source_{.count = data_.count(), .seed = noise.seed, .purpose = noise.purpose} {
  Backend& backend = network.backend();
  // Nearly dependent columns differ by less than a float resolves, so rows that get no noise are whitened in double.
  const bool whiten_now = !data_.is_images() && noise.deviation == 0;
  const std::vector<double> whitener = normalization.whitener();
  if (data_.is_images()) {
    hold_images(network, normalization);
  } else {
    hold_table(backend, normalization, whiten_now ? whitener : std::vector<double>());
  }
  if (noise.deviation > 0) {
    noise_ = upload(backend, data_.dim(), [&](Index j) { return noise.deviation * normalization.scale[j]; });
  }
  if (!whiten_now) matrix_ = upload(backend, std::ssize(whitener), [&](Index j) { return whitener[j]; });
  source_.noise = noise_.view();
  source_.matrix = matrix_.view();
}

void ResidentData::hold_images(const Network& network, const Normalization& normalization) {
  Backend& backend = network.backend();
  const auto hold = [&]<class T>(const std::vector<T>& pixels, Buffer<T>& copy) -> View<const T> {
    if (network.kernels().reads_host_memory()) return {pixels.data(), std::ssize(pixels)};
    check_room(backend, data_, sizeof(T));
    copy = {backend, pixels};
    return copy.view();
  };
  const auto* bytes = std::get_if<std::vector<std::uint8_t>>(&data_.parts().values);
  if (bytes) {
    source_.bytes = hold(*bytes, bytes_);
  } else {
    source_.floats = hold(std::get<std::vector<float>>(data_.parts().values), floats_);
  }
  scale_ = upload(backend, data_.dim(), [&](Index j) { return normalization.scale[j] / (bytes ? 255 : 1); });
  offset_ = upload(backend, data_.dim(), [&](Index j) { return -normalization.scale[j] * normalization.mean[j]; });
  source_.scale = scale_.view();
  source_.offset = offset_.view();
}

void ResidentData::hold_table(Backend& backend, const Normalization& normalization,
                              const std::vector<double>& whitener) {
  constexpr Index kPieceRows = 1024;
  check_room(backend, data_, sizeof(float));
  const Index dim = data_.dim();
  floats_ = {backend, data_.count() * dim};
  for (Index first = 0; first < data_.count(); first += kPieceRows) {
    const Index rows = std::min(kPieceRows, data_.count() - first);
    std::vector<double> x(rows * dim);
    data_.parts().copy_rows(first, x);
    for (Index i = 0; i < rows * dim; ++i) x[i] = (x[i] - normalization.mean[i % dim]) * normalization.scale[i % dim];
    if (!whitener.empty()) {
      const std::vector<double> scaled = x;
      blas::gemm(1, blas::dense(scaled.data(), rows, dim), blas::Op::kPlain, blas::dense(whitener.data(), dim, dim),
                 blas::Op::kAdjoint, 0, blas::dense(x.data(), rows, dim));
    }
    const std::vector<float> rounded(x.begin(), x.end());
    backend.copy_in(floats_.data() + first * dim, rounded.data(), rows * dim * Index{sizeof(float)});
    backend.wait();
  }
  source_.floats = floats_.view();
}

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
