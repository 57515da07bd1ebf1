// S from the rows of a triangular factor, as in kernels/common/non_standardness.hpp, a trajectory in each lane.
#if defined(HAARFLOW_LANES_LOSS) == defined(HWY_TARGET_TOGGLE)
#ifdef HAARFLOW_LANES_LOSS
#undef HAARFLOW_LANES_LOSS
#else
#define HAARFLOW_LANES_LOSS
#endif

#include <hwy/contrib/math/math-inl.h>

#include "kernels/common/non_standardness.hpp"
#include "kernels/cpu/lanes/number-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace haarflow::cpu::HWY_NAMESPACE {

/// Log1pSum in lanes.
class LaneLog1pSum {
 public:
  void add(const Cell<double>* terms, Index count) {
    Vec t = load(t_);
    for (const Cell<double>& term : std::span(terms, count)) {
      const Vec x = load(term);
      t = hn::MulAdd(t, hn::Add(x, load(1.0)), x);
      if (HWY_LIKELY(hn::AllFalse(Tag(), hn::Gt(t, load(kFlushAbove))))) continue;
      store(t, t_);
      flush();
      t = load(t_);
    }
    store(t, t_);
  }

  /// Highway's logarithm is finite even for NaN, so t times zero brings that back.
  Vec total() const {
    const Vec t = load(t_);
    return hn::Add(hn::MulAdd(t, load(0.0), load(flushed_)), hn::Log1p(Tag(), t));
  }

 private:
  HWY_NOINLINE void flush() {
    for (int lane = 0; lane < kLanes; ++lane) {
      if (!(t_.get(lane) > kFlushAbove)) continue;
      flushed_.set(lane, Log1pSum{flushed_.get(lane), t_.get(lane)}.total());
      t_.set(lane, 0);
    }
  }

  Cell<double> flushed_{};
  Cell<double> t_{};
};

}  // namespace haarflow::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
