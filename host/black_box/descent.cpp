#include "host/black_box/descent.hpp"

#include <algorithm>

#include "haarflow/batched.hpp"
#include "kernels/common/proximal.hpp"

namespace haarflow::black_box {
namespace {

/// Beyond this, the density would overflow first and take the blame.
bool is_bounded(const std::vector<double>& values) {
  return std::ranges::all_of(values, [](double x) { return std::abs(x) < 1e100; });
}

void keep_lower_triangle(std::vector<double>& c, Index dim) {
  for (Index i = 0; i < dim; ++i) std::fill_n(c.begin() + i * dim + i + 1, dim - i - 1, 0);
}

}  // namespace

Stepper::Stepper(const Plan& plan) : plan_(plan), q_(plan.start), next_(q_.factor) {
  if (plan.method != Method::kProjected) return;
  reflectors_.resize(plan.dim);
  host_.emplace(DeviceOptions{.backend = "cpu", .threads = 1});
  project();
  keep_lower_triangle(q_.factor, plan.dim);
  q_.make_diagonal_positive();
}

bool Stepper::advance(const Target& target, double step) {
  // ∇_m l = -E ∇log p(m + C u), and ∇_C l = -E ∇log p(m + C u) uᵀ.
  const Index dim = plan_.dim;
  for (Index k = 0; k < dim; ++k) q_.mean[k] += step * target.mean_gradient()[k];
  next_ = q_.factor;
  blas::gemm(step / static_cast<double>(plan_.pairs), target.odd_parts(), blas::Op::kAdjoint, target.draws(),
             blas::Op::kPlain, 1, blas::dense(next_.data(), dim, dim));
  if (plan_.method == Method::kProjected) {
    add_inverse_transpose(step);
  } else {
    for (Index at = 0; at < dim * dim; at += dim + 1) {
      const bool is_naive = plan_.method == Method::kNaive;
      next_[at] = is_naive ? next_[at] + step / q_.factor[at] : proximal_diagonal(next_[at], step);
    }
  }
  if (!is_bounded(q_.mean) || !is_bounded(next_)) return false;
  if (plan_.method == Method::kProjected) {
    project();
  } else {
    q_.factor.swap(next_);
  }
  keep_lower_triangle(q_.factor, dim);
  q_.make_diagonal_positive();
  return is_finite(q_.log_det());
}

void Stepper::add_inverse_transpose(double step) {
  const Index dim = plan_.dim;
  inverse_ = q_.factor;
  blas::invert_triangle(blas::dense(inverse_.data(), dim, dim));
  for (Index i = 0; i < dim; ++i) {
    for (Index j = i; j < dim; ++j) next_[i * dim + j] += step * inverse_[j * dim + i];
  }
}

/// Leaves L in the lower triangle of C, where L Q is the projection of next_.
void Stepper::project() {
  clamp_singular_values(*host_, {next_, plan_.dim}, 1 / std::sqrt(plan_.smoothness), q_.factor);
  blas::lq<double>(blas::dense(q_.factor.data(), plan_.dim, plan_.dim), reflectors_, work_);
}

}  // namespace haarflow::black_box
