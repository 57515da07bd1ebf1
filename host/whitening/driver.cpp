// Trajectories are numbered rotation-major, t = rotation * inputs + input, so that the sums of one rotation close
// before the next begins. A chunk of them advances a window of layers at a time, until none is live.
#include "host/whitening/driver.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cmath>

#include "host/core/batches.hpp"
#include "host/core/device.hpp"
#include "host/core/monitor.hpp"
#include "host/whitening/problem.hpp"
#include "host/whitening/statistics.hpp"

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
    const Index own = chunk.layers * Index{sizeof(double)} + (keeps_covariances ? dim * dim * Index{sizeof(T)} : 0);
    return kernels.chunk_bytes(plan.shape, chunk) + 2 * own * chunk.trajectories;
  };
  return fit_chunk(wanted, dim, bytes, device.backend->free_memory() / 10 * 8);
}

template <class T>
class Driver {
 public:
  Driver(Device::Parts& device, const SweepPlan& plan, const SweepWriters& writers, const Monitor& monitor)
      : pool_(device.pool),
        plan_(plan),
        options_(plan.options),
        writers_(writers),
        monitor_(monitor),
        size_(plan.shape.dim * plan.shape.dim),
        resident_(*device.backend, plan),
        capacity_(choose_chunk<T>(device, plan)),
        s_(*device.backend, capacity_.trajectories * capacity_.layers),
        covariances_(*device.backend, writers.covariances ? capacity_.trajectories * size_ : 0),
        chunk_(device.backend->whitening<T>().make_chunk(resident_.problem(), capacity_)) {}

  SweepResult run() {
    for (first_ = 0; first_ < plan_.trajectories(); first_ += count_) {
      count_ = std::min(capacity_.trajectories, plan_.trajectories() - first_);
      run_chunk();
    }
    report(monitor_, {"steps", result_.steps, result_.steps});
    result_.layers.resize(options_.layers + 1);
    pool_.parallel_for(std::ssize(layers_), [&](Index layer, int) { result_.layers[layer] = layers_[layer].finish(); });
    if (result_.failed > 0) {
      warn(monitor_,
           fmt::format("{} of {} trajectories broke down, the first at {}; each is left out from that layer on",
                       result_.failed, plan_.trajectories(), first_failure_));
    }
    return std::move(result_);
  }

 private:
  void run_chunk() {
    chunk_->start(first_, count_);
    history_.resize(count_);
    history_start_ = 0;
    for (Index i = 0; i < count_; ++i) history_[i] = plan_.inputs.parts().s[(first_ + i) % plan_.shape.inputs];
    accumulate(0, 1);
    keep_covariances(0);

    const Index steps_before = result_.steps;
    Index done = 0;
    while (done < options_.layers && live_at(done) > 0) {
      report_progress(done, steps_before);
      const Index end = window_end(done);
      advance(done, end);
      accumulate(done + 1, end - done);
      keep_covariances(end);
      done = end;
    }
    for (const Index layer : options_.keep_covariances) {
      if (layer > done) write_covariances(layer, false);
    }
    if (writers_.trajectories) write_trajectories(done);
  }

  /// The chunk's S at a layer.
  std::span<const double> row(Index layer) const {
    return std::span(history_).subspan((layer - history_start_) * count_, count_);
  }

  Index live_at(Index layer) const {
    return std::ranges::count_if(row(layer), [&](double s) { return s > options_.stop; });
  }

  /// A window ends at the next layer whose covariances are kept.
  Index window_end(Index done) const {
    Index end = std::min(done + capacity_.layers, options_.layers);
    for (const Index layer : options_.keep_covariances) end = layer > done ? std::min(end, layer) : end;
    return end;
  }

  bool is_kept(Index layer) const { return std::ranges::count(options_.keep_covariances, layer) > 0; }

  void advance(Index done, Index end) {
    if (!writers_.trajectories) {
      history_.erase(history_.begin(), history_.end() - count_);
      history_start_ = done;
    }
    const Index values = (end - done) * count_;
    chunk_->advance({done, end - done, end == options_.layers && !is_kept(end), s_.view().first(values)});
    history_.resize(history_.size() + values);
    s_.read(std::span(history_).last(values));

    for (Index layer = done + 1; layer <= end; ++layer) {
      const Index taken = std::ranges::count_if(row(layer), [](double s) { return !std::isnan(s); });
      result_.steps += taken;
      if (const Index failed = live_at(layer - 1) - taken) note_failures(layer, failed);
    }
  }

  void note_failures(Index layer, Index failed) {
    for (Index i = 0; i < count_ && first_failure_.empty(); ++i) {
      if (!(row(layer - 1)[i] > options_.stop && std::isnan(row(layer)[i]))) continue;
      first_failure_ = fmt::format("layer {} of input {}, rotation {}", layer, (first_ + i) % plan_.shape.inputs,
                                   (first_ + i) / plan_.shape.inputs);
    }
    result_.failed += failed;
  }

  /// Each layer has its own accumulator, so layers are shared out among the threads.
  void accumulate(Index first_layer, Index layers) {
    while (layers > 1 && live_at(first_layer + layers - 2) == 0) --layers;
    while (std::ssize(layers_) < first_layer + layers) {
      layers_.emplace_back(plan_.shape.inputs, options_.independent ? 1 : plan_.shape.inputs, plan_.exact_quartiles());
    }
    pool_.parallel_for(layers, [&](Index task, int) {
      const Index layer = first_layer + task;
      layers_[layer].add(first_, row(layer), layer > 0 ? row(layer - 1) : std::span<const double>());
    });
  }

  /// Later trajectories are expected to take as many steps as the finished ones did.
  void report_progress(Index done, Index steps_before) const {
    const auto layers = static_cast<double>(options_.layers);
    const double each = first_ > 0 ? static_cast<double>(steps_before) / static_cast<double>(first_) : layers;
    const double here = static_cast<double>(live_at(done)) * std::max(each - static_cast<double>(done), 1.0);
    const double later = static_cast<double>(plan_.trajectories() - first_ - count_) * each;
    report(monitor_, {"steps", result_.steps, result_.steps + static_cast<Index>(here + later)});
  }

  /// The place of a trajectory of this chunk in an array whose first axes are (input, rotation).
  Index place_of(Index i) const {
    return (first_ + i) % plan_.shape.inputs * plan_.shape.rotations + (first_ + i) / plan_.shape.inputs;
  }

  void keep_covariances(Index layer) {
    if (!is_kept(layer)) return;
    chunk_->covariances(covariances_.view().first(count_ * size_));
    write_covariances(layer, true);
  }

  void write_covariances(Index layer, bool reached) {
    const std::vector<std::int64_t>& kept = options_.keep_covariances;
    const Index slot = std::ranges::find(kept, layer) - kept.begin();
    matrices_.resize(count_ * size_);
    if (reached) covariances_.read(matrices_);
    for (Index i = 0; i < count_; ++i) {
      const std::span<T> matrix = std::span(matrices_).subspan(i * size_, size_);
      if (!reached || std::isnan(row(layer)[i])) std::ranges::fill(matrix, T(1) * kNaN);
      writers_.covariances->write<T>((place_of(i) * std::ssize(kept) + slot) * size_, matrix);
    }
  }

  /// The trajectories of one input lie together in the array, so they go out together.
  void write_trajectories(Index done) const {
    constexpr Index kPieceValues = 1 << 17;
    const Index length = options_.layers + 1;
    const Index inputs = plan_.shape.inputs;
    std::vector<double> piece;
    for (Index start = 0; start < std::min(inputs, count_); ++start) {
      for (Index i = start; i < count_;) {
        const Index place = place_of(i);
        for (piece.clear(); i < count_ && std::ssize(piece) < kPieceValues; i += inputs) {
          for (Index layer = 0; layer <= done; ++layer) piece.push_back(row(layer)[i]);
          piece.insert(piece.end(), options_.layers - done, kNaN);
        }
        writers_.trajectories->write<double>(place * length, piece);
      }
    }
  }

  ThreadPool& pool_;
  const SweepPlan& plan_;
  const SweepOptions& options_;
  const SweepWriters& writers_;
  const Monitor& monitor_;
  Index size_;
  ResidentProblem<T> resident_;
  ChunkShape capacity_;
  Buffer<double> s_;
  Buffer<T> covariances_;
  std::unique_ptr<TrajectoryChunk<T>> chunk_;

  Index first_ = 0;
  Index count_ = 0;
  /// The chunk's S, layer after layer from `history_start_`: from 0 if trajectories are kept, else the last window.
  std::vector<double> history_;
  Index history_start_ = 0;
  std::vector<T> matrices_;
  std::vector<LayerAccumulator> layers_;  ///< One for each layer reached.
  SweepResult result_;
  std::string first_failure_;
};

}  // namespace

SweepResult run_sweep(Device& device, const SweepPlan& plan, const SweepWriters& writers, const Monitor& monitor) {
  const auto start = std::chrono::steady_clock::now();
  SweepResult result = plan.is_complex() ? Driver<Complex>(device.parts(), plan, writers, monitor).run()
                                         : Driver<double>(device.parts(), plan, writers, monitor).run();
  result.exact_quartiles = plan.exact_quartiles();
  const bool is_haar = !plan.options.replay && plan.shape.group != Group::kPermutation;
  result.limiting_ratio = is_haar ? plan.limiting_ratio() : kNaN;
  result.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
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
