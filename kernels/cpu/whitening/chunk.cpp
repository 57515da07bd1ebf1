// A chunk of trajectories on the CPU. A thread takes one group through all the layers of a call, so that the group's
// factors stay in its cache.
#include "kernels/cpu/whitening/chunk.hpp"

#include <cmath>

#include "kernels/cpu/memory.hpp"

namespace haarflow::cpu {
namespace {

/// The most matrices in the table.
Index table_size(const SweepShape& shape, ChunkShape capacity) {
  return shared_rotations(shape, capacity.trajectories) * capacity.layers;
}

template <class T>
class Chunk final : public TrajectoryChunk<T> {
 public:
  Chunk(const Context& context, const SweepProblem<T>& problem, ChunkShape capacity)
      : problem_(problem),
        shape_(problem.shape),
        size_(shape_.dim * shape_.dim),
        passive_(shape_.dim - shape_.active),
        first_split_(problem.spectra.empty() ? shape_.dim : passive_),
        plan_(make_bounds_plan(shape_.dim, shape_.active)),
        workers_(context, shape_.dim),
        factor_bytes_(workers_.factor_bytes(first_split_)),
        factors_(aligned_array<std::byte>(ceil_div(capacity.trajectories, workers_.width()) * factor_bytes_)),
        table_(aligned_array<T>(table_size(shape_, capacity) * size_)),
        last_s_(capacity.trajectories) {}

  void start(Index first, Index count) override {
    first_ = first;
    count_ = count;
    stepped_ = false;
    for (Index i = 0; i < count; ++i) last_s_[i] = problem_.initial_s.data[(first + i) % shape_.inputs];
  }

  void advance(const AdvanceArgs& args) override {
    const Table table = prepare_rotations(args);
    // Factors that do not outlive the call need one slot for each thread at work, of which there are no more than
    // groups. The other slots are never touched.
    const bool transient = !stepped_ && args.last;
    workers_.for_each_group(count_, [&](Engine<T>& engine, int worker, Index first, Index count) {
      advance_group(engine, transient ? worker : first / workers_.width(), first, count, table, args);
    });
    stepped_ = true;
  }

  void covariances(View<T> out) override {
    workers_.for_each_group(count_, [&](Engine<T>& engine, int /*worker*/, Index first, Index count) {
      // A group with no member that completed the last layer may never have had factors.
      const auto completed = [](double s) { return !std::isnan(s); };
      if (std::ranges::none_of(std::span(last_s_).subspan(first, count), completed)) return;
      const Factors factors = current_factors(engine, first / workers_.width(), first, count);
      engine.covariances(factors, count, out.data + first * size_);
    });
  }

 private:
  /// The rotations of one call: that of its layer l and rotation r is matrix l * per_layer + r - first_rotation.
  struct Table {
    const T* matrices = nullptr;
    Index first_rotation = 0;
    Index per_layer = 0;
  };

  Table prepare_rotations(const AdvanceArgs& args) {
    if (shape_.source == RotationSource::kReplayed) {
      return {problem_.replay.data + args.first_layer * shape_.rotations * size_, 0, shape_.rotations};
    }
    if (!uses_table(shape_)) return {};
    const Index first = first_ / shape_.inputs;
    const Index per_layer = (first_ + count_ - 1) / shape_.inputs + 1 - first;
    workers_.haar({.group = shape_.group,
                   .seed = problem_.seed,
                   .dim = shape_.dim,
                   .range = {.first_layer = args.first_layer, .first = first, .per_layer = per_layer},
                   .count = args.layers * per_layer,
                   .rotations = {table_.get(), args.layers * per_layer * size_}});
    return {table_.get(), first, per_layer};
  }

  /// A group's factors, in the given slot. Before the first step they are built from the inputs.
  Factors current_factors(Engine<T>& engine, Index slot, Index first, Index count) {
    const Factors factors{factors_.get() + slot * factor_bytes_, stepped_ ? passive_ : first_split_};
    if (stepped_) return factors;
    std::array<Index, kMaxWidth> inputs{};
    for (Index i = 0; i < count; ++i) inputs[i] = (first_ + first + i) % shape_.inputs;
    engine.start(problem_, std::span(inputs).first(count), factors);
    return factors;
  }

  void advance_group(Engine<T>& engine, Index slot, Index first, Index count, const Table& table,
                     const AdvanceArgs& args) {
    const std::span<double> last_s = std::span(last_s_).subspan(first, count);
    const auto is_live = [&](double s) { return s > problem_.stop; };
    std::array<StreamId, kMaxWidth> ids{};
    for (Index i = 0; i < count; ++i)
      ids[i] = RotationRange{.first = first_ + first + i, .inputs = shape_.inputs}.id(0);
    std::array<const T*, kMaxWidth> given{};
    const GroupRotations<T> rotations{std::span(given).first(table.matrices ? count : 0), std::span(ids).first(count),
                                      shape_.group, problem_.seed};

    Index layer = 0;
    for (Factors factors{}; layer < args.layers && std::ranges::any_of(last_s, is_live); ++layer) {
      if (layer == 0) factors = current_factors(engine, slot, first, count);
      for (Index i = 0; i < count; ++i) {
        ids[i].layer = args.first_layer + layer;
        if (!table.matrices) continue;
        given[i] = table.matrices + (layer * table.per_layer + ids[i].rotation - table.first_rotation) * size_;
      }
      std::array<double, kMaxWidth> s{};
      if (!args.bounds.empty() && (stepped_ || layer > 0)) {
        for (Index i = 0; i < count; ++i) s[i] = is_live(last_s[i]) ? last_s[i] : kNaN;
        GroupBounds group;
        engine.bounds(plan_, factors, std::span(s).first(count), group.members);
        group.write(count, args.bounds.data + layer * kBoundKinds * count_ + first, count_);
      }
      engine.step(factors, rotations, passive_, s.data());
      factors.split = passive_;
      for (Index i = 0; i < count; ++i) {
        last_s[i] = is_live(last_s[i]) && is_finite(s[i]) ? s[i] : kNaN;
        args.s.data[layer * count_ + first + i] = last_s[i];
      }
    }
    for (; layer < args.layers; ++layer) {
      std::ranges::fill(last_s, kNaN);
      std::fill_n(args.s.data + layer * count_ + first, count, kNaN);
    }
  }

  SweepProblem<T> problem_;
  SweepShape shape_;
  Index size_;
  Index passive_;
  Index first_split_;
  BoundsPlan plan_;
  Workers<T> workers_;
  Index factor_bytes_;
  AlignedArray<std::byte> factors_;
  AlignedArray<T> table_;
  std::vector<double> last_s_;  ///< After the last layer; NaN for a trajectory that did not complete it.
  Index first_ = 0;
  Index count_ = 0;
  bool stepped_ = false;
};

}  // namespace

template <class T>
ChunkShape preferred_chunk(const Context& context, const SweepShape& shape) {
  // For each thread. The flop set how soon progress shows and Ctrl-C is heard.
  constexpr double kFlop = 2e10;
  constexpr Index kBytes = Index{96} << 20;
  constexpr Index kTrajectories = 2048;
  constexpr Index kLayers = 64;

  const Workers<T> workers(context, shape.dim);
  const bool draws = shape.source != RotationSource::kReplayed && !uses_table(shape);
  const double step_flop =
      std::pow(shape.dim, 3) * kParts<T> * kParts<T> * ((draws ? 6 : 1.2) + (shape.bounds ? 1.5 : 0));
  const Index matrix_bytes = shape.dim * shape.dim * Index{sizeof(T)};
  const Index kept_bytes = workers.factor_bytes(shape.dim) / workers.width();

  // A table is worth its cost only with many trajectories for each rotation, so layers give way first.
  const Index wanted = std::clamp(kBytes / kept_bytes, Index{1}, uses_table(shape) ? 64 : 4 * workers.width());
  const Index affordable = std::clamp(static_cast<Index>(kFlop / step_flop) / wanted, Index{1}, kLayers);
  // A large chunk may hold a single rotation, and then its layers are all that the threads have to draw.
  const Index layers = std::min(round_up(affordable, std::min<Index>(context.pool.size(), affordable)), kLayers);
  const Index table_bytes = uses_table(shape) ? layers * matrix_bytes / shape.inputs : 0;
  const Index trajectories =
      std::min({static_cast<Index>(kFlop / step_flop) / layers, kBytes / (kept_bytes + table_bytes), kTrajectories});
  return {round_up(std::max<Index>(trajectories, 1), workers.width()) * context.pool.size(), layers};
}

template <class T>
Index chunk_bytes(const Context& context, const SweepShape& shape, ChunkShape capacity) {
  const Workers<T> workers(context, shape.dim);
  const Index groups = ceil_div(capacity.trajectories, workers.width());
  const Index table = table_size(shape, capacity);
  const Index engines = std::min<Index>(context.pool.size(), std::max(groups, table));
  return groups * workers.factor_bytes(shape.dim) + table * shape.dim * shape.dim * Index{sizeof(T)} +
         engines * workers.scratch_bytes(shape.bounds) + capacity.trajectories * Index{sizeof(double)};
}

template <class T>
std::unique_ptr<TrajectoryChunk<T>> make_chunk(const Context& context, const SweepProblem<T>& problem,
                                               ChunkShape capacity) {
  return std::make_unique<Chunk<T>>(context, problem, capacity);
}

template ChunkShape preferred_chunk<double>(const Context&, const SweepShape&);
template ChunkShape preferred_chunk<Complex>(const Context&, const SweepShape&);
template Index chunk_bytes<double>(const Context&, const SweepShape&, ChunkShape);
template Index chunk_bytes<Complex>(const Context&, const SweepShape&, ChunkShape);
template std::unique_ptr<TrajectoryChunk<double>> make_chunk(const Context&, const SweepProblem<double>&, ChunkShape);
template std::unique_ptr<TrajectoryChunk<Complex>> make_chunk(const Context&, const SweepProblem<Complex>&, ChunkShape);

}  // namespace haarflow::cpu
