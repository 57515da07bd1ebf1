// The step by one warp.
#include "kernels/cuda/linalg/haar.cuh"
#include "kernels/cuda/whitening/tensor/careful.cuh"
#include "kernels/cuda/whitening/tensor/half_step.cuh"

namespace haarflow::gpu::tensor {
namespace {

/// The warps of a block start together and mostly share their rotations, which then cross the L2 cache once.
constexpr int kWarps = 4;

/// Blocks on a multiprocessor: as many as have registers without spills, and shared memory.
template <int kTiles>
constexpr int kResidentBlocks = kTiles == 1   ? 8
                                : kTiles == 2 ? 5
                                : kTiles == 3 ? 4
                                              : 2;

/// Calls visit(std::integral_constant<int, tiles>).
template <class Visit>
auto with_tiles(int tiles, Visit visit) {
  static_assert(kMaxTiles == 4);
  if (tiles == 1) return visit(std::integral_constant<int, 1>());
  if (tiles == 2) return visit(std::integral_constant<int, 2>());
  if (tiles == 3) return visit(std::integral_constant<int, 3>());
  return visit(std::integral_constant<int, 4>());
}

// One block for each matrix.
__global__ void pack_kernel(int dim, Arrangement arrangement, RotationTable<double> dense, RotationTable<double> packed,
                            double* matrices) {
  const Index copy = blockIdx.x % packed.copies + packed.first_copy - dense.first_copy;
  const double* q = dense.data + (blockIdx.x / packed.copies * dense.copies + copy) * dim * dim;
  arrange(arrangement, q, dim, matrices + Index{blockIdx.x} * arrangement.size);
}

template <int kSize>
__device__ void copy(const double* from, double* to) {
#pragma unroll
  for (int n = 0; n < kSize / 2; n += kWarp) {
    reinterpret_cast<double2*>(to)[n + own_lane()] = reinterpret_cast<const double2*>(from)[n + own_lane()];
  }
}

template <int kTiles, Shape kShape>
__device__ void flip_row(Triangle<double, kShape> triangle, int row, double sign) {
#pragma unroll
  for (int column = 0; column < kTiles * kSide; column += kSide) {
    if (!triangle.has(row / kSide, column / kSide)) continue;
    triangle(row, column + tile_column(0)) *= sign;
    triangle(row, column + tile_column(1)) *= sign;
  }
}

/// Σ = E Σ E. A side's coordinates are the rows of its own half's lower triangle, and of the other half's upper one.
template <int kTiles>
__device__ __noinline__ void flip_signs(Factors<double> factors, Sides sides, std::uint64_t seed, StreamId id) {
  RandomSigns signs(seed, id);
#pragma unroll 1
  for (int n = 0; n < 2 * kTiles; ++n) {
    const int side = n % 2;
    const int row = n / 2 * kSide + tile_row();
    const int coordinate = sides.coordinate(side, row);
    const double sign = signs(coordinate < 0 ? 0 : coordinate);  // Padding may have either.
    flip_row<kTiles>(factors.half(side).lower, row, sign);
    flip_row<kTiles>(factors.half(1 - side).upper, row, sign);
  }
  __syncwarp();
}

/// Returns S to every lane. `workspace` is global memory for the careful path.
template <int kTiles>
__device__ __forceinline__ double take_step(const double* rotation, Factors<double>& factors, double* workspace) {
  const PackedRows<kTiles> passive{rotation};
  const PackedRows<kTiles> active{rotation + PackedRows<kTiles>::kSize};
  double growth = 0;
  double careful = 0;
  if (!take_half_step<0>(passive, factors.half(0), growth)) {
    careful += take_careful_half_step(0, passive, factors.half(0), workspace);
  }
  if (!take_half_step<1>(active, factors.half(1), growth)) {
    careful += take_careful_half_step(1, active, factors.half(1), workspace);
  }
  factors.swapped ^= 1;
  __syncwarp();
#pragma unroll
  for (int bit = 4; bit < kWarp; bit *= 2) growth = compound(growth, __shfl_xor_sync(kAllLanes, growth, bit));
  const double s = (careful + std::log1p(growth)) / 2;
  return is_finite(s) ? s : kNaN;
}

// One warp for each trajectory, through all layers of the launch, with no block barrier.
template <int kTiles>
__global__ void __launch_bounds__(kWarps* kWarp, kResidentBlocks<kTiles>) warp_step_kernel(Launch<double> args) {
  constexpr int kStateSize = 4 * triangle_size(kTiles);
  constexpr int kPackedSize = 2 * PackedRows<kTiles>::kSize;
  static_assert(kStateSize >= PackedRows<kTiles>::kSize, "the careful path keeps G in the saved state");
  const LiveSet<double>& set = args.set;
  const int warp = __shfl_sync(kAllLanes, static_cast<int>(threadIdx.x) / kWarp, 0);  // Tells nvcc that it is uniform.
  const Index member = Index{blockIdx.x} * kWarps + warp;
  if (member >= set.count) return;
  const Index slot = set.slot(member);
  const Index input = (set.first + slot) % args.problem.shape.inputs;
  double s = args.origin == Origin::kSpectra ? args.problem.initial_s.data[input] : set.last_s[slot];
  if (!(s > set.stop)) return;

  Factors<double> factors{kTiles, warp * kStateSize};
  double* state = args.states + slot * kStateSize;
  if (args.origin == Origin::kState) {
    copy<kStateSize>(state, factors.half(0).lower.data());
  } else {
    const double* spectrum = args.origin == Origin::kSpectra ? args.problem.spectra.data + input * set.dim : nullptr;
    build_factors<OneWarp>(factors, sides_of(set), spectrum, set.factor(member));
  }
  __syncwarp();

  const RotationTable<double>& table = args.rotations;
  const Index own_copy =
      table.use == TableUse::kOwn ? member : table.sharing.cluster_of(set.first + slot) - table.first_copy;
  const double* rotation = table.data + own_copy * kPackedSize;
  for (int layer = 0; layer < args.layers && s > set.stop; ++layer, rotation += table.copies * kPackedSize) {
    record<OneWarp>(args, factors, layer, slot, s);
    if (table.use == TableUse::kVaried) {
      flip_signs<kTiles>(factors, sides_of(set), args.problem.seed,
                         {args.first_layer + layer, (set.first + slot) / table.sharing.inputs,
                          (set.first + slot) % table.sharing.inputs});
    }
    s = take_step<kTiles>(rotation, factors, state);
    if (own_lane() == 0) args.s[layer * set.chunk_size + slot] = s;
  }

  if (args.last) return;
  if (own_lane() == 0) set.last_s[slot] = s;
  constexpr int kTriangle = triangle_size(kTiles);
#pragma unroll
  for (int side = 0; side < 2; ++side) {
    copy<kTriangle>(factors.half(side).lower.data(), state + side * kTriangle);
    copy<kTriangle>(factors.half(side).upper.data(), state + (2 + side) * kTriangle);
  }
  if (args.writes_factors) write_factor<OneWarp>(factors, sides_of(set), set.factor(member));
}

}  // namespace

bool runs_on(const Card& card) {
  constexpr int kFirstMajor = 8;
  const int major = card.properties().major;
  return std::ranges::any_of(kArchitectures, [&](int architecture) {
    return architecture / 100 >= kFirstMajor && architecture / 100 <= major;
  });
}

Index warp_shared_bytes(int tiles) { return kWarps * state_size(tiles) * Index{sizeof(double)}; }

std::vector<int> packing(Index dim, Index passive) {
  return with_tiles(tiles_of(dim, passive), [&](auto tiles) {
    using Rows = PackedRows<decltype(tiles)::value>;
    constexpr int kRows = decltype(tiles)::value * kSide;
    const Sides sides{static_cast<int>(dim), static_cast<int>(passive)};
    std::vector<int> sources(2 * Rows::kSize);
    for (int n = 0; n < 2 * Rows::kSize; ++n) {
      const int side = n / Rows::kSize;
      const int row = n % Rows::kSize / (2 * kRows);
      const int column = n % (2 * kRows);
      const int i = sides.coordinate(side, row);
      const int j = sides.coordinate(side ^ (column / kRows), column % kRows);
      sources[side * Rows::kSize + Rows::place(row, column)] = i >= 0 && j >= 0 ? Arrangement::entry(i, j)
                                                               : row == column  ? Arrangement::kOne
                                                                                : Arrangement::kZero;
    }
    return sources;
  });
}

void pack_rotations(Card& card, Index dim, Arrangement arrangement, const RotationTable<double>& dense,
                    const RotationTable<double>& packed, Index layers, double* out) {
  launch(card, pack_kernel, {layers * packed.copies, kMaxThreads}, static_cast<int>(dim), arrangement, dense, packed,
         out);
}

void advance_in_warps(Card& card, const Launch<double>& args) {
  with_tiles(tiles_of(args.set.dim, args.set.passive), [&](auto tiles) {
    launch(card, warp_step_kernel<tiles>, {ceil_div(args.set.count, kWarps), kWarps * kWarp, warp_shared_bytes(tiles)},
           args);
  });
}

}  // namespace haarflow::gpu::tensor
