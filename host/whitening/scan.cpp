// A scan is two sweeps of one layer, on O(D) and on U(D), and the bounds. Its spectra are those of Draxler, Schnörr and
// Köthe (2022), appendix A.3. docs/scan.md describes each file of its run folder.
#include "haarflow/bounds.hpp"
#include "host/run/folder.hpp"
#include "host/whitening/analysis.hpp"
#include "host/whitening/tally.hpp"

namespace haarflow {
namespace {

/// One shape, from which a spectrum is λ(scale) = 1 + scale (ν - 1).
struct ScanShape {
  std::string name;
  std::vector<double> nu;      ///< (dim): rising, with mean 1.
  std::vector<double> scales;  ///< Rising, and below the 1 / (1 - min ν) at which λ is singular.
};

constexpr Index kMaxScales = 100'000;
constexpr Index kMaxScanRotations = 1'000'000'000;

struct Profile {
  std::string_view name;
  double (*mu)(double x);
};

constexpr std::array<Profile, 6> kProfiles = {{{"x", [](double x) { return x; }},
                                               {"x2", [](double x) { return x * x; }},
                                               {"x5", [](double x) { return std::pow(x, 5); }},
                                               {"x8", [](double x) { return std::pow(x, 8); }},
                                               {"pole", [](double x) { return 1 / (1.1 - x); }},
                                               {"exp", [](double x) { return std::exp(x); }}}};

/// Point `index` of linspace(0, 1, count).
double fraction(Index index, Index count) {
  return count == 1 ? 0 : static_cast<double>(index) / static_cast<double>(count - 1);
}

ScanShape make_shape(const Profile& profile, Index dim, Index scales) {
  constexpr double kFlattest = 0.001;
  constexpr double kKnee = 0.9;
  constexpr double kSteepest = 0.999;
  ScanShape shape = {std::string(profile.name), std::vector<double>(dim), {}};
  for (Index i = 0; i < dim; ++i) shape.nu[i] = profile.mu(fraction(i, dim));
  const double mean = std::accumulate(shape.nu.begin(), shape.nu.end(), 0.0) / static_cast<double>(dim);
  for (double& value : shape.nu) value /= mean;

  const double singular = 1 / (1 - shape.nu.front());
  const Index geometric = scales / 3;
  for (Index k = 0; k < geometric; ++k) {
    const double t = fraction(k, geometric);
    shape.scales.push_back(singular * (std::pow(kFlattest, 1 - t) * std::pow(kKnee, t)));  // Exact at both ends.
  }
  for (Index k = 0; k < scales - geometric; ++k) {
    shape.scales.push_back(singular * std::lerp(kKnee, kSteepest, fraction(k, scales - geometric)));
  }
  return shape;
}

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

/// Checked options, with their defaults filled in, and the shapes that they ask for.
struct ScanPlan {
  /// Throws InvalidArgument for a bad option or a job that cannot fit in memory.
  explicit ScanPlan(ScanOptions given) : options(std::move(given)) {
    const std::vector<Index> profiles = chosen_places("⟨shape⟩", options.shape, kProfiles, &Profile::name);
    check_dim(options.dim, "⟨dim⟩");
    check_range(options.scales, 1, kMaxScales, "⟨scales⟩");
    check_range(options.rotations, 1, kMaxScanRotations, "⟨rotations⟩");
    options.active = checked_active(options.active, options.dim);
    // The spectra are held twice; and for each rotation of one spectrum, S before and after the block, and their ratio
    // twice.
    const auto values = static_cast<double>(2 * std::ssize(profiles) * options.scales * options.dim);
    check_fits_in_memory(sizeof(double) * (values + 4.0 * static_cast<double>(options.rotations)), "this scan",
                         "lower ⟨scales⟩, ⟨dim⟩ or ⟨rotations⟩");

    options.shape.clear();
    for (const Index place : profiles) {
      options.shape.emplace_back(kProfiles[place].name);
      shapes.push_back(make_shape(kProfiles[place], options.dim, options.scales));
    }
  }

  ScanOptions options;
  std::vector<ScanShape> shapes;
};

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

void write_shapes(AtomicFile& file, const ScanPlan& plan) {
  CsvWriter csv(file, "shape,index,nu");
  for (const ScanShape& shape : plan.shapes) {
    for (Index i = 0; i < plan.options.dim; ++i) csv.row(shape.name, i, shape.nu[i]);
  }
  csv.flush();
}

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

}  // namespace

ScanResult scan(Device& device, const ScanOptions& options, const Monitor& monitor) {
  return run_scan(device, ScanPlan(options), monitor);
}

ScanRun scan_into_folder(Device& given_device, const ScanOptions& options, const OutputOptions& output,
                         const Monitor& monitor) {
  Device& device = given_device.for_double_precision();
  const ScanPlan plan(options);
  RunFolder folder("scan", output, {});
  AtomicFile& rows_file = folder.add("scan.csv");
  write_shapes(folder.add("shapes.csv"), plan);
  ScanResult result = run_scan(device, plan, monitor);
  write_table(rows_file, result.rows);
  RunRecord record = begin_record(device, {}, {values_of(plan.options)});
  record.seconds = result.seconds;
  record.results = joined({{{"dim", options.dim},
                            {"spectra", std::ssize(result.rows)},
                            {"steps_per_second", static_cast<double>(result.steps) / result.seconds}},
                           values_of(result)});
  std::string run_json = folder.commit(record);
  return {std::move(result), folder.path(), std::move(run_json)};
}

}  // namespace haarflow
