// Newton's method from gradients alone, for parameters in any units.
#include <exception>
#include "host/vi/black_box.hpp"

namespace haarflow::black_box {
namespace {

/// Keeps a point, and axes along which -log p has a curvature of about 1. Every difference is taken along those, so its
/// length suits the density and not the parameters' units.
class ModeSearch {
 public:
  ModeSearch(const LogDensity& log_density, const Plan& plan)
      : log_density_(log_density),
        dim_(plan.dim),
        batch_(2 * plan.pairs),
        mean_(plan.start.mean),
        axes_(transposed(plan.start.factor)) {}

  Iterate run(const Monitor& monitor) && {
    constexpr Index kMostRounds = 200;
    constexpr int kMostStalls = 6;
    int stalls = 0;
    for (Index round = 0; round < kMostRounds && stalls < kMostStalls; ++round) {
      report(monitor, {"steps to the mode", round, 0});
      const std::optional<bool> is_settled = turn_axes();
      if (!is_settled) continue;
      if (!move()) stalls += *is_settled ? kMostStalls : 1;
    }
    Iterate q = {std::move(mean_), transposed(axes_)};
    std::vector<double> reflectors(dim_), work;
    blas::lq<double>(square(q.factor), reflectors, work);
    for (Index i = 0; i < dim_; ++i) std::fill_n(q.factor.begin() + i * dim_ + i + 1, dim_ - i - 1, 0);
    q.make_diagonal_positive();
    return q;
  }

 private:
  static constexpr double kDifference = 0.1;  // Of an axis: far above the rounding of single precision.

  blas::Matrix<double> square(std::vector<double>& values) const { return blas::dense(values.data(), dim_, dim_); }
  std::span<double> axis(Index k) { return std::span(axes_).subspan(k * dim_, dim_); }

  std::vector<double> transposed(const std::vector<double>& values) const {
    std::vector<double> result(values.size());
    for (Index at = 0; at < dim_ * dim_; ++at) result[at % dim_ * dim_ + at / dim_] = values[at];
    return result;
  }

  void add_point(std::span<const double> direction, double length) {
    for (Index k = 0; k < dim_; ++k) points_.push_back(mean_[k] + length * direction[k]);
  }

  /// In calls of as many points as the descent's. Here a value may be infinite or NaN.
  void evaluate() {
    while (std::ssize(points_) % (batch_ * dim_) != 0) add_point(mean_, 0);
    log_p_.assign(points_.size() / dim_, kNaN);
    gradients_.assign(points_.size(), kNaN);
    try {
      for (Index first = 0; first < std::ssize(log_p_); first += batch_) {
        log_density_(std::span(points_).subspan(first * dim_, batch_ * dim_), std::span(log_p_).subspan(first, batch_),
                     std::span(gradients_).subspan(first * dim_, batch_ * dim_));
      }
    } catch (const Cancelled&) {
      throw;
    } catch (const std::exception& error) {
      std::throw_with_nested(
          RuntimeFailure(fmt::format("log_density failed in the search for the mode: {}", error.what())));
    }
  }

  bool is_finite_at(Index point) const {
    return is_finite(log_p_[point]) && std::ranges::all_of(std::span(gradients_).subspan(point * dim_, dim_),
                                                           [](double x) { return is_finite(x); });
  }

  /// Returns whether the curvature was 1 already; or nothing, if some axes were so far off that they were only scaled.
  std::optional<bool> turn_axes() {
    constexpr double kWidest = 1e4;
    points_ = mean_;
    for (Index k = 0; k < 2 * dim_; ++k) add_point(axis(k / 2), k % 2 == 0 ? -kDifference : kDifference);
    evaluate();
    if (!is_finite_at(0))
      fail_with(
          "log_density failed in the search for the mode: log p or its gradient is not finite at the start; give a "
          "⟨mean⟩ where both are");
    value_ = log_p_[0];
    gradient_.assign(gradients_.begin(), gradients_.begin() + dim_);

    std::vector<double> rises(dim_ * dim_), curvature(dim_ * dim_);
    for (Index at = 0; at < dim_ * dim_; ++at) {
      const double* before = &gradients_[(2 * (at / dim_) + 1) * dim_ + at % dim_];
      rises[at] = (before[0] - before[dim_]) / (2 * kDifference);
    }
    bool is_far_off = false;
    std::vector<double> scales(dim_);
    for (Index k = 0; k < dim_; ++k) {
      double along = std::abs(std::inner_product(axis(k).begin(), axis(k).end(), &rises[k * dim_], 0.0));
      if (!is_finite_at(2 * k + 1) || !is_finite_at(2 * k + 2) || !is_finite(along)) along = INFINITY;
      is_far_off = is_far_off || along > kWidest || along < 1 / kWidest;
      scales[k] = 1 / std::sqrt(std::clamp(along, 1 / kWidest, kWidest));
      if (std::sqrt(sum_of_squares(axis(k))) > 1e90) {
        fail_with(
            "log p has no mode: it is flat, or rises without end. Check that p has a finite integral, and that the "
            "gradient is that of log p");
      }
    }
    if (is_far_off && ++scalings_ % kMostScalings != 0) {
      for (Index at = 0; at < dim_ * dim_; ++at)
        axes_[at] *= std::pow(scales[at / dim_], scalings_ < kMostScalings ? 1 : 0.5);
      return std::nullopt;
    }
    blas::gemm(1, blas::read(square(rises)), blas::Op::kPlain, blas::read(square(axes_)), blas::Op::kAdjoint, 0,
               square(curvature));
    if (!is_finite(sum_of_squares(curvature))) return std::nullopt;
    rises = transposed(curvature);
    for (Index at = 0; at < dim_ * dim_; ++at) curvature[at] = (curvature[at] + rises[at]) / 2;

    // The singular values are the eigenvalues without their signs, so the step goes uphill also where p is not concave.
    std::vector<double> values(dim_), vectors(dim_ * dim_);
    if (!blas::singular_value_decomposition(square(curvature), square(rises), values, square(vectors)))
      return std::nullopt;
    for (Index at = 0; at < dim_ * dim_; ++at) vectors[at] /= std::sqrt(std::max(values[at / dim_], 1 / kWidest));
    blas::gemm(1, blas::read(square(vectors)), blas::Op::kPlain, blas::read(square(axes_)), blas::Op::kPlain, 0,
               square(rises));
    axes_.swap(rises);
    return values.front() < 1.25 && values.back() > 0.8;
  }

  /// Takes the best of many lengths of Newton's step. Returns whether that was worth it.
  bool move() {
    constexpr int kLengths = 32;
    constexpr double kLeastGain = 1e-3;
    std::vector<double> step(dim_);
    for (Index k = 0; k < dim_; ++k) {
      const double slope = std::inner_product(gradient_.begin(), gradient_.end(), axis(k).begin(), 0.0);
      for (Index j = 0; j < dim_; ++j) step[j] += slope * axis(k)[j];
    }
    points_.clear();
    for (int i = 0; i < kLengths; ++i) add_point(step, std::ldexp(8.0, -i));
    evaluate();
    const double before = value_;
    for (Index point = 0; point < kLengths; ++point) {
      if (!is_finite_at(point) || log_p_[point] <= value_) continue;
      value_ = log_p_[point];
      std::copy_n(&points_[point * dim_], dim_, mean_.begin());
    }
    return value_ > before + kLeastGain;
  }

  static constexpr int kMostScalings = 16;  // In a row, so that one axis that will not settle holds up no other.

  const LogDensity& log_density_;
  Index dim_, batch_;
  std::vector<double> mean_;
  std::vector<double> axes_;  ///< (dim, dim): one a row.
  double value_ = 0;
  std::vector<double> gradient_;  ///< Both at `mean_`.
  std::vector<double> points_, log_p_, gradients_;
  int scalings_ = 0;
};

}  // namespace

Iterate find_mode(const LogDensity& log_density, const Plan& plan, const Monitor& monitor) {
  return ModeSearch(log_density, plan).run(monitor);
}

}  // namespace haarflow::black_box
