#include "host/whitening/driver.hpp"
#include "host/data/inputs.hpp"

namespace haarflow {
namespace {

// Trajectories are numbered rotation-major, t = rotation * inputs + input, so that the sums of one rotation close
// before the next begins. A chunk of them advances a window of layers at a time, until none is live.

/// A plan's inputs and replayed rotations, copied into a back end's memory. Real matrices become complex if T is.
template <class T>
class ResidentProblem {
 public:
  ResidentProblem(Backend& backend, const SweepPlan& plan) {
    const Inputs::Parts& inputs = plan.inputs.parts();
    initial_s_ = upload(backend, inputs.s);
    spectra_ = upload(backend, inputs.spectra);
    factors_ = upload_matrices(backend, inputs.factors);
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
      : backend_(*device.backend),
        plan_(plan),
        options_(plan.options),
        writers_(writers),
        size_(plan.shape.dim * plan.shape.dim),
        bound_kinds_(plan.shape.bounds ? kBoundKinds : 0),
        resident_(backend_, plan),
        capacity_(choose_chunk<T>(device, plan)),
        s_(*device.backend, capacity_.trajectories * capacity_.layers),
        bounds_(*device.backend, bound_kinds_ * capacity_.trajectories * capacity_.layers),
        covariances_(*device.backend, writers.covariances ? capacity_.trajectories * size_ : 0),
        chunk_(device.backend->whitening<T>().make_chunk(resident_.problem(), capacity_)),
        reduces_(suits_reducer() && check_reducer(device, plan.has_bounds(), monitor)) {}

  Index chunk() const override { return capacity_.trajectories; }

  void run(Range trajectories, Tally& tally, const std::function<void()>& after_window) override {
    if (reduces_) return run_reduced(trajectories, tally, after_window);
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
  /// The back end takes the statistics where that spares the host work: for histograms, of chunks that one call takes
  /// through all layers, with clusters and inputs that are neither very few nor very many.
  bool suits_reducer() const {
    constexpr Index kNarrowest = 16;
    constexpr Index kMostInputs = 1 << 13;  // One thread sums a cluster.
    const Sharing sharing = plan_.shape.sharing();
    const ReducerShape largest = {sharing, options_.layers, capacity_.trajectories, 0, {}, {nullptr, 1}};
    return !plan_.exact_quartiles() && capacity_.layers == options_.layers && options_.keep_covariances.empty() &&
           !plan_.shape.starts_with_haar && sharing.width >= kNarrowest && sharing.depth == 1 &&
           sharing.inputs <= kMostInputs && largest.bytes() < backend_.free_memory() / 2;
  }

  void make_reducer(const std::vector<Bounds>& bounds) {
    std::vector<double> by_kind;
    for (const auto kind : {&Bounds::unitary, &Bounds::var_max, &Bounds::loss_only}) {
      for (const Bounds& input : bounds) by_kind.push_back(input.*kind);
    }
    first_bounds_ = Buffer<double>(backend_, by_kind);
    reducer_ =
        backend_.whitening<T>().make_reducer({plan_.shape.sharing(), options_.layers, capacity_.trajectories,
                                              *options_.stop, resident_.problem().initial_s, first_bounds_.view()});
  }

  void run_reduced(Range trajectories, Tally& tally, const std::function<void()>& after_window) {
    constexpr double kSecondsBetweenDrains = 0.25;
    if (!reducer_) make_reducer(tally.plan().bounds);
    tally.lend_moments(*reducer_);
    std::optional<Stopwatch> since_drain;
    for (Window next = start_chunk(trajectories); next.count > 0;) {
      const Index values = next.end * next.count;
      const std::vector<double> before = initial_s(next);
      const std::span<const ClusterSums> sums =
          reducer_->add({next.first, next.count, s_.view().first(values), bounds_.view().first(bound_kinds_ * values),
                         tally.carried(next.first)});
      const bool needs_s = writers_.trajectories || tally.has_failures(before, sums);
      const WindowValues window{next, before, s_.fetch(needs_s ? values : 0), {}};
      next = start_chunk({window.first + window.count, trajectories.end});
      tally.add(window, sums);
      if (next.count == 0 || !since_drain || since_drain->seconds() > kSecondsBetweenDrains) {
        tally.drain(*reducer_);
        since_drain.emplace();
      }
      if (writers_.trajectories) keep_trajectories(window, true);
      try {
        after_window();
      } catch (const Cancelled&) {
        tally.drain(*reducer_);
        throw;
      }
    }
  }

  std::vector<double> initial_s(const Window& window) const {
    const std::vector<double>& inputs = plan_.inputs.parts().s;
    std::vector<double> s(window.count);
    for (Index input = window.first % std::ssize(inputs); double& value : s) {
      value = inputs[input++];
      if (input == std::ssize(inputs)) input = 0;
    }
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
    const bool is_apart = window.done == 0 && plan_.shape.starts_with_haar;
    window.end = is_apart ? 1 : std::min(window.done + capacity_.layers, options_.layers);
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

  Backend& backend_;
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
  bool reduces_;
  Buffer<double> first_bounds_;
  std::unique_ptr<Reducer> reducer_;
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

std::unique_ptr<Driver> make_lone_driver(Device::Parts& device, const SweepPlan& plan, const SweepWriters& writers,
                                         const Monitor& monitor) {
  check_kernels(device, plan, monitor);
  if (plan.is_complex()) return std::make_unique<DriverOf<Complex>>(device, plan, writers, monitor);
  return std::make_unique<DriverOf<double>>(device, plan, writers, monitor);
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
  check_kernels(device.parts(), plan, monitor);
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
