#include "host/whitening/analysis.hpp"
#include "host/data/covariance.hpp"
#include "host/formats/zip.hpp"
#include "host/run/folder.hpp"
#include "host/whitening/bounds.hpp"
#include "host/whitening/tally.hpp"

namespace haarflow {
namespace {

constexpr double kNegligible = 0.01;  ///< Nats.

Inputs only_one(const Inputs& inputs) {
  if (inputs.count() == 1) return inputs;
  if (!inputs.parts().source) {
    reject(
        "analyze takes one input, and there are {}; give ⟨data⟩ FILE, ⟨covariance⟩ FILE or ⟨spectra⟩ FILE, or one "
        "built-in spectrum with ⟨family⟩ NAME ⟨vary⟩ 1",
        inputs.count());
  }
  const bool spectra = !inputs.parts().spectra.empty();
  reject("{}: holds {} {}, and analyze takes one input; {}use `haarflow sweep` for many", inputs.parts().source->path,
         inputs.count(), spectra ? "spectra" : "covariances",
         spectra ? "if the rows are samples, give it as ⟨data⟩; otherwise " : "");
}

double noise_floor(const Inputs& inputs) {
  const std::optional<Index> samples = inputs.parts().first.samples;
  return samples ? s_floor_of(static_cast<double>(inputs.dim()), static_cast<double>(*samples)) : kNaN;
}

double checked_target(std::optional<double> target, double s_floor) {
  if (!target) return std::fmax(kNegligible, s_floor);
  check_value(*target >= kLowestStop && is_finite(*target), "⟨target⟩", *target,
              fmt::format("auto, or finite and at least {:g}", kLowestStop));
  return *target;
}

/// The correlation matrix: its factor is the covariance's with every row scaled to unit length.
Inputs after_actnorm(const Inputs& inputs) {
  const Index dim = inputs.dim();
  check_fits_in_memory(static_cast<double>(dim * dim) * (inputs.is_complex() ? sizeof(Complex) : sizeof(double)),
                       "the correlation matrix", "give fewer columns");
  auto parts = std::make_shared<Inputs::Parts>(inputs.parts());
  parts->far_units.reset();
  std::visit(
      [&](auto& values) {
        const auto l = blas::dense(values.data(), dim, dim);
        parts->s = {correlation_part(blas::read(l))};
        for (Index i = 0; i < dim; ++i) {
          double square = 0;
          for (Index j = 0; j <= i; ++j) square += abs2(l(i, j));
          for (Index j = 0; j <= i; ++j) l(i, j) = l(i, j) / std::sqrt(square);
        }
      },
      parts->factors);
  return Inputs(std::move(parts));
}

SweepOptions sweep_options(const AnalyzeOptions& options, Index dim, double target) {
  return {.layers = options.layers,
          .rotations = options.rotations.value_or(dim > 256 ? 4 : 32),
          .active = options.active,
          .group = options.group,
          .stop = target,
          .seed = options.seed,
          .keep_trajectories = true,
          .no_bounds = true,
          .reflections = options.reflections,
          .best_of = options.best_of};
}

/// The root of the mean variance.
double common_deviation(const std::vector<double>& deviations) {
  const double largest = std::ranges::max(deviations);
  double squares = 0;
  for (const double deviation : deviations) squares += abs2(deviation / largest);
  return largest * std::sqrt(squares / static_cast<double>(deviations.size()));
}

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
  analysis.rotations = plan.sweep.shape.rotations;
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
  if (input.far_units) {
    // S of variances whose mean is 1 is -1/2 the sum of their logarithms.
    analysis.condition = input.far_units->condition;
    const double log_common = std::log(common_deviation(given.deviations));
    for (const double deviation : given.deviations) analysis.s_normalized += log_common - std::log(deviation);
  }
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

struct AnalysisOutcome {
  Analysis analysis;
  std::optional<Index> first_to_arrive;  ///< The rotation of the trajectory that took `analysis.blocks.fewest`.
};

AnalysisOutcome run_analysis(Device& device, const AnalysisPlan& plan, const Monitor& monitor) {
  const Stopwatch stopwatch;
  const SweepOptions& options = plan.sweep.options;
  check_fits_in_memory(plan.sweep.trajectories_layout()->bytes(), "the S of every trajectory",
                       "use fewer ⟨rotations⟩ or ⟨layers⟩");
  Analysis analysis = describe(device, plan);
  const Depths depths = simulate(device, plan, analysis.failed, monitor);
  if (analysis.failed > 0) {
    warn(monitor, "{} of {} trajectories broke down; those that had not arrived count as never arriving",
         analysis.failed, analysis.rotations);
  }

  // Theorem 3 is proved for O(D). SO(D) turns a covariance in the same way, and on U(D) its constant is only larger.
  const bool is_haar = plan.sweep.takes_any_rotation() && options.active > 0;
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

/// Throws InvalidArgument unless blocks may be written to `path`. `force` lets them replace an earlier export.
void check_export_path(const std::filesystem::path& path, bool force) {
  if (path.extension() != ".npz") reject("⟨export⟩ is '{}', but must name a file that ends in .npz", path.string());
  check_free(path, force, {"⟨export⟩", ".npz", "an export of haarflow", is_our_npz});
}

/// `before_export` may still fail, while no file has its name.
Analysis run_and_export(Device& device, const AnalysisPlan& plan, const std::filesystem::path& path, bool force,
                        const std::function<void(const Analysis&)>& before_export, const Monitor& monitor) {
  std::optional<AtomicFile> file;
  if (!path.empty()) {
    check_export_path(path, force);
    file.emplace(path, "choose another ⟨export⟩");
  }
  auto [analysis, first_to_arrive] = run_analysis(device, plan, monitor);
  before_export(analysis);
  if (!file) return analysis;
  if (!first_to_arrive) {
    reject(
        "there is nothing to ⟨export⟩: after {} block(s) the best trajectory has S = {:.3g}, above the target of "
        "{:.3g}; raise ⟨layers⟩ or ⟨target⟩",
        analysis.layers.size() - 1, analysis.layers.back().s_min, analysis.target);
  }
  write_blocks(device, plan, *first_to_arrive, *analysis.blocks.fewest, *file, monitor);
  check_export_path(path, force);
  file->commit();
  return analysis;
}

}  // namespace

AnalysisPlan::AnalysisPlan(const Inputs& given_inputs, const AnalyzeOptions& options, const Monitor& monitor)
    : inputs(only_one(given_inputs)),
      s_floor(noise_floor(inputs)),
      target(checked_target(options.target, s_floor)),
      actnorm(!options.no_actnorm && inputs.parts().spectra.empty()),
      sweep(actnorm ? after_actnorm(inputs) : inputs, sweep_options(options, inputs.dim(), target)) {
  if (!options.no_actnorm && !actnorm) {
    warn(monitor,
         "a spectrum has no columns to scale, so it is analysed as with ⟨no_actnorm⟩; for the effect of an ActNorm, "
         "give ⟨data⟩ or ⟨covariance⟩");
  }
  if (target < s_floor) {
    warn(monitor,
         "⟨target⟩ {:g} is below {:.3g}, the S that {} samples of pure noise show; blocks past that fit this sample's "
         "noise, and do not whiten new data further",
         target, s_floor, *given().samples);
  } else if (target < kNegligible) {
    warn(monitor, "⟨target⟩ {:g} is below the {:g} nats of auto; blocks past that hardly change a loss", target,
         kNegligible);
  }
}

std::vector<double> AnalysisPlan::scale() const {
  const std::vector<double>& deviations = given().deviations;
  const double common = common_deviation(deviations);
  std::vector<double> factors(inputs.dim());
  for (Index j = 0; j < inputs.dim(); ++j) factors[j] = 1 / (actnorm ? deviations[j] : common) / given().units[j];
  return factors;
}

Depths::Depths(Array trajectories, double stop, double target)
    : values_(std::move(trajectories.values)), length_(trajectories.shape.back()), stop_(stop) {
  for (auto first = values_.begin(); first != values_.end(); first += length_) {
    ends_.push_back(std::find_if(first, first + length_, [](double value) { return std::isnan(value); }) - first - 1);
    arrivals_.push_back(std::find_if(first, first + length_, [&](double value) { return value <= target; }) - first);
    last_layer_ = std::max(last_layer_, std::min(arrivals_.back(), ends_.back()));
  }
}

bool Depths::has_gaps() const {
  for (Index r = 0; r < std::ssize(ends_); ++r) {
    if (ends_[r] < last_layer_ && s(r, ends_[r]) <= stop_) return true;
  }
  return false;
}

std::optional<Index> Depths::blocks_for(Index percent) const {
  std::vector<Index> sorted = arrivals_;
  const auto place = sorted.begin() + std::max<Index>(ceil_div(percent * std::ssize(sorted), 100), 1) - 1;
  std::ranges::nth_element(sorted, place);
  return *place < length_ ? std::optional(*place) : std::nullopt;
}

std::optional<Index> Depths::first_to_arrive() const {
  const std::optional<Index> fewest = blocks_for(0);
  std::optional<Index> best;
  for (Index r = 0; r < std::ssize(arrivals_); ++r) {
    if (arrivals_[r] == fewest && (!best || s(r, *fewest) < s(*best, *fewest))) best = r;
  }
  return best;
}

DepthStatistics Depths::statistics(Index layer) const {
  DepthStatistics row = {.s = {}, .s_min = kNaN, .s_max = kNaN};
  Distribution distribution(Distribution::Kind::kExact);
  long double sum = 0;
  for (Index r = 0; r < std::ssize(ends_); ++r) {
    if (layer > ends_[r] && s(r, ends_[r]) > stop_) continue;  // It broke down.
    const double value = layer > ends_[r] ? 0 : s(r, layer);
    ++row.count;
    sum += value;
    distribution.add(value);
    row.s_min = std::fmin(row.s_min, value);
    row.s_max = std::fmax(row.s_max, value);
  }
  const auto [q25, median, q75] = distribution.quartiles();
  row.s = {static_cast<double>(sum / row.count), q25, median, q75};
  const auto arrived = std::ranges::count_if(arrivals_, [&](Index arrival) { return arrival <= layer; });
  row.reached = static_cast<double>(arrived) / static_cast<double>(arrivals_.size());
  return row;
}

double guaranteed_log10(double s, double target, double log_gap) {
  constexpr double kTinyGap = -37;  // Below this, -log gamma = 1 - gamma to the last bit, and L is past 2^53.
  if (s <= target) return 0;
  const double fall = std::log1p((s - target) / target);
  if (log_gap < kTinyGap) return std::max((std::log(fall) - log_gap) / std::numbers::ln10, 0.0);
  return std::log10(std::max(std::ceil(fall / -std::log1p(-std::exp(log_gap))), 1.0));
}

Analysis analyze(Device& device, const Inputs& inputs, const AnalyzeOptions& options, const Monitor& monitor) {
  return run_analysis(device.for_double_precision(), AnalysisPlan(inputs, options, monitor), monitor).analysis;
}

Analysis export_blocks(Device& device, const Inputs& inputs, const AnalyzeOptions& options,
                       const std::filesystem::path& file, bool force, const Monitor& monitor) {
  return run_and_export(
      device.for_double_precision(), {inputs, options, monitor}, file, force, [](const Analysis&) {}, monitor);
}

// docs/analyze.md describes each file.
AnalysisRun analysis_into_folder(Device& given_device, const Inputs& inputs, const AnalyzeOptions& options,
                                 const OutputOptions& output, const std::filesystem::path& export_file,
                                 const Monitor& monitor) {
  Device& device = given_device.for_double_precision();
  const AnalysisPlan plan(inputs, options, monitor);
  const SweepOptions& sweep = plan.sweep.options;
  const AnalyzeOptions used = {plan.target,   sweep.rotations, sweep.layers,      sweep.active, sweep.group,
                               !plan.actnorm, sweep.seed,      sweep.reflections, sweep.best_of};
  RunRecord record =
      begin_record(device, sources_of({inputs.parts().source}),
                   {inputs.parts().options,
                    values_of(used),
                    {{"export", export_file.empty() ? RecordValue() : RecordValue(export_file.string())}}});
  RunFolder folder("analyze", output, record.inputs);
  AtomicFile& depths = folder.add("depth.csv");
  const auto write_depths = [&](const Analysis& found) {
    write_table(depths, found.layers, "layer");
    depths.flush();
  };
  Analysis analysis = run_and_export(device, plan, export_file, output.force, write_depths, monitor);
  record.seconds = analysis.seconds;
  record.results =
      joined({values_of(analysis, {"actnorm", "rotations"}), values_of(analysis.blocks.fields(), "blocks.")});
  std::string run_json = folder.commit(record);
  return {std::move(analysis), folder.path(), std::move(run_json)};
}

}  // namespace haarflow
