#pragma once

#include "host/core/device.hpp"

namespace haarflow::testing {

template <class T>
struct CholeskyResult {
  std::vector<T> factors;            ///< (N, dim, dim), lower triangular; unspecified for a failed item.
  std::vector<double> log_det;       ///< NaN for a failed item.
  std::vector<std::int32_t> status;  ///< kFactored, kNonFinite, or the failing pivot from 1.
};

/// Factors host matrices of shape (N, dim, dim) from their lower triangles, `chunk` at a time (0: as many as suit).
template <class T>
CholeskyResult<T> cholesky(Backend& backend, std::span<const T> matrices, Index dim, Index chunk = 0) {
  constexpr Index kChunkBytes = Index{32} << 20;
  const Index size = dim * dim;
  const Index total = std::ssize(matrices) / size;
  chunk = std::min({total, max_batch(dim), chunk > 0 ? chunk : batch_of<T>(dim, kChunkBytes)});

  CholeskyResult<T> result{std::vector<T>(total * size), std::vector<double>(total), std::vector<std::int32_t>(total)};
  const Buffer<T> given(backend, chunk * size);
  const Buffer<T> factors(backend, chunk * size);
  const Buffer<double> log_det(backend, chunk);
  const Buffer<std::int32_t> status(backend, chunk);
  for (Index first = 0; first < total; first += chunk) {
    const Index count = std::min(chunk, total - first);
    backend.copy_in(given.data(), &matrices[first * size], count * size * sizeof(T));
    backend.whitening<T>().cholesky({.dim = dim,
                                     .count = count,
                                     .matrices = given.view().first(count * size),
                                     .factors = factors.view().first(count * size),
                                     .log_det = log_det.view().first(count),
                                     .status = status.view().first(count)});
    factors.read(std::span(result.factors).subspan(first * size, count * size));
    log_det.read(std::span(result.log_det).subspan(first, count));
    status.read(std::span(result.status).subspan(first, count));
  }
  return result;
}

}  // namespace haarflow::testing
