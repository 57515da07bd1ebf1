// The kernel that runs a Program: an item is read, checked, factored and written in one launch.
#include <concepts>

#include "kernels/common/linalg/formulas.hpp"
#include "kernels/cuda/launch.cuh"
#include "kernels/cuda/linalg/linalg.hpp"

namespace haarflow::gpu {
namespace programs {

using namespace linalg;
using Size = int;

#define HAARFLOW_INLINE __device__ __forceinline__
#define HAARFLOW_LAMBDA
#define HAARFLOW_ROUTINE __device__ __noinline__
// clang-format off: each needs those above it.
#include "kernels/common/linalg/plain_reals-inl.hpp"
#include "kernels/common/linalg/steps-inl.hpp"
// clang-format on
#undef HAARFLOW_INLINE
#undef HAARFLOW_LAMBDA
#undef HAARFLOW_ROUTINE

/// The team of steps-inl.hpp. Neighbouring threads have neighbouring items, whose cells alternate, so that workers with
/// neighbouring rows or columns meet in no bank. Shared memory begins with a Real for each thread.
template <class S, bool kComplex>
struct ThreadBlock {
  using Scalar = S;
  using Real = S;
  using Number = std::conditional_t<kComplex, Pair<S>, S>;

  static constexpr int kLanes = 1;
  static constexpr int kParts = kComplex ? 2 : 1;
  static constexpr bool kIsAlone = false;
  static constexpr int kTile = 2;
  static constexpr int kPanel = 4;

  Number* workspace;
  int lanes;
  int lane;
  int workers;
  int worker;

  __device__ Range each(int begin, int end) const { return {begin + worker, end, workers}; }
  __device__ Range rows(int begin, int end) const { return {begin + worker % kRows, end, lesser(workers, kRows)}; }
  __device__ Range columns(int begin, int end) const {
    return {begin + worker / kRows, end, (workers + kRows - 1) / kRows};
  }
  __device__ bool is_first() const { return worker == 0; }
  __device__ void sync() const {
    if (workers > 1) __syncthreads();
  }
  __device__ bool any(bool vote) const { return workers > 1 ? __syncthreads_or(vote) != 0 : vote; }
  __device__ Real largest(Real x) const {
    if (workers == 1) return x;
    auto* const all = static_cast<Real*>(shared_memory());
    all[threadIdx.x] = x;
    __syncthreads();
    for (int other = 0; other < workers; ++other) x = larger(all[other * lanes + lane], x);
    __syncthreads();
    return x;
  }

  __device__ int spacing() const { return lanes; }
  __device__ Number* numbers(int cell) const { return workspace + cell * lanes + lane; }
  __device__ Real* reals(int cell) const { return reinterpret_cast<Real*>(workspace + cell * lanes) + lane; }
  __device__ Item<S> item(int /*of_real*/) const {
    return {reinterpret_cast<S*>(numbers(0)), reals(0), lanes, kParts, 1};
  }
  __device__ void prefetch() const {}

 private:
  static constexpr int kRows = 16;
};

/// The items of one block, and their way from and to the caller's arrays. Consecutive threads take consecutive entries.
template <class Team>
struct Group {
  using S = typename Team::Scalar;

  Team team;
  const Batch& batch;
  Index first;
  int count;

  /// Calls move(that lane's item, the caller's entry, i, j), and repeats the last item in any further lanes.
  template <class Move>
  __device__ void for_each_entry(int array, Block a, int lanes, const Move& move) const {
    const Operand operand = batch.arrays[array];
    const int size = a.rows * a.cols;
    __syncthreads();
    for (int n = static_cast<int>(threadIdx.x); n < lanes * size; n += static_cast<int>(blockDim.x)) {
      Team owner = team;
      owner.lane = n / size;
      const int i = n % size / a.cols, j = n % size % a.cols;
      const Index at = (first + lesser(owner.lane, count - 1)) * operand.stride + i * operand.leading + j;
      move(owner.item(0), static_cast<S*>(operand.data) + at * Team::kParts, i, j);
    }
    __syncthreads();
  }

  __device__ __noinline__ void transfer(Read step) const {
    for_each_entry(step.array, step.to, team.lanes, [&](Item<S> item, const S* given, int i, int j) {
      for (int k = 0; k < Team::kParts; ++k) item.cell(step.to, i, j)[k] = given[k];
    });
  }

  __device__ __noinline__ void transfer(Write step) const {
    for_each_entry(step.array, step.from, count, [&](Item<S> item, S* given, int i, int j) {
      const bool is_in = i >= first_row(step.part, j) && i < end_row(step.part, j, step.from.rows);
      for (int k = 0; k < Team::kParts; ++k)
        given[k] = item.status() != 0 ? static_cast<S>(kNaN) : is_in ? item.cell(step.from, i, j)[k] : 0;
    });
  }

  __device__ __noinline__ void transfer(WriteReals step) const {
    for (const int i : team.each(0, team.lane < count ? step.from.size : 0))
      write_real(team.item(0), step, batch.arrays[step.array], first + team.lane, i);
    team.sync();
  }
};

/// Of a kernel's block.
struct Share {
  std::byte* memory;
  Index cells, first, count;
  int lanes, first_step, end_step, unused;
};

// A block for each group of `lanes` items.
template <class S, bool kComplex>
__global__ void __launch_bounds__(kMaxThreads)
    program_kernel(const __grid_constant__ Program program, const __grid_constant__ Batch batch, Share share) {
  using Team = ThreadBlock<S, kComplex>;
  using Number = typename Team::Number;
  const Index done = Index{blockIdx.x} * share.lanes;
  Number* const workspace = share.memory != nullptr
                                ? reinterpret_cast<Number*>(share.memory) + done * share.cells
                                : reinterpret_cast<Number*>(static_cast<S*>(shared_memory()) + blockDim.x);
  const auto thread = static_cast<int>(threadIdx.x);
  const Team team = {workspace, share.lanes, thread % share.lanes, static_cast<int>(blockDim.x) / share.lanes,
                     thread / share.lanes};
  const Group<Team> group = {team, batch, share.first + done,
                             static_cast<int>(share.count - done < share.lanes ? share.count - done : share.lanes)};
  if (share.first_step == 0 && team.is_first()) *team.reals(kStatusCell) = 0;
  for (int place = share.first_step; place < share.end_step; ++place) {
    program.steps[place].visit([&]<class Kind>(Kind step) {
      if constexpr (TransferStep<Kind>) {
        group.transfer(step);
      } else {
        execute(team, step);
      }
    });
  }
  if (share.end_step == program.size && team.is_first() && team.lane < group.count)
    batch.status[group.first + team.lane] = static_cast<std::int32_t>(*team.reals(kStatusCell));
}

// A thread for each item.
__global__ void addresses_kernel(Index count, std::byte* first, Index stride, std::uintptr_t* addresses) {
  for (Index n = first_element(); n < count; n += element_step())
    addresses[n] = reinterpret_cast<std::uintptr_t>(first + n * stride);
}

// A thread for each item.
template <class S>
__global__ void settle_kernel(Index count, S* workspaces, Index cells, int parts, Step step, const int* said) {
  for (Index n = first_element(); n < count; n += element_step()) {
    S* const own = workspaces + n * cells * parts;
    const Item<S> item = {own, own, 1, parts, 1};
    step.visit([&]<class Kind>(const Kind& kind) {
      if constexpr (std::is_same_v<Kind, Cholesky>) {
        settle_pivots(item, kind, said[n]);
      } else if constexpr (std::is_same_v<Kind, Eliminate>) {
        settle_sign(item, kind, said + n * kind.a.rows);
      } else if (said[n] != 0) {
        item.fail(kNotConverged);
      }
    });
  }
}

}  // namespace programs

Index shared_bytes_of(TeamShape shape, const ItemWorkspaces& items) {
  return shape.lanes *
         (shape.workers * items.type.real_bytes() + (items.memory == nullptr ? items.cells * items.type.bytes() : 0));
}

void run_steps(Card& card, TeamShape shape, const ItemWorkspaces& items, const linalg::Program& program,
               const linalg::Batch& batch, int first, int end) {
  const Grid grid = {ceil_div(items.count, shape.lanes), shape.lanes * shape.workers, shared_bytes_of(shape, items)};
  const programs::Share share = {items.memory, items.cells, items.first, items.count, shape.lanes, first, end, 0};
  items.type.dispatch([&](auto real, auto is_complex) {
    launch(card, programs::program_kernel<decltype(real), decltype(is_complex)::value>, grid, program, batch, share);
  });
}

void list_addresses(Card& card, const ItemWorkspaces& items, linalg::Block block, std::uintptr_t* addresses) {
  launch_elementwise(card, programs::addresses_kernel, items.count, items.memory + block.offset * items.type.bytes(),
                     items.cells * items.type.bytes(), addresses);
}

void settle(Card& card, const ItemWorkspaces& items, const linalg::Step& step, const int* said) {
  items.type.dispatch([&]<class S>(S /*real*/, auto /*is_complex*/) {
    launch_elementwise(card, programs::settle_kernel<S>, items.count, reinterpret_cast<S*>(items.memory), items.cells,
                       items.type.parts(), step, said);
  });
}

}  // namespace haarflow::gpu
