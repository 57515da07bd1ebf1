#include <utility>

#include "kernels/cuda/whitening/chunks.hpp"
#include "kernels/cuda/whitening/tensor/advance.hpp"

namespace haarflow::gpu {
namespace tensor {
namespace {

int tiles_for(const SweepShape& shape) { return tiles_of(shape.dim, shape.dim - shape.active); }

/// The most rotations of one launch.
Index rotation_count(SweepShape shape, ChunkShape capacity) {
  if (has_own_rotations(shape)) return capacity.trajectories;
  if (shape.source == RotationSource::kReplayed) shape.source = RotationSource::kShared;
  return capacity.layers * (uses_table(shape) ? shared_rotations(shape, capacity.trajectories) : capacity.trajectories);
}

Index drawn_size(const SweepShape& shape, ChunkShape capacity) {
  return shape.source == RotationSource::kReplayed ? 0 : rotation_count(shape, capacity) * shape.dim * shape.dim;
}

class Chunk final : public Stepper<double> {
 public:
  Chunk(Card& card, const SweepProblem<double>& problem, ChunkShape capacity)
      : card_(card),
        trajectories_(card, problem, capacity.trajectories),
        states_(card, capacity.trajectories * state_size(tiles_for(problem.shape))),
        drawn_(card, drawn_size(problem.shape, capacity)),
        packed_(card, rotation_count(problem.shape, capacity) * packed_size(tiles_for(problem.shape))) {}

  Trajectories<double>& trajectories() override { return trajectories_; }

  void start(Index first, Index count) override {
    trajectories_.place(first, count);
    is_built_ = false;
    origin_ = serves(0) && keeps_states() ? Origin::kSpectra : Origin::kFactors;
    if (!keeps_states()) build();
  }

  void advance(const AdvanceArgs& args) override {
    trajectories_.advance(args, [&](LiveSet<double> set, const AdvanceArgs& run) {
      for (Index done = 0; done < run.layers && set.count > 0;) {
        const Index layer = run.first_layer + done;
        const bool alone = !serves(layer) || has_own_rotations(trajectories_.problem().shape);
        const Index layers = alone ? 1 : run.layers - done;
        launch(set, trajectories_.part_of(run, done, layers), done + layers == run.layers);
        done += layers;
        if (done < run.layers) set = trajectories_.live();
      }
    });
  }

  void covariances(View<double> out) override {
    build();
    covariances_on_chip(card_, trajectories_.all(), out.data);
  }

 private:
  /// The first step from a dense covariance, or with a permutation of each trajectory's own, is the plain kernel's.
  bool serves(Index layer) const {
    return layer > 0 || (trajectories_.is_split(0) && trajectories_.problem().shape.source != RotationSource::kGrouped);
  }
  bool keeps_states() const { return trajectories_.problem().shape.best_of == 1; }

  /// The dense factors, which a sweep from spectra in a single launch never needs.
  void build() {
    if (!is_built_) trajectories_.build();
    is_built_ = true;
  }

  void launch(const LiveSet<double>& set, const AdvanceArgs& args, bool writes_factors) {
    if (!args.last || origin_ != Origin::kSpectra) build();
    const auto draw = [&](const Draw& rotations, double* workspace) { haar_on_chip(card_, rotations, workspace); };
    RotationTable<double> table = trajectories_.rotations(args.first_layer, args.layers, drawn_.data(), draw);
    const Draw own = trajectories_.own_rotations(set, args.first_layer);
    if (table.data == nullptr) {
      draw(own, drawn_.data());
      table = RotationTable<double>::of_own(drawn_.data(), set.count);
    }
    if (!serves(args.first_layer)) return advance_on_chip(card_, set, table, own, args, trajectories_.is_split(0));
    tensor::advance(card_, {.problem = trajectories_.problem(),
                            .set = set,
                            .origin = keeps_states() ? std::exchange(origin_, Origin::kState) : origin_,
                            .states = states_.data(),
                            .rotations = pack(set, table, args.layers),
                            .first_layer = args.first_layer,
                            .layers = args.layers,
                            .last = args.last,
                            .writes_factors = writes_factors,
                            .s = args.s.data});
  }

  /// Those rotations of the table that the chunk uses.
  RotationTable<double> pack(const LiveSet<double>& set, const RotationTable<double>& table, Index layers) {
    RotationTable<double> packed = table;
    packed.data = packed_.data();
    if (table.use != TableUse::kOwn) {
      const RotationRange used = table.sharing.streams(0, set.first, set.chunk_size);
      packed.first_copy = used.first;
      packed.copies = used.per_layer;
    }
    pack_rotations(card_, set, table, packed, layers, packed_.data());
    return packed;
  }

  Card& card_;
  Trajectories<double> trajectories_;
  Buffer<double> states_;
  Buffer<double> drawn_;
  Buffer<double> packed_;
  bool is_built_ = false;
  Origin origin_ = Origin::kSpectra;
};

}  // namespace
}  // namespace tensor

bool tensor_step_serves(const Card& card, const SweepShape& shape) {
  return !card.is_plain() && tensor::runs_on(card, tensor::tiles_for(shape)) && step_fits<double>(card, shape.dim);
}

std::unique_ptr<Stepper<double>> make_tensor_chunk(Card& card, const SweepProblem<double>& problem,
                                                   ChunkShape capacity) {
  return std::make_unique<tensor::Chunk>(card, problem, capacity);
}

Index tensor_chunk_bytes(const Card& card, const SweepShape& shape, ChunkShape capacity) {
  const int tiles = tensor::tiles_for(shape);
  return Trajectories<double>::bytes(card, shape, capacity.trajectories) +
         footprint<double>(capacity.trajectories * tensor::state_size(tiles)) +
         footprint<double>(tensor::drawn_size(shape, capacity)) +
         footprint<double>(tensor::rotation_count(shape, capacity) * tensor::packed_size(tiles));
}

}  // namespace haarflow::gpu
