#include "host/black_box/assessment.hpp"

#include <algorithm>

#include "host/core/monitor.hpp"

namespace haarflow::black_box {
namespace {

Index batches_for(const Plan& plan, Stage stage) {
  if (stage == Stage::kStart) return std::max<Index>(16, ceil_div(256, plan.pairs));
  return std::max<Index>({64, ceil_div(4096, plan.pairs), plan.iterations / 10});
}

/// The gradient of F in q's own units: a = Cᵀ ∇_m l, and H - I with H = Cᵀ ∇_C l. Both vanish just at an optimum,
/// however ill-conditioned p is, and near a Gaussian's the looseness is |a|² / 2 + |H - I|² / 4.
class Residual {
 public:
  explicit Residual(const Plan& plan)
      : dim_(plan.dim), rows_(plan.pairs * dim_), spread_(dim_ * dim_), sums_(dim_ * (dim_ + 3) / 2) {}

  /// The signs are those of log p's gradient.
  void add_batch(const Target& target, const Iterate& q) {
    // I = E[pull u uᵀ]. Taking that at the same draws removes the noise that q shares with p.
    const blas::Matrix<const double> u = target.draws();
    const auto rows = blas::dense(rows_.data(), u.rows, dim_);
    const auto factor = blas::dense(q.factor.data(), dim_, dim_);
    const auto spread = blas::dense(spread_.data(), dim_, dim_);
    for (Index pair = 0; pair < u.rows; ++pair) {
      for (Index k = 0; k < dim_; ++k) rows(pair, k) = target.pulls()[pair] * u(pair, k);
    }
    blas::gemm(1, target.odd_parts(), blas::Op::kPlain, factor, blas::Op::kPlain, 1, rows);
    blas::gemm(1 / static_cast<double>(u.rows), blas::read(rows), blas::Op::kAdjoint, u, blas::Op::kPlain, 0, spread);

    // Squaring a mean would add its noise. Products of different batches do not.
    double* sum = sums_.data();
    const auto add = [&](double share, double x) {
      products_ += share * x * *sum;
      *sum++ += x;
    };
    for (Index i = 0; i < dim_; ++i) {
      double a = 0;
      for (Index k = i; k < dim_; ++k) a += factor(k, i) * target.mean_gradient()[k];
      add(0.5, a);
      for (Index j = 0; j <= i; ++j) add(i == j ? 0.25 : 0.5, (spread(i, j) + spread(j, i)) / 2);
    }
    terms_ += batches_++;
  }

  double looseness() const { return is_finite(products_) ? std::max(products_ / terms_, 0.0) : INFINITY; }

 private:
  Index dim_;
  std::vector<double> rows_, spread_, sums_;
  double products_ = 0;
  double terms_ = 0;
  double batches_ = 0;
};

}  // namespace

Assessment assess(Target& target, const Plan& plan, const Iterate& q, Stage stage, const Monitor& monitor) {
  const std::string_view unit = stage == Stage::kStart ? "batches at the start" : "batches at the result";
  const Index count = batches_for(plan, stage);
  std::vector<ObjectiveSums> batches;
  ObjectiveSums all;
  Residual residual(plan);
  for (Index number = 0; number < count; ++number) {
    report(monitor, {unit, number, count});
    batches.push_back(target.sample(q, stage, number));
    all.weight += batches.back().weight;
    all.total += batches.back().total;
    residual.add_batch(target, q);
  }
  target.probe(q.mean);
  report(monitor, {unit, count, count});

  double squares = 0;
  for (const ObjectiveSums& batch : batches) squares += abs2(batch.total - all.mean() * batch.weight);
  const auto n = static_cast<double>(count);
  return {all.mean(), std::sqrt(squares * n / (n - 1)) / all.weight, residual.looseness()};
}

}  // namespace haarflow::black_box
