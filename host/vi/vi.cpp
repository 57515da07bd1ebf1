#include "haarflow/vi.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "host/core/device.hpp"
#include "host/core/limits.hpp"
#include "host/core/monitor.hpp"
#include "host/core/stopwatch.hpp"
#include "host/vi/optimum.hpp"
#include "host/vi/plan.hpp"
#include "host/vi/self_check.hpp"
#include "host/vi/verdicts.hpp"
#include "kernels/api/host_resources.hpp"

namespace haarflow {
namespace {

/// A method and its first C = scale I.
using Start = std::pair<ViMethod, double>;
using Curves = std::map<Start, std::vector<double>>;

/// Every projected descent from below the floor is the same one.
Start start_of(const ViDescent& descent, double smoothness) {
  const ViMethod method = method_named(descent.method);
  return {method, method == ViMethod::kProjected ? std::max(descent.rho, 1 / std::sqrt(smoothness)) : descent.rho};
}

/// How many members go at a time: as many as fit, unless one step of them would keep a cancellation waiting.
Index group_size(Device::Parts& device, const ViProblem& problem, Index members) {
  constexpr double kWorkOfAThread = 2e9;  // Multiply-adds.
  constexpr Index kThreadsOfACard = 128;
  const Backend& backend = *device.backend;
  const auto free = static_cast<double>(backend.free_memory());
  if (const double least = problem.data_bytes() + problem.member_bytes(); least > free) {
    throw InvalidArgument(
        fmt::format("one descent would take {} of memory, and {} is free on {}; leave out some rows or columns",
                    format_bytes(least), format_bytes(free), backend.id()));
  }
  const auto dim = static_cast<double>(problem.dim);
  const double fitting = std::min((free - problem.data_bytes()) / (2 * problem.member_bytes()),
                                  static_cast<double>(free_host_memory()) / (4 * sizeof(double) * dim * dim));
  const double work = (static_cast<double>(problem.rows()) + dim) * (dim * dim + 500);
  const auto threads = static_cast<double>(backend.id() == "cpu" ? device.pool.size() : kThreadsOfACard);
  const double most = std::min({fitting, threads * std::max(kWorkOfAThread / work, 1.0), static_cast<double>(members)});
  return ceil_div(members, ceil_div(members, std::max<Index>(static_cast<Index>(most), 1)));
}

/// Takes the steps in slices of about a tenth of a second, and reports after each.
class Pacer {
 public:
  Pacer(Backend& backend, const Monitor& monitor, Index total) : backend_(backend), monitor_(monitor), total_(total) {}

  void advance(ViBatch& batch, Index members, Index steps) {
    for (Index taken = 0; taken < steps;) {
      const Index slice = std::min(slice_, steps - taken);
      const Stopwatch watch;
      batch.advance(slice);
      backend_.wait();
      if (watch.seconds() < 0.05) slice_ = std::max(slice_, 2 * slice);
      if (watch.seconds() > 0.2) slice_ = ceil_div(slice, 2);
      taken += slice;
      done_ += slice * members;
      report(monitor_, {.unit = "steps", .done = done_, .total = total_});
    }
  }

  /// The next members may be slower.
  void restart() { slice_ = 1; }

 private:
  Backend& backend_;
  const Monitor& monitor_;
  Index total_;
  Index done_ = 0;
  Index slice_ = 1;
};

void descend(ViBatch& batch, const ViProblem& problem, std::span<const double> origin,
             const std::vector<Index>& iterations, Pacer& pacer, Curves& curves) {
  const Index dim = problem.dim;
  std::vector<double> zero(dim);  // m = 0, as the kernels see it.
  for (Index i = 0; i < dim; ++i) zero[i] -= origin[i];
  for (auto next = curves.begin(); next != curves.end();) {
    std::vector<ViPoint> points;
    std::vector<std::vector<double>*> group;
    for (; next != curves.end() && std::ssize(points) < problem.capacity; ++next) {
      const auto [method, scale] = next->first;
      points.push_back({method, zero, std::vector<double>(dim * dim)});
      for (Index i = 0; i < dim; ++i) points.back().factor[i * dim + i] = scale;
      group.push_back(&next->second);
    }
    batch.start(points);
    pacer.restart();
    Index taken = 0;
    for (const Index iteration : iterations) {
      pacer.advance(batch, std::ssize(group), iteration - std::exchange(taken, iteration));
      const std::vector<double> objectives = batch.evaluate();
      for (std::size_t member = 0; member < group.size(); ++member) group[member]->push_back(objectives[member]);
    }
  }
}

}  // namespace

ViResult vi(Device& device, const Regression& regression, const ViOptions& options, const Monitor& monitor) {
  const Stopwatch watch;
  const ViOptions plan = checked(options);
  Device::Parts& parts = device.for_double_precision().parts();
  const RegressionModel model(regression, parts.pool, monitor);

  ViResult result;
  result.iterations = recorded_iterations(plan.iterations);
  Curves curves;
  for (const std::string& method : plan.method) {
    for (const double rho : plan.rho) {
      result.descents.push_back({.method = method, .rho = rho, .objective = {}, .verdict = {}});
      curves.try_emplace(start_of(result.descents.back(), model.smoothness()));
    }
  }

  const ViProblem problem = model.problem(group_size(parts, model.problem(1), std::ssize(curves)));
  check_vi_kernels(parts, regression.parts().logistic);
  const std::unique_ptr<ViBatch> batch = parts.backend->make_vi(problem);
  describe_optimum(find_optimum(*batch, model, monitor), model, result);
  Pacer pacer(*parts.backend, monitor, std::ssize(curves) * plan.iterations);
  descend(*batch, problem, model.origin(), result.iterations, pacer, curves);

  for (ViDescent& descent : result.descents) descent.objective = curves.at(start_of(descent, model.smoothness()));
  judge_descents(result, plan.tolerance, monitor);
  result.seconds = watch.seconds();
  return result;
}

}  // namespace haarflow
