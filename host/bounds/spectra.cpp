#include "host/bounds/spectra.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "host/core/first_use.hpp"
#include "kernels/api/blas.hpp"
#include "kernels/api/buffer.hpp"
#include "kernels/common/bounds.hpp"

namespace haarflow {
namespace {

/// Calls `body(item)` for each item on all threads, in runs long enough to be worth a task.
template <class Body>
void for_each_item(ThreadPool& pool, Index count, const Body& body) {
  constexpr Index kTasksPerThread = 16;
  const Index run = ceil_div(count, kTasksPerThread * pool.size());
  pool.parallel_for(ceil_div(count, run), [&](Index task, int /*worker*/) {
    for (Index item = task * run; item < std::min(count, (task + 1) * run); ++item) body(item);
  });
}

/// No pivot is below the smallest eigenvalue, and the largest eigenvalue is at least their mean, 1.
template <class T>
bool plainly_ill_conditioned(blas::Matrix<const T> l) {
  for (Index i = 0; i < l.rows; ++i) {
    if (abs2(l(i, i)) * kMaxEigenCondition < 1) return true;
  }
  return false;
}

template <class T>
std::vector<double> eigenvalues_on(Backend& backend, const std::vector<T>& matrices, Index dim) {
  const Index count = std::ssize(matrices) / (dim * dim);
  const Buffer<T> given(backend, matrices);
  const Buffer<double> values(backend, count * dim);
  backend.whitening<T>().eigenvalues({dim, count, given.view(), values.view()});
  return values.read();
}

template <class T>
void check_eigenvalue_kernels(Device::Parts& device, Index dim) {
  if (!is_card(device)) return;
  const auto trial = [&](Backend& backend) {
    return std::vector<Reading>{{eigenvalues_on(backend, trial_matrices<T>(dim), dim), 1e-9}};
  };
  check_first_use(device, fmt::format("{} spectra of dimension {}", kIsComplex<T> ? "complex" : "real", dim), trial,
                  {});
}

template <class T>
std::vector<double> factor_spectra(Device::Parts& device, const T* factors, Index dim, Index count) {
  const Index size = dim * dim;
  std::vector<T> matrices(count * size);
  const auto factor = [&](Index item) { return blas::dense(factors + item * size, dim, dim); };
  const auto matrix = [&](Index item) { return blas::dense(matrices.data() + item * size, dim, dim); };
  std::vector<char> ill(count);
  for_each_item(device.pool, count, [&](Index item) {
    ill[item] = plainly_ill_conditioned(factor(item));
    if (!ill[item]) blas::gram(factor(item), blas::Op::kPlain, 0, matrix(item));
  });

  std::vector<double> spectra(count * dim);
  if (std::ranges::count(ill, 0) > 0) {
    check_eigenvalue_kernels<T>(device, trial_dim(dim));
    spectra = eigenvalues_on(*device.backend, matrices, dim);
  }
  for_each_item(device.pool, count, [&](Index item) {
    double* values = &spectra[item * dim];
    if (!ill[item] && values[0] * kMaxEigenCondition >= values[dim - 1]) return;
    std::copy_n(factor(item).data, size, matrix(item).data);
    std::ranges::copy(blas::squared_singular_values(matrix(item)), values);
  });
  return spectra;
}

}  // namespace

std::vector<double> input_spectra(Device::Parts& device, const Inputs::Parts& inputs, Index first, Index count) {
  const Index dim = inputs.dim;
  if (count == 0) return {};
  if (!inputs.spectra.empty()) {
    return {inputs.spectra.begin() + first * dim, inputs.spectra.begin() + (first + count) * dim};
  }
  return std::visit(
      [&](const auto& factors) { return factor_spectra(device, &factors[first * dim * dim], dim, count); },
      inputs.factors);
}

}  // namespace haarflow
