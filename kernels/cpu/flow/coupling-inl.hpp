// A coupling and its ActNorm on one tile. The formulas are scalar code, which the compiler vectorises over the lanes.
#if defined(HAARFLOW_FLOW_COUPLING) == defined(HWY_TARGET_TOGGLE)
#ifdef HAARFLOW_FLOW_COUPLING
#undef HAARFLOW_FLOW_COUPLING
#else
#define HAARFLOW_FLOW_COUPLING
#endif

#include "kernels/cpu/flow/gradient-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace haarflow::cpu::HWY_NAMESPACE::tiles {

/// Floats in one channel of a tile.
HWY_INLINE Index plane_of(const BlockShape& shape) { return shape.positions() * kTileRows; }

/// The coupling's arguments for the element whose first is at `raw`.
template <class Coupling>
struct Arguments {
  HWY_INLINE Arguments(const float* raw, Index stride) {
    HWY_UNROLL(64)
    for (int k = 0; k < Coupling::kOutputs; ++k) r[k] = kRawScale * raw[k * stride];
  }

  float r[Coupling::kOutputs];
};

/// Its iterations are independent, and it is to become vector code, not unrolled scalar code.
#if HWY_COMPILER_CLANG
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name to declare.
#define HAARFLOW_FOR_LANES(lane) \
  _Pragma("clang loop vectorize(assume_safety)") for (int lane = 0; lane < kTileRows; ++lane)
// NOLINTEND(bugprone-macro-parentheses)
#else
#define HAARFLOW_FOR_LANES(lane) \
  _Pragma("GCC ivdep") _Pragma("GCC unroll 1") for (int lane = 0; lane < kTileRows; ++lane)
#endif

template <class Coupling>
HWY_FLATTEN void couple(const BlockTile& block, const float* x, double log_gains, float* v, float* log_dets) {
  const Index plane = plane_of(block.shape);
  const Index passive = block.shape.passive() * plane;
  const Index active = block.shape.active() * plane;
  const float* raw = block.raw;
  double sums[kTileRows] = {};
  for (Index channel = 0; channel < block.shape.channels; ++channel) {
    const float gain = block.gains[channel].value;
    const float offset = block.offsets[channel];
    for (Index line = channel * plane; line < (channel + 1) * plane; line += kTileRows) {
      if (line < passive) {
        HAARFLOW_FOR_LANES(lane) v[line + lane] = gain * x[line + lane] + offset;
        continue;
      }
      HAARFLOW_FOR_LANES(lane) {
        const auto coupled =
            Coupling::forward(x[line + lane], Arguments<Coupling>(raw + line - passive + lane, active).r);
        v[line + lane] = gain * coupled.value + offset;
        sums[lane] += coupled.log_slope;
      }
    }
  }
  for (Index row = 0; row < block.rows; ++row) log_dets[row] = static_cast<float>(sums[row] + log_gains);
}

template <class Coupling>
HWY_FLATTEN void couple_backward(const BlockTile& block, const float* x, float* by, float* by_raw, float* sums) {
  const Index plane = plane_of(block.shape);
  const Index passive = block.shape.passive() * plane;
  const Index active = block.shape.active() * plane;
  const float* raw = block.raw;
  for (Index channel = 0; channel < block.shape.channels; ++channel) {
    const float gain = block.gains[channel].value;
    float by_gain[kTileRows] = {};
    float by_offset[kTileRows] = {};
    for (Index line = channel * plane; line < (channel + 1) * plane; line += kTileRows) {
      if (line < passive) {
        HAARFLOW_FOR_LANES(lane) {
          by_gain[lane] += by[line + lane] * x[line + lane];
          by_offset[lane] += by[line + lane];
          by[line + lane] *= gain;
        }
        continue;
      }
      HAARFLOW_FOR_LANES(lane) {
        const Index element = line - passive + lane;
        const Arguments<Coupling> arguments(raw + element, active);
        const float by_v = by[line + lane];
        const float a = x[line + lane];
        float by_r[Coupling::kOutputs];
        by_gain[lane] += by_v * Coupling::forward(a, arguments.r).value;
        by_offset[lane] += by_v;
        by[line + lane] = Coupling::backward(a, arguments.r, gain * by_v, by_r);
        HWY_UNROLL(64)
        for (int k = 0; k < Coupling::kOutputs; ++k) by_raw[element + k * active] = kRawScale * by_r[k];
      }
    }
    for (Index spare = block.rows; spare < kTileRows; ++spare) by_gain[spare] = by_offset[spare] = 0;
    sums[channel] = sum_of_lanes(sum_of_plane(by_gain, 1));
    sums[block.shape.channels + channel] = sum_of_lanes(sum_of_plane(by_offset, 1));
  }
}

template <class Coupling>
HWY_FLATTEN void uncouple(const BlockTile& block, float* x) {
  const Index active = block.shape.active() * plane_of(block.shape);
  const float* raw = block.raw;
  float* a = x + block.shape.passive() * plane_of(block.shape);
  for (Index line = 0; line < active; line += kTileRows) {
    HAARFLOW_FOR_LANES(lane) {
      a[line + lane] = Coupling::inverse(a[line + lane], Arguments<Coupling>(raw + line + lane, active).r);
    }
  }
}

}  // namespace haarflow::cpu::HWY_NAMESPACE::tiles
HWY_AFTER_NAMESPACE();

#endif
