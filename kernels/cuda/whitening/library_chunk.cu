// The step for matrices that shared memory cannot hold. Each layer packs the live trajectories into dense batches.
//
// The libraries see each row-major matrix as its transpose. They form Gᵀ = Lᵀ Qᵀ, which is G to us; then
// (Gᵀ)* Gᵀ = conj(G G*), and its Cholesky factor conj(F). So F_ij is the conjugate of the batch's [j * dim + i].
#include <vector>

#include "kernels/cuda/whitening/chunks.hpp"
#include "kernels/cuda/whitening/step.cuh"
#include "kernels/cuda/whitening/trajectories.hpp"

namespace haarflow::gpu {
namespace {

// One thread for each entry of each live factor.
template <class T>
__global__ void gather_factors_kernel(Index elements, LiveSet<T> set, T* packed) {
  const Index size = set.dim * set.dim;
  for (Index n = first_element(); n < elements; n += element_step()) {
    const Index item = Entry(n, set.dim).item;
    packed[n] = set.factor(item)[n - item * size];
  }
}

// One thread for each entry of each live trajectory's rotation, from a table of one layer.
template <class T>
__global__ void gather_rotations_kernel(Index elements, LiveSet<T> set, RotationTable<T> table, T* packed) {
  const Index size = set.dim * set.dim;
  for (Index n = first_element(); n < elements; n += element_step()) {
    const Index item = Entry(n, set.dim).item;
    packed[n] = table.find(0, set.first + set.slot(item), set.dim)[n - item * size];
  }
}

// The same for a table that is varied, with one block for each live trajectory.
template <class T>
__global__ void vary_rotations_kernel(LiveSet<T> set, RotationTable<T> table, Draw own, T* packed) {
  const auto dim = static_cast<int>(set.dim);
  vary_rotation(table.find(0, set.first + set.slot(blockIdx.x), dim), own.seed, own.id(blockIdx.x), dim,
                SharedArrays().take<int>(dim), packed + blockIdx.x * set.dim * dim, dim);
}

// One thread for each entry: B = sqrt(Diag A). The squared entries of F^-1 B add up to the inflation of A. A's
// diagonal is made real on the way: fused products leave rounding in its imaginary part.
template <class T>
__global__ void root_diagonals_kernel(Index elements, Index dim, T* matrices, T* roots) {
  for (Index n = first_element(); n < elements; n += element_step()) {
    const Entry at(n, dim);
    if (at.row == at.col) matrices[n] = real(matrices[n]);
    roots[n] = at.row == at.col ? std::sqrt(real(matrices[n])) : 0;
  }
}

// One thread for each row of F^-1 B, so neighbours read neighbours.
template <class T>
__global__ void square_rows_kernel(Index rows, Index dim, const T* solutions, double* squares) {
  for (Index n = first_element(); n < rows; n += element_step()) {
    const Index i = n % dim;
    double sum = 0;
    for (Index j = 0; j <= i; ++j) sum += abs2(solutions[(n - i + j) * dim + i]);
    squares[n] = sum;
  }
}

// One thread for each matrix: an inflation that is too large or NaN becomes a failure in `info`.
__global__ void check_inflation_kernel(Index count, Index dim, const double* squares, int* info) {
  for (Index n = first_element(); n < count; n += element_step()) {
    double inflation = 0;
    for (Index i = 0; i < dim; ++i) inflation += squares[n * dim + i];
    info[n] = info[n] == 0 && inflation <= kMaxInflation ? 0 : 1;
  }
}

// One thread for each entry of one matrix. Gᵀ = Q R makes F the transpose of R, once the phase of R_jj is taken out of
// column j. It is written as Cholesky would have left it.
template <class T>
__global__ void adopt_lq_kernel(Index elements, Index dim, const T* r, T* factor) {
  for (Index n = first_element(); n < elements; n += element_step()) {
    const Index i = n % dim;
    const Index j = n / dim;
    if (i > j) factor[n] = conj(r[i * dim + j]) * phase(r[j * dim + j]);
    if (i == j) factor[n] = std::sqrt(abs2(r[n]));
  }
}

// One thread for each row of F, so neighbours read neighbours.
template <class T>
__global__ void measure_rows_kernel(Index rows, LiveSet<T> set, const T* factors, double* ratios, double* scales) {
  const Index dim = set.dim;
  for (Index n = first_element(); n < rows; n += element_step()) {
    const Index i = n % dim;
    const RowMeasure measure = measure_row(factors + (n - i) * dim + i, dim, i, set.passive);
    ratios[n] = measure.ratio;
    scales[n] = measure.scale;
  }
}

// One thread for each live trajectory.
template <class T>
__global__ void sum_rows_kernel(Index count, LiveSet<T> set, const double* ratios, double* s) {
  for (Index n = first_element(); n < count; n += element_step()) {
    const Index slot = set.slot(n);
    set.last_s[slot] = s[slot] = non_standardness(ratios + n * set.dim, set.dim);
  }
}

// One thread for each entry of each new L.
template <class T>
__global__ void scatter_factors_kernel(Index elements, LiveSet<T> set, const T* factors, const double* scales) {
  const Index dim = set.dim;
  for (Index n = first_element(); n < elements; n += element_step()) {
    const Entry at(n, dim);
    const bool kept = at.col >= first_kept(at.row, set.passive) && at.col <= at.row;
    set.factor(at.item)[at.row * dim + at.col] =
        kept ? conj(factors[(at.item * dim + at.col) * dim + at.row]) * scales[at.item * dim + at.row] : T(0);
  }
}

// One thread for each entry. The column-major conj(Σ) is the row-major Σ, but for rounding that breaks its symmetry.
template <class T>
__global__ void mirror_kernel(Index elements, Index dim, const T* matrices, T* out) {
  for (Index n = first_element(); n < elements; n += element_step()) {
    const Entry at(n, dim);
    out[n] = mirror(matrices[at.row > at.col ? n : (at.item * dim + at.col) * dim + at.row], at.row, at.col);
  }
}

template <class T>
class LibraryChunk final : public Stepper<T> {
 public:
  LibraryChunk(Card& card, const SweepProblem<T>& problem, Index capacity)
      : card_(card),
        dim_(problem.shape.dim),
        needs_lq_(capacity),
        trajectories_(card, problem, capacity),
        batch_(card, dim_, capacity),
        rotations_(card, capacity * dim_ * dim_),
        rotation_addresses_(batch_.list_addresses(rotations_.data())),
        products_(card, capacity * dim_ * dim_),
        ratios_(card, capacity * dim_),
        scales_(card, capacity * dim_) {}

  Trajectories<T>& trajectories() override { return trajectories_; }
  void start(Index first, Index count) override { trajectories_.start(first, count); }

  void advance(const AdvanceArgs& args) override {
    trajectories_.clear(args);
    for (Index layer = 0; layer < args.layers; ++layer) {
      const LiveSet<T> set = trajectories_.live();
      if (set.count == 0) return;
      trajectories_.bound(set, args, layer);
      pack_rotations(set, args.first_layer + layer);
      rotate(set, trajectories_.is_split(args.first_layer + layer));
      factor(set.count);
      whiten(set, args.s.data + layer * set.chunk_size);
    }
  }

  void covariances(View<T> out) override {
    const LiveSet<T> set = trajectories_.all();
    batch_.gram(set.factors, set.count);
    launch_elementwise(card_, mirror_kernel<T>, set.count * dim_ * dim_, dim_, batch_.matrices(), out.data);
  }

 private:
  void pack_rotations(const LiveSet<T>& set, Index layer) {
    const auto draw = [&](const Draw& wanted, T* workspace) {
      if (haar_fits<T>(card_, wanted.group, dim_)) return haar_on_chip(card_, wanted, workspace);
      haar_with_libraries(batch_, wanted, workspace);
    };
    // Shared rotations wait where G will go. They are never more than the chunk's trajectories.
    const RotationTable<T> table = trajectories_.rotations(layer, 1, products_.data(), draw);
    const Draw own = trajectories_.own_rotations(set, layer);
    if (table.data == nullptr) return draw(own, rotations_.data());
    if (table.use == TableUse::kVaried) {
      const Grid grid{set.count, threads_for_lines(dim_), dim_ * Index{sizeof(int)}};
      return launch(card_, vary_rotations_kernel<T>, grid, set, table, own, rotations_.data());
    }
    launch_elementwise(card_, gather_rotations_kernel<T>, set.count * dim_ * dim_, set, table, rotations_.data());
  }

  // G = Q L, a triangle at a time.
  void rotate(const LiveSet<T>& set, bool split) {
    launch_elementwise(card_, gather_factors_kernel<T>, set.count * dim_ * dim_, set, batch_.matrices());
    const Index edge = split ? set.passive : dim_;
    batch_.multiply_block(batch_.matrices(), rotations_.data(), products_.data(), 0, edge, set.count);
    if (edge < dim_)
      batch_.multiply_block(batch_.matrices(), rotations_.data(), products_.data(), edge, dim_ - edge, set.count);
  }

  // F F* = G G*, by Cholesky; or by G = F Q where that is not to be trusted.
  void factor(Index count) {
    const Index size = dim_ * dim_;
    batch_.gram(products_.data(), count);
    launch_elementwise(card_, root_diagonals_kernel<T>, count * size, dim_, batch_.matrices(), rotations_.data());
    batch_.cholesky(count);
    batch_.solve(rotation_addresses_, count);
    launch_elementwise(card_, square_rows_kernel<T>, count * dim_, dim_, rotations_.data(), ratios_.data());
    launch_elementwise(card_, check_inflation_kernel, count, dim_, ratios_.data(), batch_.info().data());
    batch_.info().read(std::span(needs_lq_).first(count));
    for (Index n = 0; n < count; ++n) {
      if (needs_lq_[n] == 0) continue;
      batch_.qr(products_.data(), n);
      launch_elementwise(card_, adopt_lq_kernel<T>, size, dim_, products_.data() + n * size,
                         batch_.matrices() + n * size);
    }
  }

  // S, and the new L: F with unit rows.
  void whiten(const LiveSet<T>& set, double* s) {
    const Index rows = set.count * dim_;
    launch_elementwise(card_, measure_rows_kernel<T>, rows, set, batch_.matrices(), ratios_.data(), scales_.data());
    launch_elementwise(card_, sum_rows_kernel<T>, set.count, set, ratios_.data(), s);
    launch_elementwise(card_, scatter_factors_kernel<T>, rows * dim_, set, batch_.matrices(), scales_.data());
  }

  Card& card_;
  Index dim_;
  std::vector<int> needs_lq_;  // Before the buffers, whose release waits for any copy into it.
  Trajectories<T> trajectories_;
  LibraryBatch<T> batch_;  // L, then G G*, then F.
  Buffer<T> rotations_;    // Q, then F^-1 B.
  Buffer<std::uintptr_t> rotation_addresses_;
  Buffer<T> products_;
  Buffer<double> ratios_;
  Buffer<double> scales_;
};

}  // namespace

template <class T>
std::unique_ptr<Stepper<T>> make_library_chunk(Card& card, const SweepProblem<T>& problem, ChunkShape capacity) {
  return std::make_unique<LibraryChunk<T>>(card, problem, capacity.trajectories);
}

template <class T>
Index library_chunk_bytes(const Card& card, const SweepShape& shape, ChunkShape capacity) {
  const Index rows = capacity.trajectories * shape.dim;
  return Trajectories<T>::bytes(card, shape, capacity.trajectories) +
         LibraryBatch<T>::bytes(shape.dim, capacity.trajectories) + 2 * footprint<T>(rows * shape.dim) +
         2 * footprint<double>(rows) + footprint<void*>(capacity.trajectories);
}

template std::unique_ptr<Stepper<double>> make_library_chunk(Card&, const SweepProblem<double>&, ChunkShape);
template std::unique_ptr<Stepper<Complex>> make_library_chunk(Card&, const SweepProblem<Complex>&, ChunkShape);
template Index library_chunk_bytes<double>(const Card&, const SweepShape&, ChunkShape);
template Index library_chunk_bytes<Complex>(const Card&, const SweepShape&, ChunkShape);

}  // namespace haarflow::gpu
