// A coupling and its ActNorm on one tile. A formula takes a vector of rows at a time.
// Highway compiles this file once for each instruction set.
#include <cstring>
#include <type_traits>
#include <vector>

#include "kernels/cpu/flow/tiles.hpp"
#include "kernels/cpu/targets.hpp"

// A formula becomes vector code only where it is inlined, and clang's `flatten` reaches only one call deep.
#ifdef __clang__
#pragma clang attribute push(__attribute__((always_inline)), apply_to = function)
#endif
#include "kernels/common/flow/couplings/list.hpp"
#ifdef __clang__
#pragma clang attribute pop
#endif

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/flow/coupling.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/flow/gradient-inl.hpp"
#include "kernels/cpu/flow/real-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace haarflow::cpu::HWY_NAMESPACE::tiles {

/// A formula is long, and is compiled once.
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a name to declare.
#define HAARFLOW_FOR_VECTORS(lane) HWY_UNROLL(1) for (Index lane = 0; lane < kTileRows; lane += kLanes)

/// Floats in one channel of a tile.
HWY_INLINE Index plane_of(const BlockShape& shape) { return shape.positions() * kTileRows; }

/// The active channels of a tile, as a coupling's formulas take them. Places count from the start of the tile.
struct ActivePart {
  explicit ActivePart(const BlockTile& block)
      : coupling(block.shape.coupling),
        shared(block.shared),
        raw(block.raw),
        first(block.shape.passive() * plane_of(block.shape)),
        size(block.shape.active() * plane_of(block.shape)),
        outputs(block.shape.outputs) {}

  couplings::Arguments<Real> arguments(Index place) const { return {coupling, shared, raw + (place - first), size}; }

  /// An element's outputs lie far apart, in more streams than a processor follows by itself.
  void prefetch_after(Index line, const float* outputs_of_tile) const {
    if (outputs <= kStreams || line + kTileRows == first + size) return;
    for (Index k = 0; k < outputs; ++k) __builtin_prefetch(outputs_of_tile + (line + kTileRows - first) + k * size);
  }

  static constexpr Index kStreams = 4;

  CouplingShape coupling;
  const float* shared;
  const float* raw;
  Index first;
  Index size;
  Index outputs;
};

/// Writes v of the active channels, and adds their log-slopes to `sums`.
template <class Coupling>
HWY_FLATTEN HWY_NOINLINE void couple_active(const BlockTile& block, const float* x, float* v, double* sums) {
  const ActivePart part(block);
  const Index plane = plane_of(block.shape);
  for (Index channel = block.shape.passive(); channel < block.shape.channels; ++channel) {
    const Real gain = block.gains[channel].value;
    const Real offset = block.offsets[channel];
    for (Index line = channel * plane; line < (channel + 1) * plane; line += kTileRows) {
      part.prefetch_after(line, part.raw);
      float log_slopes[kTileRows];
      HAARFLOW_FOR_VECTORS(lane) {
        const auto coupled = Coupling(part.arguments(line + lane)).forward(real(load(x + line + lane)));
        store(vec(gain * coupled.value + offset), v + line + lane);
        store(vec(coupled.log_slope), log_slopes + lane);
      }
      HAARFLOW_FOR_LANES(lane) sums[lane] += log_slopes[lane];
    }
  }
}

HWY_FLATTEN void couple(const BlockTile& block, const float* x, double log_gains, float* v, float* log_dets) {
  const Index plane = plane_of(block.shape);
  for (Index channel = 0; channel < block.shape.passive(); ++channel) {
    const float gain = block.gains[channel].value;
    const float offset = block.offsets[channel];
    for (Index line = channel * plane; line < (channel + 1) * plane; line += kTileRows) {
      HAARFLOW_FOR_LANES(lane) v[line + lane] = gain * x[line + lane] + offset;
    }
  }
  double sums[kTileRows] = {};
  couplings::with_kind<Real>(block.shape.coupling.kind, [&](auto coupling) {
    couple_active<typename decltype(coupling)::type>(block, x, v, sums);
  });
  for (Index row = 0; row < block.rows; ++row) log_dets[row] = static_cast<float>(sums[row] + log_gains);
}

/// Of a line, without its spare lanes.
HWY_INLINE float sum_of_rows(float (&line)[kTileRows], Index rows) {
  for (Index spare = rows; spare < kTileRows; ++spare) line[spare] = 0;
  return sum_of_lanes(sum_of_plane(line, 1));
}

/// As couple_backward(), for the active channels. It adds to `grad_shared`, (kTileRows / kLanes, shared parameters).
template <class Coupling>
HWY_FLATTEN HWY_NOINLINE void couple_active_backward(const BlockTile& block, const float* x, float* by, float* grad_raw,
                                                     Real* grad_shared, float* sums) {
  const ActivePart part(block);
  const Index plane = plane_of(block.shape);
  for (Index channel = block.shape.passive(); channel < block.shape.channels; ++channel) {
    const Real gain = block.gains[channel].value;
    float grad_gain[kTileRows] = {};
    float grad_offset[kTileRows] = {};
    for (Index line = channel * plane; line < (channel + 1) * plane; line += kTileRows) {
      part.prefetch_after(line, part.raw);
      HAARFLOW_FOR_VECTORS(lane) {
        const Index place = line + lane;
        const Real grad_v = real(load(by + place));
        const couplings::Gradients<Real> gradients = {grad_shared + lane / kLanes * part.coupling.shared,
                                                      grad_raw + (place - part.first), part.size};
        const auto pulled = Coupling(part.arguments(place)).backward(real(load(x + place)), gain * grad_v, gradients);
        store(vec(real(load(grad_gain + lane)) + grad_v * pulled.value), grad_gain + lane);
        store(vec(real(load(grad_offset + lane)) + grad_v), grad_offset + lane);
        store(vec(pulled.grad_x), by + place);
      }
    }
    sums[channel] = sum_of_rows(grad_gain, block.rows);
    sums[block.shape.channels + channel] = sum_of_rows(grad_offset, block.rows);
  }
}

HWY_FLATTEN void couple_backward(const BlockTile& block, const float* x, float* by, float* grad_raw, float* sums) {
  const Index plane = plane_of(block.shape);
  for (Index channel = 0; channel < block.shape.passive(); ++channel) {
    const float gain = block.gains[channel].value;
    float grad_gain[kTileRows] = {};
    float grad_offset[kTileRows] = {};
    for (Index line = channel * plane; line < (channel + 1) * plane; line += kTileRows) {
      HAARFLOW_FOR_LANES(lane) {
        grad_gain[lane] += by[line + lane] * x[line + lane];
        grad_offset[lane] += by[line + lane];
        by[line + lane] *= gain;
      }
    }
    sums[channel] = sum_of_rows(grad_gain, block.rows);
    sums[block.shape.channels + channel] = sum_of_rows(grad_offset, block.rows);
  }

  const Index shared = block.shape.coupling.shared;
  Real grad_shared[kTileRows / kLanes * kMaxShared];
  std::fill_n(grad_shared, kTileRows / kLanes * shared, Real(0));
  couplings::with_kind<Real>(block.shape.coupling.kind, [&](auto coupling) {
    couple_active_backward<typename decltype(coupling)::type>(block, x, by, grad_raw, grad_shared, sums);
  });
  for (Index k = 0; k < shared; ++k) {
    float line[kTileRows];
    for (Index lane = 0; lane < kTileRows; lane += kLanes)
      store(vec(grad_shared[lane / kLanes * shared + k]), line + lane);
    sums[2 * block.shape.channels + k] = sum_of_rows(line, block.rows);
  }
}

template <class Coupling>
HWY_FLATTEN HWY_NOINLINE void uncouple_active(const ActivePart part, float* x) {
  for (Index line = part.first; line < part.first + part.size; line += kTileRows) {
    HAARFLOW_FOR_VECTORS(lane) {
      store(vec(Coupling(part.arguments(line + lane)).inverse(real(load(x + line + lane)))), x + line + lane);
    }
  }
}

void uncouple(const BlockTile& block, float* x) {
  couplings::with_kind<Real>(block.shape.coupling.kind, [&](auto coupling) {
    uncouple_active<typename decltype(coupling)::type>(ActivePart(block), x);
  });
}

}  // namespace haarflow::cpu::HWY_NAMESPACE::tiles
HWY_AFTER_NAMESPACE();
