// Blocks are merged as Chan, Golub and LeVeque do. With n samples so far and m in the block, whose mean lies d from
// theirs, the scatter grows by the block's own and by n m / (n + m) d d*.
#include "host/inputs/moments.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/api/blas.hpp"

namespace haarflow {
namespace {

constexpr int kSmallestExponent = -1022;  // The inverse of this unit is still finite.
constexpr Index kLargestTile = 256;

}  // namespace

Moments::Moments(Index dim, ThreadPool& pool)
    : dim_(dim), pool_(pool), exponents_(dim, kSmallestExponent), mean_(dim) {}

Index Moments::block_rows(Index dim) { return std::clamp<Index>((1 << 17) / dim, 384, 2048); }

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

}  // namespace haarflow
