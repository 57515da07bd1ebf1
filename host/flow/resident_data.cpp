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

/// The loss of the sum of two densities.
double either(double one, double other) {
  const auto [less, more] = std::ranges::minmax({one, other});
  return std::isinf(more) ? less : less - std::log1p(std::exp(less - more));
}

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

ResidentData::ResidentData(const Network& network, Dataset data, const EncodedRows& rows, std::uint64_t seed)
    : data_(std::move(data)), source_{.count = std::ssize(rows.log_factors), .seed = seed} {
  check_room(network.backend(), data_,
             ceil_div(std::ssize(rows.features), data_.count() * data_.dim()) * Index{sizeof(float)});
  floats_ = {network.backend(), rows.features};
  source_.floats = floats_.view();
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

Index ScoredData::uses_of(const Flow::Parts& flow, bool with_latents) {
  return flow.table && flow.table->is_discrete() ? Jitter::kFixed + (with_latents ? 1 : 0) : 1;
}

ScoredData::ScoredData(Network& network, const Flow::Parts& flow, const Dataset& data, Options options,
                       ThreadPool& pool, const std::function<void()>& between_blocks)
    : dim_(flow.design.dim),
      share_(flow.gaussian_share),
      scored_uses_(uses_of(flow, false)),
      uses_(uses_of(flow, options.with_latents)),
      weights_(std::move(options.weights)) {
  const ResidentData::Noise noise = {options.noise, options.seed, Purpose::kEvaluationNoise};
  if (flow.table) {
    EncodedRows rows = encode(*flow.table, data, indices_below(data.count()), scored_uses_, uses_ - scored_uses_,
                              {noise.seed, noise.purpose, noise.deviation}, pool, between_blocks);
    resident_.emplace(network, data, rows, noise.seed);
    offsets_ = std::move(rows.log_factors);
    for (double& offset : offsets_) offset = flow.log_constant() - offset;
  } else {
    resident_.emplace(network, data, flow.normalization, noise);
  }
  if (data.is_images() || (flow.table && share_ == 0)) return;
  std::optional<ResidentData> whitened;
  double log_det = 0;
  if (!flow.table && !flow.normalization.whitens) {
    Normalization whitening = flow.normalization;
    whitening.whitens = true;
    whitened.emplace(network, data, whitening, noise);
    log_det = whitening.log_det() - flow.normalization.log_det();
  }
  const RowSource& source = (whitened ? whitened : resident_)->source();
  for (Index first = 0; first < source.count; first += network.max_rows()) {
    const Index rows = std::min(network.max_rows(), source.count - first);
    network.score_without_blocks(source, {rows, first});
    for (const double loss : network.read_losses(rows)) gaussian_losses_.push_back(finite_or_infinite(loss) - log_det);
  }
}

double ScoredData::guarded(Index at, double loss) const {
  return gaussian_losses_.empty() ? loss : either(loss - std::log1p(-share_), gaussian_losses_[at] - std::log(share_));
}

ScoredData::Scores ScoredData::score(Network& network, const std::function<void(Index)>& before_pass,
                                     const LatentSink& sink) const {
  const RowSource& source = resident_->source();
  const Index width = network.architecture().dim();
  Scores scores = {std::vector<double>(source.count / uses_, INFINITY),
                   std::vector<double>(source.count / uses_, INFINITY)};
  for (Index first = 0; first < source.count; first += network.max_rows()) {
    before_pass(first / uses_);
    const Rows rows = {std::min(network.max_rows(), source.count - first), first};
    sink ? network.forward(source, rows) : network.score(source, rows);
    const std::vector<double> losses = network.read_losses(rows.count);
    const std::vector<float> latents = sink ? network.read_output(rows.count) : std::vector<float>();
    for (Index i = 0, at = first; i < rows.count; ++i, ++at) {
      const Index row = at / uses_, use = at % uses_;
      if (sink && use == uses_ - 1) sink(row, std::span(latents).subspan(i * width, width).last(dim_));
      if (use >= scored_uses_) continue;
      const double loss = finite_or_infinite(losses[i]);
      const double offset = offsets_.empty() ? 0 : offsets_[at] + std::log(static_cast<double>(scored_uses_));
      scores.losses[row] = either(scores.losses[row], guarded(at, loss) + offset);
      scores.flow_losses[row] = either(scores.flow_losses[row], loss + offset);
      if (use == 0 && !gaussian_losses_.empty() && loss > gaussian_losses_[at] - std::log(share_)) ++scores.outliers;
    }
  }
  return scores;
}

double ScoredData::mean_loss(Network& network, const Monitor& monitor, const Progress& progress) const {
  const std::vector<double> losses = score(network, [&](Index) { report(monitor, progress); }).losses;
  double sum = 0, rows = 0;
  for (std::size_t row = 0; row < losses.size(); ++row) {
    const double weight = weights_.empty() ? 1 : weights_[row];
    sum += weight > 0 ? weight * losses[row] : 0;
    rows += weight;
  }
  return sum / (rows * static_cast<double>(dim_));
}

double ScoredData::gaussian_loss() const {
  if (gaussian_losses_.empty() || !offsets_.empty()) return kNaN;
  return std::accumulate(gaussian_losses_.begin(), gaussian_losses_.end(), 0.0) /
         static_cast<double>(std::ssize(gaussian_losses_) * dim_);
}

}  // namespace haarflow
