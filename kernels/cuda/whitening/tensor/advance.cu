#include "kernels/cuda/whitening/tensor/advance.hpp"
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

__device__ Sides sides_of(const LiveSet<double>& set) {
  return {static_cast<int>(set.dim), static_cast<int>(set.passive)};
}

// One block for each matrix.
template <int kTiles>
__global__ void pack_kernel(LiveSet<double> set, RotationTable<double> dense, RotationTable<double> packed,
                            double* matrices) {
  constexpr int kRows = kTiles * kSide;
  const Sides sides = sides_of(set);
  const Index copy = blockIdx.x % packed.copies + packed.first_copy - dense.first_copy;
  const double* q = dense.data + (blockIdx.x / packed.copies * dense.copies + copy) * set.dim * set.dim;
  double* out = matrices + Index{blockIdx.x} * 2 * PackedRows<kTiles>::kSize;
  constexpr int kSize = PackedRows<kTiles>::kSize;
#pragma unroll 4
  for (auto n = static_cast<int>(threadIdx.x); n < 2 * kSize; n += static_cast<int>(blockDim.x)) {
    const int side = n / kSize;
    const auto [row, column] = PackedRows<kTiles>::entry_at(n % kSize);
    const int i = sides.coordinate(side, row);
    const int j = sides.coordinate(side ^ (column / kRows), column % kRows);
    out[n] = i >= 0 && j >= 0 ? __ldg(q + i * sides.dim + j) : row == column ? 1 : 0;
  }
}

/// Calls visit(entry of L in shared memory, its place in the dense factor), for each entry of the two triangles.
template <int kTiles, class Visit>
__device__ void for_each_kept(const Factors<kTiles>& factors, Sides sides, Visit visit) {
  const int column = own_lane();
#pragma unroll 2
  for (int row = 0; row < kTiles * kSide; ++row) {
    if (column <= row && sides.coordinate(0, row) >= 0)
      visit(factors.half(0).lower(row, column), row * sides.dim + column);
    if (column >= row && sides.coordinate(1, column) >= 0) {
      visit(factors.half(0).upper(row, column), sides.coordinate(1, row) * sides.dim + sides.coordinate(1, column));
    }
  }
}

template <int kSize>
__device__ void copy(const double* from, double* to) {
#pragma unroll
  for (int n = 0; n < kSize / 2; n += kWarp) {
    reinterpret_cast<double2*>(to)[n + own_lane()] = reinterpret_cast<const double2*>(from)[n + own_lane()];
  }
}

/// Builds both factors from a spectrum, or else from a dense factor.
template <int kTiles>
__device__ __noinline__ void build_factors(Factors<kTiles> factors, Sides sides, const double* spectrum,
                                           const double* dense) {
  const Half<kTiles> l = factors.half(0);
  const Half<kTiles> dual = factors.half(1);
  for (int n = own_lane(); n < Factors<kTiles>::kSize; n += kWarp) l.lower.data()[n] = 0;
  __syncwarp();
  if (const int i = own_lane(); i < kTiles * kSide) {
    const auto root = [&](int side) {
      const int coordinate = sides.coordinate(side, i);
      return spectrum != nullptr && coordinate >= 0 ? std::sqrt(spectrum[coordinate]) : 1;
    };
    dual.upper(i, i) = 1 / (l.lower(i, i) = root(0));
    dual.lower(i, i) = 1 / (l.upper(i, i) = root(1));
  }
  if (spectrum != nullptr) return;
  __syncwarp();
  for_each_kept(factors, sides, [&](double& entry, int at) { entry = dense[at]; });
  __syncwarp();
  invert_transposed(l.lower, dual.upper);
  invert_transposed(l.upper, dual.lower);
}

template <int kTiles, Shape kShape>
__device__ void flip_row(Triangle<kTiles, kShape> triangle, int row, double sign) {
#pragma unroll
  for (int column = 0; column < kTiles * kSide; column += kSide) {
    if (!triangle.has(row / kSide, column / kSide)) continue;
    triangle(row, column + tile_column(0)) *= sign;
    triangle(row, column + tile_column(1)) *= sign;
  }
}

/// Σ = E Σ E. A side's coordinates are the rows of its own half's lower triangle, and of the other half's upper one.
template <int kTiles>
__device__ __noinline__ void flip_signs(Factors<kTiles> factors, Sides sides, std::uint64_t seed, StreamId id) {
  RandomSigns signs(seed, id);
#pragma unroll 1
  for (int n = 0; n < 2 * kTiles; ++n) {
    const int side = n % 2;
    const int row = n / 2 * kSide + tile_row();
    const int coordinate = sides.coordinate(side, row);
    const double sign = signs(coordinate < 0 ? 0 : coordinate);  // Padding may have either.
    flip_row(factors.half(side).lower, row, sign);
    flip_row(factors.half(1 - side).upper, row, sign);
  }
  __syncwarp();
}

/// Returns S to every lane. `workspace` is global memory for the careful path.
template <int kTiles>
__device__ __forceinline__ double take_step(const double* rotation, Factors<kTiles>& factors, double* workspace) {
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
__global__ void __launch_bounds__(kWarps* kWarp, kResidentBlocks<kTiles>) advance_kernel(Launch args) {
  constexpr int kStateSize = Factors<kTiles>::kSize;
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

  Factors<kTiles> factors{warp * kStateSize};
  double* state = args.states + slot * kStateSize;
  if (args.origin == Origin::kState) {
    copy<kStateSize>(state, factors.half(0).lower.data());
  } else {
    const double* spectrum = args.origin == Origin::kSpectra ? args.problem.spectra.data + input * set.dim : nullptr;
    build_factors(factors, sides_of(set), spectrum, set.factor(member));
  }
  __syncwarp();

  const RotationTable<double>& table = args.rotations;
  const Index own_copy =
      table.use == TableUse::kOwn ? member : table.sharing.cluster_of(set.first + slot) - table.first_copy;
  const double* rotation = table.data + own_copy * kPackedSize;
  for (int layer = 0; layer < args.layers && s > set.stop; ++layer, rotation += table.copies * kPackedSize) {
    if (table.use == TableUse::kVaried) {
      flip_signs(factors, sides_of(set), args.problem.seed,
                 {args.first_layer + layer, (set.first + slot) / table.sharing.inputs,
                  (set.first + slot) % table.sharing.inputs});
    }
    s = take_step(rotation, factors, state);
    if (own_lane() == 0) args.s[layer * set.chunk_size + slot] = s;
  }

  if (args.last) return;
  if (own_lane() == 0) set.last_s[slot] = s;
  constexpr int kTriangle = Factors<kTiles>::kTriangle;
#pragma unroll
  for (int side = 0; side < 2; ++side) {
    copy<kTriangle>(factors.half(side).lower.data(), state + side * kTriangle);
    copy<kTriangle>(factors.half(side).upper.data(), state + (2 + side) * kTriangle);
  }
  if (!args.writes_factors) return;
  double* dense = set.factor(member);
  for_each_kept(factors, sides_of(set), [&](double entry, int at) { dense[at] = entry; });
}

Index shared_bytes(int tiles) { return kWarps * state_size(tiles) * Index{sizeof(double)}; }

}  // namespace

Index state_size(int tiles) {
  return with_tiles(tiles, [](auto count) { return Factors<count>::kSize; });
}

Index packed_size(int tiles) {
  return with_tiles(tiles, [](auto count) { return 2 * PackedRows<count>::kSize; });
}

bool runs_on(const Card& card, int tiles) {
  constexpr int kFirstMajor = 8;
  const int major = card.properties().major;
  const bool has_code = std::ranges::any_of(kArchitectures, [&](int architecture) {
    return architecture / 100 >= kFirstMajor && architecture / 100 <= major;
  });
  return has_code && tiles <= kMaxTiles && card.fits_on_chip(shared_bytes(tiles));
}

void pack_rotations(Card& card, const LiveSet<double>& set, const RotationTable<double>& dense,
                    const RotationTable<double>& packed, Index layers, double* out) {
  with_tiles(tiles_of(set.dim, set.passive), [&](auto tiles) {
    launch(card, pack_kernel<tiles>, {layers * packed.copies, tiles * 2 * kWarp}, set, dense, packed, out);
  });
}

void advance(Card& card, const Launch& args) {
  with_tiles(tiles_of(args.set.dim, args.set.passive), [&](auto tiles) {
    launch(card, advance_kernel<tiles>, {ceil_div(args.set.count, kWarps), kWarps * kWarp, shared_bytes(tiles)}, args);
  });
}

}  // namespace haarflow::gpu::tensor
