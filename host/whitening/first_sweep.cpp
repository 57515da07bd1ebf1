// The checks at first use of a sweep's kernels.
#include "host/core/first_use.hpp"
#include "host/whitening/driver.hpp"

namespace haarflow {
namespace {

/// From here on, every back end takes the kernels that it takes at any larger size.
constexpr Index kLargestDim = 384;
constexpr double kTolerance = 1e-8;

/// Near the identity, far from it, and past what Cholesky and an eigensolver are trusted with.
constexpr std::array kLogConditions = {0.01, 8.0, 40.0};

/// For each spectrum, a well-conditioned lower triangle whose columns are scaled by the roots of that spectrum.
template <class T>
std::vector<T> trial_factors(const std::vector<double>& spectra, Index dim) {
  std::vector<T> factors(spectra.size() * dim);
  for (Index row = 0; row < std::ssize(spectra); ++row) {
    const Index i = row % dim;
    for (Index j = 0; j <= i; ++j) {
      const double entry = i == j ? 1 : std::sin(static_cast<double>(row * row + j)) / static_cast<double>(dim);
      factors[row * dim + j] = entry * std::sqrt(spectra[row - i + j]);
    }
  }
  return factors;
}

/// S after each layer and the bounds of the last, as shares of the input's S. The last layer has a call of its own, so
/// that it starts from stored factors.
template <class T>
std::vector<Reading> try_kernels(Backend& backend, SweepShape shape, bool is_dense) {
  const bool is_cheap = shape.dim <= 128;
  const Index layers = is_cheap ? 3 : 2;
  shape.inputs = std::ssize(kLogConditions) * (is_cheap ? 3 : 1);  // Nine fill the widest SIMD group.
  shape.rotations = 1;
  std::vector<double> spectra;
  std::vector<double> initial_s;
  for (Index input = 0; input < shape.inputs; ++input) {
    const double log_condition =
        kLogConditions[input % kLogConditions.size()] * (1 - 0.01 * static_cast<double>(input));
    initial_s.push_back(add_trial_spectrum(shape.dim, log_condition, spectra));
  }
  const Buffer<double> resident_spectra(backend, is_dense ? std::vector<double>() : spectra);
  const Buffer<T> factors(backend, is_dense ? trial_factors<T>(spectra, shape.dim) : std::vector<T>());
  const Buffer<double> resident_s(backend, initial_s);
  const Buffer<double> s(backend, layers * shape.inputs);
  const Buffer<double> bounds(backend, shape.bounds ? kBoundKinds * s.size() : 0);
  const auto chunk = backend.whitening<T>().make_chunk({.shape = shape,
                                                        .stop = -1,
                                                        .initial_s = resident_s.view(),
                                                        .spectra = resident_spectra.view(),
                                                        .factors = factors.view()},
                                                       {shape.inputs, layers});
  chunk->start(0, shape.inputs);
  for (const auto& [first, end] : {std::pair{Index{0}, layers - 1}, {layers - 1, layers}}) {
    const auto part = [&, from = first, to = end](const Buffer<double>& all) {
      return View<double>{all.data() + all.size() / layers * from, all.size() / layers * (to - from)};
    };
    chunk->advance({first, end - first, end == layers, part(s), part(bounds)});
  }
  std::vector<double> values = s.read();
  const std::vector<double> more = bounds.read();
  values.insert(values.end(), more.end() - std::ssize(more) / layers, more.end());
  std::vector<Reading> readings(values.size());
  for (Index i = 0; i < std::ssize(values); ++i)
    readings[i] = {{values[i] / initial_s[i % shape.inputs]}, 0, kTolerance};
  return readings;
}

/// The numbers of a small tally of made-up steps, through the back end's reducer or through the host's own code.
std::vector<double> trial_statistics(Device::Parts& device, bool has_bounds, bool is_reduced) {
  constexpr Index kInputs = 19;
  constexpr Index kLayers = 2;
  constexpr Index kCount = 50;  // Of each of two chunks.
  const TallyPlan plan = {kInputs, kLayers, false,
                          false,   1e-3,    std::vector<Bounds>(has_bounds ? kInputs : 0, {2, 1.1, 1.3, 1.7})};
  std::vector<double> first_bounds;
  for (const double bound : {1.1, 1.3, 1.7}) first_bounds.insert(first_bounds.end(), plan.bounds.size(), bound);
  const std::vector<double> before(kCount, 2);
  std::vector<double> s(kLayers * kCount);
  std::vector<double> bounds(has_bounds ? kBoundKinds * s.size() : 0, 0.3);
  for (Index i = 0; i < kCount; ++i) {
    s[i] = i % 7 == 0 ? 0 : 1 + std::sin(static_cast<double>(i)) / 2;
    s[kCount + i] = i % 7 == 0 ? kNaN : s[i] / static_cast<double>(i + 1);
  }
  Backend& backend = *device.backend;
  const Buffer<double> given[] = {{backend, before}, {backend, first_bounds}, {backend, s}, {backend, bounds}};
  const auto reducer = backend.whitening<double>().make_reducer(
      {Sharing::of(kInputs, kInputs), kLayers, kCount, plan.stop, given[0].view(), given[1].view()});
  Tally tally(device.pool, plan);
  tally.lend_moments(*reducer);
  for (const Index first : {Index{0}, kCount}) {
    const WindowValues window = {{first, kCount, 0, kLayers}, before, s, bounds};
    if (!is_reduced) {
      tally.add(window, true);
      continue;
    }
    tally.add(window, reducer->add({first, kCount, given[2].view(), given[3].view(), tally.carried(first)}));
    tally.drain(*reducer);
  }
  const TallySnapshot snapshot = tally.save();
  std::vector<double> numbers;
  TallySnapshot::each(snapshot, [&](const char*, const auto& array, Index) {
    numbers.insert(numbers.end(), array.begin(), array.end());
  });
  return numbers;
}

}  // namespace

bool check_reducer(Device::Parts& device, bool has_bounds, const Monitor& monitor) {
  const std::string name = has_bounds ? "statistics with bounds" : "statistics";
  if (device.checked_kernels.contains(name)) return true;
  if (trial_statistics(device, has_bounds, true) != trial_statistics(device, has_bounds, false)) {
    warn(monitor,
         "the statistics of {} differ from the host's, so the host takes them, which is slower; please report this",
         device.backend->id());
    return false;
  }
  device.checked_kernels.insert(name);
  return true;
}

void check_kernels(Device::Parts& device, const SweepPlan& plan, const Monitor& monitor) {
  const SweepShape& shape = plan.shape;
  const bool is_dense = plan.inputs.parts().spectra.empty();
  SweepShape trial = shape;
  trial.dim = std::min(shape.dim, kLargestDim);
  trial.active = std::max(shape.active * trial.dim / shape.dim, std::min<Index>(shape.active, 1));
  if (std::exchange(trial.starts_with_haar, false)) check_haar_kernels(device, Group::kOrthogonal, shape.dim, monitor);
  trial.best_of = std::min<Index>(shape.best_of, 2);
  trial.reflections = std::min<Index>(shape.reflections, 3);
  if (trial.best_of > 1 && !is_isotropic(trial.group)) {  // Its candidates may tie, and rounding would choose.
    check_haar_kernels(device, trial.group, trial.dim, monitor);
    trial.group = Group::kOrthogonal;
  }
  if (trial.source == RotationSource::kReplayed) trial.source = RotationSource::kShared;
  if (!uses_table(trial)) trial.source = RotationSource::kIndependent;  // As the kernels see it.
  const auto run = trial.group == Group::kUnitary ? try_kernels<Complex> : try_kernels<double>;
  check_first_use(
      device,
      fmt::format("sweeps at dimension {} with {} active, {} {} rotations{} and {}bounds{}", trial.dim, trial.active,
                  trial.source == RotationSource::kGrouped ? "grouped"
                  : uses_table(trial)                      ? "shared"
                                                           : "independent",
                  name_of(trial.group), trial.best_of > 1 ? ", candidates" : "", trial.bounds ? "" : "no ",
                  is_dense ? ", from covariances" : ""),
      [&](Backend& backend) { return run(backend, trial, is_dense); }, monitor);
}

}  // namespace haarflow
