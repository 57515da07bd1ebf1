// A tile of samples: rows of data, and the noise that kernels/common/flow/batches.hpp defines.
#if defined(HAARFLOW_FLOW_DRAW) == defined(HWY_TARGET_TOGGLE)
#ifdef HAARFLOW_FLOW_DRAW
#undef HAARFLOW_FLOW_DRAW
#else
#define HAARFLOW_FLOW_DRAW
#endif

#include <hwy/contrib/math/math-inl.h>

#include <algorithm>
#include <numbers>

#include "kernels/common/flow/batches.hpp"
#include "kernels/cpu/flow/gradient-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace haarflow::cpu::HWY_NAMESPACE::tiles {

/// Writes features 4 `quad` to 4 `quad` + 3 of each lane's noise.
HWY_FLATTEN inline void draw_normals(const RowSource& source, const Index (&numbers)[kTileRows], Index quad,
                                     float (&normals)[4][kTileRows]) {
  const Purpose purpose = source.purpose;
  const std::uint64_t seed = source.seed;
  HAARFLOW_FOR_LANES(lane) {
    const Words words = philox(noise_counter(purpose, numbers[lane], quad), seed);
    const std::uint32_t parts[4] = {words.x, words.y, words.z, words.w};
    for (int i = 0; i < 4; ++i) normals[i][lane] = static_cast<float>(parts[i]) * 0x1p-32F + 0x1p-33F;
  }
  for (int pair = 0; pair < 4; pair += 2) {
    for (Index lane = 0; lane < kTileRows; lane += kLanes) {
      const Vec radius = hn::Sqrt(hn::Mul(broadcast(-2), hn::Log(Tag(), load(normals[pair] + lane))));
      const Vec angle = hn::Mul(broadcast(2 * std::numbers::pi_v<float>), load(normals[pair + 1] + lane));
      store(hn::Mul(radius, hn::Sin(Tag(), angle)), normals[pair] + lane);
      store(hn::Mul(radius, hn::Cos(Tag(), angle)), normals[pair + 1] + lane);
    }
  }
}

template <class T>
void gather(const T* data, const Index (&rows)[kTileRows], Index dim, float* x) {
  HWY_ALIGN float square[kTileRows][kTileRows] = {};
  HWY_ALIGN float lines[kTileRows * kTileRows];
  for (Index first = 0; first < dim; first += kTileRows) {
    const Index count = std::min(kTileRows, dim - first);
    for (Index lane = 0; lane < kTileRows; ++lane) {
      for (Index i = 0; i < count; ++i) square[lane][i] = data[rows[lane] * dim + first + i];
    }
    transpose(square[0], lines);
    std::copy_n(lines, count * kTileRows, x + first * kTileRows);
  }
}

inline void draw(const DrawArgs& args, Index dim, Index tile, float* x) {
  const RowSource& source = args.source;
  Index rows[kTileRows];
  Index numbers[kTileRows];
  for (Index lane = 0; lane < kTileRows; ++lane) {
    const Index sample = std::min(tile * kTileRows + lane, args.rows - 1);
    rows[lane] = numbers[lane] = args.first + sample;
    if (args.step.empty()) continue;
    rows[lane] = training_row(source.seed, source.count, args.rows, *args.step.data, sample);
    numbers[lane] = *args.step.data * args.rows + sample;
  }

  if (!source.bytes.empty()) {
    gather(source.bytes.data, rows, dim, x);
  } else if (!source.floats.empty()) {
    gather(source.floats.data, rows, dim, x);
  } else {
    std::fill_n(x, dim * kTileRows, 0.0F);
  }

  HWY_ALIGN float normals[4][kTileRows] = {};
  for (Index feature = 0; feature < dim; ++feature, x += kTileRows) {
    if (!source.noise.empty() && feature % 4 == 0) draw_normals(source, numbers, feature / 4, normals);
    const float scale = source.scale.empty() ? 1 : source.scale.data[feature];
    const float offset = source.offset.empty() ? 0 : source.offset.data[feature];
    const float noise = source.noise.empty() ? 0 : source.noise.data[feature];
    HAARFLOW_FOR_LANES(lane) x[lane] = scale * x[lane] + offset + noise * normals[feature % 4][lane];
  }
}

}  // namespace haarflow::cpu::HWY_NAMESPACE::tiles
HWY_AFTER_NAMESPACE();

#endif
