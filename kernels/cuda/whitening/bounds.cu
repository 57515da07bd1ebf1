#include "kernels/common/bounds.hpp"
#include "kernels/cuda/warp.cuh"
#include "kernels/cuda/whitening/bounds.hpp"

namespace haarflow::gpu {
namespace {

/// Above this size, shared memory holds too few lanes' scratch to keep a multiprocessor busy.
constexpr Index kLargestForOneLane = 96;
constexpr Index kTeamsPerMultiprocessor = 32;

Index lanes_bytes(Index dim) { return kWarp * bounds_scratch(dim) * Index{sizeof(double)}; }

/// The warps that each take whole spectra; 0 if each lane does.
Index count_teams(const Card& card, Index dim, Index capacity) {
  if (dim <= kLargestForOneLane && card.fits_on_chip(lanes_bytes(dim))) return 0;
  return std::min(capacity, kTeamsPerMultiprocessor * card.properties().multiprocessors);
}

struct WarpTeam {
  __device__ int rank() const { return own_lane(); }
  __device__ int size() const { return kWarp; }
  __device__ void sync() const { __syncwarp(); }
  __device__ double sum(double x) const { return sum_over_lanes(x); }
  __device__ double max(double x) const { return max_over_lanes(x); }
};

template <class Scratch, class Team>
__device__ void bound_item(const BoundsPlan& plan, const Selection& items, Index n, const double* spectra,
                           Scratch scratch, Team team, BoundRows out) {
  const Index slot = items.slot(n);
  BlockBounds found{kNaN, kNaN, kNaN};
  if (items.wants(n)) found = block_bounds(plan, items.s[slot], spectra + n * plan.dim, scratch, team);
  if (team.rank() != 0) return;
  out.at(kUnitaryBound, slot) = found.unitary;
  out.at(kVarMaxBound, slot) = found.var_max;
  out.at(kLossOnlyBound, slot) = found.loss_only;
}

// One warp for each block, and one lane for each spectrum. The lanes interleave their scratch in shared memory.
__global__ void __launch_bounds__(kWarp)
    lane_bounds_kernel(BoundsPlan plan, Selection items, const double* spectra, BoundRows out) {
  const StridedArray<double> scratch{static_cast<double*>(shared_memory()) + own_lane(), kWarp};
  if (first_element() < items.count) bound_item(plan, items, first_element(), spectra, scratch, LoneThread{}, out);
}

// One warp for each block, which takes one spectrum after another.
__global__ void __launch_bounds__(kWarp)
    warp_bounds_kernel(BoundsPlan plan, Selection items, const double* spectra, double* scratch, BoundRows out) {
  for (Index n = blockIdx.x; n < items.count; n += gridDim.x) {
    bound_item(plan, items, n, spectra, scratch + blockIdx.x * bounds_scratch(plan.dim), WarpTeam{}, out);
  }
}

}  // namespace

Index SpectrumBounds::bytes(const Card& card, Index dim, Index capacity) {
  return footprint<double>(count_teams(card, dim, capacity) * bounds_scratch(dim));
}

SpectrumBounds::SpectrumBounds(Card& card, Index dim, Index capacity)
    : card_(card),
      dim_(dim),
      capacity_(capacity),
      scratch_(card, count_teams(card, dim, capacity) * bounds_scratch(dim)) {}

void SpectrumBounds::compute(const BoundsPlan& plan, const Selection& items, const double* spectra, BoundRows out) {
  if (scratch_.size() == 0) {
    const Grid grid{ceil_div(items.count, kWarp), kWarp, lanes_bytes(dim_)};
    launch(card_, lane_bounds_kernel, grid, plan, items, spectra, out);
  } else {
    const Grid grid{count_teams(card_, dim_, items.count), kWarp};
    launch(card_, warp_bounds_kernel, grid, plan, items, spectra, scratch_.data(), out);
  }
}

template <class T>
Index FactorBounds<T>::bytes(const Card& card, const SweepShape& shape, Index capacity) {
  return Eigensolver<T>::bytes(card, static_cast<int>(shape.dim - shape.active), capacity) +
         Eigensolver<T>::bytes(card, static_cast<int>(shape.active), capacity) +
         footprint<double>(capacity * shape.dim) + SpectrumBounds::bytes(card, shape.dim, capacity);
}

template <class T>
FactorBounds<T>::FactorBounds(Card& card, const SweepShape& shape, Index capacity)
    : plan_(make_bounds_plan(shape.dim, shape.active)),
      passive_(card, static_cast<int>(shape.dim - shape.active), capacity),
      active_(card, static_cast<int>(shape.active), capacity),
      spectra_(card, capacity * shape.dim),
      bounds_(card, shape.dim, capacity) {}

template <class T>
void FactorBounds<T>::compute(const Selection& items, const T* factors, BoundRows out) {
  const auto dim = static_cast<int>(plan_.dim);
  const auto solve = [&](Eigensolver<T>& solver, Index corner) {
    solver.solve({items, factors + corner * (dim + 1), solver.dim(), dim, true}, {spectra_.data() + corner, dim});
  };
  solve(passive_, 0);
  solve(active_, passive_.dim());
  bounds_.compute(plan_, items, spectra_.data(), out);
}

template class FactorBounds<double>;
template class FactorBounds<Complex>;

}  // namespace haarflow::gpu
