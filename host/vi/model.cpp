#include "host/vi/model.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>

#include "host/core/limits.hpp"
#include "host/core/monitor.hpp"
#include "kernels/api/blas.hpp"

namespace haarflow {
namespace {

constexpr Index kMostCoefficients = 32768;  // The kernels count a matrix's entries in 32 bits.

/// The lower triangle of XᵀX in the first dim lines, then yᵀX, then yᵀy.
std::vector<double> cross_products(const Regression::Parts& data, ThreadPool& pool, const Monitor& monitor) {
  constexpr Index kBlockRows = 512;
  const Index dim = data.dim;
  const Index size = RowSums::size(dim);
  const RowParts parts(data.rows, dim, kBlockRows, kMostRowParts);
  std::vector<double> sums(parts.count * size);
  for (Index offset = 0; offset < std::min(parts.length, data.rows); offset += kBlockRows) {
    if (offset > 0)
      report(monitor, {.unit = "rows", .done = std::min(offset * parts.count, data.rows), .total = data.rows});
    pool.parallel_for(parts.count, [&](Index part, int /*worker*/) {
      const Index first = part * parts.length + offset;
      const Index rows = std::min(kBlockRows, data.rows - first);
      if (rows <= 0) return;
      double* out = &sums[part * size];
      const auto x = blas::dense(&data.design[first * dim], rows, dim);
      const auto y = blas::dense(&data.response[first], 1, rows);
      blas::gram(x, blas::Op::kAdjoint, 1, blas::dense(out, dim, dim));
      blas::gemm(1, y, blas::Op::kPlain, x, blas::Op::kPlain, 1, blas::dense(out + dim * dim, 1, dim));
      out[size - 1] += OneThread().dot(y.data, y.data, static_cast<int>(rows));
    });
  }
  for (Index part = 1; part < parts.count; ++part) {
    std::transform(sums.data(), sums.data() + size, &sums[part * size], sums.data(), std::plus());
  }
  sums.resize(size);
  return sums;
}

}  // namespace

RegressionModel::RegressionModel(const Regression& regression, ThreadPool& pool, const Monitor& monitor)
    : data_(regression.parts()) {
  constexpr double kSquares = 16;  // Held at once, here and for the optimum.
  const Index dim = data_.dim;
  check_range(dim, 1, kMostCoefficients, "the number of coefficients");
  check_fits_in_memory(kSquares * sizeof(double) * static_cast<double>(dim * dim),
                       fmt::format("the matrices of a regression with {} coefficients", dim), "leave out some columns");
  std::vector<double> sums = cross_products(data_, pool, monitor);
  const auto gram = blas::dense(sums.data(), dim, dim);
  const double half_log_2pi = std::log(2 * std::numbers::pi) / 2;
  constant_ = static_cast<double>(dim) * half_log_2pi;
  if (!data_.logistic) {
    constant_ += static_cast<double>(data_.rows) * half_log_2pi + sums.back() / 2;
    target_.assign(&sums[dim * dim], &sums.back());
    for (Index i = 0; i < dim; ++i) {
      for (Index j = 0; j < dim; ++j) precision_.push_back(gram(std::max(i, j), std::min(i, j)) + (i == j ? 1 : 0));
    }
  }
  const std::vector<double> values = blas::eigenvalues(gram);
  // The sigmoid's slope lies between 0 and 1/4.
  smoothness_ = 1 + values.back() / (data_.logistic ? 4 : 1);
  if (!data_.logistic) convexity_ += std::max(values.front(), 0.0);
}

ViProblem RegressionModel::problem(Index capacity) const {
  return {.dim = data_.dim,
          .smoothness = smoothness_,
          .constant = constant_,
          .design = data_.logistic ? data_.design : std::span<const double>(),
          .response = data_.logistic ? data_.response : std::span<const double>(),
          .precision = precision_,
          .target = target_,
          .capacity = capacity};
}

}  // namespace haarflow
