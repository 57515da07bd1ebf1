#include <utility>

#include "kernels/cuda/whitening/chunks.hpp"
#include "kernels/cuda/whitening/tensor/advance.hpp"

namespace haarflow::gpu {
namespace tensor {
namespace {

/// Where each layer of a launch needs memory for each trajectory. A launch loads and saves the states, which then is a
/// small part of its traffic.
constexpr Index kLayersPerLaunch = 4;

template <class T>
bool takes_warps(int tiles) {
  return !kIsComplex<T> && tiles <= kMaxTiles;
}

/// The kernel of a shape, and the entries of its buffers.
template <class T>
struct Plan {
  Plan(const SweepShape& shape, ChunkShape capacity)
      : tiles(tiles_of(shape.dim, shape.dim - shape.active)),
        in_warps(takes_warps<T>(tiles)),
        is_drawn_packed(in_warps && shape.source != RotationSource::kReplayed &&
                        haar_suits_registers(shape.group, shape.dim)),
        layers(shape.bounds || has_own_rotations(shape) ? std::min(capacity.layers, kLayersPerLaunch)
                                                        : capacity.layers),
        history(shape.bounds ? layers * capacity.trajectories : 0) {
    SweepShape drawn_alike = shape;
    if (shape.source == RotationSource::kReplayed) drawn_alike.source = RotationSource::kShared;
    const Index copies =
        uses_table(drawn_alike) ? shared_rotations(drawn_alike, capacity.trajectories) : capacity.trajectories;
    // A first step by the plain kernel takes dense rotations even if the others do not.
    if (shape.source != RotationSource::kReplayed)
      drawn = (is_drawn_packed ? 1 : layers) * copies * shape.dim * shape.dim;
    if (in_warps) packed = layers * copies * 4 * tiles * tiles * 64;
  }

  int tiles;
  bool in_warps;
  bool is_drawn_packed;
  Index layers;   ///< Of a launch, at most.
  Index history;  ///< Factors.
  Index drawn = 0;
  Index packed = 0;
};

/// The chunk takes the bounds itself, from the history of a launch.
SweepShape without_bounds(SweepShape shape) {
  shape.bounds = false;
  return shape;
}

template <class T>
class Chunk final : public Stepper<T> {
 public:
  Chunk(Card& card, const SweepProblem<T>& problem, ChunkShape capacity)
      : card_(card),
        shape_(problem.shape),
        plan_(shape_, capacity),
        trajectories_(card,
                      {without_bounds(shape_), problem.seed, problem.stop, problem.initial_s, problem.spectra,
                       problem.factors, problem.replay},
                      capacity.trajectories),
        states_(card, capacity.trajectories * state_size(plan_.tiles)),
        drawn_(card, plan_.drawn),
        packed_(card, plan_.packed),
        packing_(card, plan_.in_warps ? packing(shape_.dim, shape_.dim - shape_.active) : std::vector<int>()),
        history_(card, plan_.history * shape_.dim * shape_.dim),
        history_s_(card, plan_.history) {
    if (!shape_.bounds) return;
    bounds_.emplace(card, shape_, plan_.history);
    fill(card, {reinterpret_cast<double*>(history_.data()), history_.size() * kParts<T>}, 0);
  }

  Trajectories<T>& trajectories() override { return trajectories_; }

  void start(Index first, Index count) override {
    trajectories_.place(first, count);
    is_built_ = false;
    origin_ = trajectories_.is_split(0) && serves(0) && keeps_states() ? Origin::kSpectra : Origin::kFactors;
    if (!keeps_states()) build();
  }

  void advance(const AdvanceArgs& args) override {
    trajectories_.advance(args, [&](LiveSet<T> set, const AdvanceArgs& run) {
      for (Index done = 0; done < run.layers && set.count > 0;) {
        const Index layers = serves(run.first_layer + done) ? std::min(run.layers - done, plan_.layers) : 1;
        const BoundRows bounds{bounds_ ? args.bounds.data + done * kBoundKinds * set.chunk_size : nullptr,
                               set.chunk_size};
        launch(set, trajectories_.part_of(run, done, layers), done + layers == run.layers, bounds);
        done += layers;
        // A rotation costs more than a step, so a new list is worth its wait.
        if (done < run.layers && has_own_rotations(shape_)) set = trajectories_.live();
      }
    });
  }

  void covariances(View<T> out) override {
    build();
    trajectories_.covariances(out.data);
  }

 private:
  /// The warp's kernel leaves to the plain one a first step from a dense covariance, or with a permutation of its own.
  bool serves(Index layer) const {
    return layer > 0 || !plan_.in_warps || (trajectories_.is_split(0) && shape_.source != RotationSource::kGrouped);
  }
  bool keeps_states() const { return shape_.best_of == 1; }

  /// The dense factors, which a sweep from spectra in a single launch never needs.
  void build() {
    if (!is_built_) trajectories_.build();
    is_built_ = true;
  }

  void launch(const LiveSet<T>& set, const AdvanceArgs& args, bool writes_factors, BoundRows bounds) {
    if (!args.last || origin_ != Origin::kSpectra) build();
    if (!serves(args.first_layer)) {
      return advance_on_chip(card_, set, rotations(set, args, false), trajectories_.own_rotations(set, 0), args,
                             trajectories_.is_split(0));
    }
    const Index recorded = bounds_ ? args.layers * set.chunk_size : 0;
    fill(card_, history_s_.view().first(recorded), kNaN);
    Launch<T> step = {.problem = trajectories_.problem(),
                      .set = set,
                      .origin = keeps_states() ? std::exchange(origin_, Origin::kState) : origin_,
                      .states = states_.data(),
                      .rotations = rotations(set, args, plan_.is_drawn_packed),
                      .first_layer = args.first_layer,
                      .layers = args.layers,
                      .last = args.last,
                      .writes_factors = writes_factors,
                      .s = args.s.data,
                      .history = {history_.data(), history_s_.data()}};
    if constexpr (!kIsComplex<T>) {
      if (plan_.in_warps && !plan_.is_drawn_packed) step.rotations = pack(set, step.rotations, args.layers);
      if (plan_.in_warps) advance_in_warps(card_, step);
    }
    if (!plan_.in_warps) advance_in_blocks(card_, step);
    if (bounds_) bounds_->compute({recorded, nullptr, history_s_.data(), set.stop}, history_.data(), bounds);
  }

  Arrangement arrangement() const { return {packing_.data(), static_cast<int>(packing_.size())}; }

  RotationTable<T> rotations(const LiveSet<T>& set, const AdvanceArgs& args, bool is_packed) {
    T* const workspace = is_packed ? packed_.data() : drawn_.data();
    const auto draw = [&](Draw wanted, T* out) {
      if (is_packed) wanted.arrangement = arrangement();
      haar_on_chip(card_, wanted, out);
    };
    if (!has_own_rotations(shape_)) return trajectories_.rotations(args.first_layer, args.layers, workspace, draw);
    const Index each = set.count * (is_packed ? packing_.size() : shape_.dim * shape_.dim);
    for (Index layer = 0; layer < args.layers; ++layer)
      draw(trajectories_.own_rotations(set, args.first_layer + layer), workspace + layer * each);
    return RotationTable<T>::of_own(workspace, set.count);
  }

  /// Those rotations of the table that the chunk uses.
  RotationTable<double> pack(const LiveSet<T>& set, const RotationTable<double>& table, Index layers)
    requires(!kIsComplex<T>)
  {
    RotationTable<double> packed = table;
    packed.data = packed_.data();
    if (table.use != TableUse::kOwn) {
      const RotationRange used = table.sharing.streams(0, set.first, set.chunk_size);
      packed.first_copy = used.first;
      packed.copies = used.per_layer;
    }
    pack_rotations(card_, shape_.dim, arrangement(), table, packed, layers, packed_.data());
    return packed;
  }

  Card& card_;
  SweepShape shape_;
  Plan<T> plan_;
  Trajectories<T> trajectories_;
  Buffer<T> states_;
  Buffer<T> drawn_;
  Buffer<T> packed_;
  Buffer<int> packing_;
  Buffer<T> history_;
  Buffer<double> history_s_;
  std::optional<FactorBounds<T>> bounds_;
  bool is_built_ = false;
  Origin origin_ = Origin::kSpectra;
};

}  // namespace
}  // namespace tensor

template <class T>
bool tensor_step_serves(const Card& card, const SweepShape& shape) {
  const int tiles = tensor::tiles_of(shape.dim, shape.dim - shape.active);
  if (card.is_plain() || !tensor::runs_on(card)) return false;
  if (tensor::takes_warps<T>(tiles))
    return card.fits_on_chip(tensor::warp_shared_bytes(tiles)) && step_fits<T>(card, shape.dim);
  return card.fits_on_chip(tensor::block_shared_bytes<T>(tiles)) && haar_fits<T>(card, shape.group, shape.dim);
}

template <class T>
std::unique_ptr<Stepper<T>> make_tensor_chunk(Card& card, const SweepProblem<T>& problem, ChunkShape capacity) {
  return std::make_unique<tensor::Chunk<T>>(card, problem, capacity);
}

template <class T>
Index tensor_chunk_bytes(const Card& card, const SweepShape& shape, ChunkShape capacity) {
  const tensor::Plan<T> plan(shape, capacity);
  return Trajectories<T>::bytes(card, tensor::without_bounds(shape), capacity.trajectories) +
         footprint<T>(capacity.trajectories * tensor::state_size(plan.tiles)) + footprint<T>(plan.drawn) +
         footprint<T>(plan.packed) + footprint<int>(1) + footprint<T>(plan.history * shape.dim * shape.dim) +
         footprint<double>(plan.history) + (shape.bounds ? FactorBounds<T>::bytes(card, shape, plan.history) : 0);
}

template bool tensor_step_serves<double>(const Card&, const SweepShape&);
template bool tensor_step_serves<Complex>(const Card&, const SweepShape&);
template std::unique_ptr<Stepper<double>> make_tensor_chunk(Card&, const SweepProblem<double>&, ChunkShape);
template std::unique_ptr<Stepper<Complex>> make_tensor_chunk(Card&, const SweepProblem<Complex>&, ChunkShape);
template Index tensor_chunk_bytes<double>(const Card&, const SweepShape&, ChunkShape);
template Index tensor_chunk_bytes<Complex>(const Card&, const SweepShape&, ChunkShape);

}  // namespace haarflow::gpu
