#include "host/whitening/driver.hpp"
#include "host/core/first_use.hpp"
#include "host/data/inputs.hpp"
#include "kernels/api/blas.hpp"

namespace haarflow {
namespace {

/// From here on, every back end takes the kernels that it takes at any larger size.
constexpr Index kLargestDim = 384;
constexpr double kTolerance = 1e-8;

/// Near the identity, far from it, and past what Cholesky and an eigensolver are trusted with.
constexpr std::array kLogConditions = {0.01, 8.0, 40.0};

/// S after each layer and the bounds of the last, as shares of the input's S. The last layer has a call of its own, so
/// that it starts from stored factors.
template <class T>
std::vector<Reading> try_kernels(Backend& backend, SweepShape shape) {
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
  const Buffer<double> resident_spectra(backend, spectra);
  const Buffer<double> resident_s(backend, initial_s);
  const Buffer<double> s(backend, layers * shape.inputs);
  const Buffer<double> bounds(backend, shape.bounds ? kBoundKinds * s.size() : 0);
  const auto chunk = backend.whitening<T>().make_chunk(
      {.shape = shape, .stop = -1, .initial_s = resident_s.view(), .spectra = resident_spectra.view()},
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

/// The check_first_use() of a sweep, on a CPU too: a few trajectories of its shape. Large matrices are stood in for by
/// smaller ones.
void check_kernels(Device::Parts& device, const SweepShape& shape, const Monitor& monitor) {
  SweepShape trial = shape;
  trial.dim = std::min(shape.dim, kLargestDim);
  trial.active = std::max(shape.active * trial.dim / shape.dim, std::min<Index>(shape.active, 1));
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
      fmt::format("sweeps at dimension {} with {} active, {} {} rotations{} and {}bounds", trial.dim, trial.active,
                  trial.source == RotationSource::kGrouped ? "grouped"
                  : uses_table(trial)                      ? "shared"
                                                           : "independent",
                  name_of(trial.group), trial.best_of > 1 ? ", candidates" : "", trial.bounds ? "" : "no "),
      [&](Backend& backend) { return run(backend, trial); }, monitor);
}

// Trajectories are numbered rotation-major, t = rotation * inputs + input, so that the sums of one rotation close
// before the next begins. A chunk of them advances a window of layers at a time, until none is live.

/// (inputs, dim, dim): the lower triangular L of each input, with L Lᵀ = B diag(spectrum) Bᵀ.
std::vector<double> factors_in_haar_bases(ThreadPool& pool, const SweepPlan& plan, const Monitor& monitor) {
  constexpr Index kBatchBytes = Index{16} << 20;
  const Index dim = plan.shape.dim;
  const Index inputs = plan.shape.inputs;
  check_fits_in_memory(2 * OutputLayout{{inputs, dim, dim}}.bytes(), "the spectra in their random bases",
                       "use fewer inputs");
  std::vector<double> factors(inputs * dim * dim);
  const Index batch = std::max<Index>(batch_of<double>(dim, kBatchBytes), pool.size());
  for (Index first = 0; first < inputs; first += batch) {
    report(monitor, {"bases", first, inputs});
    const Index count = std::min(batch, inputs - first);
    std::vector<double> bases = haar_bases(pool, plan, first, count);
    // B sqrt(spectrum) = L U with U orthogonal, so no covariance is formed.
    pool.parallel_for(count, [&](Index item, int /*worker*/) {
      const auto root = blas::dense(&bases[item * dim * dim], dim, dim);
      const auto factor = blas::dense(&factors[(first + item) * dim * dim], dim, dim);
      const double* spectrum = &plan.inputs.parts().spectra[(first + item) * dim];
      for (Index i = 0; i < dim * dim; ++i) root.data[i] *= std::sqrt(spectrum[i % dim]);
      std::vector<double> tau(dim);
      std::vector<double> work;
      blas::lq<double>(root, tau, work);
      for (Index i = 0; i < dim; ++i) {
        for (Index j = 0; j <= i; ++j) factor(i, j) = root(j, j) < 0 ? -root(i, j) : root(i, j);
      }
    });
  }
  return factors;
}

/// A plan's inputs and replayed rotations, copied into a back end's memory. Real matrices become complex if T is.
template <class T>
class ResidentProblem {
 public:
  ResidentProblem(Device::Parts& device, const SweepPlan& plan, const Monitor& monitor) {
    Backend& backend = *device.backend;
    const Inputs::Parts& inputs = plan.inputs.parts();
    initial_s_ = upload(backend, inputs.s);
    if (plan.has_haar_basis) {
      factors_ = upload_matrices(backend, factors_in_haar_bases(device.pool, plan, monitor));
    } else {
      spectra_ = upload(backend, inputs.spectra);
      factors_ = upload_matrices(backend, inputs.factors);
    }
    if (plan.options.replay) replay_ = upload_matrices(backend, plan.options.replay->parts().values);
    problem_ = {plan.shape,      plan.options.seed, *plan.options.stop, initial_s_.view(),
                spectra_.view(), factors_.view(),   replay_.view()};
  }

  const SweepProblem<T>& problem() const { return problem_; }

 private:
  template <class U>
  static Buffer<U> upload(Backend& backend, const std::vector<U>& values) {
    const auto bytes = static_cast<double>(values.size() * sizeof(U));
    if (bytes > 0 && bytes > static_cast<double>(backend.free_memory())) {
      reject("the inputs take {}, more than is free on {}; split them, or choose another ⟨backend⟩",
             format_bytes(bytes), backend.id());
    }
    return Buffer<U>(backend, values);
  }

  static Buffer<T> upload_matrices(Backend& backend, const Matrices& matrices) {
    if (const auto* same = std::get_if<std::vector<T>>(&matrices)) return upload(backend, *same);
    const auto& reals = std::get<std::vector<double>>(matrices);  // The plan has refused complex ones for a real T.
    check_fits_in_memory(static_cast<double>(reals.size() * sizeof(T)), "the inputs as complex matrices", "split them");
    return upload(backend, std::vector<T>(reals.begin(), reals.end()));
  }

  Buffer<double> initial_s_;
  Buffer<double> spectra_;
  Buffer<T> factors_;
  Buffer<T> replay_;
  SweepProblem<T> problem_;
};

template <class T>
ChunkShape choose_chunk(Device::Parts& device, const SweepPlan& plan) {
  constexpr Index kCovarianceBytes = Index{64} << 20;
  const WhiteningKernels<T>& kernels = device.backend->whitening<T>();
  const Index dim = plan.shape.dim;
  const bool keeps_covariances = !plan.options.keep_covariances.empty();

  ChunkShape wanted = kernels.preferred_chunk(plan.shape);
  if (keeps_covariances) {
    const Index most = std::max<Index>(batch_of<T>(dim, kCovarianceBytes), device.pool.size());
    wanted.trajectories = std::min(wanted.trajectories, most);
  }
  if (plan.options.chunk > 0) wanted.trajectories = plan.options.chunk;
  wanted = {std::min(wanted.trajectories, plan.own_trajectories().size()),
            std::min(wanted.layers, plan.options.layers)};

  // The driver's own buffers count twice: their host copies share the memory of a CPU back end.
  const auto bytes = [&](ChunkShape chunk) {
    const Index values = chunk.layers * (1 + (plan.shape.bounds ? kBoundKinds : 0));
    const Index own = values * Index{sizeof(double)} + (keeps_covariances ? dim * dim * Index{sizeof(T)} : 0);
    return kernels.chunk_bytes(plan.shape, chunk) + 2 * own * chunk.trajectories;
  };
  return fit_chunk(wanted, dim, bytes, device.backend->free_memory() / 10 * 8);
}

template <class T>
class DriverOf final : public Driver {
 public:
  DriverOf(Device::Parts& device, const SweepPlan& plan, const SweepWriters& writers, const Monitor& monitor)
      : plan_(plan),
        options_(plan.options),
        writers_(writers),
        size_(plan.shape.dim * plan.shape.dim),
        bound_kinds_(plan.shape.bounds ? kBoundKinds : 0),
        resident_(device, plan, monitor),
        capacity_(choose_chunk<T>(device, plan)),
        s_(*device.backend, capacity_.trajectories * capacity_.layers),
        bounds_(*device.backend, bound_kinds_ * capacity_.trajectories * capacity_.layers),
        covariances_(*device.backend, writers.covariances ? capacity_.trajectories * size_ : 0),
        chunk_(device.backend->whitening<T>().make_chunk(resident_.problem(), capacity_)) {}

  Index chunk() const override { return capacity_.trajectories; }

  void run(Range trajectories, Tally& tally, const std::function<void()>& after_window) override {
    std::vector<double> before;
    for (Window next = start_chunk(trajectories); next.count > 0;) {
      if (next.done == 0) before = initial_s(next);
      const Index values = (next.end - next.done) * next.count;
      const WindowValues window{next, before, s_.fetch(values), bounds_.fetch(bound_kinds_ * values)};
      const std::span<const double> after = window.row(window.end);
      const Index live =
          window.end < options_.layers ? std::ranges::count_if(after, [&](double s) { return s > *options_.stop; }) : 0;
      for (const Index layer : options_.keep_covariances) {
        if (layer == window.end) keep_covariances(window, layer, after);
        if (layer > window.end && live == 0) keep_covariances(window, layer, {});
      }

      // A card works on the next window while the host sums up this one.
      next = live > 0 ? queue({window.first, window.count, window.end})
                      : start_chunk({window.first + window.count, trajectories.end});
      if (writers_.trajectories) keep_trajectories(window, live == 0);
      tally.add(window, live == 0);
      after_window();
      if (live > 0) before.assign(after.begin(), after.end());
    }
  }

 private:
  std::vector<double> initial_s(const Window& window) const {
    std::vector<double> s(window.count);
    for (Index i = 0; i < window.count; ++i) s[i] = plan_.inputs.parts().s[(window.first + i) % plan_.shape.inputs];
    return s;
  }

  bool is_kept(Index layer) const { return std::ranges::count(options_.keep_covariances, layer) > 0; }

  /// Queues the first window of the first chunk of `left`. If that is empty, its count is 0.
  Window start_chunk(Range left) {
    const Window window{left.first, std::min(capacity_.trajectories, left.size())};
    if (window.count == 0) return window;
    chunk_->start(window.first, window.count);
    if (is_kept(0)) keep_covariances(window, 0, initial_s(window));
    return queue(window);
  }

  /// Sets the window's end, which is no later than the next layer whose covariances are kept.
  Window queue(Window window) {
    window.end = std::min(window.done + capacity_.layers, options_.layers);
    for (const Index layer : options_.keep_covariances) {
      if (layer > window.done) window.end = std::min(window.end, layer);
    }
    const Index layers = window.end - window.done;
    chunk_->advance({.first_layer = window.done,
                     .layers = layers,
                     .last = window.end == options_.layers && !is_kept(window.end),
                     .s = s_.view().first(layers * window.count),
                     .bounds = bounds_.view().first(bound_kinds_ * layers * window.count)});
    return window;
  }

  /// Gathers a chunk's S, window after window, and writes it after the last. The trajectories of one input lie together
  /// in the array, so they go out together.
  void keep_trajectories(const WindowValues& window, bool is_last) {
    if (window.done == 0) history_.assign(window.before.begin(), window.before.end());
    history_.insert(history_.end(), window.s.begin(), window.s.end());
    if (!is_last) return;
    constexpr Index kPieceValues = 1 << 17;
    const Index layers = options_.layers;
    const Index inputs = plan_.shape.inputs;
    std::vector<double> piece;
    for (Index start = 0; start < std::min(inputs, window.count); ++start) {
      for (Index i = start; i < window.count;) {
        const Index place = plan_.place_of(window.first + i);
        for (piece.clear(); i < window.count && std::ssize(piece) < kPieceValues; i += inputs) {
          for (Index layer = 0; layer <= window.end; ++layer) piece.push_back(history_[layer * window.count + i]);
          piece.insert(piece.end(), layers - window.end, kNaN);
        }
        writers_.trajectories->write<double>(place * (layers + 1), piece);
      }
    }
  }

  /// Writes Σ at a kept layer for the window's trajectories. It is NaN where `s`, the chunk's at that layer, is. If the
  /// chunk never got there, `s` is empty and all are NaN.
  void keep_covariances(const Window& window, Index layer, std::span<const double> s) {
    const Index values = s.empty() ? 0 : window.count * size_;
    if (values > 0) chunk_->covariances(covariances_.view().first(values));
    const std::span<const T> matrices = covariances_.fetch(values);
    const std::vector<std::int64_t>& kept = options_.keep_covariances;
    const Index slot = std::ranges::find(kept, layer) - kept.begin();
    std::vector<T> undefined;
    for (Index i = 0; i < window.count; ++i) {
      const bool reached = !s.empty() && !std::isnan(s[i]);
      if (!reached) undefined.resize(size_, T(1) * kNaN);
      writers_.covariances->write<T>((plan_.place_of(window.first + i) * std::ssize(kept) + slot) * size_,
                                     reached ? matrices.subspan(i * size_, size_) : std::span<const T>(undefined));
    }
  }

  const SweepPlan& plan_;
  const SweepOptions& options_;
  const SweepWriters& writers_;

  Index size_;
  Index bound_kinds_;
  ResidentProblem<T> resident_;
  ChunkShape capacity_;
  MirroredBuffer<double> s_;
  MirroredBuffer<double> bounds_;
  MirroredBuffer<T> covariances_;
  std::unique_ptr<TrajectoryChunk<T>> chunk_;
  std::vector<double> history_;  ///< A chunk's S, layer after layer, from 0.
};

/// Cuts the second axis of a kept array, where a target was met before the cap.
void keep_first_rotations(Array& array, Index rotations) {
  if (array.shape.empty() || array.shape[1] == rotations) return;
  const Index before = std::ssize(array.values) / array.shape[0];
  const Index after = before / array.shape[1] * rotations;
  for (Index input = 1; input < array.shape[0]; ++input)
    std::copy_n(&array.values[input * before], after, &array.values[input * after]);
  array.values.resize(array.shape[0] * after);
  array.values.shrink_to_fit();
  array.shape[1] = rotations;
}

}  // namespace

std::unique_ptr<Driver> make_driver(Device& device, const SweepPlan& plan, const SweepWriters& writers,
                                    const Monitor& monitor) {
  check_kernels(device.parts(), plan.shape, monitor);
  if (plan.is_complex()) return std::make_unique<DriverOf<Complex>>(device.parts(), plan, writers, monitor);
  return std::make_unique<DriverOf<double>>(device.parts(), plan, writers, monitor);
}

TallyPlan plan_tally(const SweepPlan& plan) {
  return {.inputs = plan.shape.inputs,
          .layers = plan.options.layers,
          .independent = plan.shape.source == RotationSource::kIndependent,
          .exact = plan.exact_quartiles(),
          .stop = *plan.options.stop,
          .group_size = plan.shape.group_size};
}

TallyPlan plan_tally(Device& device, const SweepPlan& plan, const Monitor& monitor) {
  TallyPlan tally = plan_tally(plan);
  if (!plan.has_bounds()) return tally;
  check_kernels(device.parts(), plan.shape, monitor);
  if (plan.options.replay) {
    note(monitor, "the bounds are those of Haar rotations, so beside a replay they are only a reference");
  }
  tally.bounds = bounds(device, plan.inputs, {plan.shape.active}, monitor);
  return tally;
}

Progress sweep_progress(const Tally& tally, Index steps, Index trajectories, Index layers, Index resumed) {
  const Index finished = tally.done().size();
  const double each =
      finished > 0 ? static_cast<double>(tally.steps()) / static_cast<double>(finished) : static_cast<double>(layers);
  const auto later = static_cast<Index>(each * static_cast<double>(std::max<Index>(trajectories - finished, 0)));
  return {"steps", steps, std::max(tally.steps() + later, steps + (finished < trajectories ? 1 : 0)), resumed};
}

void run_to_end(Driver& driver, const SweepPlan& plan, Tally& tally, const Monitor& monitor,
                const std::function<void()>& after_window) {
  const Index resumed = tally.steps();
  Stage stage = next_stage(plan, tally);
  const auto show = [&] {
    report(monitor,
           sweep_progress(tally, tally.steps() + tally.open_steps(), stage.expected, plan.options.layers, resumed));
  };
  for (; show(), !tally.done().holds(stage.trajectories); stage = next_stage(plan, tally)) {
    after_window();
    const Ranges left = tally.done().missing(stage.trajectories);
    for (const Range range : left.parts()) {
      driver.run(range, tally, [&] {
        if (tally.done().holds(stage.trajectories)) return;
        show();
        after_window();
      });
    }
  }
}

SweepResult sweep(Device& given_device, const Inputs& inputs, const SweepOptions& options, const Monitor& monitor) {
  Device& device = given_device.for_double_precision();
  const SweepPlan plan(inputs, options);
  Array trajectories;
  Array covariances;
  SweepWriters writers;
  if (const auto layout = plan.trajectories_layout()) writers.trajectories.emplace(*layout, trajectories, "every S");
  if (const auto layout = plan.covariances_layout()) writers.covariances.emplace(*layout, covariances, "every kept Σ");

  const Stopwatch stopwatch;
  warn_of_unused_counts(options, monitor);
  const TallyPlan tally_plan = plan_tally(device, plan, monitor);
  Tally tally(device.parts().pool, tally_plan);
  run_to_end(*make_driver(device, plan, writers, monitor), plan, tally, monitor);
  SweepResult result = tally.finish(plan.haar_limit(), monitor, plan.options);
  judge_target(plan, result, monitor);
  keep_first_rotations(trajectories, result.rotations);
  keep_first_rotations(covariances, result.rotations);
  result.seconds = stopwatch.seconds();
  result.trajectories = std::move(trajectories);
  result.covariances = std::move(covariances);
  return result;
}

}  // namespace haarflow
