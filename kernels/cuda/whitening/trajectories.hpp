// What all kinds of chunk keep between calls, and how their kernels find it.
#pragma once

#include <optional>

#include "kernels/cuda/linalg/haar.hpp"
#include "kernels/cuda/whitening/bounds.hpp"
#include "kernels/cuda/whitening/compaction.hpp"

namespace haarflow::gpu {

/// The trajectories of a chunk that take part in a step, as a kernel sees them. A slot is a place in the chunk.
template <class T>
struct LiveSet {
  Index dim;
  Index passive;
  double stop;
  Index first;       ///< The trajectory in slot 0.
  Index chunk_size;  ///< Slots in use, stopped ones included.
  Index count;
  const int* slots;  ///< (count), or null for every slot.
  T* factors;        ///< (chunk_size, dim, dim): L, zero outside its triangles.
  double* last_s;    ///< (chunk_size).

  HAARFLOW_HD Index slot(Index n) const { return slots != nullptr ? slots[n] : n; }
  HAARFLOW_HD T* factor(Index n) const { return factors + slot(n) * dim * dim; }
};

void fill(Card& card, View<double> values, double value);

/// How a trajectory finds its rotation in a RotationTable.
enum class TableUse {
  kAsItIs,  ///< That of its cluster.
  kVaried,  ///< The same, as RotationSource::kGrouped varies it.
  kOwn,     ///< Each layer has a rotation for each of a LiveSet in turn; find() is not for that.
};

/// Rotations that lie in memory, for the layers of one call and a run of clusters.
template <class T>
struct RotationTable {
  const T* data = nullptr;  ///< (layers, copies, dim, dim), or null if each trajectory draws its own.
  Index first_copy = 0;
  Index copies = 0;
  Sharing sharing = {};
  TableUse use = TableUse::kAsItIs;

  static RotationTable of_own(const T* data, Index count) { return {data, 0, count, Sharing(), TableUse::kOwn}; }

  HAARFLOW_HD const T* find(Index layer, Index trajectory, Index dim) const {
    return data + (layer * copies + sharing.cluster_of(trajectory) - first_copy) * dim * dim;
  }
};

template <class T>
class Trajectories {
 public:
  static Index bytes(const Card& card, const SweepShape& shape, Index capacity);

  Trajectories(Card& card, const SweepProblem<T>& problem, Index capacity);

  const SweepProblem<T>& problem() const { return problem_; }
  void set_seed(std::uint64_t seed) { problem_.seed = seed; }

  /// Builds the starting factors, as TrajectoryChunk::start().
  void start(Index first, Index count) {
    place(first, count);
    build();
  }

  /// The two parts of start(), for a chunk that may not need the factors.
  void place(Index first, Index count) {
    first_ = first;
    count_ = count;
  }
  void build();

  /// TrajectoryChunk::advance(), bounds included, for a chunk whose step(LiveSet, AdvanceArgs) queues a run of layers.
  /// That must pass over any of the set whose last S is not above the stop value, and, unless the run is the last,
  /// store the factors and their S. It waits once at most.
  template <class Step>
  void advance(const AdvanceArgs& args, Step step) {
    // Hardly any input starts below the stop value, so the first call does not wait for a list.
    const LiveSet<T> set = args.first_layer == 0 ? all() : live();
    clear(args);
    if (set.count == 0) return;
    const Index run = bounds_ ? 1 : args.layers;
    for (Index layer = 0; layer < args.layers; layer += run) {
      bound(set, args, layer);
      step(set, part_of(args, layer, run));
    }
  }

  /// `layers` of the call's layers from its layer `first`, without bounds.
  AdvanceArgs part_of(const AdvanceArgs& args, Index first, Index layers) const {
    return {.first_layer = args.first_layer + first,
            .layers = layers,
            .last = args.last && first + layers == args.layers,
            .s = {args.s.data + first * count_, layers * count_}};
  }

  /// Fills the call's S and bounds with NaN, so that steps write only what they reach.
  void clear(const AdvanceArgs& args);

  /// If the shape has bounds, writes those of the stored factors for the call's layer `layer`.
  void bound(const LiveSet<T>& set, const AdvanceArgs& args, Index layer);

  /// TrajectoryChunk::covariances(), for small factors.
  void covariances(T* out);

  /// Every slot, stopped or not.
  LiveSet<T> all() const;

  /// Those whose last S is above the stop value. It waits for the stream.
  LiveSet<T> live();

  /// Whether the factors are two triangles before this layer. Only those of dense inputs are not, before layer 0.
  bool is_split(Index layer) const { return layer > 0 || !problem_.spectra.empty(); }

  /// The rotations of `layers` layers from `first_layer`. Shared ones are drawn into `workspace` by draw(Draw, T*).
  template <class Sampler>
  RotationTable<T> rotations(Index first_layer, Index layers, T* workspace, Sampler draw) const {
    const SweepShape& shape = problem_.shape;
    if (shape.source == RotationSource::kReplayed) {
      const T* from = problem_.replay.data + first_layer * shape.rotations * shape.dim * shape.dim;
      return {from, 0, shape.rotations, shape.sharing(), TableUse::kAsItIs};
    }
    if (!uses_table(shape)) return {};
    const RotationRange range = shape.sharing().streams(first_layer, first_, count_);
    draw(make_draw(range, nullptr, layers * range.per_layer), workspace);
    return {workspace, range.first, range.per_layer, shape.sharing(),
            shape.source == RotationSource::kGrouped ? TableUse::kVaried : TableUse::kAsItIs};
  }

  /// The streams of the set's own rotations, or of their signs, at this layer.
  Draw own_rotations(const LiveSet<T>& set, Index layer) const {
    return make_draw({layer, first_, count_, problem_.shape.inputs}, set.slots, set.count);
  }

 private:
  Draw make_draw(RotationRange range, const int* items, Index count) const;

  Card& card_;
  SweepProblem<T> problem_;
  Buffer<T> factors_;
  Buffer<double> last_s_;
  Compaction compaction_;
  std::optional<FactorBounds<T>> bounds_;
  Index first_ = 0;
  Index count_ = 0;
};

}  // namespace haarflow::gpu
