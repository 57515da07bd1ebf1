// A Hermitian matrix in each lane, and its reduction to a real tridiagonal one with the same eigenvalues.
#if defined(HAARFLOW_LANES_HERMITIAN) == defined(HWY_TARGET_TOGGLE)
#ifdef HAARFLOW_LANES_HERMITIAN
#undef HAARFLOW_LANES_HERMITIAN
#else
#define HAARFLOW_LANES_HERMITIAN
#endif

#include <algorithm>
#include <cmath>

#include "kernels/api/blas.hpp"
#include "kernels/cpu/linalg/tridiagonal-inl.hpp"
#include "kernels/cpu/whitening/kept-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace haarflow::cpu::HWY_NAMESPACE {

/// The lower triangle, row after row.
template <class T>
class Hermitian {
 public:
  /// Takes the lower triangle of one dense row-major matrix for each lane, divided by a power of two near its largest
  /// entry. Returns those powers, and NaN for a matrix that is not finite.
  Cell<double> gather(const T* const (&matrices)[kLanes], Index n) {
    resize(n);
    for (Index i = 0; i < n; ++i) {
      for (Index j = 0; j <= i; ++j) {
        for (int lane = 0; lane < kLanes; ++lane) row(i)[j].set(lane, matrices[lane][i * n + j]);
      }
    }
    Vec largest = load(0.0);
    Mask finite = hn::Eq(largest, largest);
    for (const Cell<T>* cell = row(0); cell != row(n); ++cell) {
      for (const auto& part : cell->part) {
        const Vec size = hn::Abs(hn::Load(Tag(), part));
        finite = hn::And(finite, hn::Lt(size, load(HUGE_VAL)));
        largest = hn::Max(largest, size);
      }
    }
    Cell<double> units;
    store(largest, units);
    for (double& unit : units.part[0]) unit = blas::power_of_two_near(unit);
    const Vec scale = reciprocal(load(units));
    for (Cell<T>* cell = row(0); cell != row(n); ++cell) {
      store(choose(finite, scaled(load(*cell), scale), zero<T>()), *cell);
    }
    store(choose(finite, load(units), load(kNaN)), units);
    return units;
  }

  /// Becomes L L* - I, for an L with rows of unit length.
  HWY_NOINLINE void assign_correlations(const KeptTriangle<T> l) {
    resize(l.n);
    const Index panels = ceil_div(l.n, kSide);
    const Panels<T> g{workspace(panels_, panels * panels * kSide * kSide), panels * kSide, panels * kSide * kSide};
    for (Index panel = 0; panel < panels; ++panel) {
      const Index first = panel * kSide;
      for (int r = 0; r < kSide; ++r) {
        const Index i = std::min(first + r, l.n - 1);
        Cell<T>* to = g.panel(panel) + r;
        for (Index left = 0; left <= panel; ++left) {
          const Cell<T>* from = l.cells + l.offset(left) + (i - left * kSide) * kSide;
          for (int c = 0; c < kSide; ++c, to += kSide) store(left * kSide + c <= i ? load(from[c]) : zero<T>(), *to);
        }
      }
      for (Index left = 0; left <= panel; ++left) {
        Tile<T> tile;
        clear<T>(tile);
        add_panel_product<T, 1, false>(tile, g.panel(panel), g.panel(left), (left + 1) * kSide);
        for (int r = 0; r < kSide; ++r) {
          for (int c = 0; c < kSide; ++c) {
            if (left == panel && c > r) continue;
            store(left == panel && c == r ? zero<T>() : tile[r][c], row(first + r)[left * kSide + c]);
          }
        }
      }
    }
  }

  /// Householder's reduction, from the last row up. It destroys the matrix. One pass over the triangle applies a
  /// reflector, A <- A - v w* - w v*, and multiplies the result by the next one's vector, y = A u.
  HWY_NOINLINE void tridiagonalize(TridiagonalRow* out) {
    Column* HWY_RESTRICT columns = columns_.data();
    std::fill_n(columns, n_, Column{});
    store(load(0.0), out[n_ - 1].coupling);
    for (Index m = n_ - 1;; --m) {
      const Cell<T>* last = row(m);
      const Number<T> v = load(columns[m].v);
      const Number<T> w = load(columns[m].w);
      store(real_part(reflected(load(last[m]), v, w, columns[m])), out[m].diagonal);
      if (m == 0) return;
      Vec squares = load(0.0);
      for (Index j = 0; j < m; ++j) {
        const Number<T> x = reflected(load(last[j]), v, w, columns[j]);
        squares = add_abs2(squares, x);
        store(conjugate(x), columns[j].u);
      }
      store(squares, out[m - 1].coupling);
      const Vec tau = make_reflector(squares, columns[m - 1].u);

      Index i = 0;
      if (m % kRows != 0) pass_rows<1>(i++, columns);
      for (; i < m; i += kRows) pass_rows<kRows>(i, columns);

      // w = tau y - (tau² u* y / 2) u.
      Vec product = load(0.0);
      for (Index j = 0; j < m; ++j) product = add_real_product(product, load(columns[j].u), load(columns[j].y));
      const Number<T> along = from_real<T>(hn::Mul(hn::Mul(product, tau), hn::Mul(tau, load(0.5))));
      for (Index j = 0; j < m; ++j) {
        const Number<T> u = load(columns[j].u);
        store(add_product<-1>(scaled(load(columns[j].y), tau), u, along), columns[j].w);
        store(u, columns[j].v);
      }
    }
  }

 private:
  static constexpr int kSide = kTile<T>;
  static constexpr int kRows = kIsComplex<T> ? 1 : 2;  ///< Of one pass: what the registers hold.

  struct Column {
    Cell<T> v, w, u, y;
  };

  void resize(Index n) {
    n_ = n;
    workspace(cells_, (n + kSide) * (n + kSide + 1) / 2);  // With rows that fill the last tile.
    if (std::ssize(columns_) < n) columns_.resize(n);
  }

  Cell<T>* row(Index i) { return cells_.data() + i * (i + 1) / 2; }

  static HWY_INLINE Number<T> reflected(Number<T> entry, Number<T> v, Number<T> w, const Column& column) {
    return add_product<-1, kConjugated>(add_product<-1, kConjugated>(entry, v, load(column.w)), w, load(column.v));
  }

  /// Turns the last entry of a vector x into that of u, and returns tau: I - tau u u* maps x onto the last axis.
  static HWY_INLINE Vec make_reflector(Vec squares, Cell<T>& last) {
    constexpr double kNegligible = 1e-100;  // A square.
    const Number<T> x = load(last);
    const Vec length = hn::Sqrt(squares);
    Vec size;
    if constexpr (kIsComplex<T>) {
      size = hn::Sqrt(add_abs2(load(0.0), x));
      const Number<T> longer = scaled(x, hn::Div(hn::Add(size, length), size));
      store(choose(hn::Gt(size, load(kNegligible)), longer, from_real<T>(length)), last);
    } else {
      size = hn::Abs(x);
      store(hn::Add(x, hn::CopySignToAbs(length, x)), last);
    }
    return hn::IfThenElseZero(hn::Gt(squares, load(kNegligible)), reciprocal(hn::MulAdd(size, length, squares)));
  }

  /// Reflects kCount rows, sets their entries of y, and adds their columns' share to the entries above.
  template <int kCount>
  HWY_INLINE void pass_rows(Index first, Column* HWY_RESTRICT columns) {
    Cell<T>* entries[kCount];
    Number<T> v[kCount], w[kCount], u[kCount], y[kCount];
    for (int r = 0; r < kCount; ++r) {
      entries[r] = row(first + r);
      v[r] = load(columns[first + r].v);
      w[r] = load(columns[first + r].w);
      u[r] = load(columns[first + r].u);
      y[r] = zero<T>();
    }
    for (Index j = 0; j < first; ++j) {
      const Column column = columns[j];
      Number<T> above = load(column.y);
      for (int r = 0; r < kCount; ++r) {
        const Number<T> entry = reflected(load(entries[r][j]), v[r], w[r], column);
        store(entry, entries[r][j]);
        y[r] = add_product<1>(y[r], entry, load(column.u));
        above = add_product<1, kConjugated>(above, u[r], entry);
      }
      store(above, columns[j].y);
    }
    for (int r = 0; r < kCount; ++r) {
      for (int c = 0; c <= r; ++c) {
        Number<T> entry = reflected(load(entries[r][first + c]), v[r], w[r], columns[first + c]);
        if (c == r) entry = from_real<T>(real_part(entry));
        store(entry, entries[r][first + c]);
        y[r] = add_product<1>(y[r], entry, u[c]);
        if (c < r) y[c] = add_product<1, kConjugated>(y[c], u[r], entry);
      }
    }
    for (int r = 0; r < kCount; ++r) store(y[r], columns[first + r].y);
  }

  Index n_ = 0;
  Cells<T> cells_;
  Cells<T> panels_;
  std::vector<Column> columns_;
};

}  // namespace haarflow::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
