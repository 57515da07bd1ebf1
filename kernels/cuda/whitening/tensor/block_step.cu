// The step by one block, for any count of tiles, real or complex. Its warps share out the tiles of each stage, and G
// lies in shared memory beside the factors.
#include "kernels/common/non_standardness.hpp"
#include "kernels/cuda/whitening/tensor/state.cuh"

namespace haarflow::gpu::tensor {
namespace {

/// The rows of tiles that fill a whole mma.
template <class T>
constexpr int kStripRows = 2 / kParts<T>;

/// As many as a multiprocessor has 128 registers for.
constexpr int kMostWarps = 16;

template <class T>
class BlockStep {
 public:
  static constexpr int kNumbersPerRow = 7;

  __device__ BlockStep(int tiles, Sides sides)
      : factors{tiles, 0},
        sides_(sides),
        tiles_(tiles),
        warp_(__shfl_sync(kAllLanes, OneBlock::rank() / kWarp, 0)),  // Tells nvcc that it is uniform.
        warps_(OneBlock::size() / kWarp) {}

  /// Makes the next step's rotation a grouped trajectory's version of the one that it is given.
  __device__ void vary(std::uint64_t seed, StreamId id) {
    is_varied_ = true;
    for (int j = OneBlock::rank(); j < sides_.dim; j += OneBlock::size()) {
      signs()[j] = RandomSigns(seed, id)(j);
      if (id.layer > 0) order()[j] = j;
    }
    if (id.layer == 0 && threadIdx.x == 0) draw_permutation(seed, id, sides_.dim, order());
    __syncthreads();
  }

  /// Returns S to every thread. `dense` is null, or a factor that has a block between its two triangles.
  __device__ double take(const T* q, const T* dense) {
#pragma unroll 1
    for (int side = 0; side < 2; ++side) {
      const Half<T> half = factors.half(side);
      load_rows(side, q);
      multiply(half, side, dense);
      gram(half.lower);
      factor(half);
      if (!(measure(side, half) <= kMaxInflation)) {
        refactor(half);
        measure(side, half);
      }
      normalize(side, half);
    }
    factors.swapped ^= 1;
    __syncthreads();
    const double s = sum_in_warp(0, 2 * factors.rows(), [&](int i) { return std::log1p(ratios()[i]); }) / 2;
    return is_finite(s) ? s : kNaN;
  }

  Factors<T> factors;

 private:
  static constexpr int kRows = kStripRows<T>;
  using Tile = FragmentOf<T>;

  // After the factors come G, with a side's own columns first; one tile; and kNumbersPerRow doubles for each row of a
  // side.
  __device__ SharedTile<T> g(int i, int k) const {
    return {static_cast<T*>(shared_memory()) + 4 * triangle_size(tiles_) + (i * 2 * tiles_ + k) * kTileSize};
  }
  __device__ SharedTile<T> inverse() const { return g(tiles_, 0); }
  __device__ double* ratios() const { return reinterpret_cast<double*>(g(tiles_, 1).data); }
  __device__ double* squares() const { return ratios() + 2 * factors.rows(); }
  __device__ double* inflations() const { return squares() + factors.rows(); }
  __device__ double* signs() const { return inflations() + factors.rows(); }
  __device__ int* order() const { return reinterpret_cast<int*>(signs() + 2 * factors.rows()); }

  __device__ int strips() const { return (tiles_ + kRows - 1) / kRows; }
  /// Row r of a strip. Past the last it is that one again.
  __device__ int row_of(int strip, int r) const { return strip * kRows + r < tiles_ ? strip * kRows + r : tiles_ - 1; }

  /// C += sum over k of (the strip's tiles in column k of G) y(k)*.
  template <class Right>
  __device__ __forceinline__ void add_columns(Tile (&c)[kRows], int strip, int begin, int end, Right y) const {
#pragma unroll 2
    for (int k = begin; k < end; ++k) {
      if constexpr (kRows == 2) {
        add_products(c[0], c[1], g(row_of(strip, 0), k).load(), g(row_of(strip, 1), k).load(), y(k));
      } else {
        add_product(c[0], g(strip, k).load(), y(k));
      }
    }
  }

  /// G = a side's rows of Q. It ends with a barrier, as the stages after it do.
  __device__ void load_rows(int side, const T* q) const {
#pragma unroll 1
    for (int k = warp_; k < 2 * tiles_; k += warps_) {
      int columns[2];
      double flips[2];
#pragma unroll
      for (int e = 0; e < 2; ++e) {
        const int j =
            sides_.coordinate(k < tiles_ ? side : 1 - side, (k < tiles_ ? k : k - tiles_) * kSide + tile_column(e));
        columns[e] = is_varied_ && j >= 0 ? order()[j] : j;
        flips[e] = is_varied_ && j >= 0 ? signs()[columns[e]] : 1;
      }
#pragma unroll 4
      for (int i = 0; i < tiles_; ++i) {
        const int from = sides_.coordinate(side, i * kSide + tile_row());
        g(i, k).store(make_tile([&](int row, int column, int e) {
          const bool is_padding = from < 0 || columns[e] < 0;
          const T entry =
              q[is_padding ? 0 : from * sides_.dim + columns[e]] * flips[e];  // No branch holds up the loads.
          return is_padding ? T(i == k && row == column ? 1 : 0) : entry;
        }));
      }
    }
    __syncthreads();
  }

  /// A strip of G times a triangle, in place: each column is written once no later one needs it.
  template <Shape kShape>
  __device__ void multiply_strip(int strip, Triangle<T, kShape> triangle) const {
    const int first = kShape == kLower ? 0 : tiles_;
#pragma unroll 1
    for (int n = 0; n < tiles_; ++n) {
      const int j = kShape == kLower ? n : tiles_ - 1 - n;
      Tile c[kRows] = {};
      add_columns(c, strip, kShape == kLower ? j : first, first + (kShape == kLower ? tiles_ : j + 1),
                  [&](int k) { return triangle.tile(k - first, j).adjoint(); });
#pragma unroll
      for (int r = 0; r < kRows; ++r) g(row_of(strip, r), first + j).store(c[r]);
    }
  }

  /// With B the block between L's triangles: G's own columns += its others times B, or on side 1 times -B*.
  __device__ void couple(int side, int strip, const T* dense) const {
#pragma unroll 1
    for (int j = 0; j < tiles_; ++j) {
      Tile c[kRows];
#pragma unroll
      for (int r = 0; r < kRows; ++r) c[r] = g(row_of(strip, r), j).load();
      add_columns(c, strip, tiles_, 2 * tiles_, [&](int k) {
        return make_tile([&](int row, int column, int /*e*/) -> T {
          const int own = sides_.coordinate(side, j * kSide + row);
          const int other = sides_.coordinate(1 - side, (k - tiles_) * kSide + column);
          if (own < 0 || other < 0) return 0;
          return side == 0 ? conj(dense[other * sides_.dim + own]) : -dense[own * sides_.dim + other];
        });
      });
#pragma unroll
      for (int r = 0; r < kRows; ++r) g(row_of(strip, r), j).store(c[r]);
    }
  }

  /// G times L, or times L^-*. A dense factor's passive columns go first, then its block between, then the active ones.
  __device__ void multiply(Half<T> half, int side, const T* dense) const {
    const int parts = dense != nullptr ? 1 : 2;
#pragma unroll 1
    for (int item = warp_; item < parts * strips(); item += warps_) {
      const int strip = item / parts;
#pragma unroll 1
      for (int part = item % parts; part < 2; part += parts) {
        if (dense != nullptr && part == 1) couple(side, strip, dense);
        part == side ? multiply_strip(strip, half.lower) : multiply_strip(strip, half.upper);
      }
    }
    __syncthreads();
  }

  /// A = G G*.
  __device__ void gram(Triangle<T, kLower> a) const {
    int turn = 0;
#pragma unroll 1
    for (int strip = 0; strip < strips(); ++strip) {
#pragma unroll 1
      for (int j = 0; j <= row_of(strip, kRows - 1); ++j, turn = turn + 1 < warps_ ? turn + 1 : 0) {
        if (turn != warp_) continue;
        Tile c[kRows] = {};
        add_columns(c, strip, 0, 2 * tiles_, [&](int k) { return g(j, k).load(); });
#pragma unroll
        for (int r = 0; r < kRows; ++r) {
          if (j <= row_of(strip, r)) a.tile(row_of(strip, r), j).store(c[r]);
        }
      }
    }
    __syncthreads();
  }

  /// Takes A in the lower triangle to F, and sets the upper one to F^-*, a column at a time. As in Stack, column j has
  /// rows 0 to j of the latter, and then rows j and below of F.
  __device__ void factor(Half<T> half) const {
    const auto stack = [&](int i, int j) { return i <= j ? half.upper.tile(i, j) : half.lower.tile(i - 1, j); };
#pragma unroll 1
    for (int j = 0; j < tiles_; ++j) {
      const int i = warp_;  // There is one for each of the column's tiles.
      Tile sum = {};
      double pivot = 0;
      double root = 0;
      if (i <= tiles_) {
        sum = i > j ? stack(i, j).load() : scaled(identity<T>(), i == j ? 1 : 0);
#pragma unroll 2
        for (int k = i <= j ? i : 0; k < j; ++k)
          add_product(sum, stack(i, k).load(), scaled(half.lower.tile(j, k).load(), -1));
      }
      if (i == j + 1) inverse().store(invert_factor(sum, pivot, root));
      __syncthreads();
      if (i <= tiles_) {
        Tile tile = {};
        add_product(tile, sum, inverse().load());
        stack(i, j).store(i == j + 1 ? as_triangle(tile, pivot * root) : tile);
      }
      __syncthreads();
    }
  }

  __device__ __noinline__ static void refactor_rows(T* product, Half<T> half, int tiles) {
    for (int n = OneBlock::rank(); n < triangle_size(tiles); n += OneBlock::size())
      half.lower.data()[n] = half.upper.data()[n] = 0;
    const auto entry = [=](int row, int column) -> T& {
      return SharedTile<T>{product + (row / kSide * 2 * tiles + column / kSide) * kTileSize}(row % kSide,
                                                                                             column % kSide);
    };
    factor_carefully<OneBlock>(entry, half, tiles * kSide);
  }
  __device__ void refactor(Half<T> half) const { refactor_rows(g(0, 0).data, half, tiles_); }

  /// Notes each row's term of S and its squared length in the new L, which is F on side 0 and F^-* on side 1. Returns
  /// the inflation to every thread.
  __device__ double measure(int side, Half<T> half) const {
    for (int i = warp_; i < tiles_; i += warps_) {
      double rest = 0;
      double other = 0;
#pragma unroll 1
      for (int n = 0; n <= tiles_; ++n) {
        const bool is_kept = (n <= i) == (side == 0);
        Tile tile = (n <= i ? half.lower.tile(i, n) : half.upper.tile(i, n - 1)).load();
        if (is_kept && n == i + side) tile = without_diagonal(tile);
        (is_kept ? rest : other) += abs2(tile.x[0]) + abs2(tile.x[1]);
      }
      rest = sum_over_lanes<4>(rest);
      other = sum_over_lanes<4>(other);
      if (own_lane() % 4 != 0) continue;
      const int row = i * kSide + tile_row();
      const double diagonal = abs2(side == 0 ? half.lower(row, row) : half.upper(row, row));
      ratios()[side * factors.rows() + row] = rest / diagonal;
      squares()[row] = rest + diagonal;
      inflations()[row] = (rest + diagonal) * other;
    }
    __syncthreads();
    return sum_in_warp(0, factors.rows(), [&](int i) { return inflations()[i]; });
  }

  /// Gives the new L rows of unit length, and scales its dual to match. No barrier.
  __device__ void normalize(int side, Half<T> half) const {
    for (int i = warp_; i < tiles_; i += warps_) {
      const double stretch = std::sqrt(squares()[i * kSide + tile_row()]);
      const double shrink = 1 / stretch;
#pragma unroll 1
      for (int n = 0; n <= tiles_; ++n) {
        const SharedTile<T> tile = n <= i ? half.lower.tile(i, n) : half.upper.tile(i, n - 1);
        tile.store(scaled(tile.load(), (n <= i) == (side == 0) ? shrink : stretch));
      }
    }
  }

  Sides sides_;
  int tiles_;
  int warp_;
  int warps_;
  bool is_varied_ = false;
};

// One block for each trajectory, through all layers of the launch.
template <class T>
__global__ void __launch_bounds__(kMostWarps* kWarp, 1) block_step_kernel(Launch<T> args, int tiles) {
  const LiveSet<T>& set = args.set;
  const Index slot = set.slot(blockIdx.x);
  const StreamId own = RotationRange{0, set.first + slot, 1, args.problem.shape.inputs}.id(0);
  double s = args.origin == Origin::kSpectra ? args.problem.initial_s.data[own.input] : set.last_s[slot];
  if (!(s > set.stop)) return;

  const Sides sides = sides_of(set);
  BlockStep<T> step(tiles, sides);
  const int triangle = triangle_size(tiles);
  T* state = args.states + slot * 4 * triangle;
  T* dense = set.factor(blockIdx.x);
  if (args.origin == Origin::kState) {
    for (int n = OneBlock::rank(); n < 4 * triangle; n += OneBlock::size())
      static_cast<T*>(shared_memory())[n] = state[n];
  } else {
    const double* spectrum =
        args.origin == Origin::kSpectra ? args.problem.spectra.data + own.input * set.dim : nullptr;
    build_factors<OneBlock>(step.factors, sides, spectrum, dense);
  }
  __syncthreads();

  const bool starts_dense = args.first_layer == 0 && args.problem.spectra.size == 0;
  const RotationTable<T>& table = args.rotations;
  const T* q = table.use == TableUse::kOwn ? table.data + blockIdx.x * set.dim * set.dim
                                           : table.find(0, set.first + slot, set.dim);
  for (int layer = 0; layer < args.layers && s > set.stop; ++layer, q += table.copies * set.dim * set.dim) {
    record<OneBlock>(args, step.factors, layer, slot, s);
    if (table.use == TableUse::kVaried)
      step.vary(args.problem.seed, {args.first_layer + layer, own.rotation, own.input});
    s = step.take(q, starts_dense && layer == 0 ? dense : nullptr);
    if (threadIdx.x == 0) args.s[layer * set.chunk_size + slot] = s;
  }

  if (args.last) return;
  if (threadIdx.x == 0) set.last_s[slot] = s;
  for (int n = OneBlock::rank(); n < 2 * triangle; n += OneBlock::size()) {
    const Half<T> half = step.factors.half(n < triangle ? 0 : 1);
    state[n] = half.lower.data()[n < triangle ? n : n - triangle];
    state[2 * triangle + n] = half.upper.data()[n < triangle ? n : n - triangle];
  }
  for (int n = OneBlock::rank(); starts_dense && n < (sides.dim - sides.passive) * sides.passive; n += OneBlock::size())
    dense[(sides.passive + n / sides.passive) * sides.dim + n % sides.passive] = 0;
  if (args.writes_factors) write_factor<OneBlock>(step.factors, sides, dense);
}

}  // namespace

template <class T>
Index block_shared_bytes(int tiles) {
  return (state_size(tiles) + (Index{2} * tiles * tiles + 1) * kTileSize) * Index{sizeof(T)} +
         Index{BlockStep<T>::kNumbersPerRow} * tiles * kSide * Index{sizeof(double)};
}

template <class T>
void advance_in_blocks(Card& card, const Launch<T>& args) {
  const int tiles = tiles_of(args.set.dim, args.set.passive);
  // A block that has its multiprocessor to itself takes all the warps that fit. No shared memory holds 16 tiles a side.
  const int warps = card.fits_on_chip(2 * block_shared_bytes<T>(tiles)) ? tiles + 1 : std::min(2 * tiles, kMostWarps);
  launch(card, block_step_kernel<T>, {args.set.count, warps * kWarp, block_shared_bytes<T>(tiles)}, args, tiles);
}

template Index block_shared_bytes<double>(int);
template Index block_shared_bytes<Complex>(int);
template void advance_in_blocks(Card&, const Launch<double>&);
template void advance_in_blocks(Card&, const Launch<Complex>&);

}  // namespace haarflow::gpu::tensor
