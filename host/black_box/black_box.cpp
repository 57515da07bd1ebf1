// The schedule of steps, the average of the iterates, and the verdict.
#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "host/black_box/assessment.hpp"
#include "host/black_box/descent.hpp"
#include "host/core/monitor.hpp"

namespace haarflow::black_box {
namespace {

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

void judge(BlackBoxResult& result, const Plan& plan, const Assessment& start, const Assessment& end,
           const Monitor& monitor) {
  result.elbo = -end.objective;
  result.elbo_se = end.standard_error;
  result.looseness = end.looseness;
  const double margin = plan.tolerance + 3 * std::hypot(start.standard_error, end.standard_error);
  result.worse_than_start = end.objective > start.objective + margin;
  result.converged = end.looseness <= plan.tolerance && !result.worse_than_start;
  // At an optimum on the floor, the projection turns the gradients' noise into a bias.
  const char* floor = plan.method == Method::kProjected
                          ? ". If smoothness is exact, raise it by a fifth, or take the method proximal"
                          : "";
  if (result.worse_than_start) {
    warn(monitor, fmt::format("the descent ended worse than it began: the ELBO fell from {:.6g} to {:.6g}; {}{}",
                              -start.objective, -end.objective,
                              plan.method == Method::kNaive ? "raise rho, or take the method proximal"
                                                            : "check the gradient, lower step or raise samples",
                              floor));
  } else if (!result.converged) {
    warn(monitor,
         fmt::format("the descent has not converged in {} iterations: its looseness is estimated at {:.3g}, "
                     "above the tolerance of {:.3g}; raise iterations, or rescale the parameters to like widths{}",
                     plan.iterations, end.looseness, plan.tolerance, floor));
  }
}

}  // namespace
}  // namespace haarflow::black_box

namespace haarflow {

BlackBoxResult black_box_vi(const LogDensity& log_density, std::int64_t dim, double smoothness,
                            const BlackBoxOptions& options, const Monitor& monitor) {
  using namespace black_box;
  if (!log_density) throw InvalidArgument("log_density is empty; give a function for log p and its gradient");
  const Plan plan = make_plan(dim, smoothness, options);
  Target target(log_density, plan);
  Stepper stepper(plan);
  BlackBoxResult result;
  const Assessment start = assess(target, plan, stepper.iterate(), Stage::kStart, monitor);
  Iterate q = descend(target, plan, stepper, result.objective, monitor);
  const Assessment end = assess(target, plan, q, Stage::kEnd, monitor);

  result.observed_smoothness = target.observed_smoothness();
  if (const std::string contradiction = target.contradiction(); !contradiction.empty()) warn(monitor, contradiction);
  judge(result, plan, start, end, monitor);
  for (auto row = q.factor.begin(); row != q.factor.end(); row += dim) {
    result.sd.push_back(std::sqrt(std::inner_product(row, row + dim, row, 0.0)));
  }
  result.mean = std::move(q.mean);
  result.factor = {.shape = {dim, dim}, .values = std::move(q.factor)};
  return result;
}

}  // namespace haarflow
