#include "kernels/common/non_standardness.hpp"
#include "kernels/cuda/tile.cuh"
#include "kernels/cuda/whitening/chunks.hpp"

namespace haarflow::gpu {
namespace {

/// A chunk's dense factors, and their S.
template <class T>
struct ChunkState {
  T* factors;
  double* s;
};

// One block for each trajectory.
template <class T>
__global__ void take_state_kernel(ChunkState<T> from, ChunkState<T> to, Index size, bool only_better) {
  const double s = from.s[blockIdx.x];
  if (only_better && !is_better(s, to.s[blockIdx.x])) return;
  for (Index at = blockIdx.x * size + threadIdx.x; at < (blockIdx.x + 1) * size; at += blockDim.x)
    to.factors[at] = from.factors[at];
  __syncthreads();
  if (threadIdx.x == 0) to.s[blockIdx.x] = s;
}

template <class T>
class BestOfChunk final : public TrajectoryChunk<T> {
 public:
  BestOfChunk(Card& card, std::unique_ptr<Stepper<T>> stepper, Index capacity)
      : card_(card),
        stepper_(std::move(stepper)),
        problem_(stepper_->trajectories().problem()),
        before_(card, capacity * problem_.shape.dim * problem_.shape.dim),
        best_(card, before_.size()),
        s_before_(card, capacity),
        s_tried_(card, capacity) {}

  void start(Index first, Index count) override { stepper_->start(first, count); }
  void covariances(View<T> out) override { stepper_->covariances(out); }

  void advance(const AdvanceArgs& args) override {
    Trajectories<T>& trajectories = stepper_->trajectories();
    const LiveSet<T> all = trajectories.all();
    const auto take = [&](ChunkState<T> from, ChunkState<T> to, bool only_better = false) {
      launch(card_, take_state_kernel<T>, {all.count, threads_for_lines(all.dim)}, from, to, all.dim * all.dim,
             only_better);
    };
    const ChunkState<T> current{all.factors, all.last_s};
    const ChunkState<T> before{before_.data(), s_before_.data()};
    trajectories.clear(args);
    for (Index layer = 0; layer < args.layers && trajectories.live().count > 0; ++layer) {
      const ChunkState<T> best{best_.data(), args.s.data + layer * all.count};
      take(current, before);
      for (Index candidate = 0; candidate < problem_.shape.best_of; ++candidate) {
        if (candidate > 0) take(before, current);
        trajectories.set_seed(candidate_seed(problem_.seed, candidate));
        stepper_->advance({args.first_layer + layer, 1, false, s_tried_.view().first(all.count)});
        take({all.factors, s_tried_.data()}, best, candidate > 0);
      }
      take(best, current);
    }
  }

 private:
  Card& card_;
  std::unique_ptr<Stepper<T>> stepper_;
  SweepProblem<T> problem_;
  Buffer<T> before_;
  Buffer<T> best_;
  Buffer<double> s_before_;
  Buffer<double> s_tried_;
};

}  // namespace

template <class T>
std::unique_ptr<TrajectoryChunk<T>> make_best_of(Card& card, std::unique_ptr<Stepper<T>> stepper, Index capacity) {
  return std::make_unique<BestOfChunk<T>>(card, std::move(stepper), capacity);
}

template std::unique_ptr<TrajectoryChunk<double>> make_best_of(Card&, std::unique_ptr<Stepper<double>>, Index);
template std::unique_ptr<TrajectoryChunk<Complex>> make_best_of(Card&, std::unique_ptr<Stepper<Complex>>, Index);

}  // namespace haarflow::gpu
