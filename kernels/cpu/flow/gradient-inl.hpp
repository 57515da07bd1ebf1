// The gradients by a layer's weights and biases: the products that sum over the samples, and so across the lanes.
#if defined(HAARFLOW_FLOW_GRADIENT) == defined(HWY_TARGET_TOGGLE)
#ifdef HAARFLOW_FLOW_GRADIENT
#undef HAARFLOW_FLOW_GRADIENT
#else
#define HAARFLOW_FLOW_GRADIENT
#endif

#include <algorithm>

#include "kernels/cpu/flow/product-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace haarflow::cpu::HWY_NAMESPACE::tiles {

HWY_INLINE float sum_of_lanes(Vec v) { return hn::GetLane(hn::SumOfLanes(Tag(), v)); }

HWY_INLINE Vec sum_of_plane(const float* plane, Index positions) {
  Vec sums[kWidth];
  for (Vec& sum : sums) sum = broadcast(0);
  for (Index place = 0; place < positions * kTileRows; place += kSpan) {
    for (Index v = 0; v < kWidth; ++v) sums[v] = hn::Add(sums[v], load(plane + place + v * kLanes));
  }
  for (int v = 1; v < kWidth; ++v) sums[0] = hn::Add(sums[0], sums[v]);
  return sums[0];
}

/// Transposes a square of kTileRows.
inline void transpose(const float* from, float* to) {
#if HWY_TARGET == HWY_SCALAR
  for (Index i = 0; i < kTileRows * kTileRows; ++i) to[i % kTileRows * kTileRows + i / kTileRows] = from[i];
#else
  const hn::FixedTag<float, 4> quad;
  for (Index line = 0; line < kTileRows; line += 4) {
    for (Index lane = 0; lane < kTileRows; lane += 4) {
      hn::Vec<decltype(quad)> v[4];
      for (int i = 0; i < 4; ++i) v[i] = hn::LoadU(quad, from + (line + i) * kTileRows + lane);
      for (int round = 0; round < 2; ++round) {
        const auto second = hn::InterleaveUpper(quad, v[0], v[2]);
        v[0] = hn::InterleaveLower(quad, v[0], v[2]);
        v[2] = hn::InterleaveLower(quad, v[1], v[3]);
        v[3] = hn::InterleaveUpper(quad, v[1], v[3]);
        v[1] = second;
      }
      for (int i = 0; i < 4; ++i) hn::StoreU(v[i], quad, to + (lane + i) * kTileRows + line);
    }
  }
#endif
}

/// Some tiles' part of the gradient by a strip of a matrix's columns. The inputs are transposed, to lie in the lanes.
struct StripGradient {
  const LayerGradient& g;
  Range columns;
  Range tiles;
  const float* samples;
  float* grad_weights;

  template <int kRows>
  HWY_NOINLINE void run(Index output) const {
    const Index stride = g.layer.inputs;
    for (Index lane = 0; lane < columns.size(); lane += kSpan) {
      RegisterTile<kRows> sums(nullptr);
      for (Index tile = tiles.first; tile < tiles.end; ++tile) {
        sums.add(g.grad_out[tile] + output * kTileRows, kTileRows, 1,
                 samples + (tile - tiles.first) * kTileRows * kTileRows + lane, kTileRows, rows_in_tile(g.rows, tile));
      }
      float* out = grad_weights + output * stride + columns.first + lane;
      if (tiles.first == 0 && lane + kSpan <= columns.size()) {
        sums.write(out, stride, Keep());
        continue;
      }
      HWY_ALIGN float part[kRows * kSpan];
      sums.write(part, kSpan, Keep());
      for (Index r = 0; r < kRows; ++r) {
        for (Index i = 0; i < std::min(kSpan, columns.size() - lane); ++i) {
          out[r * stride + i] = part[r * kSpan + i] + (tiles.first == 0 ? 0 : out[r * stride + i]);
        }
      }
    }
  }
};

inline void sum_matrix_gradient(const LayerGradient& g, Index strip, Range outputs, float* out) {
  const Range columns = {strip * kTileRows, std::min((strip + 1) * kTileRows, g.layer.inputs)};
  const Index count = tiles_of(g.rows);
  HWY_ALIGN float lines[kTileRows * kTileRows] = {};
  HWY_ALIGN float samples[kTilesAtOnce * kTileRows * kTileRows];
  for (Index first = 0; first < count; first += kTilesAtOnce) {
    const Range tiles = {first, std::min(first + kTilesAtOnce, count)};
    for (Index tile = first; tile < tiles.end; ++tile) {
      std::copy_n(g.in[tile] + columns.first * kTileRows, columns.size() * kTileRows, lines);
      transpose(lines, samples + (tile - first) * kTileRows * kTileRows);
    }
    for_register_tiles(outputs, StripGradient{g, columns, tiles, samples, out + g.layer.weights});
  }
  const Range own = Share{strip, strips_of(g.layer)}.of(outputs.size());
  for (Index output = outputs.first + own.first; output < outputs.first + own.end; ++output) {
    Vec sum = broadcast(0);
    for (Index tile = 0; tile < count; ++tile)
      sum = hn::Add(sum, sum_of_plane(g.grad_out[tile] + output * kTileRows, 1));
    out[g.layer.biases() + output] = sum_of_lanes(sum);
  }
}

/// Adds one row of an output's gradient, times the rows of an input that kernel rows kFirst to kLast reach, to the
/// nine taps. The gradient slides through three registers, so that nine products take four loads.
template <int kSide, int kFirst, int kLast>
HWY_INLINE void correlate_row(const float* in, const float* grad_out, Vec (&taps)[9]) {
  for (Index lane = 0; lane < kTileRows; lane += kLanes) {
    Vec left = broadcast(0);
    Vec centre = load(grad_out + lane);
    HWY_UNROLL(14)
    for (Index x = 0; x < kSide; ++x) {
      const Vec right = x + 1 < kSide ? load(grad_out + (x + 1) * kTileRows + lane) : centre;
      HWY_UNROLL(3)
      for (Index row = kFirst; row <= kLast; ++row) {
        const Vec value = load(in + ((row - 1) * kSide + x) * kTileRows + lane);
        if (x + 1 < kSide) taps[3 * row] = hn::MulAdd(value, right, taps[3 * row]);
        taps[3 * row + 1] = hn::MulAdd(value, centre, taps[3 * row + 1]);
        if (x > 0) taps[3 * row + 2] = hn::MulAdd(value, left, taps[3 * row + 2]);
      }
      left = centre;
      centre = right;
    }
  }
}

template <int kSide>
HWY_NOINLINE void correlate_planes(const float* in, const float* grad_out, float* by_taps) {
  constexpr Index kRow = kSide * kTileRows;
  Vec taps[9];
  for (Vec& tap : taps) tap = broadcast(0);
  correlate_row<kSide, 1, 2>(in, grad_out, taps);
  for (Index y = 1; y < kSide - 1; ++y) correlate_row<kSide, 0, 2>(in + y * kRow, grad_out + y * kRow, taps);
  correlate_row<kSide, 0, 1>(in + (kSide - 1) * kRow, grad_out + (kSide - 1) * kRow, taps);
  for (int tap = 0; tap < 9; ++tap) by_taps[tap] = sum_of_lanes(taps[tap]);
}

template <int kSide>
void sum_convolution_gradient(const LayerGradient& g, Index tile, Range outputs, float* out) {
  constexpr Index kPlane = kTileRows * kSide * kSide;
  for (Index output = outputs.first; output < outputs.end; ++output) {
    const float* grad_out = g.grad_out[tile] + output * kPlane;
    float* grad_weights = out + g.layer.weights + output * g.layer.inputs * 9;
    for (Index input = 0; input < g.layer.inputs; ++input) {
      correlate_planes<kSide>(g.in[tile] + input * kPlane, grad_out, grad_weights + input * 9);
    }
    out[g.layer.biases() + output] = sum_of_lanes(sum_of_plane(grad_out, kPlane / kTileRows));
  }
}

}  // namespace haarflow::cpu::HWY_NAMESPACE::tiles
HWY_AFTER_NAMESPACE();

#endif
