// The step of engine.hpp, a trajectory in each lane.
#if defined(HAARFLOW_LANES_STEP) == defined(HWY_TARGET_TOGGLE)
#ifdef HAARFLOW_LANES_STEP
#undef HAARFLOW_LANES_STEP
#else
#define HAARFLOW_LANES_STEP
#endif

#include <algorithm>
#include <cmath>

#include "kernels/common/non_standardness.hpp"
#include "kernels/cpu/lanes/kept-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace haarflow::cpu::HWY_NAMESPACE {

/// Log1pSum in lanes.
class LaneLog1pSum {
 public:
  HWY_INLINE void add(Vec x) {
    Vec t = load(t_);
    t = hn::MulAdd(t, x, hn::Add(t, x));
    store(t, t_);
    if (HWY_LIKELY(hn::AllFalse(Tag(), hn::Gt(t, load(kFlushAbove))))) return;
    for (int lane = 0; lane < kLanes; ++lane) {
      if (!(t_.get(lane) > kFlushAbove)) continue;
      flushed_.set(lane, total(lane));
      t_.set(lane, 0);
    }
  }
  double total(int lane) const { return Log1pSum{flushed_.get(lane), t_.get(lane)}.total(); }

 private:
  Cell<double> flushed_{};
  Cell<double> t_{};
};

template <class T>
class Stepper {
 public:
  explicit Stepper(Index dim) : dim_(dim), scales_(dim), lengths_(dim) {}

  /// `q` is dim x dim, row-major: of T if all lanes share it, else of Cell<T>.
  template <class Entry>
  void step(Factors factors, const Entry* q, Index passive, double* s) {
    const KeptFactors<T> before(factors, dim_);
    factor_half<1>(q, before.l, passive, passive_);
    factor_half<-1>(q + dim_ * dim_ - 1, before.z, dim_ - passive, active_);

    const KeptFactors<T> after({factors.memory, passive}, dim_);
    LaneLog1pSum sum;
    normalize(Plain<T>{passive_.factor}, Flipped<T>{passive_.inverse}, after.l[0], after.z[1], sum);
    normalize(Flipped<T>{active_.inverse}, Plain<T>{active_.factor}, after.l[1], after.z[0], sum);
    for (int lane = 0; lane < kLanes; ++lane) s[lane] = sum.total(lane) / 2;
  }

  /// Starts from one dense row-major L for each lane.
  void start(Factors factors, const T* const (&given)[kLanes]) {
    auto& [factor, inverse] = passive_;
    factor.resize(dim_);
    factor.gather(given);
    inverse.invert(factor);
    for (Cell<double>& scale : scales_) store(load(1.0), scale);
    const KeptFactors<T> kept(factors, dim_);
    kept.l[0].assign(Plain<T>{factor}, scales_.data());
    kept.z[1].assign(Flipped<T>{inverse}, scales_.data());
  }

 private:
  static constexpr int kSide = kTile<T>;

  struct Half {
    Triangle<T> factor;
    Triangle<T> inverse;
  };

  /// F F* = G G*, where G is the first `rows` rows of Q times two triangles. A direction of -1 from Q's last entry
  /// reads J Q J.
  template <int kDirection, class Entry>
  HWY_NOINLINE void factor_half(const Entry* q, const KeptTriangle<T> (&triangles)[2], Index rows, Half& half) {
    Triangle<T>& f = half.factor;
    f.resize(rows);
    const Index stride = (dim_ + kSide - 1) * kSide;
    const Panels<T> g{room(g_, f.panels() * stride), dim_, stride};
    for (Index panel = 0; panel < f.panels(); ++panel) {
      Index column = 0;
      for (const KeptTriangle<T>& triangle : triangles) {
        if (triangle.n == 0) continue;
        const Entry* q_rows[kSide];
        for (int r = 0; r < kSide; ++r) {
          q_rows[r] = q + kDirection * (std::min(panel * kSide + r, rows - 1) * dim_ + column);
        }
        triangle.template multiply<kDirection>(q_rows, g.panel(panel) + column * kSide);
        column += triangle.n;
      }
      f.factor_gram(g, panel);
    }
    half.inverse.invert(f);
    const Mask sound = hn::Le(f.inflation(half.inverse), load(kMaxInflation));
    if (HWY_LIKELY(hn::AllTrue(Tag(), sound))) return;
    f.factor_lq(g, hn::Not(sound));
    half.inverse.invert(f);
  }

  /// Adds a block's share of 2 S to `sum`, and keeps its factor with rows of unit length, and the flip of that.
  template <class Factor, class Flip>
  HWY_NOINLINE void normalize(const Factor factor, const Flip flip, KeptTriangle<T> l, KeptTriangle<T> z,
                              LaneLog1pSum& sum) {
    const Index n = l.n;
    Cell<double>* HWY_RESTRICT scales = scales_.data();
    Cell<double>* HWY_RESTRICT lengths = lengths_.data();
    for (Index first = 0; first < n; first += kSide) {
      Index rows[kSide];
      Vec off_diagonal[kSide];
      for (int r = 0; r < kSide; ++r) {
        rows[r] = std::min(first + r, n - 1);
        off_diagonal[r] = load(0.0);
      }
      for (Index j = 0; j < first; ++j) {
        for (int r = 0; r < kSide; ++r) off_diagonal[r] = add_abs2(off_diagonal[r], factor(rows[r], j));
      }
      for (int r = 0; r < kSide; ++r) {
        const Index i = first + r;
        if (i >= n) break;
        for (int c = 0; c < r; ++c) off_diagonal[r] = add_abs2(off_diagonal[r], factor(i, first + c));
        const Vec diagonal = add_abs2(load(0.0), real_part(factor(i, i)));
        sum.add(quotient(off_diagonal[r], diagonal));
        const Vec length = hn::Sqrt(hn::Add(off_diagonal[r], diagonal));
        store(reciprocal(length), scales[i]);
        store(length, lengths[n - 1 - i]);
      }
    }
    l.assign(factor, scales);
    z.assign(flip, lengths);
  }

  Index dim_;
  Cells<T> g_;
  Half passive_;
  Half active_;
  Cells<double> scales_;
  Cells<double> lengths_;
};

}  // namespace haarflow::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
