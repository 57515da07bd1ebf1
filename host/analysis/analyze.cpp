#include "host/analysis/analyze.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "haarflow/bounds.hpp"
#include "host/analysis/depths.hpp"
#include "host/bounds/spectra.hpp"
#include "host/bounds/theorem3.hpp"
#include "host/core/limits.hpp"
#include "host/core/monitor.hpp"
#include "host/core/stopwatch.hpp"
#include "host/inputs/factorizer.hpp"

namespace haarflow {
namespace {

/// Proposition 1. Each part is a sum of terms that are not negative, so none loses digits to another.
Analysis describe(Device& device, const AnalysisPlan& plan) {
  const Inputs::Parts& input = plan.inputs.parts();
  const AsGiven& given = plan.given();
  Analysis analysis;
  analysis.dim = input.dim;
  analysis.samples = given.samples;
  analysis.target = plan.target;
  analysis.s_floor = plan.s_floor;
  analysis.actnorm = plan.actnorm;
  analysis.rotations = plan.sweep.options.rotations;
  const auto [smallest, largest] = std::ranges::minmax(input_spectra(device.parts(), input, 0));
  analysis.condition = largest / smallest;
  if (input.spectra.empty()) {
    analysis.s_correlation = std::visit(
        [&](const auto& l) { return correlation_part(blas::dense(l.data(), input.dim, input.dim)); }, input.factors);
  }
  for (Index j = 0; j < input.dim; ++j) analysis.s_mean += abs2(given.mean[j] / given.units[j]) / 2;
  analysis.s_diagonal = given.s_diagonal;
  analysis.s = analysis.s_mean + analysis.s_diagonal + analysis.s_correlation;
  analysis.s_normalized = input.s.front();
  return analysis;
}

/// Every trajectory goes on until the last has arrived: a curve over only those still on their way would be too high.
Depths simulate(Device& device, const AnalysisPlan& plan, Index& failed, const Monitor& monitor) {
  const auto run = [&](Index layers, double stop) {
    SweepOptions options = plan.sweep.options;
    options.layers = layers;
    options.stop = stop;
    SweepResult result = sweep(device, plan.sweep.inputs, options, {.progress = monitor.progress, .warning = {}});
    failed = result.failed;
    return Depths(std::move(result.trajectories), std::max(stop, kLowestStop), plan.target);
  };
  // Where steps are costly, at a large dimension, trajectories stay close together and this margin covers them all.
  constexpr double kMargin = 4;
  const bool arrived = plan.sweep.inputs.parts().s.front() <= plan.target;
  Index last_layer = 0;
  {
    Depths depths = run(plan.sweep.options.layers, arrived ? plan.target : plan.target / kMargin);
    if (!depths.has_gaps()) return depths;
    last_layer = depths.last_layer();
  }
  return run(last_layer, 0);
}

}  // namespace

AnalysisOutcome run_analysis(Device& device, const AnalysisPlan& plan, const Monitor& monitor) {
  const Stopwatch stopwatch;
  const SweepOptions& options = plan.sweep.options;
  check_fits_in_memory(plan.sweep.trajectories_layout()->bytes(), "the S of every trajectory",
                       "use fewer --rotations or --layers");
  Analysis analysis = describe(device, plan);
  const Depths depths = simulate(device, plan, analysis.failed, monitor);
  if (analysis.failed > 0) {
    warn(monitor, fmt::format("{} of {} trajectories broke down; those that had not arrived count as never arriving",
                              analysis.failed, options.rotations));
  }

  // Theorem 3 is proved for O(D). SO(D) turns a covariance in the same way, and on U(D) its constant is only larger.
  const bool is_haar = options.group != Group::kPermutation;
  const Bounds proven = is_haar ? bounds(device, plan.sweep.inputs, {options.active}, monitor).front() : Bounds();
  analysis.blocks = {.fewest = depths.blocks_for(0),
                     .median = depths.blocks_for(50),
                     .q95 = depths.blocks_for(95),
                     .guaranteed_log10 = is_haar ? guaranteed_log10(proven.s, plan.target, proven.log_gap) : kNaN};
  for (Index layer = 0; layer <= depths.last_layer(); ++layer) {
    analysis.layers.push_back(depths.statistics(layer));
    analysis.layers.back().theorem3 = is_haar ? theorem3_bound(proven, layer) : kNaN;
  }
  analysis.seconds = stopwatch.seconds();
  return {std::move(analysis), depths.first_to_arrive()};
}

Analysis analyze(Device& device, const Inputs& inputs, const AnalyzeOptions& options, const Monitor& monitor) {
  return run_analysis(device.for_double_precision(), AnalysisPlan(inputs, options, monitor), monitor).analysis;
}

}  // namespace haarflow
