// Trajectories are numbered rotation-major, t = rotation * inputs + input, so that the sums of one rotation close
// before the next begins. A chunk of them advances a window of layers at a time, until none is live.
#include "host/whitening/driver.hpp"

#include <algorithm>

#include "host/core/batches.hpp"
#include "host/core/device.hpp"
#include "host/core/monitor.hpp"
#include "host/core/stopwatch.hpp"
#include "host/whitening/problem.hpp"
#include "host/whitening/self_check.hpp"
#include "host/whitening/tally.hpp"

namespace haarflow {
namespace {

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
  wanted = {std::min(wanted.trajectories, plan.trajectories()), std::min(wanted.layers, plan.options.layers)};

  // The driver's own buffers count twice: their host copies share the memory of a CPU back end.
  const auto bytes = [&](ChunkShape chunk) {
    const Index values = chunk.layers * (1 + (plan.shape.bounds ? kBoundKinds : 0));
    const Index own = values * Index{sizeof(double)} + (keeps_covariances ? dim * dim * Index{sizeof(T)} : 0);
    return kernels.chunk_bytes(plan.shape, chunk) + 2 * own * chunk.trajectories;
  };
  return fit_chunk(wanted, dim, bytes, device.backend->free_memory() / 10 * 8);
}

template <class T>
class Driver {
 public:
  Driver(Device::Parts& device, const SweepPlan& plan, const SweepWriters& writers, const Monitor& monitor)
      : plan_(plan),
        options_(plan.options),
        writers_(writers),
        monitor_(monitor),
        size_(plan.shape.dim * plan.shape.dim),
        bound_kinds_(plan.shape.bounds ? kBoundKinds : 0),
        resident_(*device.backend, plan),
        capacity_(choose_chunk<T>(device, plan)),
        s_(*device.backend, capacity_.trajectories * capacity_.layers),
        bounds_(*device.backend, bound_kinds_ * capacity_.trajectories * capacity_.layers),
        covariances_(*device.backend, writers.covariances ? capacity_.trajectories * size_ : 0),
        chunk_(device.backend->whitening<T>().make_chunk(resident_.problem(), capacity_)) {}

  void run(Tally& tally) {
    std::optional<KeptTrajectories> kept;
    if (writers_.trajectories) kept.emplace(plan_, *writers_.trajectories);
    std::vector<double> before;
    Index steps_before = 0;
    report(monitor_, {"steps", 0, plan_.trajectories() * options_.layers});
    for (Window next = start_chunk(0); next.count > 0;) {
      if (next.done == 0) {
        before = initial_s(next);
        steps_before = tally.steps();
      }
      const Index values = (next.end - next.done) * next.count;
      const WindowValues window{next, before, s_.fetch(values), bounds_.fetch(bound_kinds_ * values)};
      const std::span<const double> after = window.row(window.end);
      const Index live =
          window.end < options_.layers ? std::ranges::count_if(after, [&](double s) { return s > options_.stop; }) : 0;
      for (const Index layer : options_.keep_covariances) {
        if (layer == window.end) keep_covariances(window, layer, after);
        if (layer > window.end && live == 0) keep_covariances(window, layer, {});
      }

      // A card works on the next window while the host sums up this one.
      next = live > 0 ? queue({window.first, window.count, window.end}) : start_chunk(window.first + window.count);
      tally.add(window);
      if (kept) kept->add(window);
      if (kept && live == 0) kept->write(window);
      report_progress(window, live, steps_before, tally.steps());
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

  /// Queues the first window of the chunk from trajectory `first`. Past the last one, its count is 0.
  Window start_chunk(Index first) {
    const Window window{first, std::min(capacity_.trajectories, plan_.trajectories() - first)};
    if (window.count == 0) return window;
    chunk_->start(first, window.count);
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

  /// `s` is the chunk's at that layer, and empty if the chunk never got there.
  void keep_covariances(const Window& window, Index layer, std::span<const double> s) {
    const Index values = s.empty() ? 0 : window.count * size_;
    if (values > 0) chunk_->covariances(covariances_.view().first(values));
    write_covariances<T>(plan_, *writers_.covariances, window, layer, s, covariances_.fetch(values));
  }

  /// Later trajectories are expected to take as many steps as the finished ones did.
  void report_progress(const Window& window, Index live, Index steps_before, Index steps) const {
    const Index finished = window.first + (live == 0 ? window.count : 0);
    const double each = finished > 0
                            ? static_cast<double>(live == 0 ? steps : steps_before) / static_cast<double>(finished)
                            : static_cast<double>(options_.layers);
    const double here = static_cast<double>(live) * std::max(each - static_cast<double>(window.end), 1.0);
    const double later = static_cast<double>(plan_.trajectories() - window.first - window.count) * each;
    report(monitor_, {"steps", steps, steps + static_cast<Index>(here + later)});
  }

  const SweepPlan& plan_;
  const SweepOptions& options_;
  const SweepWriters& writers_;
  const Monitor& monitor_;
  Index size_;
  Index bound_kinds_;
  ResidentProblem<T> resident_;
  ChunkShape capacity_;
  MirroredBuffer<double> s_;
  MirroredBuffer<double> bounds_;
  MirroredBuffer<T> covariances_;
  std::unique_ptr<TrajectoryChunk<T>> chunk_;
};

}  // namespace

SweepResult run_sweep(Device& device, const SweepPlan& plan, const SweepWriters& writers, const Monitor& monitor) {
  const Stopwatch stopwatch;
  check_kernels(device.parts(), plan.shape, monitor);
  Tally tally(device.parts().pool, plan,
              plan.has_bounds() ? bounds(device, plan.inputs, {plan.shape.active}, monitor) : std::vector<Bounds>());
  if (plan.is_complex()) {
    Driver<Complex>(device.parts(), plan, writers, monitor).run(tally);
  } else {
    Driver<double>(device.parts(), plan, writers, monitor).run(tally);
  }
  SweepResult result = tally.finish(monitor);
  result.exact_quartiles = plan.exact_quartiles();
  const bool is_haar = !plan.options.replay && plan.shape.group != Group::kPermutation;
  result.limiting_ratio = is_haar ? plan.limiting_ratio() : kNaN;
  result.seconds = stopwatch.seconds();
  return result;
}

SweepResult sweep(Device& device, const Inputs& inputs, const SweepOptions& options, const Monitor& monitor) {
  const SweepPlan plan(inputs, options);
  Array trajectories;
  Array covariances;
  SweepWriters writers;
  if (const auto layout = plan.trajectories_layout()) writers.trajectories.emplace(*layout, trajectories, "every S");
  if (const auto layout = plan.covariances_layout()) writers.covariances.emplace(*layout, covariances, "every kept Σ");
  SweepResult result = run_sweep(device, plan, writers, monitor);
  result.trajectories = std::move(trajectories);
  result.covariances = std::move(covariances);
  return result;
}

}  // namespace haarflow
