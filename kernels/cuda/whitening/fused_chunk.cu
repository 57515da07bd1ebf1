#include "kernels/cuda/linalg/cholesky.cuh"
#include "kernels/cuda/linalg/haar.cuh"
#include "kernels/cuda/linalg/products.cuh"
#include "kernels/cuda/whitening/chunks.hpp"
#include "kernels/cuda/whitening/step.cuh"
#include "kernels/cuda/whitening/trajectories.hpp"

namespace haarflow::gpu {
namespace {

/// A block's shared memory.
template <class T>
struct StepMemory {
  static Index bytes(Index dim) {
    return 2 * Tile<T>::bytes(dim) + Reflectors<T>::bytes(dim) + dim * Index{2 * sizeof(double) + sizeof(int)};
  }

  __device__ StepMemory(SharedArrays shared, int dim)
      : factor(shared, dim),
        product(shared, dim),
        reflectors(shared, dim),
        diagonal(shared.take<double>(dim)),
        ratios(shared.take<double>(dim)),
        order(shared.take<int>(dim)) {}

  Tile<T> factor;   ///< L, then G G*, then F, then the new L.
  Tile<T> product;  ///< Q, then G.
  Reflectors<T> reflectors;
  double* diagonal;  ///< Of G G*.
  double* ratios;
  int* order;
};

template <class T>
struct FusedArgs {
  LiveSet<T> set;
  RotationTable<T> table;
  Draw own;  ///< The trajectories' streams at the call's first layer.
  AdvanceArgs advance;
  bool starts_split;
};

/// Puts this block's Q for the call's layer `layer` into `memory.product`. It ends with a barrier.
template <class T>
__device__ void fetch_rotation(const FusedArgs<T>& args, Index layer, const StepMemory<T>& memory) {
  const Tile<T> q = memory.product;
  StreamId id = args.own.id(blockIdx.x);
  id.layer += layer;
  if (args.table.use == TableUse::kOwn) {
    load(q, args.table.data + blockIdx.x * args.set.dim * q.dim);
  } else if (args.table.data != nullptr) {
    const T* found = args.table.find(layer, args.set.first + args.set.slot(blockIdx.x), q.dim);
    if (args.table.use == TableUse::kAsItIs) load(q, found);
    if (args.table.use == TableUse::kVaried)
      vary_rotation(found, args.own.seed, id, q.dim, memory.order, q.data, q.stride);
  } else {
    if (args.own.group != Group::kPermutation)
      return draw_haar(args.own.group, args.own.seed, id, q, memory.reflectors);
    draw_permutation_matrix(args.own.seed, id, q.dim, memory.order, q.data, q.stride);
  }
  __syncthreads();
}

/// Rotates and whitens `memory.factor`, and returns S to every thread. The dropped block F_ap is left as it is.
template <class T>
__device__ double take_step(const StepMemory<T>& memory, int passive, bool split) {
  const Tile<T> f = memory.factor;
  const Tile<T> g = memory.product;
  const int row = own_row();

  // G = Q L.
  multiply_by_factor(g, f, split ? passive : 0);
  __syncthreads();

  // F F* = G G*, by Cholesky; or by G = F Q where that is not to be trusted.
  lower_gram(g, [&](int i, int j, T value) {
    f(i, j) = value;
    if (i == j) memory.diagonal[i] = real(value);
  });
  __syncthreads();
  if (factor_cholesky(f) != 0 || !is_sound(f, memory.diagonal, memory.ratios)) {
    factor_lq(g, memory.reflectors);
    if (row < f.dim) {
      for (int j = 0; j < row; ++j) f(row, j) = g(row, j);
      f(row, row) = memory.reflectors.lengths[row];
    }
  }

  // The new L is F with unit rows.
  if (row < f.dim) {
    const RowMeasure measure = measure_row(f.row(row), 1, row, passive);
    memory.ratios[row] = measure.ratio;
    for (int j = first_kept(row, passive); j <= row; ++j) f(row, j) = f(row, j) * measure.scale;
  }
  __syncthreads();
  return non_standardness(memory.ratios, f.dim);
}

// One block for each trajectory, through all layers of the call, so L crosses global memory twice a launch. Every
// thread sums S for itself, which keeps the block together at the stop rule.
template <class T>
__global__ void advance_kernel(FusedArgs<T> args) {
  const LiveSet<T>& set = args.set;
  const Index slot = set.slot(blockIdx.x);
  double s = set.last_s[slot];
  if (!(s > set.stop)) return;

  const auto passive = static_cast<int>(set.passive);
  const StepMemory<T> memory(SharedArrays(), static_cast<int>(set.dim));
  T* stored = set.factor(blockIdx.x);
  load(memory.factor, stored);
  for (Index layer = 0; layer < args.advance.layers && s > set.stop; ++layer) {
    fetch_rotation(args, layer, memory);
    s = take_step(memory, passive, layer > 0 || args.starts_split);
    if (threadIdx.x == 0) args.advance.s.data[layer * set.chunk_size + slot] = s;
  }

  if (args.advance.last) return;
  if (threadIdx.x == 0) set.last_s[slot] = s;
  for_each_entry(memory.factor.dim, [&](int i, int j, int at) {
    stored[at] = j >= first_kept(i, passive) && j <= i ? memory.factor(i, j) : T(0);
  });
}

/// Whether the trajectories' own rotations are drawn before each layer, rather than inside the step. Either way they
/// have the bits of WhiteningKernels::haar().
bool stores_own_rotations(const SweepShape& shape) {
  return has_own_rotations(shape) && (is_structured(shape.group) || haar_suits_registers(shape.group, shape.dim));
}

Index table_size(const SweepShape& shape, ChunkShape capacity) {
  if (stores_own_rotations(shape)) return capacity.trajectories * shape.dim * shape.dim;
  return capacity.layers * shared_rotations(shape, capacity.trajectories) * shape.dim * shape.dim;
}

template <class T>
class FusedChunk final : public Stepper<T> {
 public:
  FusedChunk(Card& card, const SweepProblem<T>& problem, ChunkShape capacity)
      : card_(card),
        trajectories_(card, problem, capacity.trajectories),
        table_(card, table_size(problem.shape, capacity)) {}

  Trajectories<T>& trajectories() override { return trajectories_; }
  void start(Index first, Index count) override { trajectories_.start(first, count); }

  void advance(const AdvanceArgs& args) override {
    if (stores_own_rotations(trajectories_.problem().shape)) return advance_by_layers(args);
    const auto draw = [&](const Draw& shared, T* workspace) { haar_on_chip(card_, shared, workspace); };
    trajectories_.advance(args, [&](const LiveSet<T>& set, const AdvanceArgs& run) {
      advance_on_chip(card_, set, trajectories_.rotations(run.first_layer, run.layers, table_.data(), draw),
                      trajectories_.own_rotations(set, run.first_layer), run, trajectories_.is_split(run.first_layer));
    });
  }

  void covariances(View<T> out) override { trajectories_.covariances(out.data); }

 private:
  // A rotation costs as much as a step, so a new list for each layer is worth its wait.
  void advance_by_layers(const AdvanceArgs& args) {
    trajectories_.clear(args);
    for (Index done = 0; done < args.layers; ++done) {
      const LiveSet<T> set = trajectories_.live();
      if (set.count == 0) return;
      const AdvanceArgs run = trajectories_.part_of(args, done, 1);
      const Draw own = trajectories_.own_rotations(set, run.first_layer);
      trajectories_.bound(set, args, done);
      haar_on_chip(card_, own, table_.data());
      const auto table = RotationTable<T>::of_own(table_.data(), set.count);
      advance_on_chip(card_, set, table, own, run, trajectories_.is_split(run.first_layer));
    }
  }

  Card& card_;
  Trajectories<T> trajectories_;
  Buffer<T> table_;
};

}  // namespace

template <class T>
void advance_on_chip(Card& card, const LiveSet<T>& set, const RotationTable<T>& table, const Draw& own,
                     const AdvanceArgs& args, bool starts_split) {
  launch(card, advance_kernel<T>, {set.count, threads_for_lines(set.dim), StepMemory<T>::bytes(set.dim)},
         {set, table, own, args, starts_split});
}

template <class T>
bool step_fits(const Card& card, Index dim) {
  return tile_fits(card, dim, StepMemory<T>::bytes(dim));
}

template <class T>
std::unique_ptr<Stepper<T>> make_fused_chunk(Card& card, const SweepProblem<T>& problem, ChunkShape capacity) {
  return std::make_unique<FusedChunk<T>>(card, problem, capacity);
}

template <class T>
Index fused_chunk_bytes(const Card& card, const SweepShape& shape, ChunkShape capacity) {
  return Trajectories<T>::bytes(card, shape, capacity.trajectories) + footprint<T>(table_size(shape, capacity));
}

template void advance_on_chip(Card&, const LiveSet<double>&, const RotationTable<double>&, const Draw&,
                              const AdvanceArgs&, bool);
template void advance_on_chip(Card&, const LiveSet<Complex>&, const RotationTable<Complex>&, const Draw&,
                              const AdvanceArgs&, bool);
template bool step_fits<double>(const Card&, Index);
template bool step_fits<Complex>(const Card&, Index);
template std::unique_ptr<Stepper<double>> make_fused_chunk(Card&, const SweepProblem<double>&, ChunkShape);
template std::unique_ptr<Stepper<Complex>> make_fused_chunk(Card&, const SweepProblem<Complex>&, ChunkShape);
template Index fused_chunk_bytes<double>(const Card&, const SweepShape&, ChunkShape);
template Index fused_chunk_bytes<Complex>(const Card&, const SweepShape&, ChunkShape);

}  // namespace haarflow::gpu
