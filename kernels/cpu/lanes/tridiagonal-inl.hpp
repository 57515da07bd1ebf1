// The eigenvalues of real symmetric tridiagonal matrices, one in each lane.
#if defined(HAARFLOW_LANES_TRIDIAGONAL) == defined(HWY_TARGET_TOGGLE)
#ifdef HAARFLOW_LANES_TRIDIAGONAL
#undef HAARFLOW_LANES_TRIDIAGONAL
#else
#define HAARFLOW_LANES_TRIDIAGONAL
#endif

#include "kernels/cpu/lanes/number-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace haarflow::cpu::HWY_NAMESPACE {

struct TridiagonalRow {
  Cell<double> diagonal;
  Cell<double> coupling;  ///< The square of the entry between this row and the next.
};

/// One QR step with Wilkinson's shift, without square roots (Pal, Walker and Kahan), on rows 0 to `last`. It is
/// arranged so that one division, not two, lies between a row and the next. Lanes outside `moving` stay as they are.
class QrStep {
 public:
  HWY_INLINE void begin(TridiagonalRow* rows, Index last, Mask moving) {
    rows_ = rows;
    moving_ = moving;
    const Vec corner = load(rows[last].diagonal);
    const Vec coupling = coupling_at(last - 1);
    const Vec half_gap = hn::Mul(hn::Sub(load(rows[last - 1].diagonal), corner), load(0.5));
    const Vec radius = hn::CopySignToAbs(hn::Sqrt(add_abs2(coupling, half_gap)), half_gap);
    shift_ = hn::Sub(corner, hn::Div(coupling, hn::Add(half_gap, radius)));
    gamma_ = hn::Sub(load(rows[0].diagonal), shift_);
    p_ = hn::Mul(gamma_, gamma_);
    cos2_ = load(1.0);
    sin2_ = load(0.0);
  }

  /// Rotates rows i and i + 1.
  template <bool kFirst>
  HWY_INLINE void rotate(Index i) {
    const Vec coupling = coupling_at(i);
    const Vec next = load(rows_[i + 1].diagonal);
    const Vec r = hn::Add(p_, coupling);
    if constexpr (!kFirst) update(rows_[i - 1].coupling, hn::Mul(sin2_, r));
    const Vec t = hn::NegMulAdd(coupling, gamma_, hn::Mul(p_, hn::Sub(next, shift_)));
    const Vec inverse = hn::Div(load(1.0), r);
    // gamma² = p cos² must hold however small they are, so a pivot that counts as zero does so for all three.
    const Mask regular = hn::Gt(p_, load(kZeroPivot));
    const Vec p = choose(regular, hn::Div(hn::Mul(t, t), hn::Mul(r, p_)), hn::Mul(cos2_, coupling));
    const Vec gamma = hn::IfThenElseZero(regular, hn::Mul(t, inverse));
    update(rows_[i].diagonal, hn::Add(gamma_, hn::Sub(next, gamma)));
    cos2_ = hn::IfThenElseZero(regular, hn::Mul(p_, inverse));
    sin2_ = hn::Mul(coupling, inverse);
    gamma_ = gamma;
    p_ = p;
  }

  HWY_INLINE void end(Index last) {
    update(rows_[last - 1].coupling, hn::Mul(sin2_, p_));
    update(rows_[last].diagonal, hn::Add(shift_, gamma_));
  }

 private:
  // Both are squares, and far below rounding. They keep every product in range, so a matrix need not be split.
  static constexpr double kLeastCoupling = 1e-60;
  static constexpr double kZeroPivot = 1e-120;

  HWY_INLINE Vec coupling_at(Index i) const { return hn::Max(load(rows_[i].coupling), load(kLeastCoupling)); }
  HWY_INLINE void update(Cell<double>& cell, Vec value) const { store(choose(moving_, value, load(cell)), cell); }

  TridiagonalRow* rows_;
  Mask moving_;
  Vec shift_, gamma_, p_, cos2_, sin2_;
};

/// Leaves the eigenvalues on the diagonals, in any order, for kCount sets of n rows whose norms are not far above 1.
/// The error is a few ulps of the larger of 1 and the norm. A step is a chain of divisions, so two sets take little
/// longer than one. A lane that has converged waits unchanged, so its bits do not depend on the others.
template <int kCount>
HWY_NOINLINE void diagonalize(TridiagonalRow* const (&sets)[kCount], Index n) {
  constexpr double kConverged = 0x1p-104;  // An ulp, squared: the shift cannot part closer eigenvalues.
  constexpr int kMaxSteps = 60;            // Wilkinson's shift always converges, mostly in two or three.
  for (Index last = n - 1; last > 0; --last) {
    for (int steps = 0;; ++steps) {
      Mask moving[kCount];
      bool done = true;
      for (int k = 0; k < kCount; ++k) {
        const Vec unit = add_abs2(load(1.0), load(sets[k][last].diagonal));
        moving[k] = hn::Gt(load(sets[k][last - 1].coupling), hn::Mul(unit, load(kConverged)));
        done = done && hn::AllFalse(Tag(), moving[k]);
      }
      if (done) break;
      if (steps == kMaxSteps) throw RuntimeFailure("the eigenvalue iteration did not converge");
      QrStep step[kCount];
      for (int k = 0; k < kCount; ++k) step[k].begin(sets[k], last, moving[k]);
      for (int k = 0; k < kCount; ++k) step[k].template rotate<true>(0);
      for (Index i = 1; i < last; ++i) {
        for (int k = 0; k < kCount; ++k) step[k].template rotate<false>(i);
      }
      for (int k = 0; k < kCount; ++k) step[k].end(last);
    }
  }
}

}  // namespace haarflow::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
