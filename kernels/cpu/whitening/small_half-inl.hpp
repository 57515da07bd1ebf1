// One half of a real step with a few rows, a trajectory in each lane. At these sizes loops and padded tiles cost as
// much as the arithmetic, so each size has its own straight-line code.
#if defined(HAARFLOW_LANES_SMALL_HALF) == defined(HWY_TARGET_TOGGLE)
#ifdef HAARFLOW_LANES_SMALL_HALF
#undef HAARFLOW_LANES_SMALL_HALF
#else
#define HAARFLOW_LANES_SMALL_HALF
#endif

#include "kernels/common/non_standardness.hpp"
#include "kernels/cpu/whitening/kept-inl.hpp"

// Unrolled code is slow to compile, so the builds and instruction sets that need no speed keep their loops.
#undef HAARFLOW_UNROLLED
#if HWY_IS_ASAN || HWY_TARGET == HWY_SSE4 || HWY_TARGET == HWY_EMU128 || HWY_TARGET == HWY_SCALAR
#define HAARFLOW_UNROLLED HWY_UNROLL(1)
#else
#define HAARFLOW_UNROLLED HWY_UNROLL(8)
#endif

HWY_BEFORE_NAMESPACE();
namespace haarflow::cpu::HWY_NAMESPACE {

inline constexpr int kMaxSmallRows = 8;

/// Where a half's results go.
struct HalfResults {
  bool is_active;       ///< Then F is the block of Z, and its flip that of L; else the other way round.
  Cell<double>* l;      ///< The cells of a KeptTriangle, for the block with rows of unit length.
  Cell<double>* z;      ///< Likewise for its flip.
  Cell<double>* terms;  ///< For each row, the x of non_standardness.hpp.
};

template <int kRows>
class SmallHalf {
 public:
  /// Finds the F of F F* = G G*, by LQ in the lanes that need it, which destroys G and `spare`.
  static HWY_NOINLINE void finish(const Panels<double>& g, Triangle<double>& spare, const HalfResults& results) {
    SmallHalf half;
    half.gram(g);
    half.factor();
    const Mask sound = hn::Le(half.flip(), load(kMaxInflation));
    if (HWY_UNLIKELY(!hn::AllTrue(Tag(), sound))) {
      half.factor_lq(g, spare, hn::Not(sound));
      half.flip();
    }
    half.normalize(results);
  }

  /// The same but for normalize(), with every size known and nothing but registers between the stages. G is the first
  /// rows of Q, or with a direction of -1 of J Q J, times two triangles. It returns the lanes in which Cholesky is
  /// sound, and their bits are those of finish().
  template <int kDirection, int kOthers, class Entry>
  HWY_INLINE Mask take(const Entry* q, const KeptTriangle<double> (&triangles)[2]) {
    constexpr int kDim = kRows + kOthers;
    Vec sums[kRows][kRows] = {};
    HAARFLOW_UNROLLED
    for (int column = 0; column < kDim; ++column) {
      const int first = column < kRows ? 0 : kRows;
      const KeptTriangle<double> triangle = {triangles[column < kRows ? 0 : 1].cells, column < kRows ? kRows : kOthers};
      Vec g[kRows];
      HAARFLOW_UNROLLED
      for (int i = 0; i < kRows; ++i) {
        g[i] = load(0.0);
        HAARFLOW_UNROLLED
        for (int k = column; k < first + triangle.n; ++k)
          g[i] = hn::MulAdd(load(q[kDirection * (i * kDim + k)]), load(triangle.at(k - first, column - first)), g[i]);
        HAARFLOW_UNROLLED
        for (int j = 0; j <= i; ++j) sums[i][j] = hn::MulAdd(g[i], g[j], sums[i][j]);
      }
    }
    HAARFLOW_UNROLLED
    for (int i = 0; i < kRows; ++i) {
      HAARFLOW_UNROLLED
      for (int j = 0; j <= i; ++j) store(sums[i][j], squares_[0][i][j]);
    }
    factor();
    return hn::Le(complete_flip(), load(kMaxInflation));
  }

  HWY_INLINE void normalize(const HalfResults results) const {
    const Square& factor = squares_[results.is_active ? 1 : 0];
    const Square& flipped = squares_[results.is_active ? 0 : 1];
    Vec lengths[kRows];
    Vec scales[kRows];
    HAARFLOW_UNROLLED
    for (int i = 0; i < kRows; ++i) {
      Vec off_diagonal = load(0.0);
      HAARFLOW_UNROLLED
      for (int j = 0; j < i; ++j) off_diagonal = add_abs2(off_diagonal, load(factor[i][j]));
      const Vec inverse = load(flipped[kLast - i][kLast - i]);
      store(hn::Mul(hn::Mul(off_diagonal, inverse), inverse), results.terms[i]);
      lengths[i] = hn::Sqrt(add_abs2(off_diagonal, load(factor[i][i])));
    }
    HAARFLOW_UNROLLED
    for (int i = 0; i < kRows; ++i) {
      scales[i] = reciprocal(lengths[i]);
      HAARFLOW_UNROLLED
      for (int j = 0; j <= kLast - i; ++j) {
        store(hn::Mul(load(flipped[kLast - i][j]), lengths[i]),
              KeptTriangle<double>{results.z, kRows}.at(kLast - i, j));
      }
    }
    HAARFLOW_UNROLLED
    for (int i = 0; i < kRows; ++i) {
      HAARFLOW_UNROLLED
      for (int j = 0; j <= i; ++j) {
        store(hn::Mul(load(factor[i][j]), scales[i]), KeptTriangle<double>{results.l, kRows}.at(i, j));
      }
    }
  }

 private:
  static constexpr int kSide = kTile<double>;
  static constexpr int kLast = kRows - 1;
  using Square = Cell<double>[kRows][kRows];

  /// Sets the lower triangle of f to that of G G*.
  HWY_INLINE void gram(const Panels<double>& g) {
    HAARFLOW_UNROLLED
    for (int top = 0; top < kRows; top += kSide) {
      HAARFLOW_UNROLLED
      for (int left = 0; left <= top; left += kSide) {
        // The compiler drops the sums that are not stored.
        Tile<double> tile;
        clear<double>(tile);
        add_panel_product<double, 1, false>(tile, g.panel(top / kSide), g.panel(left / kSide), g.columns);
        for (int r = 0; r < kSide; ++r) {
          for (int c = 0; c < kSide; ++c) {
            if (top + r < kRows && left + c <= top + r) store(tile[r][c], squares_[0][top + r][left + c]);
          }
        }
      }
    }
  }

  /// Cholesky, in place. Each pivot waits for the reciprocal of the one before, but not for its root.
  HWY_INLINE void factor() {
    Square& f = squares_[0];
    Vec a[kRows][kRows];  // Columns before they are divided by their roots.
    Vec multiples[kRows][kRows];
    HAARFLOW_UNROLLED
    for (int j = 0; j < kRows; ++j) {
      store(load(f[j][j]), given_diagonal_[j]);
      HAARFLOW_UNROLLED
      for (int i = j; i < kRows; ++i) {
        a[i][j] = load(f[i][j]);
        HAARFLOW_UNROLLED
        for (int k = 0; k < j; ++k) a[i][j] = hn::NegMulAdd(a[i][k], multiples[j][k], a[i][j]);
      }
      const Vec inverse = reciprocal(a[j][j]);
      const Vec root = hn::Sqrt(a[j][j]);
      const Vec scale = hn::Mul(root, inverse);
      store(root, f[j][j]);
      store(scale, squares_[1][kLast - j][kLast - j]);
      HAARFLOW_UNROLLED
      for (int i = j + 1; i < kRows; ++i) {
        multiples[i][j] = hn::Mul(a[i][j], inverse);
        store(hn::Mul(a[i][j], scale), f[i][j]);
      }
    }
  }

  void factor_lq(const Panels<double>& g, Triangle<double>& spare, Mask mask) {
    spare.resize(kRows);
    spare.factor_lq(g, mask);
    for (int i = 0; i < kRows; ++i) {
      Cell<double>& scale = squares_[1][kLast - i][kLast - i];
      store(choose(mask, reciprocal(load(spare.at(i, i))), load(scale)), scale);
      for (int j = 0; j <= i; ++j)
        store(choose(mask, load(spare.at(i, j)), load(squares_[0][i][j])), squares_[0][i][j]);
    }
  }

  /// Completes the flip from its diagonal, through the X of X F = I, and returns the inflation; see Triangle.
  HWY_NOINLINE Vec flip() { return complete_flip(); }
  HWY_INLINE Vec complete_flip() {
    const auto x = [this](int i, int j) -> Cell<double>& { return squares_[1][kLast - j][kLast - i]; };
    Vec inflation = load(0.0);
    HAARFLOW_UNROLLED
    for (int j = kLast; j >= 0; --j) {
      const Vec scale = load(x(j, j));
      Vec squares = hn::Mul(scale, scale);
      HAARFLOW_UNROLLED
      for (int i = j + 1; i < kRows; ++i) {
        Vec sum = load(0.0);
        HAARFLOW_UNROLLED
        for (int k = i; k > j; --k) sum = hn::NegMulAdd(load(x(i, k)), load(squares_[0][k][j]), sum);
        sum = hn::Mul(sum, scale);
        store(sum, x(i, j));
        squares = add_abs2(squares, sum);
      }
      inflation = hn::MulAdd(squares, load(given_diagonal_[j]), inflation);
    }
    return inflation;
  }

  Square squares_[2];  ///< The lower triangles of F and of its flip.
  Cell<double> given_diagonal_[kRows];
};

inline constexpr int kMaxTinyDim = 8;

/// Both halves of a step from factors that are split evenly, which the processor can then overlap. Unless it returns
/// true, it has changed nothing, and some lane needs LQ.
template <int kDim, class Entry>
HWY_NOINLINE bool take_tiny_step(std::byte* memory, const Entry* q, Cell<double>* terms) {
  constexpr int kActive = kDim / 2;
  constexpr int kPassive = kDim - kActive;
  const KeptFactors<double> kept({memory, kPassive}, kDim);
  SmallHalf<kPassive> passive;
  SmallHalf<kActive> active;
  const Mask sound = hn::And(passive.template take<1, kActive>(q, kept.l),
                             active.template take<-1, kPassive>(q + kDim * kDim - 1, kept.z));
  if (HWY_UNLIKELY(!hn::AllTrue(Tag(), sound))) return false;
  passive.normalize({false, kept.l[0].cells, kept.z[1].cells, terms});
  active.normalize({true, kept.l[1].cells, kept.z[0].cells, terms + kPassive});
  return true;
}

template <int kDim = kMaxTinyDim, class Entry>
HWY_INLINE bool try_tiny_step(Index dim, std::byte* memory, const Entry* q, Cell<double>* terms) {
  if (dim == kDim) return take_tiny_step<kDim>(memory, q, terms);
  if constexpr (kDim > 3) return try_tiny_step<kDim - 1>(dim, memory, q, terms);
  return false;
}

/// SmallHalf::finish for 1 to kMaxSmallRows rows.
template <int kRows = kMaxSmallRows>
HWY_INLINE void finish_small_half(Index rows, const Panels<double>& g, Triangle<double>& spare,
                                  const HalfResults& results) {
  if constexpr (kRows > 1) {
    if (rows < kRows) return finish_small_half<kRows - 1>(rows, g, spare, results);
  }
  SmallHalf<kRows>::finish(g, spare, results);
}

}  // namespace haarflow::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
