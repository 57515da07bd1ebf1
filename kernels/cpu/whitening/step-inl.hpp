// The step of engine.hpp, a trajectory in each lane.
#if defined(HAARFLOW_LANES_STEP) == defined(HWY_TARGET_TOGGLE)
#ifdef HAARFLOW_LANES_STEP
#undef HAARFLOW_LANES_STEP
#else
#define HAARFLOW_LANES_STEP
#endif

#include <algorithm>

#include "kernels/cpu/whitening/loss-inl.hpp"
#include "kernels/cpu/whitening/small_half-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace haarflow::cpu::HWY_NAMESPACE {

template <class T>
class Stepper {
 public:
  explicit Stepper(Index dim) : dim_(dim), scales_(dim), lengths_(dim), terms_(dim) {}

  /// `q` is dim x dim, row-major: of T if all lanes share it, else of Cell<T>.
  template <class Entry>
  HWY_INLINE void step(Factors factors, const Entry* q, Index passive, double* s) {
    bool is_done = false;
    if constexpr (!kIsComplex<T>) {
      is_done = factors.split == passive && passive == dim_ - dim_ / 2 &&
                try_tiny_step(dim_, factors.memory, q, terms_.data());
    }
    if (!is_done) take_halves(factors, q, passive);
    LaneLog1pSum sum;
    sum.add(terms_.data(), dim_);
    hn::StoreU(hn::Mul(sum.total(), load(0.5)), Tag(), s);
  }

  /// Starts from one dense row-major L for each lane.
  void start(Factors factors, const Members<const T>& given) {
    auto& [factor, inverse] = passive_;
    factor.resize(dim_);
    factor.gather(given);
    factor.take_as_factor();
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

  template <class Entry>
  HWY_NOINLINE void take_halves(Factors factors, const Entry* q, Index passive) {
    const KeptFactors<T> before(factors, dim_);
    const KeptFactors<T> after({factors.memory, passive}, dim_);
    const Index active = dim_ - passive;
    const Entry* last = q + dim_ * dim_ - 1;
    if (kIsComplex<T> || std::max(passive, active) > kMaxSmallRows) {
      factor_half<1>(q, before.l, passive, passive_);
      factor_half<-1>(last, before.z, active, active_);
      normalize(Plain<T>{passive_.factor}, Flipped<T>{passive_.inverse}, after.l[0], after.z[1], &terms_[0]);
      normalize(Flipped<T>{active_.inverse}, Plain<T>{active_.factor}, after.l[1], after.z[0], terms_.data() + passive);
    } else if constexpr (!kIsComplex<T>) {
      constexpr Index kPanels = (kMaxSmallRows + kSide - 1) / kSide;
      const Panels<T> upper = room_for_g(2 * kPanels);
      const Panels<T> lower{upper.panel(kPanels), upper.columns, upper.stride};
      for (Index panel = 0; panel * kSide < passive; ++panel) multiply<1>(q, before.l, passive, upper, panel);
      for (Index panel = 0; panel * kSide < active; ++panel) multiply<-1>(last, before.z, active, lower, panel);
      finish_small_half(passive, upper, passive_.factor, {false, after.l[0].cells, after.z[1].cells, &terms_[0]});
      if (active > 0)
        finish_small_half(active, lower, active_.factor, {true, after.l[1].cells, after.z[0].cells, &terms_[passive]});
    }
  }

  Panels<T> room_for_g(Index panels) {
    const Index stride = (dim_ + kSide - 1) * kSide;
    return {workspace(g_, panels * stride), dim_, stride};
  }

  /// Writes one panel of G, the first `rows` rows of Q times two triangles. A direction of -1 from Q's last entry reads
  /// J Q J.
  template <int kDirection, class Entry>
  static HWY_INLINE void multiply(const Entry* q, const KeptTriangle<T> (&triangles)[2], Index rows, const Panels<T>& g,
                                  Index panel) {
    Index column = 0;
    for (const KeptTriangle<T>& triangle : triangles) {
      if (triangle.n == 0) continue;
      const Entry* q_rows[kSide];
      for (int r = 0; r < kSide; ++r) {
        q_rows[r] = q + kDirection * (std::min(panel * kSide + r, rows - 1) * g.columns + column);
      }
      triangle.template multiply<kDirection>(q_rows, g.panel(panel) + column * kSide);
      column += triangle.n;
    }
  }

  /// Sets the F of F F* = G G*, and its inverse.
  template <int kDirection, class Entry>
  HWY_NOINLINE void factor_half(const Entry* q, const KeptTriangle<T> (&triangles)[2], Index rows, Half& half) {
    Triangle<T>& f = half.factor;
    f.resize(rows);
    const Panels<T> g = room_for_g(f.panels());
    for (Index panel = 0; panel < f.panels(); ++panel) {
      multiply<kDirection>(q, triangles, rows, g, panel);
      f.factor_gram(g, panel);
    }
    half.inverse.invert(f);
    const Mask sound = hn::Le(f.inflation(half.inverse), load(kMaxInflation));
    if (HWY_LIKELY(hn::AllTrue(Tag(), sound))) return;
    f.factor_lq(g, hn::Not(sound));
    half.inverse.invert(f);
  }

  /// Writes a block's terms of 2 S, and keeps its factor with rows of unit length, and the flip of that.
  template <class Factor, class Flip>
  HWY_NOINLINE void normalize(const Factor factor, const Flip flip, KeptTriangle<T> l, KeptTriangle<T> z,
                              Cell<double>* terms) {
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
        store(quotient(off_diagonal[r], diagonal), terms[i]);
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
  Cells<double> terms_;
};

}  // namespace haarflow::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
