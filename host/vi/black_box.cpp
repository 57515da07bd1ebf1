#include "host/vi/black_box.hpp"
#include "haarflow/batched.hpp"
#include "host/vi/model.hpp"
#include "kernels/common/proximal.hpp"

namespace haarflow::black_box {
namespace {

constexpr Index kMaxIterations = 1'000'000'000;
constexpr Index kMaxSamples = Index{1} << 30;
constexpr Index kFewestDefaultSamples = 32;
constexpr double kNaturalStep = 0.25;         // In q's own units, where 1 would be Newton's.
constexpr double kMaxDegreesOfFreedom = 1e6;  // Beyond it the density's constant loses digits.

double positive(std::string_view option, double value) {
  check_value(std::isnormal(value) && value > 0, option, value, "positive and finite");
  return value;
}

std::vector<double> given_or_zeros(std::string_view option, const std::vector<double>& values, Index size) {
  if (values.empty()) return std::vector<double>(size);
  if (std::ssize(values) != size) reject("{} has {} elements, but needs {} at this dim", option, values.size(), size);
  const std::string element = fmt::format("an element of {}", option);
  for (const double x : values) check_value(is_finite(x), element, x, "finite");
  return values;
}

Iterate start_of(const Plan& plan, const BlackBoxOptions& options) {
  const Index dim = plan.dim;
  if (options.rho && !options.factor.empty()) reject("⟨rho⟩ and ⟨factor⟩ both set the start; give one");
  const double rho = options.rho.value_or(1 / std::sqrt(plan.smoothness.value_or(1)));
  check_value(rho >= 0 && is_finite(rho), "⟨rho⟩", rho, "finite and at least 0");
  Iterate start{given_or_zeros("⟨mean⟩", options.mean, dim), given_or_zeros("⟨factor⟩", options.factor, dim * dim)};
  for (Index i = 0; i < dim; ++i) {
    double* row = &start.factor[i * dim];
    if (options.factor.empty()) row[i] = rho;
    if (std::any_of(row + i + 1, row + dim, [](double x) { return x != 0; })) {
      reject("⟨factor⟩ is not lower triangular in row {}; give the Cholesky factor of the start's covariance", i);
    }
    if (row[i] == 0 && !plan.smoothness)
      reject("without ⟨smoothness⟩ the start cannot have a zero on C's diagonal; raise ⟨rho⟩ or mend ⟨factor⟩");
    if (row[i] == 0 && plan.method == ViMethod::kNaive) {
      reject(
          "naive descent cannot start with a zero on C's diagonal; raise rho or mend factor, or take the method "
          "projected or proximal");
    }
  }
  start.make_diagonal_positive();
  return start;
}

/// Throws InvalidArgument, naming the option.
Plan make_plan(Index dim, std::optional<double> smoothness, const BlackBoxOptions& options) {
  check_range(dim, 1, kMaxDim, "⟨dim⟩");
  check_range(options.iterations, 0, kMaxIterations, "⟨iterations⟩");
  if (const std::optional<double> nu = options.degrees_of_freedom) {
    check_value(*nu > 2 && *nu <= kMaxDegreesOfFreedom, "⟨degrees_of_freedom⟩", *nu,
                "above 2, so that the base has a covariance, and at most 1e6; leave it out for a Gaussian base");
  }
  // On -log p = M |z|² / 2, a step of 1 / M multiplies C by I - mean(u uᵀ), and so its expected square by
  // (dim + 1) / pairs. These samples make that 1 / 2. Student-t's weighted draws have up to twice the variance.
  const Index steady_samples = (options.degrees_of_freedom ? 8 : 4) * (dim + 1);
  const Index samples = options.samples.value_or(std::max(steady_samples, kFewestDefaultSamples));
  check_range(samples, 2, kMaxSamples, "⟨samples⟩");
  check_value(samples % 2 == 0, "⟨samples⟩", static_cast<double>(samples),
              "even, as the points come in mirrored pairs");
  const auto side = static_cast<double>(dim);
  const double doubles = (4 * side + 3) * static_cast<double>(samples) + 13 * side * side;
  check_fits_in_memory(sizeof(double) * (doubles + 2 * static_cast<double>(options.iterations)), "the descent",
                       "lower samples, dim or iterations");

  Plan plan;
  plan.dim = dim;
  if (smoothness) plan.smoothness = positive("⟨smoothness⟩", *smoothness);
  plan.method = method_named(options.method);
  if (!smoothness && plan.method != ViMethod::kProximal)
    reject("⟨method⟩ {} takes its step from ⟨smoothness⟩; give that too, or neither", options.method);
  plan.iterations = options.iterations;
  plan.pairs = samples / 2;
  const double share = std::min(1.0, static_cast<double>(samples) / static_cast<double>(steady_samples));
  plan.step = positive(
      "⟨step⟩", options.step.value_or(share * (smoothness ? step_size(plan.method, *smoothness) : kNaturalStep)));
  plan.degrees_of_freedom = options.degrees_of_freedom;
  plan.tolerance = positive("⟨tolerance⟩", options.tolerance.value_or(std::min(0.01 * std::sqrt(side), 0.1)));
  plan.seed = options.seed;
  plan.start = start_of(plan, options);
  return plan;
}

/// Beyond this, the density would overflow first and take the blame.
bool is_bounded(const std::vector<double>& values) {
  return std::ranges::all_of(values, [](double x) { return std::abs(x) < 1e100; });
}

void keep_lower_triangle(std::vector<double>& c, Index dim) {
  for (Index i = 0; i < dim; ++i) std::fill_n(c.begin() + i * dim + i + 1, dim - i - 1, 0);
}

/// The iterate of one method.
///
/// The projected method's C is a full matrix. But C Q stands for the same q for any orthogonal Q, and a step from it
/// has the same law, times Q. So it too is kept as a triangle, which does not drift round and can be averaged.
class Stepper {
 public:
  /// The start is projected, if the method is. The plan must outlive it.
  explicit Stepper(const Plan& plan) : plan_(plan), q_(plan.start), next_(q_.factor) {
    if (plan.method != ViMethod::kProjected) return;
    reflectors_.resize(plan.dim);
    host_.emplace(DeviceOptions{.backend = "cpu", .threads = 1});
    project();
    keep_lower_triangle(q_.factor, plan.dim);
    q_.make_diagonal_positive();
  }

  const Iterate& iterate() const { return q_; }

  /// One update, from the target's last batch. Returns false if the descent has diverged.
  bool advance(const Target& target, double step) {
    if (!plan_.smoothness) return advance_naturally(target, step);
    // ∇_m l = -E ∇log p(m + C u), and ∇_C l = -E ∇log p(m + C u) uᵀ.
    const Index dim = plan_.dim;
    for (Index k = 0; k < dim; ++k) q_.mean[k] += step * target.mean_gradient()[k];
    next_ = q_.factor;
    blas::gemm(step / static_cast<double>(plan_.pairs), target.odd_parts(), blas::Op::kAdjoint, target.draws(),
               blas::Op::kPlain, 1, blas::dense(next_.data(), dim, dim));
    if (plan_.method == ViMethod::kProjected) {
      add_inverse_transpose(step);
    } else {
      for (Index at = 0; at < dim * dim; at += dim + 1) {
        const bool is_naive = plan_.method == ViMethod::kNaive;
        next_[at] = is_naive ? next_[at] + step / q_.factor[at] : proximal_diagonal(next_[at], step);
      }
    }
    if (!is_bounded(q_.mean) || !is_bounded(next_)) return false;
    if (plan_.method == ViMethod::kProjected) {
      project();
    } else {
      q_.factor.swap(next_);
    }
    keep_lower_triangle(q_.factor, dim);
    q_.make_diagonal_positive();
    return is_finite(q_.log_det());
  }

 private:
  /// m += step C a and C ← C T, where T Tᵀ = I + step (I - H) to first order. The step is cut so that q moves by no
  /// more than about its own width.
  bool advance_naturally(const Target& target, double step) {
    const Index dim = plan_.dim;
    target.natural_gradient(q_, shift_, next_);
    keep_lower_triangle(next_, dim);
    step = std::min(step, 1 / std::sqrt(sum_of_squares(next_) + sum_of_squares(shift_) / 4));
    for (Index i = 0; i < dim; ++i) {
      q_.mean[i] += step * std::inner_product(shift_.begin(), shift_.end(), &q_.factor[i * dim], 0.0);
      for (Index j = 0; j < i; ++j) next_[i * dim + j] *= step;
      next_[i * dim + i] = std::exp(step * next_[i * dim + i] / 2);
    }
    blas::multiply_by_triangle<double>(blas::dense(q_.factor.data(), dim, dim),
                                       blas::read(blas::dense(next_.data(), dim, dim)));
    return is_bounded(q_.mean) && is_bounded(q_.factor) && is_finite(q_.log_det());
  }

  void add_inverse_transpose(double step) {
    const Index dim = plan_.dim;
    inverse_ = q_.factor;
    blas::invert_triangle(blas::dense(inverse_.data(), dim, dim));
    for (Index i = 0; i < dim; ++i) {
      for (Index j = i; j < dim; ++j) next_[i * dim + j] += step * inverse_[j * dim + i];
    }
  }

  /// Leaves L in the lower triangle of C, where L Q is the projection of next_.
  void project() {
    clamp_singular_values(*host_, {next_, plan_.dim}, 1 / std::sqrt(*plan_.smoothness), q_.factor);
    blas::lq<double>(blas::dense(q_.factor.data(), plan_.dim, plan_.dim), reflectors_, work_);
  }

  const Plan& plan_;
  Iterate q_;
  std::vector<double> next_, shift_, inverse_, reflectors_, work_;
  std::optional<Device> host_;  ///< For the projection.
};

// The schedule of steps, the average of the iterates, and the verdict.

/// What the step is divided by: 1 in the first half, and then rising evenly to about 2 sqrt(iterations). A step's noise
/// biases the average in proportion to the step, so that bias shrinks as fast as the average's sampling error.
double slowdown(Index iteration, Index iterations) {
  const auto late = static_cast<double>(std::max<Index>(iteration - iterations / 2, 0));
  return 1 + 4 * late / std::sqrt(static_cast<double>(iterations));
}

void move_towards(std::vector<double>& average, const std::vector<double>& values, double share) {
  for (std::size_t k = 0; k < values.size(); ++k) average[k] = (1 - share) * average[k] + share * values[k];
}

/// Returns the average of the second half's iterates, each weighted by its slowdown.
Iterate descend(Target& target, const Plan& plan, Stepper& stepper, std::vector<double>& objective,
                const Monitor& monitor) {
  Iterate average = stepper.iterate();
  double weights = 0;
  objective.reserve(plan.iterations);
  for (Index iteration = 0; iteration < plan.iterations; ++iteration) {
    report(monitor, {"iterations", iteration, plan.iterations});
    objective.push_back(target.sample(stepper.iterate(), Stage::kDescent, iteration).mean());
    const double weight = slowdown(iteration, plan.iterations);
    if (!stepper.advance(target, plan.step / weight)) {
      throw target.failure(
          "the descent diverged",
          "m or C has passed 1e100, or C is singular. Check that the gradient is that of log p and not of "
          "-log p, and that p has a finite integral; or lower step, or for naive descent raise rho");
    }
    if (iteration < plan.iterations / 2) continue;
    weights += weight;
    move_towards(average.mean, stepper.iterate().mean, weight / weights);
    move_towards(average.factor, stepper.iterate().factor, weight / weights);
  }
  report(monitor, {"iterations", plan.iterations, plan.iterations});
  return average;
}

/// Laplace's approximation, unless a short descent from the given start does better. It does for a hierarchical model,
/// whose mode lies deep in the neck of a funnel.
Iterate find_start(const LogDensity& log_density, const Plan& plan, const Monitor& monitor) {
  constexpr Index kPilotIterations = 400;
  Iterate best = find_mode(log_density, plan, monitor);
  double least = INFINITY;
  for (const bool is_pilot : {false, true}) {
    Plan trial = plan;
    trial.iterations = is_pilot ? std::min(plan.iterations, kPilotIterations) : 0;
    if (!is_pilot) trial.start = best;
    Target target(log_density, trial);
    Stepper stepper(trial);
    try {
      std::vector<double> objectives;
      Iterate q = descend(target, trial, stepper, objectives, monitor);
      const double objective = assess(target, trial, q, Stage::kStart, monitor).objective;
      if (objective < least) best = std::move(q);
      least = std::min(least, objective);
    } catch (const RuntimeFailure& failure) {
      // A start that overflows has lost. An exception of the user's function is theirs to see.
      if (dynamic_cast<const std::nested_exception*>(&failure) != nullptr) throw;
    }
  }
  return best;
}

void judge(BlackBoxResult& result, const Plan& plan, const Assessment& start, const Assessment& end,
           const Monitor& monitor) {
  result.elbo = -end.objective;
  result.elbo_se = end.standard_error;
  result.looseness = end.looseness;
  const double margin = plan.tolerance + 3 * std::hypot(start.standard_error, end.standard_error);
  result.worse_than_start = end.objective > start.objective + margin;
  result.converged = end.looseness <= plan.tolerance && !result.worse_than_start;
  // At an optimum on the floor, the projection turns the gradients' noise into a bias.
  const char* floor = plan.method == ViMethod::kProjected
                          ? ". If smoothness is exact, raise it by a fifth, or take the method proximal"
                          : "";
  if (result.worse_than_start) {
    warn(monitor, "the descent ended worse than it began: the ELBO fell from {:.6g} to {:.6g}; {}{}", -start.objective,
         -end.objective,
         plan.method == ViMethod::kNaive ? "raise rho, or take the method proximal"
                                         : "check the gradient, lower step or raise samples",
         floor);
  } else if (!result.converged) {
    warn(monitor,
         "the descent has not converged in {} iterations: its looseness is estimated at {:.3g}, above the tolerance of "
         "{:.3g}; raise iterations{}{}",
         plan.iterations, end.looseness, plan.tolerance,
         plan.smoothness ? ", or leave out ⟨smoothness⟩"
                         : " or samples, and check that the gradient is that of log p and that p has a finite integral",
         floor);
  }
}

}  // namespace

double Iterate::log_det() const {
  double sum = 0;
  for (Index i = 0; i < dim(); ++i) sum += std::log(factor[i * dim() + i]);
  return sum;
}

void Iterate::make_diagonal_positive() {
  for (Index j = 0; j < dim(); ++j) {
    if (factor[j * dim() + j] >= 0) continue;
    for (Index i = j; i < dim(); ++i) factor[i * dim() + j] *= -1;
  }
}

}  // namespace haarflow::black_box

namespace haarflow {

BlackBoxResult black_box_vi(const LogDensity& log_density, std::int64_t dim, std::optional<double> smoothness,
                            const BlackBoxOptions& options, const Monitor& monitor) {
  using namespace black_box;
  if (!log_density) reject("log_density is empty; give a function for log p and its gradient");
  Plan plan = make_plan(dim, smoothness, options);
  if (!smoothness) plan.start = find_start(log_density, plan, monitor);
  Target target(log_density, plan);
  Stepper stepper(plan);
  BlackBoxResult result;
  const Assessment start = assess(target, plan, stepper.iterate(), Stage::kStart, monitor);
  Iterate q = descend(target, plan, stepper, result.objective, monitor);
  const Assessment end = assess(target, plan, q, Stage::kEnd, monitor);

  result.observed_smoothness = target.observed_smoothness();
  if (const std::string contradiction = target.contradiction(); !contradiction.empty()) warn(monitor, contradiction);
  judge(result, plan, start, end, monitor);
  for (Index i = 0; i < dim; ++i)
    result.sd.push_back(std::sqrt(sum_of_squares(std::span(q.factor).subspan(i * dim, dim))));
  result.mean = std::move(q.mean);
  result.factor = {.shape = {dim, dim}, .values = std::move(q.factor)};
  return result;
}

}  // namespace haarflow
