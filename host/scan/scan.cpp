// A scan is two sweeps of one layer, on O(D) and on U(D), and the bounds.
#include "haarflow/scan.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "haarflow/bounds.hpp"
#include "haarflow/sweep.hpp"
#include "host/core/stopwatch.hpp"
#include "host/scan/scan_plan.hpp"
#include "host/whitening/distribution.hpp"
#include "kernels/common/scalar.hpp"

namespace haarflow {
namespace {

/// Exact quartiles need every ratio of a spectrum, so spectra go in batches of about this many trajectories.
constexpr Index kBatchTrajectories = Index{1} << 22;

struct RatioStatistics {
  double mean = kNaN;
  double se = kNaN;
  double q25 = kNaN;
  double q75 = kNaN;
};

/// `pairs` holds S before and after the block, for each rotation.
RatioStatistics ratio_statistics(std::span<const double> pairs) {
  std::vector<double> ratios;
  ratios.reserve(pairs.size() / 2);
  for (std::size_t i = 0; i < pairs.size(); i += 2) {
    if (!std::isnan(pairs[i + 1])) ratios.push_back(pairs[i + 1] / pairs[i]);
  }
  if (ratios.empty()) return {};
  const auto count = static_cast<double>(ratios.size());
  const double mean = std::accumulate(ratios.begin(), ratios.end(), 0.0) / count;
  double squares = 0;
  for (const double ratio : ratios) squares += (ratio - mean) * (ratio - mean);
  Distribution distribution(Distribution::Kind::kExact);
  distribution.add(ratios);
  const auto quartiles = distribution.quartiles();
  return {mean, count > 1 ? std::sqrt(squares / (count - 1) / count) : kNaN, quartiles.front(), quartiles.back()};
}

/// The rows with their shapes and scales, and the spectra.
ScanResult lay_out(const ScanPlan& plan) {
  ScanResult result;
  result.spectra.shape = {std::ssize(plan.shapes) * plan.options.scales, plan.options.dim};
  result.spectra.values.reserve(result.spectra.shape[0] * plan.options.dim);
  for (const ScanShape& shape : plan.shapes) {
    for (const double scale : shape.scales) {
      result.rows.push_back({.shape = shape.name, .scale = scale});
      for (const double nu : shape.nu) result.spectra.values.push_back((nu - 1) * scale + 1);
    }
  }
  return result;
}

/// Applies a block to each input with each rotation of `group`, and counts the steps in `result`.
std::vector<RatioStatistics> measure(Device& device, const Inputs& inputs, Group group, const ScanOptions& options,
                                     const Monitor& monitor, ScanResult& result) {
  Monitor whole = monitor;  // Tells of the whole scan, not of this one sweep.
  if (monitor.progress) {
    whole.progress = [&](const Progress& part) {
      const Index total = 2 * std::ssize(result.rows) * options.rotations;
      return monitor.progress({"steps", result.steps + (part.unit == "steps" ? part.done : 0), total});
    };
  }
  SweepOptions one_block;
  one_block.layers = 1;
  one_block.rotations = options.rotations;
  one_block.active = options.active;
  one_block.group = group;
  one_block.stop = 0;
  one_block.seed = options.seed;
  one_block.keep_trajectories = true;
  one_block.no_bounds = true;  // They would be worked out for each group.
  const SweepResult swept = sweep(device, inputs, one_block, whole);
  result.steps += swept.steps;
  result.failed += swept.failed;

  std::vector<RatioStatistics> statistics(inputs.count());
  const Index each = 2 * options.rotations;
  for (Index input = 0; input < inputs.count(); ++input) {
    statistics[input] = ratio_statistics(std::span(swept.trajectories.values).subspan(input * each, each));
  }
  return statistics;
}

}  // namespace

ScanResult run_scan(Device& device, const ScanPlan& plan, const Monitor& monitor) {
  const Stopwatch stopwatch;
  const ScanOptions& options = plan.options;
  ScanResult result = lay_out(plan);
  const Index rows = std::ssize(result.rows);
  const Index batch = std::max<Index>(kBatchTrajectories / options.rotations, 1);
  for (Index first = 0; first < rows; first += batch) {
    const Index count = std::min(batch, rows - first);
    const Inputs inputs = Inputs::from_spectra(
        std::span(result.spectra.values).subspan(first * options.dim, count * options.dim), options.dim);
    const std::vector<Bounds> proven = bounds(device, inputs, {.active = options.active}, {{}, monitor.warning});
    const auto orthogonal = measure(device, inputs, Group::kOrthogonal, options, monitor, result);
    const auto unitary = measure(device, inputs, Group::kUnitary, options, monitor, result);
    for (Index i = 0; i < count; ++i) {
      ScanRow& row = result.rows[first + i];
      row.s = proven[i].s;
      row.ratio_mean = orthogonal[i].mean;
      row.ratio_se = orthogonal[i].se;
      row.ratio_q25 = orthogonal[i].q25;
      row.ratio_q75 = orthogonal[i].q75;
      row.ratio_unitary_mean = unitary[i].mean;
      row.ratio_unitary_se = unitary[i].se;
      row.unitary = proven[i].unitary / row.s;
      row.var_max = proven[i].var_max / row.s;
      row.loss_only = proven[i].loss_only / row.s;
    }
  }
  result.seconds = stopwatch.seconds();
  return result;
}

ScanResult scan(Device& device, const ScanOptions& options, const Monitor& monitor) {
  return run_scan(device, ScanPlan(options), monitor);
}

}  // namespace haarflow
