#include "host/flow/resident_data.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "haarflow/error.hpp"
#include "host/core/limits.hpp"
#include "kernels/api/blas.hpp"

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
  throw InvalidArgument(fmt::format("{} takes {} on {}, which has {} free; use fewer rows with --limit",
                                    data.parts().name, format_bytes(bytes), backend.id(), format_bytes(room)));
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

}  // namespace haarflow
