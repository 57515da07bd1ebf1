#include "host/run/folder.hpp"
#include "host/vi/model.hpp"
#include "kernels/api/host_resources.hpp"

namespace haarflow {
namespace {

constexpr std::array<std::string_view, 3> kMethodNames = {"naive", "projected", "proximal"};  // As in ViMethod.
constexpr std::string_view kNoMethod = "none";
constexpr Index kMaxIterations = 1'000'000'000;

template <class T>
void drop_repeats(std::vector<T>& values) {
  std::set<T> seen;
  std::erase_if(values, [&](const T& value) { return !seen.insert(value).second; });
}

/// 0, 1, 2, 5, 10, 20, 50, ... and the last.
std::vector<Index> recorded_iterations(Index last) {
  std::vector<Index> iterations = {0};
  for (Index decade = 1; decade < last; decade *= 10) {
    for (const Index digit : {1, 2, 5}) {
      if (digit * decade < last) iterations.push_back(digit * decade);
    }
  }
  if (last > 0) iterations.push_back(last);
  return iterations;
}

/// The options with their defaults filled in and repeats left out. Throws InvalidArgument for a bad one.
ViOptions checked(ViOptions options) {
  check_range(options.iterations, 0, kMaxIterations, "⟨iterations⟩");
  check_value(options.tolerance > 0 && is_finite(options.tolerance), "⟨tolerance⟩", options.tolerance,
              "positive and finite");
  if (std::ranges::count(options.method, kNoMethod) > 0) {
    if (options.method.size() > 1) reject("⟨method⟩ has none beside others; give it alone, or leave it out");
    options.rho.clear();
    return options;
  }
  if (options.method.empty()) options.method.assign(kMethodNames.begin(), kMethodNames.end());
  if (options.rho.empty()) {
    for (int quarter = -24; quarter <= 8; ++quarter) options.rho.push_back(std::pow(10.0, quarter / 4.0));
  }
  bool has_naive = false;
  for (const std::string& name : options.method) has_naive |= method_named(name) == ViMethod::kNaive;
  for (double& rho : options.rho) {
    if (!(rho >= 0) || !std::isfinite(rho)) {
      reject("⟨rho⟩ has {}, but each value must be finite and not negative", rho);
    }
    if (rho == 0 && has_naive) {
      reject("⟨rho⟩ has 0, by which the naive method would divide; leave it out, or give ⟨method⟩ projected,proximal");
    }
    rho = std::abs(rho);  // Not -0.
  }
  drop_repeats(options.method);
  drop_repeats(options.rho);
  return options;
}

/// Sets the verdict from the objective, which becomes NaN from where it overflowed.
void judge(ViDescent& descent, double optimum, double tolerance) {
  std::vector<double>& objective = descent.objective;
  // The proximal method may start from a point mass, whose F is infinite.
  const bool starts_singular = descent.rho == 0 && objective.front() > 0;
  const auto bad = std::find_if(objective.begin() + (starts_singular ? 1 : 0), objective.end(),
                                [](double f) { return !is_finite(f); });
  std::fill(bad, objective.end(), kNaN);
  if (bad != objective.end()) {
    descent.verdict = kFailed;
  } else if (objective.back() > objective.front() + 1e-12 * (1 + std::abs(objective.front()))) {
    descent.verdict = kWorseThanStart;
  } else {
    descent.verdict = objective.back() - optimum <= tolerance ? kConverged : kNotConverged;
  }
}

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
    reject("one descent would take {} of memory, and {} is free on {}; leave out some rows or columns",
           format_bytes(least), format_bytes(free), backend.id());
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
void descend(Backend& backend, ViBatch& batch, const ViProblem& problem, std::span<const double> origin,
             const std::vector<Index>& iterations, Curves& curves, const Monitor& monitor) {
  Progress progress = {.unit = "steps", .total = std::ssize(curves) * iterations.back()};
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
    Index longest = 1;  // These members may be slower than the last.
    Index taken = 0;
    for (const Index iteration : iterations) {
      while (taken < iteration) {
        const Index slice = std::min(longest, iteration - taken);
        const Stopwatch watch;
        batch.advance(slice);
        backend.wait();
        if (watch.seconds() < 0.05) longest = std::max(longest, 2 * slice);
        if (watch.seconds() > 0.2) longest = ceil_div(slice, 2);
        taken += slice;
        progress.done += slice * std::ssize(group);
        report(monitor, progress);
      }
      const std::vector<double> objectives = batch.evaluate();
      for (std::size_t member = 0; member < group.size(); ++member) group[member]->push_back(objectives[member]);
    }
  }
}

// The run folder of `haarflow vi`. docs/vi.md describes each file.

void write_looseness(AtomicFile& file, const ViResult& result) {
  CsvWriter csv(file, "method,rho,iteration,objective,looseness");
  for (const ViDescent& descent : result.descents) {
    for (std::size_t i = 0; i < result.iterations.size(); ++i) {
      csv.row(descent.method, descent.rho, result.iterations[i], descent.objective[i],
              descent.objective[i] - result.optimum);
    }
  }
  csv.flush();
}

void write_descents(AtomicFile& file, const ViResult& result) {
  CsvWriter csv(file, "method,rho,first_looseness,last_looseness,verdict");
  for (const ViDescent& descent : result.descents) {
    csv.row(descent.method, descent.rho, descent.objective.front() - result.optimum,
            descent.objective.back() - result.optimum, descent.verdict);
  }
  csv.flush();
}

void write_posterior(AtomicFile& file, const std::vector<std::string>& names, const ViResult& result) {
  CsvWriter csv(file, "name,mean,sd,effect,effect_sd,lower,upper,reference");
  const Effects& e = result.effects;
  for (std::size_t i = 0; i < names.size(); ++i)
    csv.row(names[i], result.mean[i], result.sd[i], e.effect[i], e.effect_sd[i], e.lower[i], e.upper[i],
            e.reference[i]);
  csv.flush();
}

RecordFields results_of(const Regression::Parts& data, ViResult& result) {
  RecordFields fields = joined({{{"n", data.rows}, {"d", data.dim}},
                                values_of(result, {"mean", "sd", "iterations"}),
                                values_of(result.theorem7.fields(), "checks.theorem7."),
                                values_of(result.theorem10.fields(), "checks.theorem10.")});
  for (const std::string_view verdict : kVerdicts) {
    std::string key = "descents." + std::string(verdict);
    std::ranges::replace(key, ' ', '_');
    fields.emplace_back(key, std::int64_t{std::ranges::count(result.descents, verdict, &ViDescent::verdict)});
  }
  return fields;
}

}  // namespace

ViMethod method_named(std::string_view name) {
  const auto* found = std::ranges::find(kMethodNames, name);
  if (found == kMethodNames.end()) {
    reject("⟨method⟩ has {}, but takes only naive, projected and proximal", quote(name));
  }
  return static_cast<ViMethod>(found - kMethodNames.begin());
}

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

  const ViProblem problem = model.problem(group_size(parts, model.problem(1), std::max<Index>(std::ssize(curves), 1)));
  check_vi_kernels(parts, regression.parts().logistic);
  const std::unique_ptr<ViBatch> batch = parts.backend->make_vi(problem);
  describe_optimum(find_optimum(*batch, model, monitor), model, result);
  describe_effects(regression.parts(), result, monitor);
  descend(*parts.backend, *batch, problem, model.origin(), result.iterations, curves, monitor);

  for (ViDescent& descent : result.descents) {
    descent.objective = curves.at(start_of(descent, model.smoothness()));
    judge(descent, result.optimum, plan.tolerance);
  }
  result.seconds = watch.seconds();
  return result;
}

ViRun vi_into_folder(Device& given_device, const Regression& regression, const ViOptions& options,
                     const OutputOptions& output, const Monitor& monitor) {
  Device& device = given_device.for_double_precision();
  const Regression::Parts& data = regression.parts();
  const RegressionOptions model = {data.logistic ? "logistic" : "linear",
                                   data.positive,
                                   data.noise_variance,
                                   data.categories,
                                   data.reference,
                                   data.prior_sd};
  RunRecord record =
      begin_record(device, sources_of({data.source}), {data.record, values_of(model), values_of(checked(options))});
  RunFolder folder("vi", output, record.inputs);
  AtomicFile& looseness_file = folder.add("looseness.csv");
  AtomicFile& descents_file = folder.add("descents.csv");
  AtomicFile& posterior_file = folder.add("posterior.csv");
  ViResult result = vi(device, regression, options, monitor);
  write_looseness(looseness_file, result);
  write_descents(descents_file, result);
  write_posterior(posterior_file, data.names, result);
  record.seconds = result.seconds;
  record.results = results_of(data, result);
  std::string run_json = folder.commit(record);
  return {std::move(result), folder.path(), std::move(run_json)};
}

}  // namespace haarflow
