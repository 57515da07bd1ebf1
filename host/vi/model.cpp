#include "host/vi/model.hpp"
#include <cfloat>
#include "host/core/first_use.hpp"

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

/// (rows): y - X m.
std::vector<double> residuals(const Regression::Parts& data, std::span<const double> mean) {
  std::vector<double> left = data.response;
  for (Index i = 0; i < data.rows; ++i) {
    left[i] -= std::inner_product(mean.begin(), mean.end(), &data.design[i * data.dim], 0.0);
  }
  return left;
}

/// The regression must outlive it.
class Evidence {
 public:
  /// `gram` has the lower triangle of XᵀX, and `target` is Xᵀy.
  Evidence(const Regression::Parts& data, blas::Matrix<const double> gram, std::span<const double> target)
      : dim_(data.dim), values_(dim_), vectors_(dim_ * dim_) {
    std::vector<double> full(dim_ * dim_);
    std::vector<double> left(dim_ * dim_);
    for (Index i = 0; i < dim_; ++i) {
      for (Index j = 0; j < dim_; ++j) full[i * dim_ + j] = gram(std::max(i, j), std::min(i, j));
    }
    const auto square = [&](std::vector<double>& values) { return blas::dense(values.data(), dim_, dim_); };
    if (!blas::singular_value_decomposition(square(full), square(left), values_, square(vectors_))) {
      fail_with("the features' eigenvalues did not converge; please report this");
    }
    const double rounding = 10 * static_cast<double>(dim_) * DBL_EPSILON * values_.front();
    std::erase_if(values_, [&](double value) { return value <= rounding; });
    values_.resize(std::min(std::ssize(values_), data.rows));
    for (Index k = 0; k < std::ssize(values_); ++k) {
      projections_.push_back(std::inner_product(target.begin(), target.end(), &vectors_[k * dim_], 0.0));
    }
    free_rows_ = static_cast<double>(data.rows - std::ssize(values_));
    // From the rows themselves: yᵀy less the part that is explained would cancel in a close fit.
    for (const double residual : residuals(data, mean(0))) residual_ += residual * residual;
  }

  /// Whether some y would leave a residual. If not, the rows cannot tell noise from signal.
  bool shows_noise() const { return free_rows_ > 0; }
  /// The noise variance, from `least` on, at which the evidence is highest.
  // There may be several local optima, so a grid finds each, and bisection its place. None lies above yᵀy, the rows.
  double best_variance(double least) const {
    constexpr double kGridFactor = 1.25;
    constexpr int kBisections = 52;
    const double rows = free_rows_ + static_cast<double>(values_.size());
    double best = least;
    for (double next = least; next < rows;) {
      double low = next;
      double high = next *= kGridFactor;
      if (!(slope(low) < 0 && slope(high) >= 0)) continue;
      for (int step = 0; step < kBisections; ++step) {
        const double middle = (low + high) / 2;
        (slope(middle) < 0 ? low : high) = middle;
      }
      if (deviance(high) < deviance(best)) best = high;
    }
    return best;
  }

  /// The posterior's mean under that variance.
  std::vector<double> mean(double variance) const {
    std::vector<double> sum(dim_);
    for (Index k = 0; k < std::ssize(values_); ++k) {
      const double weight = projections_[k] / (values_[k] + variance);
      for (Index j = 0; j < dim_; ++j) sum[j] += weight * vectors_[k * dim_ + j];
    }
    return sum;
  }

 private:
  /// -2 log p(y) but for a constant, and its slope by the logarithm of the variance.
  // Along the k-th left singular vector of X, y has the variance λ + σ² and the square (vᵀXᵀy)² / λ.
  double deviance(double variance) const {
    double sum = free_rows_ * std::log(variance) + residual_ / variance;
    for (std::size_t k = 0; k < values_.size(); ++k) {
      sum += std::log(values_[k] + variance) + abs2(projections_[k]) / values_[k] / (values_[k] + variance);
    }
    return sum;
  }

  double slope(double variance) const {
    double sum = free_rows_ - residual_ / variance;
    for (std::size_t k = 0; k < values_.size(); ++k) {
      const double total = values_[k] + variance;
      sum += variance / total * (1 - abs2(projections_[k]) / values_[k] / total);
    }
    return sum;
  }

  Index dim_;
  std::vector<double> values_;       ///< The eigenvalues of XᵀX that stand out from rounding.
  std::vector<double> vectors_;      ///< (dim, dim): a row for each eigenvalue.
  std::vector<double> projections_;  ///< Of Xᵀy on each of those.
  double free_rows_ = 0;             ///< The rows, less the rank.
  double residual_ = 0;              ///< The sum of squares that least squares leaves.
};

// The trial of check_vi_kernels().

constexpr Index kRows = 150;  // More than a block takes at a time.
constexpr Index kDim = 9;

Regression trial_regression(bool logistic) {
  auto parts = std::make_shared<Regression::Parts>();
  parts->logistic = logistic;
  if (!logistic) parts->noise_variance = 1;
  parts->rows = kRows;
  parts->dim = kDim;
  for (int i = 0; i < kRows * kDim; ++i) parts->design.push_back(std::sin(i * i));
  for (Index i = 0; i < kRows; ++i) parts->response.push_back(parts->design[i * kDim] > 0.3 ? 1 : -1);
  return Regression(std::move(parts));
}

/// The first scale needs the projection, and the second has rows for both rules of quadrature.
std::vector<Reading> try_kernels(Backend& backend, ThreadPool& pool, bool logistic) {
  const Regression regression = trial_regression(logistic);
  const RegressionModel model(regression, pool);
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
  std::vector<Reading> readings;
  for (const double objective : batch->evaluate()) readings.push_back({{objective}, 1e-11});
  return readings;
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
    reject("⟨noise_variance⟩ is {}, but these features need at least {:.2g}, as rounding would decide the posterior",
           *data_.noise_variance, 1.1 * least);
  }
  noise_variance_ = data_.noise_variance.value_or(0);
  if (noise_variance_ < 1) {
    const Evidence evidence(data_, gram, target_);
    if (!data_.noise_variance) noise_variance_ = evidence.shows_noise() ? evidence.best_variance(least) : 1;
    if (!data_.noise_variance && !evidence.shows_noise()) {
      warn(monitor,
           "so few rows are fitted exactly whatever the response, so no noise can be estimated; its variance is taken "
           "as all of the response's, and ⟨noise_variance⟩ gives another");
    }
    if (!data_.noise_variance && noise_variance_ == least) {
      warn(monitor,
           "the features explain the response fully, so no noise can be estimated; its variance is taken as {:.2g}, "
           "and ⟨noise_variance⟩ gives another",
           least);
    }
    // About m = 0 the objective's terms are as large as n / σ², and cancel. About the posterior's mean they are not.
    origin_ = evidence.mean(noise_variance_);
    const std::vector<double> left = residuals(data_, origin_);
    blas::gemm(1, blas::dense(left.data(), 1, data_.rows), blas::Op::kPlain,
               blas::dense(data_.design.data(), data_.rows, dim), blas::Op::kPlain, 0,
               blas::dense(target_.data(), 1, dim));
    squares = sum_of_squares(left);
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

void check_vi_kernels(Device::Parts& device, bool logistic) {
  if (!is_card(device)) return;
  check_first_use(device, logistic ? "logistic regression" : "linear regression",
                  [&](Backend& backend) { return try_kernels(backend, device.pool, logistic); }, {});
}

}  // namespace haarflow
