#include "host/data/inputs.hpp"
#include "host/whitening/tally.hpp"

namespace haarflow {
namespace {

/// Every S is kept by default up to this size: 2^18 trajectories of the paper's 32 layers.
constexpr double kKeptBytes = 66 << 20;

void take_counts_from_replay(SweepOptions& options, Index dim) {
  const Rotations& replay = *options.replay;
  if (replay.dim() != dim) {
    reject("⟨rotation_file⟩ holds {0} x {0} matrices, but the inputs have dimension {1}", replay.dim(), dim);
  }
  for (const auto& [name, is_set] : {std::pair{"independent", options.independent},
                                     {"grouped", options.grouped == true},
                                     {"target_se", options.target_se.has_value()},
                                     {"best_of", options.best_of.has_value()}}) {
    if (is_set) reject("{} draws rotations of its own, so it cannot go with ⟨rotation_file⟩", as_marked(name));
  }
  if (replay.is_complex() && options.group == Group::kOrthogonal) options.group = Group::kUnitary;
  if (replay.is_complex() && options.group != Group::kUnitary) {
    reject("⟨rotation_file⟩ holds complex matrices, which need ⟨group⟩ unitary");
  }
  options.layers = replay.layers();
  options.rotations = replay.count();
}

void check_kept_layers(std::vector<std::int64_t> kept, Index layers) {
  for (const Index layer : kept) check_range(layer, 0, layers, "a layer of ⟨keep_covariances⟩");
  std::ranges::sort(kept);
  if (const auto twice = std::ranges::adjacent_find(kept); twice != kept.end()) {
    reject("⟨keep_covariances⟩ names layer {} twice", *twice);
  }
}

void check_target(const SweepOptions& options) {
  const double target = options.target_se.value_or(1);
  check_value(target > 0 && is_finite(target), "⟨target_se⟩", target, "finite and positive");
  if (options.rotations || !options.target_se) return;
  if (options.keep_trajectories || !options.keep_covariances.empty()) {
    reject("{} needs to know its room, so give ⟨rotations⟩ as a cap beside ⟨target_se⟩",
           options.keep_trajectories ? "⟨keep_trajectories⟩" : "⟨keep_covariances⟩");
  }
}

/// Larger groups save little more of the drawing, and at a small dimension their members stay alike.
Index group_size_at(Index dim) { return dim < 4 ? 1 : dim < 12 ? 4 : dim < 24 ? 8 : dim < 96 ? 16 : kLargestGroup; }

/// Sets the source of a shape that has its counts.
void choose_source(const SweepOptions& options, SweepShape& shape) {
  if (options.replay) {
    shape.source = RotationSource::kReplayed;
  } else if (options.independent || options.grouped == true) {
    shape.source = RotationSource::kIndependent;
  }
  // Only there is Q E as likely as Q.
  if (options.grouped != true || (shape.group != Group::kOrthogonal && shape.group != Group::kUnitary)) return;
  const Sharing sharing = Sharing::of(shape.inputs, group_size_at(shape.dim));
  if (sharing.size() == 1 || shape.rotations / sharing.depth * sharing.slices() < kLeastClusters) return;
  shape.source = RotationSource::kGrouped;
  shape.group_size = sharing.size();
}

/// Statistics grow with the layers that trajectories reach, which the limiting ratio foretells well enough.
void check_statistics_fit(const SweepPlan& plan) {
  constexpr double kBytesPerInput = 128;
  constexpr double kBytesPerExactValue = 16;
  constexpr double kHistogramBytes = 256 << 10;
  const double fall = std::max(std::ranges::max(plan.inputs.parts().s) / *plan.options.stop, 1.0);
  const double expected = std::log(fall) / -std::log(plan.limiting_ratio());
  const double layers = std::min(static_cast<double>(plan.options.layers), 1.25 * expected + 1) + 1;
  const double quantities = 2 + (plan.has_bounds() ? kBoundKinds : 0);
  const double quartile_bytes =
      quantities *
      (plan.exact_quartiles() ? kBytesPerExactValue * static_cast<double>(plan.trajectories()) : kHistogramBytes);
  check_fits_in_memory(layers * (kBytesPerInput * static_cast<double>(plan.shape.inputs) + quartile_bytes),
                       "the statistics of this sweep", "use fewer inputs or ⟨layers⟩, or a higher ⟨stop⟩");
}

}  // namespace

std::vector<double> checked_quantiles(std::vector<double> quantiles) {
  constexpr Index kMost = 1000;
  check_range(std::ssize(quantiles), 0, kMost, "the count of ⟨quantiles⟩");
  for (const double p : quantiles) check_value(p >= 0 && p <= 1, "one of ⟨quantiles⟩", p, "from 0 to 1, such as 0.99");
  std::ranges::sort(quantiles);
  quantiles.erase(std::ranges::unique(quantiles).begin(), quantiles.end());
  return quantiles;
}

SweepPlan::SweepPlan(Inputs sweep_inputs, SweepOptions given, Shard shard, const RunDefaults& defaults)
    : inputs(std::move(sweep_inputs)), options(std::move(given)), may_be_exact(defaults.may_be_exact) {
  check_units(inputs);
  const Index dim = inputs.dim();
  constexpr Index kMostCandidates = 1024;
  check_range(options.best_of.value_or(1), 1, kMostCandidates, "⟨best_of⟩");
  if (options.best_of == 1) options.best_of.reset();
  if (options.replay) take_counts_from_replay(options, dim);
  if (options.independent && options.grouped == true) reject("⟨independent⟩ and ⟨grouped⟩ are two designs; give one");
  if (!options.grouped)
    options.grouped = !options.independent && defaults.grouped.value_or(options.target_se.has_value());
  check_target(options);
  options.quantiles = checked_quantiles(options.quantiles.empty() ? defaults.quantiles : options.quantiles);
  options.histograms |= defaults.histograms;
  check_range(options.layers, 1, kMaxLayers, "⟨layers⟩");
  const Index countable = std::numeric_limits<Index>::max() / 2 / inputs.count() / (options.layers + 1);
  const Index most = std::min(kMaxRotations, countable);
  if (!options.target_se) options.rotations = options.rotations.value_or(kDefaultRotations);
  const Index rotations = options.rotations.value_or(most);
  check_range(rotations, 1, most, "⟨rotations⟩");
  options.active = checked_active(options.active, dim, 0);
  options.reflections = checked_reflections(options.reflections, options.group, dim);
  check_range(options.chunk, 0, std::numeric_limits<Index>::max(), "⟨chunk⟩");
  check_kept_layers(options.keep_covariances, options.layers);
  const double stop = options.stop.value_or(defaults.stop);
  check_value(stop >= 0 && is_finite(stop), "⟨stop⟩", stop, "finite and not negative");
  options.stop = std::max(stop, kLowestStop);
  if (!is_for_sweeps(options.group))
    reject("⟨group⟩ {} is only for haar; a sweep takes {}", name_of(options.group), kSweepGroups);
  if (inputs.is_complex() && options.group != Group::kUnitary) {
    reject("the covariances are complex, which needs ⟨group⟩ unitary");
  }
  shape = {.dim = dim,
           .active = *options.active,
           .inputs = inputs.count(),
           .rotations = rotations,
           .group = options.group,
           .best_of = options.best_of.value_or(1),
           .reflections = options.reflections.value_or(0)};
  choose_source(options, shape);
  shape.bounds = has_bounds() && options.layers > 1;  // Those of the first layer are the inputs' own.
  own_rotations = share_of(rotations, shard);
  const double bytes = OutputLayout{{trajectories(), options.layers + 1}}.bytes();
  keeps_trajectories = options.keep_trajectories || defaults.keeps_trajectories.value_or(bytes <= kKeptBytes);
  shape.starts_with_haar = defaults.has_haar_basis && needs_haar_basis();
  check_statistics_fit(*this);
}

void warn_of_unused_counts(const SweepOptions& given, const Monitor& monitor) {
  if (given.replay && ((given.layers != given.replay->layers() && given.layers != SweepOptions().layers) ||
                       (given.rotations && given.rotations != given.replay->count()))) {
    warn(monitor, "⟨rotation_file⟩ sets {} layers and {} rotations; ⟨layers⟩ and ⟨rotations⟩ have no effect",
         given.replay->layers(), given.replay->count());
  }
}

bool SweepPlan::takes_any_rotation() const {
  return is_isotropic(options.group) && !options.best_of &&
         !(options.replay && options.replay->parts().are_permutations);
}

bool SweepPlan::has_bounds() const { return !options.no_bounds && takes_any_rotation() && shape.active > 0; }

bool SweepPlan::exact_quartiles() const { return may_be_exact && trajectories() <= kExactTrajectories; }

bool SweepPlan::needs_haar_basis() const {
  return !is_isotropic(options.group) && !options.replay && !inputs.parts().spectra.empty();
}

double SweepPlan::limiting_ratio() const {
  const Index dim = shape.dim;
  const Index passive = dim - shape.active;
  const Index kept = passive * (passive - 1) + shape.active * (shape.active - 1);
  return static_cast<double>(kept) / static_cast<double>((dim - 1) * (dim + (is_complex() ? 1 : 2)));
}

double SweepPlan::haar_limit() const { return options.replay || !takes_any_rotation() ? kNaN : limiting_ratio(); }

std::optional<OutputLayout> SweepPlan::trajectories_layout() const {
  if (!keeps_trajectories) return std::nullopt;
  return OutputLayout{{shape.inputs, own_rotations.size(), options.layers + 1}};
}

std::optional<OutputLayout> SweepPlan::covariances_layout() const {
  const Index kept = std::ssize(options.keep_covariances);
  if (kept == 0) return std::nullopt;
  return OutputLayout{{shape.inputs, own_rotations.size(), kept, shape.dim, shape.dim}, is_complex()};
}

ChunkShape fit_chunk(ChunkShape wanted, Index dim, const std::function<Index(ChunkShape)>& bytes, Index budget) {
  ChunkShape chunk = {std::clamp<Index>(wanted.trajectories, 1, max_batch(dim)), std::max<Index>(wanted.layers, 1)};
  while (bytes(chunk) > budget) {
    if (chunk.trajectories == 1 && chunk.layers == 1) {
      reject(
          "one trajectory of dimension {} would take {} of the device's memory, and {} can be used; lower the "
          "dimension or choose another ⟨backend⟩",
          dim, format_bytes(static_cast<double>(bytes(chunk))), format_bytes(static_cast<double>(budget)));
    }
    Index& larger = chunk.trajectories > chunk.layers ? chunk.trajectories : chunk.layers;
    larger = ceil_div(larger, 2);
  }
  return chunk;
}

}  // namespace haarflow
