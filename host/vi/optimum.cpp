#include <cfloat>
#include "host/vi/model.hpp"

namespace haarflow {
namespace {

using Vector = std::vector<double>;

/// op(A) B, for a square A.
Vector times(const Vector& a, blas::Op op, const Vector& b, Index dim) {
  const Index columns = std::ssize(b) / dim;
  Vector product(b.size());
  blas::gemm(1, blas::dense(a.data(), dim, dim), op, blas::dense(b.data(), dim, columns), blas::Op::kPlain, 0,
             blas::dense(product.data(), dim, columns));
  return product;
}

/// a + share (b - c).
Vector shifted(Vector a, double share, const Vector& b, const Vector& c) {
  for (std::size_t i = 0; i < a.size(); ++i) a[i] += share * (b[i] - c[i]);
  return a;
}

/// The Cholesky factor of Λ⁻¹, without forming that. With J the reversal and J Λ J = R Rᵀ, it is J R⁻ᵀ J.
Vector factor_of_inverse(const Vector& precision, Index dim) {
  Vector reversed(precision.rbegin(), precision.rend());
  const auto r = blas::dense(reversed.data(), dim, dim);
  if (blas::cholesky(r) != 0 || !blas::invert_triangle(r)) {
    fail_with("the posterior's precision is singular to rounding; leave out the columns that depend on others");
  }
  Vector factor(dim * dim);
  for (Index i = 0; i < dim; ++i) {
    for (Index j = 0; j <= i; ++j) factor[i * dim + j] = r(dim - 1 - j, dim - 1 - i);
  }
  return factor;
}

/// A Gaussian with the precision Λ, or else the point m.
struct Iterate {
  Vector precision;
  ViState state;
  double value = 0;     ///< F, or f(m).
  double gradient = 0;  ///< Its norm.
};

/// Both searches take the step Λ += t (B - Λ), m -= t Λ⁻¹ g. At a point it is Newton's, with Λ = B. For a Gaussian it
/// is the natural gradient's, and its fixed point is the optimum.
class Search {
 public:
  Search(ViBatch& batch, const RegressionModel& model, const Monitor& monitor, Index cap)
      : batch_(batch), model_(model), monitor_(monitor), dim_(model.dim()), cap_(cap) {}

  Iterate evaluate(Vector mean, Vector precision) {
    report(monitor_, {.unit = "steps to the optimum", .done = evaluations_++});
    const bool is_point = precision.empty();
    const ViPoint point = {.mean = std::move(mean),
                           .factor = is_point ? Vector(dim_ * dim_) : factor_of_inverse(precision, dim_)};
    batch_.start({&point, 1});
    const double objective = batch_.evaluate().front();
    if (std::isnan(objective)) fail_with("the search for the optimum overflowed; please report this");
    Iterate at = {std::move(precision), batch_.read(0)};
    at.value = is_point ? at.state.energy : objective;
    double squares = sum_of_squares(at.state.gradient);
    if (!is_point) {  // B C - C⁻ᵀ = (B - Λ) C.
      const Vector gap = shifted(Vector(dim_ * dim_), 1, at.state.curvature, at.precision);
      squares += sum_of_squares(times(gap, blas::Op::kPlain, point.factor, dim_));
    }
    at.gradient = std::sqrt(squares);
    return at;
  }

  /// The step starts at `longest`, and is halved whenever it makes things worse.
  Iterate minimize(Iterate at, double longest, std::string_view what) {
    constexpr double kShortest = 1e-6;
    double length = longest;
    Index iterations = 0;
    for (; !(at.gradient < 1e-13 * model_.smoothness()) && iterations < cap_ && length > kShortest; ++iterations) {
      Iterate next = step(at, length);
      if (next.value <= at.value + 1e-13 * (1 + std::abs(at.value))) {
        at = std::move(next);
        if (at.precision.empty()) length = longest;
      } else {
        length /= 2;
      }
    }
    if (!(at.gradient < 1e-13 * model_.smoothness())) give_up(at, iterations, what);
    return at;
  }

 private:
  Iterate step(const Iterate& at, double length) {
    const ViState& state = at.state;
    Vector precision = at.precision.empty() ? Vector() : shifted(at.precision, length, state.curvature, at.precision);
    const Vector c = factor_of_inverse(precision.empty() ? state.curvature : precision, dim_);
    const Vector direction = times(c, blas::Op::kPlain, times(c, blas::Op::kAdjoint, state.gradient, dim_), dim_);
    return evaluate(shifted(state.mean, length, Vector(dim_), direction), std::move(precision));
  }

  void give_up(const Iterate& at, Index iterations, std::string_view what) const {
    const double excess = abs2(at.gradient) / (2 * model_.convexity());  // By strong convexity.
    const std::string text = fmt::format(
        "the search for {} stopped after {} iterations with a gradient of {:.3g}, so its value may be {:.3g} too high",
        what, iterations, at.gradient, excess);
    if (!(excess <= 1e-9))
      throw RuntimeFailure(text + "; leave out the columns that separate the classes, and please report this");
    warn(monitor_, text);
  }

  ViBatch& batch_;
  const RegressionModel& model_;
  const Monitor& monitor_;
  Index dim_, cap_;
  Index evaluations_ = 0;
};

}  // namespace

Optimum find_optimum(ViBatch& batch, const RegressionModel& model, const Monitor& monitor, Index cap) {
  Search search(batch, model, monitor, cap);
  Iterate mode = search.minimize(search.evaluate(Vector(model.dim()), {}), 1, "the posterior's mode");
  // Laplace's approximation, which for a linear model is the answer.
  Iterate best = search.minimize(search.evaluate(mode.state.mean, std::move(mode.state.curvature)), 0.5, "the optimum");
  return {best.value, std::move(best.state.mean), std::move(best.state.factor), std::move(mode.state.mean)};
}

void describe_optimum(const Optimum& optimum, const RegressionModel& model, ViResult& result) {
  const Index dim = model.dim();
  result.smoothness = model.smoothness();
  result.convexity = model.convexity();
  result.optimum = optimum.objective;
  result.noise_variance = model.noise_variance();
  result.mean = shifted(optimum.mean, 1, model.origin(), Vector(dim));
  result.factor = {.shape = {dim, dim}, .values = optimum.factor};
  for (Index i = 0; i < dim; ++i)
    result.sd.push_back(std::sqrt(sum_of_squares(std::span(optimum.factor).subspan(i * dim, dim))));

  // Both can be equalities. Rounding moves c, and C, by eps times the condition number M / c.
  const double slack = 1e-12 + DBL_EPSILON * static_cast<double>(dim) * model.smoothness() / model.convexity();
  Vector factor = optimum.factor;
  const double least = std::sqrt(blas::squared_singular_values(blas::dense(factor.data(), dim, dim)).front());
  const double floor = 1 / std::sqrt(model.smoothness());
  result.theorem7 = {least, floor, least >= floor * (1 - slack)};
  const double distance =
      sum_of_squares(optimum.factor) + sum_of_squares(shifted(Vector(dim), 1, optimum.mean, optimum.mode));
  const double radius = static_cast<double>(dim) / model.convexity();
  result.theorem10 = {distance, radius, distance <= radius * (1 + slack)};
}

}  // namespace haarflow
