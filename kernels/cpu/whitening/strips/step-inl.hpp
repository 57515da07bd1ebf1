// The products and factors of the step of engine.hpp, for one large trajectory.
#if defined(HAARFLOW_STRIPS_STEP) == defined(HWY_TARGET_TOGGLE)
#ifdef HAARFLOW_STRIPS_STEP
#undef HAARFLOW_STRIPS_STEP
#else
#define HAARFLOW_STRIPS_STEP
#endif

#include <algorithm>
#include <cmath>

#include "kernels/cpu/whitening/strips/strips-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace haarflow::cpu::HWY_NAMESPACE {

/// The like-named functions of StripKernels. A band of rows stays in the second-level cache while the panels pass it.
template <class T>
class StripStepper {
 public:
  explicit StripStepper(Index dim) : dim_(dim), pivots_(round_up(dim, kRows)) {}

  void multiply(Side side, const T* q, Index rows, const Triangles<T>& triangles) {
    const Strips<T> g = Strips<T>::in(g_[side], rows, dim_);
    const Index dim = dim_;
    const Index direction = side == kPassive ? 1 : -1;
    if (side == kActive) q += dim * dim - 1;
    for (Index first = 0; first < round_up(rows, kRows); first += kLanes) {
      Cell<T>* strip = g.from(first).cells;
      const T* given[kLanes];
      for (int lane = 0; lane < kLanes; ++lane) given[lane] = q + direction * std::min(first + lane, rows - 1) * dim;
      for (Index k = 0; k < dim; ++k) store(gather<T>([&](int lane) { return given[lane][direction * k]; }), strip[k]);
    }
    for (Index i = rows; i < round_up(rows, kRows); ++i) {
      for (Index k = 0; k < dim; ++k) g.set(i, k, 0);
    }
    multiply(g, rows, triangles[0]);
    multiply({g.cells + triangles[0].rows, g.stride}, rows, triangles[1]);
  }

  void copy_product(Side side, blas::Matrix<T> to) { Strips<T>::in(g_[side], to.rows, dim_).copy_to(to); }

  double factor(Side side, blas::Matrix<T> to, blas::Matrix<T> flipped) {
    const Index n = to.rows;
    const Strips<T> g = Strips<T>::in(g_[side], n, dim_);
    const Strips<T> f = Strips<T>::in(work_, n + kRows, n);
    for (Index band = 0; band < n; band += kBand) {
      for (Index top = band; top < n; top += kRows) {
        const Index end = std::min({band + kBand, top + kRows, n});
        for (Index first = band; first < end; first += kColumns) factor_tile(g, f, n, top, first);
      }
    }
    const Strips<T> x = f.from(round_up(n, kRows));
    double inflation = 0;
    for (Index top = 0; top < n; top += kRows) {
      const Index end = std::min(top + kRows, n);
      for (Index i = top; i < end; ++i) {
        for (Index j = 0; j < i; ++j) to(i, j) = f.get(i, j);
        to(i, i) = pivots_[i].root;
      }
      inflation += invert_panel(to, x, top, end);
      for (Index j = 0; j < end; ++j) {
        T* row = &flipped(n - 1 - j, n - 1 - top);
        if (j <= top && end == top + kRows) {  // Constant bounds make this a few shuffles.
          for (int i = 0; i < kRows; ++i) row[-i] = conj(x.get(i, j));
        } else {
          for (Index i = std::max<Index>(j - top, 0); i < end - top; ++i) row[-i] = conj(x.get(i, j));
        }
      }
    }
    return inflation;
  }

 private:
  static constexpr int kRows = kPanelRows<T>;
  static constexpr int kColumns = kTileColumns<T>;
  static constexpr Index kBand = (32 + kRows - 1) / kRows * kRows;

  struct Pivot {
    double given;  ///< A_jj.
    double root;   ///< F_jj.
    double scale;  ///< 1 / F_jj.
  };

  /// G = G L, from the first column to the last, as no column depends on those before it.
  HWY_NOINLINE void multiply(const Strips<T> g, Index rows, const blas::Matrix<T> l) {
    const Index n = l.rows;
    const Strips<T> transposed = Strips<T>::in(work_, kBand, n);
    for (Index band = 0; band < n; band += kBand) {
      for (Index k = band; k < n; ++k) {
        const T* row = &l(k, band);
        if (k >= band + kBand) {
          for (Index strip = 0; strip < kBand / kLanes; ++strip) {
            store(gather<T>([&](int lane) { return row[strip * kLanes + lane]; }), transposed.cell(strip, k));
          }
        } else {
          for (Index j = 0; j < kBand; ++j) transposed.set(j, k, band + j <= k ? row[j] : T(0));
        }
      }
      for (Index top = 0; top < rows; top += kRows) {
        for (Index first = band; first < std::min(band + kBand, n); first += kColumns) {
          PanelTile<T> tile;
          clear_panel_tile<T>(tile);
          add_columns<1, false>(tile, g.from(top), Broadcaster(transposed, first - band), first, n);
          for (int c = 0; c < kColumns; ++c) {
            if (first + c < n) store_column(tile[c], g.from(top), first + c);
          }
        }
      }
    }
  }

  // F_ij = (A_ij - sum_{k<j} F_ik conj F_jk) / F_jj, for A = G G*. What this leaves above the diagonal is never used.
  HWY_NOINLINE void factor_tile(const Strips<T> g, const Strips<T> f, Index n, Index top, Index first) {
    const Strips<T> panel = f.from(top);
    const Broadcaster above(f, first);
    const bool has_pivots = first >= top;
    PanelTile<T> tile;
    clear_panel_tile<T>(tile);
    add_columns<1, kConjugated>(tile, g.from(top), Broadcaster(g, first), 0, dim_);
    if (has_pivots) {
      for (int c = 0; c < kColumns; ++c) store_column(tile[c], panel, first + c);
      for (Index j = first; j < first + kColumns; ++j) pivots_[j].given = real(f.get(j, j));
    }
    add_columns<-1, kConjugated>(tile, panel, above, 0, first);
    for (int c = 0; c < kColumns; ++c) store_column(tile[c], panel, first + c);
    for (int c = 0; c < kColumns; ++c) {
      const Index j = first + c;
      Number<T> column[kTile<T>];
      for (int r = 0; r < kTile<T>; ++r) column[r] = load(panel.cell(r, j));
      for (Index k = first; k < j; ++k) {
        for (int r = 0; r < kTile<T>; ++r) {
          column[r] = add_product<-1, kConjugated>(column[r], load(panel.cell(r, k)), above(c, k));
        }
      }
      if (has_pivots) {
        store_column(column, panel, j);
        pivots_[j].root = j < n ? std::sqrt(real(f.get(j, j))) : 1;
        pivots_[j].scale = 1 / pivots_[j].root;
      }
      for (Number<T>& entries : column) entries = scaled(entries, load(pivots_[j].scale));
      store_column(column, panel, j);
    }
  }

  /// Sets the panel `x` to rows `top` to `end` of the X of X F = I, and returns their share of the inflation.
  /// X_ij = (I_ij - sum_{k>j} X_ik F_kj) / F_jj.
  HWY_NOINLINE double invert_panel(const blas::Matrix<T> f, const Strips<T> x, Index top, Index end) {
    Vec inflation = load(0.0);
    for (Index first = (end - 1) / kColumns * kColumns; first >= 0; first -= kColumns) {
      const auto below = [=](int c, Index k) HWY_ATTR { return load(f(k, first + c)); };
      PanelTile<T> tile;
      clear_panel_tile<T>(tile);
      add_columns<-1, false>(tile, x, below, first + kColumns, end);
      for (int c = 0; c < kColumns; ++c) store_column(tile[c], x, first + c);
      const Index last = std::min(first + kColumns, end) - 1;
      for (Index j = last; j >= first; --j) {
        if (j >= top) x.set(j - top, j, 1);
        Vec squares = load(0.0);
        for (int r = 0; r < kTile<T>; ++r) {
          Number<T> entries = load(x.cell(r, j));
          for (Index k = last; k > j; --k) entries = add_product<-1>(entries, load(x.cell(r, k)), load(f(k, j)));
          entries = scaled(entries, load(pivots_[j].scale));
          store(entries, x.cell(r, j));
          squares = add_abs2(squares, entries);
        }
        inflation = hn::MulAdd(squares, load(pivots_[j].given), inflation);
      }
    }
    return hn::GetLane(hn::SumOfLanes(Tag(), inflation));
  }

  Index dim_;
  Cells<T> g_[2];  ///< For each side. Rows past the last are zero.
  Cells<T> work_;
  std::vector<Pivot> pivots_;
};

}  // namespace haarflow::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
