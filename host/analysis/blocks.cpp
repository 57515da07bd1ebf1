// With Q L = F U, F lower triangular and U unitary, the rotated covariance is F F*. Then Σ_ap Σ_pp^-1 = F_ap F_pp^-1,
// and the Schur complement is F_aa F_aa*. No covariance is formed, so only the root of its condition number is lost.
#include "host/analysis/blocks.hpp"

#include <algorithm>
#include <cmath>

#include "host/inputs/factorizer.hpp"
#include "host/inputs/parts.hpp"
#include "host/whitening/basis.hpp"
#include "kernels/api/blas.hpp"

namespace haarflow {
namespace {

template <class T>
std::vector<T> first_factor(const Inputs::Parts& input) {
  const Index size = input.dim * input.dim;
  if (!input.spectra.empty()) {
    std::vector<T> factor(size, T(0));
    for (Index i = 0; i < input.dim; ++i) factor[i * input.dim + i] = std::sqrt(input.spectra[i]);
    return factor;
  }
  if (const auto* same = std::get_if<std::vector<T>>(&input.factors)) return {same->begin(), same->begin() + size};
  const auto& reals = std::get<std::vector<double>>(input.factors);  // The plan has refused complex ones for a real T.
  return {reals.begin(), reals.begin() + size};
}

/// Overwrites the lower triangle of A with F, where A L = F U.
template <class T>
void factor_product(blas::Matrix<T> a, const std::vector<T>& l) {
  blas::multiply_by_triangle(a, blas::dense(l.data(), a.rows, a.rows));
  std::vector<T> tau(a.rows);
  std::vector<T> work;
  blas::lq<T>(a, tau, work);
}

/// F_ap F_pp^-1.
template <class T>
std::vector<T> regression(blas::Matrix<T> f, Index passive) {
  std::vector<T> inverse(passive * passive, T(0));
  std::vector<T> product((f.rows - passive) * passive);
  for (Index i = 0; i < passive; ++i) std::copy_n(&f(i, 0), i + 1, &inverse[i * passive]);
  for (Index i = passive; i < f.rows; ++i) std::copy_n(&f(i, 0), passive, &product[(i - passive) * passive]);
  const blas::Matrix<T> triangle = blas::dense(inverse.data(), passive, passive);
  if (!blas::invert_triangle(triangle)) std::ranges::fill(product, T(kNaN));
  blas::multiply_by_triangle(blas::dense(product.data(), f.rows - passive, passive), blas::read(triangle));
  return product;
}

}  // namespace

template <class T>
BlockBuilder<T>::BlockBuilder(Device::Parts& device, const SweepPlan& plan, Index rotation)
    : device_(device),
      plan_(plan),
      rotation_(rotation),
      dim_(plan.shape.dim),
      passive_(dim_ - plan.shape.active),
      drawn_(*device.backend, dim_ * dim_),
      factor_(first_factor<T>(plan.inputs.parts())) {}

template <class T>
std::vector<T> BlockBuilder<T>::rotation(Index layer) const {
  device_.backend->whitening<T>().haar({.group = plan_.shape.group,
                                        .seed = plan_.options.seed,
                                        .dim = dim_,
                                        .range = {.first_layer = layer, .first = rotation_},
                                        .count = 1,
                                        .rotations = drawn_.view()});
  std::vector<T> q = drawn_.read();
  if (layer > 0 || !plan_.has_haar_basis) return q;
  const std::vector<double> real = haar_bases(device_.pool, plan_, 0, 1);
  const std::vector<T> basis(real.begin(), real.end());
  std::vector<T> product(q.size());
  blas::gemm<T>(1, blas::dense<const T>(q.data(), dim_, dim_), blas::Op::kPlain, blas::dense(basis.data(), dim_, dim_),
                blas::Op::kPlain, 0, blas::dense(product.data(), dim_, dim_));
  return product;
}

template <class T>
LinearCoupling<T> BlockBuilder<T>::step(std::span<const T> q) {
  std::vector<T> rotated(q.begin(), q.end());
  const blas::Matrix<T> f = blas::dense(rotated.data(), dim_, dim_);
  factor_product(f, factor_);

  LinearCoupling<T> coupling = {.diagonal = std::vector<double>(dim_), .shear = regression(f, passive_)};
  std::ranges::fill(factor_, T(0));
  for (Index i = 0; i < dim_; ++i) {
    const Index first = i < passive_ ? 0 : passive_;
    double variance = 0;
    for (Index j = first; j <= i; ++j) variance += abs2(f(i, j));
    const double scale = coupling.diagonal[i] = 1 / std::sqrt(variance);
    for (Index j = first; j <= i; ++j) factor_[i * dim_ + j] = f(i, j) * scale;
    for (Index j = 0; j < first; ++j) {
      T& entry = coupling.shear[(i - passive_) * passive_ + j];
      entry = entry * -scale;
    }
  }
  coupling.s = correlation_part(blas::read(blas::dense(factor_.data(), dim_, dim_)));
  if (!is_finite(coupling.s)) throw RuntimeFailure("a block to export broke down; try another --seed, or add --noise");
  return coupling;
}

template <class T>
std::vector<T> BlockBuilder<T>::matrix(const LinearCoupling<T>& coupling, std::span<const T> q) const {
  std::vector<T> product(dim_ * dim_);
  for (Index i = 0; i < dim_ * dim_; ++i) product[i] = q[i] * coupling.diagonal[i / dim_];
  const Index active = dim_ - passive_;
  blas::gemm<T>(1, blas::dense(coupling.shear.data(), active, passive_), blas::Op::kPlain,
                blas::dense(q.data(), passive_, dim_), blas::Op::kPlain, 1,
                blas::dense(&product[passive_ * dim_], active, dim_));
  return product;
}

template <class T>
double BlockBuilder<T>::s_after(std::vector<T> map) const {
  const blas::Matrix<T> f = blas::dense(map.data(), dim_, dim_);
  factor_product(f, first_factor<T>(plan_.inputs.parts()));
  std::vector<double> variances(dim_);
  for (Index i = 0; i < dim_; ++i) {
    for (Index j = 0; j <= i; ++j) variances[i] += abs2(f(i, j));
  }
  return given_variances(variances).s_diagonal + correlation_part(blas::read(f));
}

template class BlockBuilder<double>;
template class BlockBuilder<Complex>;

}  // namespace haarflow
