// The reducer of the CPU: a layer for each thread, and an input in each lane. Highway compiles this file once for each
// instruction set.
#include "kernels/cpu/whitening/reducer.hpp"

#include <utility>

#include "kernels/cpu/memory.hpp"
#include "kernels/cpu/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/whitening/reducer.cpp"
#include <hwy/foreach_target.h>
// foreach_target.h comes first.
#include "kernels/cpu/lanes/number-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace haarflow::cpu::HWY_NAMESPACE {
namespace reduction {

constexpr Index kBlock = 256;

/// Consecutive trajectories of consecutive inputs.
struct Run {
  const double* s;
  const double* before;
  const double* bounds;
  Index bounds_stride;
  double* moments;
  Index inputs;
};

/// What the vector code leaves to the sums and the histograms, which are serial.
template <Index kUsed>
struct Block {
  alignas(64) double ratios[kUsed - 1][kBlock];
  alignas(64) std::uint64_t slots[kUsed][kBlock];
};

template <class D, Index kUsed>
class Lanes {
 public:
  static constexpr Index kWidth = hn::MaxLanes(D());

  HWY_INLINE Lanes(double stop, Index idle_slot) : stop_(set(stop)), idle_(set(static_cast<double>(idle_slot))) {
    for (Index series = 0; series < kUsed; ++series) low_[series] = set(HUGE_VAL), high_[series] = set(0);
  }

  /// Takes the run's trajectories from i on, as the block's from `at` on, unless all have stopped. Returns how many.
  HWY_INLINE Index take(const Run& run, Index i, Block<kUsed>& block, Index at, ClusterSums& cluster) {
    const V s = hn::LoadU(D(), run.s + i);
    const M has_stepped = hn::Eq(s, s);
    if (hn::AllFalse(D(), has_stepped)) return 0;
    cluster.count += static_cast<Index>(hn::CountTrue(D(), has_stepped));
    cluster.live += static_cast<Index>(hn::CountTrue(D(), hn::Gt(s, stop_)));

    double* const own = run.moments + i;
    const V weight = hn::LoadU(D(), own);
    const V mean = hn::LoadU(D(), own + run.inputs);
    const V share = hn::Div(set(1), hn::Add(weight, set(1)));
    const V gap = hn::IfThenElseZero(has_stepped, hn::Sub(s, mean));
    const V squares = hn::Mul(hn::Mul(hn::Mul(gap, gap), weight), share);
    hn::StoreU(hn::Add(weight, hn::IfThenElseZero(has_stepped, set(1))), D(), own);
    hn::StoreU(hn::Add(mean, hn::Mul(gap, share)), D(), own + run.inputs);
    hn::StoreU(hn::Add(hn::LoadU(D(), own + 2 * run.inputs), squares), D(), own + 2 * run.inputs);

    const V kept = widen(0, s, has_stepped);
    const V bin = whole(hn::ShiftRight<kDroppedBits>(hn::BitCast(U(), kept)));
    const V slot = hn::Sub(hn::Min(hn::Max(bin, set(kLowestLogBin)), set(kHighestLogBin)), set(kLowestLogBin - 1));
    put(hn::IfThenElseZero(hn::Gt(kept, set(0)), slot), has_stepped, &block.slots[0][at]);
    const V before = hn::LoadU(D(), run.before + i);
    HWY_UNROLL(4)
    for (Index series = 1; series < kUsed; ++series) {
      const V ratio =
          hn::Div(series == 1 ? s : hn::LoadU(D(), run.bounds + (series - 2) * run.bounds_stride + i), before);
      hn::StoreU(hn::IfThenElseZero(has_stepped, ratio), D(), &block.ratios[series - 1][at]);
      const V linear = hn::Floor(hn::Mul(hn::Min(widen(series, ratio, has_stepped), set(2)), set(kBinsPerUnit)));
      put(hn::Add(linear, set(static_cast<double>(slot_of(series, 0)))), has_stepped, &block.slots[series][at]);
    }
    return kWidth;
  }

  HWY_INLINE void finish(double* extremes) const {
    for (Index series = 0; series < kUsed; ++series) {
      extremes[2 * series] = std::min(extremes[2 * series], hn::GetLane(hn::MinOfLanes(D(), low_[series])));
      extremes[2 * series + 1] = std::max(extremes[2 * series + 1], hn::GetLane(hn::MaxOfLanes(D(), high_[series])));
    }
  }

 private:
  using V = hn::Vec<D>;
  using M = hn::Mask<D>;
  using U = hn::RebindToUnsigned<D>;

  static HWY_INLINE V set(double value) { return hn::Set(D(), value); }
  // A whole number below 2^52 is the mantissa of 2^52 plus itself.
  static HWY_INLINE V whole(hn::Vec<U> number) {
    return hn::Sub(hn::Or(hn::BitCast(D(), number), set(0x1p52)), set(0x1p52));
  }
  HWY_INLINE void put(V slot, M has_stepped, std::uint64_t* to) const {
    const V shifted = hn::Add(hn::IfThenElse(has_stepped, slot, idle_), set(0x1p52));
    hn::StoreU(hn::BitCast(U(), hn::Xor(shifted, set(0x1p52))), U(), to);
  }

  /// Returns the value as a histogram takes it, and 0 where there is none.
  HWY_INLINE V widen(Index series, V value, M has_stepped) {
    const V kept = hn::IfThenElseZero(hn::And(has_stepped, hn::Gt(value, set(0))), value);
    low_[series] = hn::Min(low_[series], hn::IfThenElse(has_stepped, kept, set(HUGE_VAL)));
    high_[series] = hn::Max(high_[series], kept);
    return kept;
  }

  V stop_;
  V idle_;
  V low_[kUsed];
  V high_[kUsed];
};

template <Index kUsed>
HWY_NOINLINE void reduce(const ReducerShape& shape, const ReduceArgs& args, Index layer, LayerSums out) {
  const Sharing sharing = shape.sharing;
  Lanes<Tag, kUsed> wide(shape.stop, shape.slots());
  Lanes<hn::CappedTag<double, 1>, kUsed> narrow(shape.stop, shape.slots());
  Block<kUsed> block;
  const double* const s = args.s.data + layer * args.count;
  for (Index begin = 0, cluster = sharing.cluster_of(args.first); begin < args.count;) {
    const Index size = std::min(sharing.first_of(++cluster) - args.first, args.count) - begin;
    const Index input = (args.first + begin) % sharing.inputs;
    Run run = {s + begin, shape.initial_s.data + input, nullptr, sharing.inputs, out.moments + input, sharing.inputs};
    if (layer > 0) run.before = run.s - args.count, run.bounds_stride = args.count;
    if (kUsed > 2)
      run.bounds =
          layer > 0 ? args.bounds.data + layer * kBoundKinds * args.count + begin : shape.first_bounds.data + input;
    ClusterSums sums = begin == 0 ? args.carried[layer] : ClusterSums();
    for (Index start = 0; start < size; start += kBlock) {
      const Index end = std::min(start + kBlock, size);
      Index count = 0;
      Index next = start;
      for (; next + kLanes <= end; next += kLanes) {
        if (wide.take(run, next, block, count, sums) == 0) continue;
        // All layers' bins are more than the near caches hold.
        for (Index i = count - 2 * kLanes; i >= 0 && i < count - kLanes; ++i) {
          __builtin_prefetch(out.bins + block.slots[0][i], 1);
          __builtin_prefetch(out.bins + block.slots[1][i], 1);
        }
        count += kLanes;
      }
      for (; next < end; ++next) count += narrow.take(run, next, block, count, sums);
      for (Index at = 0; at < count; ++at) {
        for (Index series = 0; series < kUsed; ++series) ++out.bins[block.slots[series][at]];
        for (Index series = 1; series < kUsed; ++series) sums.sums[series - 1] += block.ratios[series - 1][at];
      }
    }
    *out.clusters++ = sums;
    begin += size;
  }
  wide.finish(out.extremes);
  narrow.finish(out.extremes);
}

}  // namespace reduction

void reduce_layer(const ReducerShape& shape, const ReduceArgs& args, Index layer, const LayerSums& out) {
  shape.series() == kSeries ? reduction::reduce<kSeries>(shape, args, layer, out)
                            : reduction::reduce<2>(shape, args, layer, out);
}

}  // namespace haarflow::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace haarflow::cpu {
namespace {

class CpuReducer final : public Reducer {
 public:
  CpuReducer(const Context& context, const ReducerShape& shape)
      : context_(context),
        shape_(shape),
        // Most bins stay empty, and calloc's pages cost nothing until they are written.
        bins_(static_cast<std::uint32_t*>(std::calloc(shape.layers * (shape.slots() + 1), sizeof(std::uint32_t)))),
        extremes_(shape.layers, no_extremes()),
        clusters_(shape.layers * shape.most_clusters()) {
    if (!bins_) throw std::bad_alloc();
  }

  void set_moments(std::span<const double> moments) override { moments_.assign(moments.begin(), moments.end()); }

  std::span<const ClusterSums> add(const ReduceArgs& args) override {
    const Index clusters = shape_.sharing.streams(0, args.first, args.count).per_layer;
    context_.pool.parallel_for(shape_.layers, [&](Index layer, int /*worker*/) {
      context_.code.reduce_layer(
          shape_, args, layer,
          {moments_of(layer).data(), bins_of(layer), extremes_[layer].data(), &clusters_[layer * clusters]});
    });
    return std::span(clusters_).first(shape_.layers * clusters);
  }

  void drain(const std::function<void(Index, const DrainedLayer&)>& take) override {
    for (Index layer = 0; layer < shape_.layers; ++layer) {
      DrainedLayer drained{moments_of(layer)};
      const Extremes extremes = std::exchange(extremes_[layer], no_extremes());
      for (Index series = 0; series < kSeries && extremes[2 * series] <= extremes[2 * series + 1]; ++series) {
        const double low = extremes[2 * series];
        const double high = extremes[2 * series + 1];
        drained.series[series] = {
            low, high, {bins_of(layer) + slot_of(series, low), bins_of(layer) + slot_of(series, high) + 1}};
      }
      take(layer, drained);
      for (const DrainedLayer::Series& series : drained.series) {
        for (const std::uint32_t& count : series.counts) {
          if (count != 0) const_cast<std::uint32_t&>(count) = 0;
        }
      }
    }
  }

 private:
  using Extremes = std::array<double, 2 * kSeries>;

  static Extremes no_extremes() {
    Extremes none = {};
    for (Index series = 0; series < kSeries; ++series) none[2 * series] = HUGE_VAL;
    return none;
  }
  std::span<double> moments_of(Index layer) {
    return std::span(moments_).subspan(layer * 3 * shape_.sharing.inputs, 3 * shape_.sharing.inputs);
  }
  std::uint32_t* bins_of(Index layer) const { return bins_.get() + layer * (shape_.slots() + 1); }

  const Context& context_;
  ReducerShape shape_;
  std::vector<double> moments_;
  AlignedArray<std::uint32_t> bins_;
  std::vector<Extremes> extremes_;
  std::vector<ClusterSums> clusters_;
};

}  // namespace

std::unique_ptr<Reducer> make_reducer(const Context& context, const ReducerShape& shape) {
  return std::make_unique<CpuReducer>(context, shape);
}

}  // namespace haarflow::cpu
#endif
