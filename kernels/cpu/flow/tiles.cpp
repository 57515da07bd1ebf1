// Highway compiles this file once for each instruction set.
#include "kernels/cpu/flow/tiles.hpp"

#include "kernels/cpu/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/flow/tiles.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/flow/draw-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace haarflow::cpu::HWY_NAMESPACE {

namespace tiles {  // In coupling.cpp.
void couple(const BlockTile& block, const float* x, double log_gains, float* v, float* log_dets);
void couple_backward(const BlockTile& block, const float* x, float* by, float* grad_raw, float* sums);
void uncouple(const BlockTile& block, float* x);
}  // namespace tiles

class VectorTileKernels final : public TileKernels {
 public:
  void draw(const DrawArgs& args, Index dim, Index tile, float* x) const override { tiles::draw(args, dim, tile, x); }
  void multiply(const Product& product, Index tile, Share share) const override {
    tiles::multiply(product, tile, share);
  }
  void sum_matrix_gradient(const LayerGradient& gradient, Index strip, Range outputs, float* out) const override {
    tiles::sum_matrix_gradient(gradient, strip, outputs, out);
  }
  void sum_convolution_gradient(const LayerGradient& gradient, Index tile, Range outputs, float* out) const override {
    if (gradient.side == kWideBlock.side)
      return tiles::sum_convolution_gradient<kWideBlock.side>(gradient, tile, outputs, out);
    tiles::sum_convolution_gradient<kNarrowBlock.side>(gradient, tile, outputs, out);
  }

  void couple(const BlockTile& block, const float* x, double log_gains, float* v, float* log_dets) const override {
    tiles::couple(block, x, log_gains, v, log_dets);
  }
  void couple_backward(const BlockTile& block, const float* x, float* by, float* grad_raw, float* sums) const override {
    tiles::couple_backward(block, x, by, grad_raw, sums);
  }
  void uncouple(const BlockTile& block, float* x) const override { tiles::uncouple(block, x); }

  void adam(const AdamArgs& args, const AdamStep& step, Range parameters) const override {
    const AdamStep constants = step;  // No store can change a copy.
    for (Index i = parameters.first; i < parameters.end; ++i) {
      constants.apply(args.gradients.data[i], args.parameters.data[i], args.first_moments.data[i],
                      args.second_moments.data[i]);
    }
  }
};

const TileKernels* tile_kernels() {
  static const VectorTileKernels kKernels;
  return &kKernels;
}

}  // namespace haarflow::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
