#include "host/vi/model.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <functional>
#include <numbers>
#include <numeric>

#include "host/core/limits.hpp"
#include "host/core/monitor.hpp"
#include "host/vi/evidence.hpp"

namespace haarflow {
namespace {

const double kLogTwoPi = std::log(2 * std::numbers::pi);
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
    : data_(regression.parts()), origin_(data_.dim) {
  constexpr double kSquares = 16;  // Held at once, here and for the optimum.
  const Index dim = data_.dim;
  check_range(dim, 1, kMostCoefficients, "the number of coefficients");
  check_fits_in_memory(kSquares * sizeof(double) * static_cast<double>(dim * dim),
                       fmt::format("the matrices of a regression with {} coefficients", dim), "leave out some columns");
  const std::vector<double> sums = cross_products(data_, pool, monitor);
  std::vector<double> gram = sums;
  const std::vector<double> values = blas::eigenvalues(blas::dense(gram.data(), dim, dim));
  constant_ = static_cast<double>(dim) * kLogTwoPi / 2;
  if (data_.logistic) {
    smoothness_ = 1 + values.back() / 4;  // The sigmoid's slope lies between 0 and 1/4.
  } else {
    set_up_linear(sums, std::max(values.front(), 0.0), values.back(), monitor);
  }
}

void RegressionModel::set_up_linear(std::span<const double> sums, double lowest, double highest,
                                    const Monitor& monitor) {
  const Index dim = data_.dim;
  const auto gram = blas::dense(sums.data(), dim, dim);
  target_.assign(&sums[dim * dim], &sums.back());
  double squares = sums.back();

  // Below this, the rounding of y, or of XᵀX in a direction that the rows do not span, would show in four digits.
  const double least = std::max(1e-20, 1e4 * DBL_EPSILON * highest - lowest);
  if (data_.noise_variance.value_or(least) < least) {
    throw InvalidArgument(
        fmt::format("--noise-variance is {}, but these features need at least {:.2g}, as rounding would "
                    "decide the posterior",
                    *data_.noise_variance, 1.1 * least));
  }
  noise_variance_ = data_.noise_variance.value_or(0);
  if (noise_variance_ < 1) {
    const Evidence evidence(data_, gram, target_);
    if (!data_.noise_variance) noise_variance_ = evidence.shows_noise() ? evidence.best_variance(least) : 1;
    if (!data_.noise_variance && !evidence.shows_noise()) {
      warn(monitor,
           "so few rows are fitted exactly whatever the response, so no noise can be estimated; its variance is taken "
           "as all of the response's, and --noise-variance gives another");
    }
    if (!data_.noise_variance && noise_variance_ == least) {
      warn(monitor,
           fmt::format("the features explain the response fully, so no noise can be estimated; its variance is "
                       "taken as {:.2g}, and --noise-variance gives another",
                       least));
    }
    // About m = 0 the objective's terms are as large as n / σ², and cancel. About the posterior's mean they are not.
    origin_ = evidence.mean(noise_variance_);
    const std::vector<double> left = residuals(data_, origin_);
    blas::gemm(1, blas::dense(left.data(), 1, data_.rows), blas::Op::kPlain,
               blas::dense(data_.design.data(), data_.rows, dim), blas::Op::kPlain, 0,
               blas::dense(target_.data(), 1, dim));
    squares = std::inner_product(left.begin(), left.end(), left.begin(), 0.0);
  }

  constant_ +=
      static_cast<double>(data_.rows) * (kLogTwoPi + std::log(noise_variance_)) / 2 + squares / noise_variance_ / 2;
  for (Index i = 0; i < dim; ++i) {
    constant_ += abs2(origin_[i]) / 2;
    target_[i] = target_[i] / noise_variance_ - origin_[i];
    for (Index j = 0; j < dim; ++j) {
      precision_.push_back(gram(std::max(i, j), std::min(i, j)) / noise_variance_ + (i == j ? 1 : 0));
    }
  }
  smoothness_ = 1 + highest / noise_variance_;
  convexity_ = 1 + lowest / noise_variance_;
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
