// Whole calls of vi(), on synthetic tables.
#include <random>

#include "bench/bench.hpp"
#include "host/vi/regression.hpp"
#include "tests/reference/vi.hpp"

namespace haarflow::benchmarks {
namespace {

/// Neighbouring features are correlated, and the response follows the last.
Regression synthetic(const std::string& model, Index rows, Index dim) {
  std::mt19937_64 random(1);
  std::normal_distribution<double> normal;
  std::vector<double> features, response;
  for (Index i = 0; i < rows; ++i) {
    double x = 0;
    for (Index k = 1; k < dim; ++k) features.push_back(x = 0.8 * x + normal(random));
    const double y = x + normal(random);
    response.push_back(model == "linear" ? y : std::copysign(1.0, y));
  }
  return Regression::from_arrays(features, response, {.model = model});
}

/// F after one step of each method, against the reference.
void check_a_step(const std::string& model) {
  namespace exact = reference::vi;
  const Regression regression = synthetic(model, 40, 3);
  const exact::Model rows = {model == "logistic", regression.parts().design, regression.parts().response};
  const ViResult result = vi(device(), regression, {.rho = {1}, .iterations = 1});
  for (const ViDescent& descent : result.descents) {
    const exact::Point start = {{0, 0, 0}, {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
    const exact::Point next = exact::step(rows, start, descent.method, result.smoothness);
    require(std::abs(descent.objective.back() / exact::evaluate(rows, next).objective - 1) < 1e-12, descent.method);
  }
}

double seconds_of_run(const Regression& regression, Index iterations) {
  const ViResult result = vi(device(), regression, {.iterations = iterations});
  for (const ViDescent& descent : result.descents) {
    require(descent.objective.back() >= result.optimum * (1 - 1e-12), "a descent failed, or passed the optimum");
    require(descent.method == "naive" || descent.verdict != "worse than start", "a safe method rose");
  }
  return result.seconds;
}

void time_run(benchmark::State& state, const std::string& model, Index rows, Index dim, Index iterations) {
  check_a_step(model);
  const Regression regression = synthetic(model, rows, dim);
  for ([[maybe_unused]] auto iteration : state) state.counters["seconds"] = seconds_of_run(regression, iterations);
}

/// The two sizes take turns, so that a machine whose speed drifts moves both sides of the ratio.
void time_growth(benchmark::State& state, Index rows, Index iterations) {
  check_a_step("logistic");
  const Regression small = synthetic("logistic", rows, 35), large = synthetic("logistic", 10 * rows, 35);
  for ([[maybe_unused]] auto iteration : state) {
    state.counters["seconds"] = seconds_of_run(small, iterations);
    state.counters["seconds_at_10x"] = seconds_of_run(large, iterations);
  }
  state.counters["ratio"] = state.counters["seconds_at_10x"] / state.counters["seconds"];
}

}  // namespace

void add_vi() {
  const auto add = [](const char* name, const auto& body) { repeat(benchmark::RegisterBenchmark(name, body)); };
  add("vi/logistic_351x35", [](benchmark::State& state) { time_run(state, "logistic", 351, 35, 1000); });
  add("vi/linear_517x11", [](benchmark::State& state) { time_run(state, "linear", 517, 11, 1000); });
  add("vi/linear_2000x128", [](benchmark::State& state) { time_run(state, "linear", 2000, 128, 50); });
  add("growth_vi/351", [](benchmark::State& state) { time_growth(state, 351, 200); });
  add("growth_vi/35100", [](benchmark::State& state) { time_growth(state, 35'100, 2); });
}

}  // namespace haarflow::benchmarks
