#include <exception>
#include "host/vi/black_box.hpp"

namespace haarflow::black_box {
namespace {

/// Near nu = 2, r² would overflow. Out there, weight times log p has long reached its limit.
constexpr double kMaxSquaredRadius = 1e12;

std::array<double, 2> normals_of(Words words) {
  const double radius = std::sqrt(-2 * std::log(uniform(words.x, words.y)));
  const double angle = 2 * std::numbers::pi * uniform(words.z, words.w);
  return {radius * std::sin(angle), radius * std::cos(angle)};
}

/// std::lgamma writes a global.
double log_gamma(double x) {
  int sign = 0;
  return lgamma_r(x, &sign);
}

/// A draw of Gamma(shape) for shape >= 1, by Marsaglia and Tsang (2000). Each attempt takes two blocks, from block 1.
double draw_gamma(double shape, StreamId id, std::uint64_t seed) {
  const double d = shape - 1.0 / 3;
  for (Index block = 1;; block += 2) {
    const double x = normals_of(philox(counter_of(Purpose::kBlackBoxRadius, id, block), seed))[0];
    const Words words = philox(counter_of(Purpose::kBlackBoxRadius, id, block + 1), seed);
    const double root = 1 + x / std::sqrt(9 * d);
    const double v = root * root * root;
    if (v > 0 && std::log(uniform(words.x, words.y)) < x * x / 2 + d * (1 - v + std::log(v))) return d * v;
  }
}

constexpr int kProbeRounds = 12;
/// The relative error allowed for in the density's points and gradients, which may be in single precision.
constexpr double kRounding = 1e-5;

std::string format_point(std::span<const double> point) {
  constexpr std::size_t kShown = 6;
  return fmt::format("({:.6g}{})", fmt::join(point.first(std::min(point.size(), kShown)), ", "),
                     point.size() > kShown ? ", ..." : "");
}

Index batches_for(const Plan& plan, Stage stage) {
  if (stage == Stage::kStart) return std::max<Index>(16, ceil_div(256, plan.pairs));
  return std::max<Index>({64, ceil_div(4096, plan.pairs), plan.iterations / 10});
}

/// The gradient of F in q's own units: a = Cᵀ ∇_m l, and H - I with H = Cᵀ ∇_C l. Both vanish just at an optimum,
/// however ill-conditioned p is, and near a Gaussian's the looseness is |a|² / 2 + |H - I|² / 4.
class Residual {
 public:
  explicit Residual(const Plan& plan) : dim_(plan.dim), sums_(dim_ * (dim_ + 3) / 2) {}

  void add_batch(const Target& target, const Iterate& q) {
    target.natural_gradient(q, shift_, spread_);
    // Squaring a mean would add its noise. Products of different batches do not.
    double* sum = sums_.data();
    const auto add = [&](double share, double x) {
      products_ += share * x * *sum;
      *sum++ += x;
    };
    for (Index i = 0; i < dim_; ++i) {
      add(0.5, shift_[i]);
      for (Index j = 0; j <= i; ++j) add(i == j ? 0.25 : 0.5, spread_[i * dim_ + j]);
    }
    terms_ += batches_++;
  }

  double looseness() const { return is_finite(products_) ? std::max(products_ / terms_, 0.0) : INFINITY; }

 private:
  Index dim_;
  std::vector<double> shift_, spread_, sums_;
  double products_ = 0;
  double terms_ = 0;
  double batches_ = 0;
};

}  // namespace

Base::Base(Index dim, std::optional<double> degrees_of_freedom, std::uint64_t seed)
    : dim_(static_cast<double>(dim)), nu_(degrees_of_freedom), seed_(seed) {
  log_peak_ = -dim_ / 2 * std::log((nu_ ? *nu_ - 2 : 2) * std::numbers::pi);
  if (nu_) log_peak_ += log_gamma((*nu_ + dim_) / 2) - log_gamma(*nu_ / 2);
}

double Base::draw(StreamId id, std::span<double> u) const {
  double squared_radius = 1;
  if (nu_) {
    // chi²(2 a) = 2 Gamma(a) = 2 Gamma(a + 1) U^(1 / a).
    const Words words = philox(counter_of(Purpose::kBlackBoxRadius, id, 0), seed_);
    const double a = *nu_ / 2 - words.z % 2;
    const double chi2 = 2 * draw_gamma(a + 1, id, seed_) * std::pow(uniform(words.x, words.y), 1 / a);
    squared_radius = std::min((*nu_ - 2) / chi2, kMaxSquaredRadius);
  }
  const double radius = std::sqrt(squared_radius);
  for (Index k = 0; k < std::ssize(u); k += 2) {
    const auto [first, second] = normals_of(philox(counter_of(Purpose::kBlackBoxNormal, id, k / 2), seed_));
    u[k] = radius * first;
    if (k + 1 < std::ssize(u)) u[k + 1] = radius * second;
  }
  return 2 / (1 + squared_radius);
}

double Base::log_density(double squares) const {
  return log_peak_ - (nu_ ? (*nu_ + dim_) * std::log1p(squares / (*nu_ - 2)) : squares) / 2;
}

double Base::pull(double squares) const { return nu_ ? (*nu_ + dim_) / (*nu_ - 2 + squares) : 1; }

Target::Target(const LogDensity& log_density, const Plan& plan)
    : log_density_(log_density),
      plan_(plan),
      base_(plan.dim, plan.degrees_of_freedom, plan.seed),
      draws_(plan.pairs * plan.dim),
      offsets_(draws_.size()),
      odd_(draws_.size()),
      weights_(plan.pairs),
      pulls_(plan.pairs),
      points_(2 * draws_.size()),
      gradients_(points_.size()),
      log_p_(2 * plan.pairs),
      mean_gradient_(plan.dim) {}

ObjectiveSums Target::sample(const Iterate& q, Stage stage, Index number) {
  const Index dim = plan_.dim;
  stage_ = stage;
  number_ = number;
  for (Index pair = 0; pair < plan_.pairs; ++pair) {
    weights_[pair] = base_.draw({static_cast<Index>(stage), number, pair}, std::span(draws_).subspan(pair * dim, dim));
  }
  blas::gemm(1, draws(), blas::Op::kPlain, blas::dense(q.factor.data(), dim, dim), blas::Op::kAdjoint, 0,
             blas::dense(offsets_.data(), plan_.pairs, dim));
  evaluate(q.mean);

  // With log q at the draws in place of the entropy, the noise vanishes as q nears p.
  ObjectiveSums sums;
  const double log_det = q.log_det();
  std::ranges::fill(mean_gradient_, 0);
  for (Index pair = 0; pair < plan_.pairs; ++pair) {
    const double weight = weights_[pair];
    const double squares = sum_of_squares(std::span(draws_).subspan(pair * dim, dim));
    sums.weight += weight;
    sums.total += weight * (base_.log_density(squares) - log_det - (log_p_[2 * pair] + log_p_[2 * pair + 1]) / 2);
    pulls_[pair] = weight * base_.pull(squares);
    const double* plus = &gradients_[2 * pair * dim];
    const double* minus = plus + dim;
    for (Index k = 0; k < dim; ++k) {
      odd_[pair * dim + k] = weight / 2 * (plus[k] - minus[k]);
      mean_gradient_[k] += weight / 2 * (plus[k] + minus[k]);
    }
  }
  for (double& sum : mean_gradient_) sum /= static_cast<double>(plan_.pairs);
  return sums;
}

void Target::natural_gradient(const Iterate& q, std::vector<double>& shift, std::vector<double>& spread) const {
  // I = E[pull u uᵀ]. Taking that at the same draws removes the noise that q shares with p.
  const Index dim = plan_.dim;
  std::vector<double> pulled = draws_;
  for (Index at = 0; at < std::ssize(pulled); ++at) pulled[at] *= pulls_[at / dim];
  spread.resize(dim * dim);
  const auto rows = blas::dense(pulled.data(), plan_.pairs, dim);
  const auto factor = blas::dense(q.factor.data(), dim, dim);
  const auto full = blas::dense(spread.data(), dim, dim);
  blas::gemm(1, odd_parts(), blas::Op::kPlain, factor, blas::Op::kPlain, 1, rows);
  blas::gemm(1 / static_cast<double>(plan_.pairs), blas::read(rows), blas::Op::kAdjoint, draws(), blas::Op::kPlain, 0,
             full);
  shift.assign(dim, 0);
  for (Index i = 0; i < dim; ++i) {
    for (Index k = i; k < dim; ++k) shift[i] += factor(k, i) * mean_gradient_[k];
    for (Index j = 0; j <= i; ++j) full(i, j) = (full(i, j) + full(j, i)) / 2;
  }
}

void Target::probe(const std::vector<double>& mean) {
  if (!plan_.smoothness) return;
  const Index dim = plan_.dim;
  offsets_ = draws_;
  for (int round = 0; round < kProbeRounds; ++round) {
    for (Index pair = 0; pair < plan_.pairs; ++pair) {
      // The best q is at least 1 / sqrt(M) wide in every direction.
      const std::span offset = std::span(offsets_).subspan(pair * dim, dim);
      const double length = std::sqrt(sum_of_squares(offset)) * std::sqrt(*plan_.smoothness);
      for (double& x : offset) x = std::isnormal(length) ? x / length : 0;
    }
    evaluate(mean);
    for (Index pair = 0; pair < plan_.pairs; ++pair) {
      const double* plus = &gradients_[2 * pair * dim];
      std::transform(plus, plus + dim, plus + dim, &offsets_[pair * dim], std::minus());
    }
  }
}

void Target::evaluate(const std::vector<double>& mean) {
  const Index dim = plan_.dim;
  for (Index pair = 0; pair < plan_.pairs; ++pair) {
    for (Index k = 0; k < dim; ++k) {
      points_[2 * pair * dim + k] = mean[k] + offsets_[pair * dim + k];
      points_[(2 * pair + 1) * dim + k] = mean[k] - offsets_[pair * dim + k];
    }
  }
  std::ranges::fill(log_p_, kNaN);  // So that what the density leaves out is noticed.
  std::ranges::fill(gradients_, kNaN);
  try {
    log_density_(points_, log_p_, gradients_);
  } catch (const Cancelled&) {
    throw;
  } catch (const std::exception& error) {
    std::throw_with_nested(failure("log_density failed", error.what()));
  }
  check_outputs();
  observe_smoothness();
}

void Target::check_outputs() const {
  const Index dim = plan_.dim;
  for (Index point = 0; point < std::ssize(log_p_); ++point) {
    const double* gradient = &gradients_[point * dim];
    const Index k = std::find_if(gradient, gradient + dim, [](double x) { return !is_finite(x); }) - gradient;
    if (is_finite(log_p_[point]) && k == dim) continue;
    const std::string what = is_finite(log_p_[point]) ? fmt::format("entry {} of the gradient is {}", k, gradient[k])
                                                      : fmt::format("log p is {}", log_p_[point]);
    throw failure(
        "log_density failed",
        fmt::format("{} at point {}, {}. Both must be finite everywhere: avoid overflow far from the mode, and "
                    "transform a bounded parameter to the whole line",
                    what, point, format_point(std::span(points_).subspan(point * dim, dim))));
  }
}

void Target::observe_smoothness() {
  const Index dim = plan_.dim;
  for (Index first = 0; first < std::ssize(points_); first += 2 * dim) {
    double rise = 0;
    double run = 0;
    for (Index k = first; k < first + dim; ++k) {
      rise += abs2(gradients_[k] - gradients_[k + dim]);
      run += abs2(points_[k] - points_[k + dim]);
    }
    const double slope =
        (std::sqrt(rise) - kRounding * std::sqrt(sum_of_squares(std::span(gradients_).subspan(first, 2 * dim)))) /
        (std::sqrt(run) + kRounding * std::sqrt(sum_of_squares(std::span(points_).subspan(first, 2 * dim))));
    if (is_finite(slope)) observed_smoothness_ = std::max(observed_smoothness_, slope);
  }
}

std::string Target::contradiction() const {
  if (observed_smoothness_ <= plan_.smoothness.value_or(INFINITY)) return {};
  return fmt::format(
      "smoothness is {:.6g}, but the gradients show that it is at least {:.6g}; raise it, or the steps are too long "
      "and the guarantees do not hold",
      *plan_.smoothness, observed_smoothness_);
}

RuntimeFailure Target::failure(std::string_view what, std::string_view detail) const {
  std::string when = fmt::format("in iteration {}", number_);
  if (stage_ == Stage::kStart) when = "before iteration 0, at the start";
  if (stage_ == Stage::kEnd) when = fmt::format("after all {} iterations, at the result", plan_.iterations);
  std::string message = fmt::format("{} {}: {}", what, when, detail);
  if (const std::string hint = contradiction(); !hint.empty()) message += ". Also, " + hint;
  return RuntimeFailure(message);
}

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
