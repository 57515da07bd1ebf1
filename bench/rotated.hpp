#pragma once

#include <vector>

#include "kernels/api/blas.hpp"

namespace haarflow::benchmarks {

/// Q diag(spectrum) Q*, for the first matrix of `q`.
template <class T>
std::vector<T> rotated(const std::vector<double>& spectrum, const T* q) {
  const Index dim = std::ssize(spectrum);
  std::vector<T> scaled(dim * dim);
  std::vector<T> product(dim * dim);
  for (Index i = 0; i < dim * dim; ++i) scaled[i] = q[i] * spectrum[i % dim];
  blas::gemm(1, blas::dense<const T>(scaled.data(), dim, dim), blas::Op::kPlain, blas::dense(q, dim, dim),
             blas::Op::kAdjoint, 0, blas::dense(product.data(), dim, dim));
  return product;
}

}  // namespace haarflow::benchmarks
