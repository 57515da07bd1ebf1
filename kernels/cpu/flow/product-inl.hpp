// Dense layers, convolutions and rotations, forward and transposed, from one register tile: some weights, each
// broadcast, times a line of samples. Nothing is packed, because a tile of samples is laid out as a packed panel is.
#if defined(HAARFLOW_FLOW_PRODUCT) == defined(HWY_TARGET_TOGGLE)
#ifdef HAARFLOW_FLOW_PRODUCT
#undef HAARFLOW_FLOW_PRODUCT
#else
#define HAARFLOW_FLOW_PRODUCT
#endif

#include <hwy/highway.h>

#include <algorithm>

#include "kernels/cpu/flow/tiles.hpp"

HWY_BEFORE_NAMESPACE();
namespace haarflow::cpu::HWY_NAMESPACE::tiles {

namespace hn = hwy::HWY_NAMESPACE;

using Tag = hn::CappedTag<float, kTileRows>;
using Vec = hn::Vec<Tag>;

inline constexpr int kLanes = hn::MaxLanes(Tag());
/// The portable target takes the largest register tiles, so that they are tested on every machine.
inline constexpr bool kManyRegisters = HWY_TARGET != HWY_AVX2 && HWY_TARGET != HWY_SSE4;
/// A register tile has up to kHeight rows of kWidth vectors.
inline constexpr int kHeight = HWY_TARGET == HWY_SSE4 ? 5 : (HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_NEON ? 6 : 8);
inline constexpr int kWidth = std::min<int>(kTileRows / kLanes, kManyRegisters ? 4 : 2);
inline constexpr Index kSpan = Index{kWidth} * kLanes;

HWY_INLINE Vec load(const float* from) { return hn::LoadU(Tag(), from); }
HWY_INLINE void store(Vec value, float* to) { hn::StoreU(value, Tag(), to); }
HWY_INLINE Vec broadcast(float value) { return hn::Set(Tag(), value); }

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

template <int kRows>
struct RegisterTile {
  /// Row r starts from `starts[r]`, or from 0.
  HWY_INLINE explicit RegisterTile(const float* starts) {
    HWY_UNROLL(8)
    for (int r = 0; r < kRows; ++r) {
      for (Vec& sum : sums[r]) sum = broadcast(starts == nullptr ? 0 : starts[r]);
    }
  }

  /// Row r gains the sum over k of a[r a_row + k a_step] times the vectors at b + k b_step.
  HWY_INLINE void add(const float* a, Index a_row, Index a_step, const float* b, Index b_step, Index count) {
    for (Index k = 0; k < count; ++k) {
      Vec line[kWidth];
      for (Index v = 0; v < kWidth; ++v) line[v] = load(b + k * b_step + v * kLanes);
      HWY_UNROLL(8)
      for (int r = 0; r < kRows; ++r) {
        const Vec factor = broadcast(a[r * a_row + k * a_step]);
        for (int v = 0; v < kWidth; ++v) sums[r][v] = hn::MulAdd(factor, line[v], sums[r][v]);
      }
    }
  }

  /// Writes finish(sum, place) at each place of `out`, whose rows are `stride` apart.
  template <class Finish>
  HWY_INLINE void write(float* out, Index stride, Finish finish) const {
    HWY_UNROLL(8)
    for (int r = 0; r < kRows; ++r) {
      for (Index v = 0; v < kWidth; ++v) {
        const Index place = r * stride + v * kLanes;
        store(finish(sums[r][v], place), out + place);
      }
    }
  }

  Vec sums[kRows][kWidth];
};

struct Keep {
  HWY_INLINE Vec operator()(Vec sum, Index /*place*/) const { return sum; }
};
/// It keeps NaN, which a maximum may not.
struct Relu {
  HWY_INLINE Vec operator()(Vec sum, Index /*place*/) const {
    return hn::IfThenZeroElse(hn::Lt(sum, broadcast(0)), sum);
  }
};
struct AddTo {
  const float* old;
  HWY_INLINE Vec operator()(Vec sum, Index place) const { return hn::Add(sum, load(old + place)); }
};
struct Gate {
  const float* gate;
  HWY_INLINE Vec operator()(Vec sum, Index place) const {
    return hn::IfThenZeroElse(hn::Le(load(gate + place), broadcast(0)), sum);
  }
};

template <class Job, int kRows = kHeight>
HWY_INLINE void run_rows(const Job& job, Index first, Index count) {
  if (count == kRows) return job.template run<kRows>(first);
  if constexpr (kRows > 1) run_rows<Job, kRows - 1>(job, first, count);
}

/// Covers the rows with register tiles. The last ones share what is left, as a flat tile would wait on its own sums.
template <class Job>
void for_register_tiles(Range rows, const Job& job) {
  while (rows.size() > 0) {
    const Index left = rows.size();
    const Index count = left > Index{3} * kHeight ? kHeight : ceil_div(left, ceil_div(left, kHeight));
    run_rows(job, rows.first, count);
    rows.first += count;
  }
}

template <int kRows>
HWY_INLINE void finish(const RegisterTile<kRows>& sums, const Product& p, Index tile, Index place, Index stride) {
  float* out = p.out[tile] + place;
  switch (p.finish) {
    case Product::Finish::kStore:
      return sums.write(out, stride, Keep());
    case Product::Finish::kAdd:
      return sums.write(out, stride, AddTo{out});
    case Product::Finish::kRelu:
      return sums.write(out, stride, Relu());
    case Product::Finish::kGate:
      return sums.write(out, stride, Gate{p.gate[tile] + place});
  }
}

struct DenseProduct {
  const Product& p;
  Index tile;

  template <int kRows>
  HWY_NOINLINE void run(Index output) const {
    for (Index lane = 0; lane < kTileRows; lane += kSpan) {
      RegisterTile<kRows> sums(p.biases == nullptr ? nullptr : p.biases + output);
      sums.add(p.weights + output * p.output_step, p.output_step, p.input_step, p.in[tile] + lane, kTileRows, p.inputs);
      finish(sums, p, tile, output * kTileRows + lane, kTileRows);
    }
  }
};

struct ImageProduct {
  const Product& p;
  Index tile;
  Range positions;

  template <int kRows>
  HWY_NOINLINE void run(Index output) const {
    const Index side = p.side;
    const Index plane = side * side * kTileRows;
    const Index reach = p.tap_step == 0 ? 0 : 1;
    const float* weights = p.weights + output * p.output_step;
    Index y = positions.first / side;
    Index x = positions.first % side;
    for (Index position = positions.first; position < positions.end; ++position) {
      for (Index lane = 0; lane < kTileRows; lane += kSpan) {
        RegisterTile<kRows> sums(p.biases == nullptr ? nullptr : p.biases + output);
        const float* in = p.in[tile] + position * kTileRows + lane;
        for (Index dy = -std::min(reach, y); dy <= std::min(reach, side - 1 - y); ++dy) {
          for (Index dx = -std::min(reach, x); dx <= std::min(reach, side - 1 - x); ++dx) {
            sums.add(weights + (3 * dy + dx) * p.tap_step, p.output_step, p.input_step,
                     in + (dy * side + dx) * kTileRows, plane, p.inputs);
          }
        }
        finish(sums, p, tile, output * plane + position * kTileRows + lane, plane);
      }
      if (++x == side) x = 0, ++y;
    }
  }
};

inline void multiply(const Product& p, Index tile, Share share) {
  if (p.side == 1) return for_register_tiles(share.of(p.outputs), DenseProduct{p, tile});
  for_register_tiles({0, p.outputs}, ImageProduct{p, tile, share.of(p.side * p.side)});
}

}  // namespace haarflow::cpu::HWY_NAMESPACE::tiles
HWY_AFTER_NAMESPACE();

#endif
