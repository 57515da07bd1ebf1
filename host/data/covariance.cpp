#include "host/data/covariance.hpp"
#include "host/data/inputs.hpp"
#include "kernels/api/factories.hpp"
#include "kernels/common/non_standardness.hpp"

namespace haarflow {
namespace {

constexpr int kSmallestExponent = -1022;  // The inverse of this unit is still finite.
constexpr Index kLargestTile = 256;

// With C = F F* the correlation matrix and V the diagonal of variances, the covariance is L L* with L = V^1/2 F.

constexpr double kEpsilon = 0x1p-52;

/// The squared lengths of the columns of a lower triangle. For F^-1 they are the diagonal of C^-1.
template <class T>
std::vector<double> column_squares(blas::Matrix<T> x) {
  std::vector<double> squares(x.cols);
  for (Index i = 0; i < x.rows; ++i) {
    for (Index j = 0; j <= i; ++j) squares[j] += abs2(x(i, j));
  }
  return squares;
}

template <class T>
bool is_singular(std::span<const T> correlation, const std::vector<double>& inverse_diagonal) {
  const Index dim = std::ssize(inverse_diagonal);
  // lambda_min(F F*) >= 1 / tr (F F*)^-1. The rule's threshold is at most D² eps, since lambda_max <= tr C = D, and the
  // factorisation's backward error, |F F* - C| <= (D + 3) eps tr C even if complex, is at most 2.5 D² eps.
  const double inverse_trace = std::accumulate(inverse_diagonal.begin(), inverse_diagonal.end(), 0.0);
  if (1 / inverse_trace > 4 * kEpsilon * dim * dim) return false;
  if (!is_finite(inverse_trace)) return true;

  std::vector<T> copy(correlation.begin(), correlation.end());
  const std::vector<double> lambda = blas::eigenvalues(blas::dense(copy.data(), dim, dim));
  return !(lambda.front() > dim * kEpsilon * lambda.back());
}

/// The square of the spectral norm.
template <class T>
double largest_gram_eigenvalue(blas::Matrix<T> a) {
  std::vector<T> values(a.rows * a.rows);
  const blas::Matrix<T> gram = blas::dense(values.data(), a.rows, a.rows);
  blas::gram(blas::read(a), blas::Op::kPlain, 0, gram);
  return blas::eigenvalues(gram).back();
}

/// The condition number of L L*, or a lower bound if it is sure to be within the limit. `inverse` holds F^-1 and may be
/// overwritten.
template <class T>
double decisive_condition(blas::Matrix<T> l, blas::Matrix<T> inverse, const std::vector<double>& inverse_diagonal,
                          const std::vector<double>& variances) {
  // The largest eigenvalue of L L*, and of its inverse, lies between the largest diagonal entry and the trace.
  const Index dim = l.rows;
  double largest = 0;
  double trace = 0;
  for (Index j = 0; j < dim; ++j) {
    largest = std::max(largest, inverse_diagonal[j] / variances[j]);
    trace += inverse_diagonal[j] / variances[j];
  }
  const double lower = std::ranges::max(variances) * largest;
  if (!exceeds_condition_limit(dim * trace)) return lower;

  // Rounding would swamp the smallest eigenvalue of L L*, so take the largest of its inverse: L^-1 = F^-1 V^-1/2.
  for (Index i = 0; i < dim; ++i) {
    for (Index j = 0; j <= i; ++j) inverse(i, j) = inverse(i, j) / std::sqrt(variances[j]);
  }
  return largest_gram_eigenvalue(l) * largest_gram_eigenvalue(inverse);
}

}  // namespace

Moments::Moments(Index dim, ThreadPool& pool)
    : dim_(dim), pool_(pool), exponents_(dim, kSmallestExponent), mean_(dim) {}

Index Moments::block_rows(Index dim) { return std::clamp<Index>((1 << 17) / dim, 384, 2048); }

// Blocks are merged as Chan, Golub and LeVeque do. With n samples so far and m in the block, whose mean lies d from
// theirs, the scatter grows by the block's own and by n m / (n + m) d d*.
void Moments::add(std::span<double> block, Index rows) {
  if (count_ == 0) {
    origin_.assign(block.begin(), block.begin() + dim_);
    scatter_.resize(dim_ * dim_);
  }
  widen_units(block, rows);

  // Scaling by a power of two is exact, and so is the difference of two numbers that share a large mean.
  std::vector<double> scale(dim_);
  std::vector<double> origin(dim_);
  for (Index j = 0; j < dim_; ++j) {
    scale[j] = std::ldexp(1.0, -exponents_[j]);
    origin[j] = origin_[j] * scale[j];
  }
  const blas::Matrix<double> x = blas::dense(block.data(), rows + 1, dim_);
  std::vector<double> block_mean(dim_);
  for (Index i = 0; i < rows; ++i) {
    for (Index j = 0; j < dim_; ++j) {
      x(i, j) = x(i, j) * scale[j] - origin[j];
      block_mean[j] += x(i, j);
    }
  }
  const auto n = static_cast<double>(count_);
  const auto m = static_cast<double>(rows);
  for (double& sum : block_mean) sum /= m;
  for (Index i = 0; i < rows; ++i) {
    for (Index j = 0; j < dim_; ++j) x(i, j) -= block_mean[j];
  }
  const double weight = std::sqrt(n * m / (n + m));
  for (Index j = 0; j < dim_; ++j) {
    const double d = block_mean[j] - mean_[j];
    x(rows, j) = weight * d;
    mean_[j] += d * (m / (n + m));
  }
  add_scatter(block.data(), rows + 1);
  count_ += rows;
}

void Moments::widen_units(std::span<const double> block, Index rows) {
  std::vector<double> largest(dim_);
  for (Index i = 0; i < rows; ++i) {
    for (Index j = 0; j < dim_; ++j) largest[j] = std::max(largest[j], std::abs(block[i * dim_ + j]));
  }
  const blas::Matrix<double> scatter = blas::dense(scatter_.data(), dim_, dim_);
  for (Index j = 0; j < dim_; ++j) {
    if (largest[j] == 0 || std::ilogb(largest[j]) <= exponents_[j]) continue;
    const double shrink = std::ldexp(1.0, exponents_[j] - std::ilogb(largest[j]));
    exponents_[j] = std::ilogb(largest[j]);
    if (count_ == 0) continue;
    mean_[j] *= shrink;
    for (Index k = 0; k <= j; ++k) scatter(j, k) *= shrink;
    for (Index k = j; k < dim_; ++k) scatter(k, j) *= shrink;
  }
}

void Moments::add_scatter(const double* block, Index rows) {
  const blas::Matrix<const double> x = blas::dense(block, rows, dim_);
  const blas::Matrix<double> scatter = blas::dense(scatter_.data(), dim_, dim_);
  const Index tile = round_up(ceil_div(dim_, ceil_div(dim_, kLargestTile)), 8);
  const Index tiles = ceil_div(dim_, tile);
  pool_.parallel_for(tiles * tiles, [&](Index task, int /*worker*/) {
    const Index top = (tiles - 1 - task / tiles) * tile;
    const Index left = task % tiles * tile;
    if (left > top) return;
    const Index height = std::min(tile, dim_ - top);
    if (left == top) {
      blas::gram(x.block(0, top, rows, height), blas::Op::kAdjoint, 1, scatter.block(top, top, height, height));
    } else {
      blas::gemm(1, x.block(0, top, rows, height), blas::Op::kAdjoint, x.block(0, left, rows, tile), blas::Op::kPlain,
                 1, scatter.block(top, left, height, tile));
    }
  });
}

Spread Moments::finish() && {
  const blas::Matrix<double> c = blas::dense(scatter_.data(), dim_, dim_);
  std::vector<double> lengths(dim_);
  std::vector<double> deviations(dim_);
  for (Index i = 0; i < dim_; ++i) {
    mean_[i] = std::ldexp(std::ldexp(origin_[i], -exponents_[i]) + mean_[i], exponents_[i]);
    lengths[i] = std::sqrt(c(i, i));
    deviations[i] = std::ldexp(std::sqrt(c(i, i) / static_cast<double>(count_)), exponents_[i]);
    for (Index j = 0; j < i; ++j) c(i, j) = lengths[i] > 0 && lengths[j] > 0 ? c(i, j) / lengths[i] / lengths[j] : 0;
    c(i, i) = 1;
  }
  return {std::move(mean_), std::move(deviations), std::move(scatter_)};
}

template <class T>
double correlation_part(blas::Matrix<const T> f) {
  Log1pSum sum;
  for (Index i = 1; i < f.rows; ++i) {
    double off_diagonal = 0;
    for (Index j = 0; j < i; ++j) off_diagonal += abs2(f(i, j));
    sum.add(off_diagonal / abs2(f(i, i)));
  }
  return sum.total() / 2;
}

template double correlation_part(blas::Matrix<const double>);
template double correlation_part(blas::Matrix<const Complex>);

Factorizer::Factorizer() : backend_(make_cpu_backend(pool_)) {}

template <class T>
Factorization<T> Factorizer::factor(std::span<const T> correlation, std::vector<double> variances, double min_pivot) {
  const Index dim = std::ssize(variances);
  std::vector<T> factors(dim * dim);
  double log_det = 0;
  std::int32_t status = kFactored;
  backend_->whitening<T>().cholesky(
      {dim, 1, {correlation.data(), dim * dim}, {factors.data(), dim * dim}, {&log_det, 1}, {&status, 1}});
  if (status != kFactored) return {.defect = Defect::kBadPivot, .pivot = status};
  const blas::Matrix<T> f = blas::dense(factors.data(), dim, dim);
  for (Index i = 0; i < dim; ++i) {
    if (!(abs2(f(i, i)) > min_pivot)) return {.defect = Defect::kBadPivot, .pivot = i + 1};
  }

  std::vector<T> inverse_values = factors;
  const blas::Matrix<T> inverse = blas::dense(inverse_values.data(), dim, dim);
  if (!blas::invert_triangle(inverse)) return {.defect = Defect::kSingular};
  const std::vector<double> inverse_diagonal = column_squares(inverse);
  if (is_singular(correlation, inverse_diagonal)) return {.defect = Defect::kSingular};

  constexpr double kFarthest = 1e200;  // Beyond it, the condition number's own terms may overflow.
  const double s_correlation = correlation_part(blas::read(f));
  const auto ill_conditioned = [&](double condition) {
    for (Index i = 0; i < dim * dim; i += dim) {
      double square = 0;
      for (Index j = 0; j < dim; ++j) square += abs2(factors[i + j]);
      for (Index j = 0; j < dim; ++j) factors[i + j] = factors[i + j] / std::sqrt(square);
    }
    return Factorization<T>{Defect::kIllConditioned, 0, condition, std::move(factors), s_correlation};
  };
  const auto [smallest, largest] = std::ranges::minmax(variances);
  if (!(largest / smallest <= kFarthest)) return ill_conditioned(largest / smallest);
  const double s = normalize_spectrum(variances) + s_correlation;
  for (Index i = 0; i < dim; ++i) {
    const double deviation = std::sqrt(variances[i]);
    for (Index j = 0; j <= i; ++j) f(i, j) = f(i, j) * deviation;
  }
  const double condition = decisive_condition(f, inverse, inverse_diagonal, variances);
  if (exceeds_condition_limit(condition)) return ill_conditioned(condition);
  return {.factor = std::move(factors), .s = s};
}

template Factorization<double> Factorizer::factor(std::span<const double>, std::vector<double>, double);
template Factorization<Complex> Factorizer::factor(std::span<const Complex>, std::vector<double>, double);

// LAPACK's dpstrf always takes the largest pivot, so which of a, b and a + b it leaves out is an accident of the data.
// Threshold pivoting takes the earliest pivot that is large enough, and still bounds the growth of each step.
std::vector<Index> independent_columns(std::span<const double> correlation, Index dim) {
  constexpr double kFreeChoice = 1e-3;  // A pivot is large enough with this share of the largest.
  const blas::Matrix<const double> c = blas::dense(correlation.data(), dim, dim);
  std::vector<double> factor(dim * dim);
  const blas::Matrix<double> l = blas::dense(factor.data(), dim, dim);  // Its column k belongs to the k-th pivot.
  std::vector<double> unexplained(dim, 1.0);
  std::vector<Index> kept;
  for (Index k = 0; k < dim; ++k) {
    const double least = std::max(kDependent, kFreeChoice * std::ranges::max(unexplained));
    const Index pivot =
        std::ranges::find_if(unexplained, [&](double share) { return share > least; }) - unexplained.begin();
    if (pivot == dim) break;
    kept.push_back(pivot);
    const double length = std::sqrt(unexplained[pivot]);
    unexplained[pivot] = 0;
    for (Index i = 0; i < dim; ++i) {
      if (unexplained[i] <= kDependent) continue;
      const double explained = std::transform_reduce(&l(i, 0), &l(i, k), &l(pivot, 0), 0.0);
      l(i, k) = (c(std::max(i, pivot), std::min(i, pivot)) - explained) / length;
      unexplained[i] -= abs2(l(i, k));
    }
  }
  std::ranges::sort(kept);
  return kept;
}

}  // namespace haarflow
