// Chooses, for each operation, between our own kernel and the libraries. The choice depends only on the card and on
// the matrix's size, never on the batch.
#include "kernels/cuda/whitening/whitening.hpp"

#include <algorithm>
#include <limits>
#include <optional>

#include "kernels/cuda/linalg/cholesky.hpp"
#include "kernels/cuda/linalg/haar.hpp"
#include "kernels/cuda/whitening/bounds.hpp"
#include "kernels/cuda/whitening/chunks.hpp"
#include "kernels/cuda/whitening/reducer.hpp"

namespace haarflow::gpu {
namespace {

constexpr Index kMaxBlocks = Index{1} << 30;

/// What one array of matrices takes on the library path, unless a single matrix is larger.
constexpr Index kLibraryBatchBytes = Index{128} << 20;

/// What the factors and shared rotations of a fused chunk take at most, by preference.
constexpr Index kFusedChunkBytes = Index{1} << 30;

/// The same on the tensor cores, where such a chunk would be done in a few milliseconds.
constexpr Index kTensorChunkBytes = Index{3} << 30;

/// Enough trajectories that a multiprocessor's last, partly empty round of blocks does not matter.
constexpr Index kTrajectoriesPerMultiprocessor = 512;

/// The paper's depth, so that its sweep takes one call for each chunk.
constexpr Index kPreferredLayers = 32;

/// Multiplications in one call on the library path, counting dim³ for a step.
constexpr Index kLibraryWorkPerCall = Index{1} << 37;

template <class T>
class CudaWhitening final : public WhiteningKernels<T> {
 public:
  explicit CudaWhitening(Card& card) : card_(card) {}

  void haar(const HaarArgs<T>& args) override {
    const bool on_chip = haar_fits<T>(card_, args.group, args.dim);
    const Index slice = on_chip ? kMaxBlocks : library_capacity(args.dim);
    for (Index first = 0; first < args.count; first += slice) {
      const Draw draw{.group = args.group,
                      .seed = args.seed,
                      .dim = args.dim,
                      .range = args.range,
                      .first_item = first,
                      .items = nullptr,
                      .count = std::min(slice, args.count - first),
                      .reflections = args.reflections};
      T* rotations = args.rotations.data + first * args.dim * args.dim;
      if (on_chip) {
        haar_on_chip(card_, draw, rotations);
      } else {
        haar_with_libraries(reuse(batch_, args.dim, draw.count), draw, rotations);
      }
    }
  }

  void cholesky(const CholeskyArgs<T>& args) override {
    if (args.count == 0) return;
    if (cholesky_fits<T>(card_, args.dim)) return cholesky_on_chip(card_, args);
    cholesky_with_libraries(reuse(batch_, args.dim, std::min(args.count, library_capacity(args.dim))), args);
  }

  void eigenvalues(const EigenvaluesArgs<T>& args) override {
    if (args.count == 0) return;
    const auto dim = static_cast<int>(args.dim);
    reuse(eigensolver_, dim, args.count)
        .solve({{.count = args.count}, args.matrices.data, dim, dim, false}, {args.values.data, dim});
  }

  void bounds(const BoundsArgs& args) override {
    if (args.count == 0) return;
    const Selection items{.count = args.count, .s = args.s.data, .stop = -std::numeric_limits<double>::infinity()};
    reuse(bounds_, args.dim, args.count)
        .compute(make_bounds_plan(args.dim, args.active), items, args.spectra.data, {args.bounds.data, args.count});
  }

  std::unique_ptr<Reducer> make_reducer(const ReducerShape& shape) override { return gpu::make_reducer(card_, shape); }

  double step_flop(const SweepShape& shape) const override {
    return flop_of_step<T>(shape.dim, takes_tensor_cores(shape));
  }

  ChunkShape preferred_chunk(const SweepShape& shape) const override {
    if (!takes_tensor_cores(shape) && !step_fits<T>(card_, shape.dim)) {
      const Index trajectories = library_capacity(shape.dim);
      const Index work = trajectories * shape.best_of * shape.dim * shape.dim * shape.dim * kParts<T> * kParts<T>;
      return {trajectories, std::clamp<Index>(kLibraryWorkPerCall / work, 1, kPreferredLayers)};
    }
    ChunkShape chunk{kTrajectoriesPerMultiprocessor * card_.properties().multiprocessors, kPreferredLayers};
    chunk.layers = ceil_div(chunk.layers, shape.best_of);
    const Index most = takes_tensor_cores(shape) ? kTensorChunkBytes : kFusedChunkBytes;
    while (chunk.trajectories > 1 && chunk_bytes(shape, chunk) > most) chunk.trajectories /= 2;
    return chunk;
  }

  Index chunk_bytes(const SweepShape& shape, ChunkShape capacity) const override {
    if (shape.best_of == 1) return stepper_bytes(shape, capacity);
    return stepper_bytes(shape, {capacity.trajectories, 1}) + best_of_bytes<T>(shape, capacity.trajectories);
  }

  std::unique_ptr<TrajectoryChunk<T>> make_chunk(const SweepProblem<T>& problem, ChunkShape capacity) override {
    if (problem.shape.best_of == 1) return make_stepper(problem, capacity);
    return make_best_of(card_, make_stepper(problem, {capacity.trajectories, 1}), capacity.trajectories);
  }

 private:
  Index stepper_bytes(const SweepShape& shape, ChunkShape capacity) const {
    if (takes_tensor_cores(shape)) return tensor_chunk_bytes<T>(card_, shape, capacity);
    return step_fits<T>(card_, shape.dim) ? fused_chunk_bytes<T>(card_, shape, capacity)
                                          : library_chunk_bytes<T>(card_, shape, capacity);
  }

  std::unique_ptr<Stepper<T>> make_stepper(const SweepProblem<T>& problem, ChunkShape capacity) {
    if (takes_tensor_cores(problem.shape)) return make_tensor_chunk(card_, problem, capacity);
    return step_fits<T>(card_, problem.shape.dim) ? make_fused_chunk(card_, problem, capacity)
                                                  : make_library_chunk(card_, problem, capacity);
  }

  bool takes_tensor_cores(const SweepShape& shape) const { return tensor_step_serves<T>(card_, shape); }

  Index library_capacity(Index dim) const {
    return std::clamp<Index>(kLibraryBatchBytes / (dim * dim * Index{sizeof(T)}), 1,
                             kTrajectoriesPerMultiprocessor * card_.properties().multiprocessors);
  }

  /// Scratch is kept for the next call of its size.
  template <class Scratch, class Size>
  Scratch& reuse(std::optional<Scratch>& kept, Size dim, Index count) {
    if (!kept || kept->dim() != dim || kept->capacity() < count) kept.emplace(card_, dim, count);
    return *kept;
  }

  Card& card_;
  std::optional<LibraryBatch<T>> batch_;
  std::optional<Eigensolver<T>> eigensolver_;
  std::optional<SpectrumBounds> bounds_;
};

}  // namespace

template <class T>
std::unique_ptr<WhiteningKernels<T>> make_whitening(Card& card) {
  return std::make_unique<CudaWhitening<T>>(card);
}

template std::unique_ptr<WhiteningKernels<double>> make_whitening(Card&);
template std::unique_ptr<WhiteningKernels<Complex>> make_whitening(Card&);

}  // namespace haarflow::gpu
