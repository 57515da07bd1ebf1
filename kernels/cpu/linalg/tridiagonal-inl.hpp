// Real symmetric tridiagonal matrices, one in each lane: all eigenvalues, or the largest, or their symmetric
// polynomials.
#if defined(HAARFLOW_LANES_TRIDIAGONAL) == defined(HWY_TARGET_TOGGLE)
#ifdef HAARFLOW_LANES_TRIDIAGONAL
#undef HAARFLOW_LANES_TRIDIAGONAL
#else
#define HAARFLOW_LANES_TRIDIAGONAL
#endif

#include <utility>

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

/// The largest eigenvalue of two sets of n rows with norms below 1, to a few ulps of 1, in the lanes of `moving`.
/// Laguerre's iteration falls to it from above, and cubically unless it is repeated.
inline HWY_NOINLINE Vec largest_eigenvalue(TridiagonalRow* const (&sets)[2], Index n, Mask moving) {
  constexpr double kConverged = 0x1p-52;
  const Vec one = load(1.0);
  Vec squares = load(0.0);
  for (const TridiagonalRow* rows : sets) {
    for (Index i = 0; i < n; ++i) {
      squares =
          hn::Add(squares, add_abs2(hn::Add(load(rows[i].coupling), load(rows[i].coupling)), load(rows[i].diagonal)));
    }
  }
  const Vec degree = load(static_cast<double>(2 * n));
  Vec x = hn::Add(hn::Sqrt(squares), load(kConverged));
  while (!hn::AllFalse(Tag(), moving)) {
    // The pivots d of x I - A multiply to its determinant. With slope = d' / d and bend = d'' / d, they give the sums
    // of 1 / (x - λ) and of its square. A pivot that is not positive shows that x has arrived.
    Vec first = load(0.0), second = load(0.0);
    Vec carried[2] = {first, first}, slope[2] = {first, first}, bend[2] = {first, first};
    for (Index i = 0; i < n; ++i) {
      for (int k = 0; k < 2; ++k) {
        const Vec pivot = hn::Sub(hn::Sub(x, load(sets[k][i].diagonal)), carried[k]);
        moving = hn::And(moving, hn::Gt(pivot, load(0.0)));
        const Vec inverse = hn::Div(one, pivot);
        bend[k] = hn::Mul(hn::Mul(carried[k], inverse), hn::NegMulAdd(hn::Add(slope[k], slope[k]), slope[k], bend[k]));
        slope[k] = hn::Mul(hn::MulAdd(carried[k], slope[k], one), inverse);
        carried[k] = hn::Mul(load(sets[k][i].coupling), inverse);
        first = hn::Add(first, slope[k]);
        second = hn::Add(second, hn::MulSub(slope[k], slope[k], bend[k]));
      }
    }
    const Vec spread = hn::Max(hn::MulSub(degree, second, hn::Mul(first, first)), load(0.0));
    const Vec step = hn::Div(degree, hn::Add(first, hn::Sqrt(hn::Mul(hn::Sub(degree, one), spread))));
    moving = hn::And(moving, hn::Gt(step, load(kConverged)));
    x = choose(moving, hn::Sub(x, step), x);
  }
  return x;
}

/// e_0 to e_(kTerms - 1) of the eigenvalues: the first coefficients of det(I + q A), by its three-term recurrence.
template <int kTerms>
HWY_NOINLINE void symmetric_polynomials(const TridiagonalRow* rows, Index n, Cell<double> (&e)[kTerms]) {
  Cell<double> other[kTerms] = {};
  for (Cell<double>& term : e) term = {};
  Cell<double>* newer = n % 2 == 0 ? e : other;  // So that the last row writes `e`.
  Cell<double>* older = n % 2 == 0 ? other : e;
  store(load(1.0), newer[0]);
  store(load(1.0), older[0]);
  for (Index i = 0; i < n; ++i) {
    const Vec diagonal = load(rows[i].diagonal);
    const Vec coupling = i > 0 ? load(rows[i - 1].coupling) : load(0.0);
    for (int j = kTerms - 1; j >= 1; --j) {
      const Vec term = hn::MulAdd(diagonal, load(newer[j - 1]), load(newer[j]));
      store(j > 1 ? hn::NegMulAdd(coupling, load(older[j - 2]), term) : term, older[j]);
    }
    std::swap(newer, older);
  }
}

}  // namespace haarflow::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
