// A chunk of trajectories on the CPU. A thread takes one group through all the layers of a call, so that the group's
// factors stay in its cache.
#include "kernels/cpu/whitening/chunk.hpp"

#include <cmath>
#include <cstring>

#include "kernels/common/non_standardness.hpp"
#include "kernels/cpu/memory.hpp"

namespace haarflow::cpu {
namespace {

/// The most matrices in the table.
Index table_size(const SweepShape& shape, ChunkShape capacity) {
  return shared_rotations(shape, capacity.trajectories) * capacity.layers * shape.best_of;
}

/// Whether the chunk writes out a rotation for each member of a group, at some layer.
bool forms_rotations(const SweepShape& shape) {
  if (shape.source == RotationSource::kReplayed) return false;
  return shape.source == RotationSource::kGrouped || (is_structured(shape.group) && !uses_table(shape));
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
        sharing_(shape_.sharing()),
        plan_(shape_.bounds ? make_bounds_plan(shape_.dim, shape_.active) : BoundsPlan()),
        workers_(context, shape_.dim),
        factor_bytes_(workers_.factor_bytes(first_split_)),
        factors_(aligned_array<std::byte>(ceil_div(capacity.trajectories, workers_.width()) * factor_bytes_)),
        table_(aligned_array<T>(table_size(shape_, capacity) * size_)),
        last_s_(capacity.trajectories),
        scratch_(context.pool.size()) {}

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
      advance_group(engine, scratch_[worker], transient ? worker : first / workers_.width(), first, count, table, args);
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
  /// The rotations of one call, by candidate, layer and cluster.
  struct Table {
    const T* matrices = nullptr;
    Index first_cluster = 0;
    Index per_layer = 0;
    Index per_candidate = 0;
  };

  /// One thread's, made when first needed.
  struct Scratch {
    AlignedArray<T> rotations;
    AlignedArray<double> signs;
    AlignedArray<std::byte> factors;  ///< Those before a step, and those of a candidate.
    std::vector<int> order;
  };

  /// A group at one layer.
  struct Members {
    Index count = 0;
    std::array<StreamId, kMaxWidth> ids = {};
    std::array<Index, kMaxWidth> places = {};  ///< In the table, for the first candidate.
  };

  Table prepare_rotations(const AdvanceArgs& args) {
    if (shape_.source == RotationSource::kReplayed) {
      return {problem_.replay.data + args.first_layer * shape_.rotations * size_, 0, shape_.rotations};
    }
    if (!uses_table(shape_)) return {};
    const RotationRange range = sharing_.streams(args.first_layer, first_, count_);
    const Index count = args.layers * range.per_layer;
    for (Index candidate = 0; candidate < shape_.best_of; ++candidate) {
      workers_.haar({shape_.group_at(args.first_layer), candidate_seed(problem_.seed, candidate), shape_.dim, range,
                     count, View<T>{table_.get() + candidate * count * size_, count * size_}, shape_.reflections});
    }
    return {table_.get(), range.first, range.per_layer, count};
  }

  /// Writes the Q E P of a grouped trajectory's first step.
  void form_first_rotation(const T* q, std::uint64_t seed, StreamId id, std::vector<int>& order, T* out) const {
    order.resize(shape_.dim);
    draw_permutation(seed, id, shape_.dim, order.data());
    RandomSigns signs(seed, id);
    for (Index j = 0; j < shape_.dim; ++j) {
      const double sign = signs(order[j]);
      for (Index at = 0; at < size_; at += shape_.dim) out[at + j] = q[at + order[j]] * sign;
    }
  }

  void flip(Engine<T>& engine, Scratch& scratch, Factors factors, const Members& members, std::uint64_t seed) const {
    const Index width = workers_.width();
    if (!scratch.signs) scratch.signs = aligned_array<double>(shape_.dim * width);
    for (Index lane = 0; lane < width; ++lane) {
      RandomSigns signs(seed, members.ids[std::min(lane, members.count - 1)]);
      for (int i = 0; i < shape_.dim; ++i) scratch.signs[i * width + lane] = signs(i);
    }
    engine.flip(factors, scratch.signs.get());
  }

  void try_candidate(Engine<T>& engine, Scratch& scratch, Factors factors, const Members& members, const Table& table,
                     Index candidate, double* s) const {
    const std::uint64_t seed = candidate_seed(problem_.seed, candidate);
    const std::span ids = std::span(members.ids).first(members.count);
    const Group group = shape_.group_at(ids[0].layer);
    std::array<const T*, kMaxWidth> given{};
    for (Index i = 0; table.matrices && i < members.count; ++i)
      given[i] = table.matrices + (candidate * table.per_candidate + members.places[i]) * size_;
    if (shape_.source == RotationSource::kGrouped && ids[0].layer > 0) {
      flip(engine, scratch, factors, members, seed);
    } else if (forms_rotations(shape_) && group == shape_.group) {
      if (!scratch.rotations) scratch.rotations = aligned_array<T>(workers_.width() * size_);
      T* const formed = scratch.rotations.get();
      if (!table.matrices) draw_structured(shape_.group, shape_.reflections, seed, ids, shape_.dim, formed);
      for (Index i = 0; i < members.count; ++i) {
        if (table.matrices) form_first_rotation(given[i], seed, ids[i], scratch.order, formed + i * size_);
        given[i] = formed + i * size_;
      }
    }
    engine.step(factors, {std::span(given).first(given[0] ? members.count : 0), ids, group, seed}, passive_, s);
  }

  /// Leaves each member the factors and the S of its best candidate.
  void step(Engine<T>& engine, Scratch& scratch, Factors factors, const Members& members, const Table& table,
            double* s) const {
    if (shape_.best_of > 1) {
      if (!scratch.factors) scratch.factors = aligned_array<std::byte>(2 * factor_bytes_);
      std::memcpy(scratch.factors.get(), factors.memory, factor_bytes_);
    }
    try_candidate(engine, scratch, factors, members, table, 0, s);
    for (Index candidate = 1; candidate < shape_.best_of; ++candidate) {
      std::byte* const trial = scratch.factors.get() + factor_bytes_;
      std::memcpy(trial, scratch.factors.get(), factor_bytes_);
      std::array<double, kMaxWidth> found{};
      try_candidate(engine, scratch, {trial, factors.split}, members, table, candidate, found.data());
      for (Index i = 0; i < members.count; ++i) {
        if (!is_better(found[i], s[i])) continue;
        s[i] = found[i];
        constexpr Index kBytes = sizeof(double);
        for (Index at = i * kBytes; at < factor_bytes_; at += workers_.width() * kBytes)
          std::memcpy(factors.memory + at, trial + at, kBytes);
      }
    }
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

  void advance_group(Engine<T>& engine, Scratch& scratch, Index slot, Index first, Index count, const Table& table,
                     const AdvanceArgs& args) {
    const std::span<double> last_s = std::span(last_s_).subspan(first, count);
    const auto is_live = [&](double s) { return s > problem_.stop; };
    Members members{count};
    for (Index i = 0; i < count; ++i) {
      const Index trajectory = first_ + first + i;
      members.ids[i] = {args.first_layer, trajectory / shape_.inputs, trajectory % shape_.inputs};
      if (table.matrices) members.places[i] = sharing_.cluster_of(trajectory) - table.first_cluster;
    }

    const bool is_plain = table.matrices && members.places[0] == members.places[count - 1] && shape_.best_of == 1 &&
                          shape_.source != RotationSource::kGrouped;

    Index layer = 0;
    for (Factors factors{}; layer < args.layers && std::ranges::any_of(last_s, is_live); ++layer) {
      if (layer == 0) factors = current_factors(engine, slot, first, count);
      std::array<double, kMaxWidth> s{};
      if (!args.bounds.empty() && (stepped_ || layer > 0)) {
        for (Index i = 0; i < count; ++i) s[i] = is_live(last_s[i]) ? last_s[i] : kNaN;
        GroupBounds group;
        engine.bounds(plan_, factors, std::span(s).first(count), group.members);
        group.write(count, args.bounds.data + layer * kBoundKinds * count_ + first, count_);
      }
      if (is_plain) {  // At a small size the rest would be a tenth of the time.
        const T* const q = table.matrices + (members.places[0] + layer * table.per_layer) * size_;
        engine.step(factors, {{&q, 1}}, passive_, s.data());
      } else {
        step(engine, scratch, factors, members, table, s.data());
        for (Index i = 0; i < count; ++i) ++members.ids[i].layer, members.places[i] += table.per_layer;
      }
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
  Sharing sharing_;
  BoundsPlan plan_;
  Workers<T> workers_;
  Index factor_bytes_;
  AlignedArray<std::byte> factors_;
  AlignedArray<T> table_;
  std::vector<double> last_s_;  ///< After the last layer; NaN for a trajectory that did not complete it.
  std::vector<Scratch> scratch_;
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
  constexpr Index kGroupedTableBytes = Index{4} << 20;  // Its rotations serve few, so it should stay in the cache.
  constexpr Index kTrajectories = 2048;
  constexpr Index kLayers = 64;

  const Workers<T> workers(context, shape.dim);
  const bool draws = shape.source != RotationSource::kReplayed && !uses_table(shape);
  const double step_flop = std::pow(shape.dim, 3) * kParts<T> * kParts<T> *
                           ((draws ? 6 : 1.2) * static_cast<double>(shape.best_of) + (shape.bounds ? 1.5 : 0));
  const Index matrix_bytes = shape.dim * shape.dim * Index{sizeof(T)};
  const Index kept_bytes = workers.factor_bytes(shape.dim) / workers.width();

  // A table is worth its cost only with many trajectories for each rotation, so layers give way first.
  const Index wanted = std::clamp(kBytes / kept_bytes, Index{1}, uses_table(shape) ? 64 : 4 * workers.width());
  const Index affordable = std::clamp(static_cast<Index>(kFlop / step_flop) / wanted, Index{1}, kLayers);
  // A large chunk may hold a single rotation, and then its layers are all that the threads have to draw.
  const Index layers = std::min(round_up(affordable, std::min<Index>(context.pool.size(), affordable)), kLayers);
  const Index table_bytes = uses_table(shape) ? layers * shape.best_of * matrix_bytes / shape.sharing().size() : 0;
  Index trajectories =
      std::min({static_cast<Index>(kFlop / step_flop) / layers, kBytes / (kept_bytes + table_bytes), kTrajectories});
  if (shape.source == RotationSource::kGrouped)
    trajectories = std::min(trajectories, std::max(kGroupedTableBytes / (table_bytes + 1), wanted));
  return {round_up(std::max<Index>(trajectories, 1), workers.width()) * context.pool.size(), layers};
}

template <class T>
Index chunk_bytes(const Context& context, const SweepShape& shape, ChunkShape capacity) {
  const Workers<T> workers(context, shape.dim);
  const Index groups = ceil_div(capacity.trajectories, workers.width());
  const Index table = table_size(shape, capacity);
  const Index engines = std::min<Index>(context.pool.size(), std::max(groups, table));
  const Index matrices = table + (forms_rotations(shape) ? engines * workers.width() : 0);
  const Index factors = groups + (shape.best_of > 1 ? 2 * engines : 0);
  return factors * workers.factor_bytes(shape.dim) + matrices * shape.dim * shape.dim * Index{sizeof(T)} +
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
