// Adam. The step's number lives on the card, so that one graph serves every step.
#include "kernels/cuda/flow/parts.hpp"
#include "kernels/cuda/warp.cuh"

namespace haarflow::gpu {
namespace {

// One warp.
__global__ void count_step_kernel(AdamArgs args, AdamStep* constants) {
  const double loss =
      sum_in_warp(0, static_cast<int>(args.row_losses.size), [&](int row) { return args.row_losses.data[row]; });
  if (own_lane() != 0) return;
  const Index step = args.step.data[0]++;
  args.losses.data[step % args.losses.size] = args.scale * loss;
  *constants = AdamStep(args.schedule, step, args.scale, args.guarded, args.scale * loss);
}

__global__ void adam_kernel(Index elements, AdamArgs args, const AdamStep* constants) {
  const AdamStep step = *constants;
  for (Index n = first_element(); n < elements; n += element_step()) {
    float parameter = args.parameters.data[n];
    float first = args.first_moments.data[n];
    float second = args.second_moments.data[n];
    step.apply(args.gradients.data[n], parameter, first, second);
    args.parameters.data[n] = parameter;
    args.first_moments.data[n] = first;
    args.second_moments.data[n] = second;
  }
}

}  // namespace

void adam_step(Card& card, const AdamArgs& args, AdamStep* constants) {
  launch(card, count_step_kernel, {.blocks = 1, .threads = kWarp}, args, constants);
  launch_elementwise(card, adam_kernel, args.parameters.size, args, constants);
}

}  // namespace haarflow::gpu
