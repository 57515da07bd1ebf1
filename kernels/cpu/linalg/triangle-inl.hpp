// Cholesky, LQ and the triangular inverse, a matrix in each lane, on register tiles of kTile x kTile.
#if defined(HAARFLOW_LANES_TRIANGLE) == defined(HWY_TARGET_TOGGLE)
#ifdef HAARFLOW_LANES_TRIANGLE
#undef HAARFLOW_LANES_TRIANGLE
#else
#define HAARFLOW_LANES_TRIANGLE
#endif

#include "kernels/cpu/lanes/number-inl.hpp"
#include "kernels/cpu/lanes/transpose-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace haarflow::cpu::HWY_NAMESPACE {

template <class T>
using Tile = Number<T>[kTile<T>][kTile<T>];

template <class T>
HWY_INLINE void clear(Tile<T>& tile) {
  for (auto& row : tile) {
    for (auto& number : row) number = zero<T>();
  }
}

/// tile += kSign A B*, for two panels of kTile rows stored as [column][row]. If kLower, only for the lower triangle.
template <class T, int kSign, bool kLower>
HWY_INLINE void add_panel_product(Tile<T>& tile, const Cell<T>* a, const Cell<T>* b, Index columns) {
  constexpr int kSide = kTile<T>;
  for (const Cell<T>* end = a + columns * kSide; a != end; a += kSide, b += kSide) {
    Number<T> left[kSide];
    for (int r = 0; r < kSide; ++r) left[r] = load(a[r]);
    for (int c = 0; c < kSide; ++c) {
      const Number<T> right = kLower ? left[c] : load(b[c]);
      for (int r = kLower ? c : 0; r < kSide; ++r) {
        tile[r][c] = add_product<kSign, kConjugated>(tile[r][c], left[r], right);
      }
    }
  }
}

/// A wide matrix G, in panels of kTile rows stored as [column][row]. Rows past the last are finite padding.
template <class T>
struct Panels {
  Cell<T>* cells;
  Index columns;
  Index stride;  ///< Cells from one panel to the next.

  Cell<T>* panel(Index index) const { return cells + index * stride; }
  Cell<T>& at(Index row, Index column) const { return panel(row / kTile<T>)[column * kTile<T> + row % kTile<T>]; }
};

/// A lower triangle with a real diagonal, in panels of kTile rows that end with their diagonal tile. Rows past the
/// last are padding: finite, with 1 on the diagonal, and of no effect on the others.
template <class T>
class Triangle {
 public:
  static constexpr int kSide = kTile<T>;

  /// Makes it n x n, with unspecified entries.
  void resize(Index n) {
    n_ = n;
    workspace(cells_,
              offset(panels()) + kSide * kSide);  // Whole-tile copies may read, and drop, a little past the end.
    workspace(reciprocals_, panels() * kSide);
    workspace(given_diagonal_, panels() * kSide);
    for (Index i = std::ssize(rows_); i < panels() * kSide; ++i) rows_.push_back(offset(i / kSide) + i % kSide);
  }

  Index size() const { return n_; }
  Index panels() const { return ceil_div(n_, kSide); }
  /// Entry (i, j) is row(i)[j * kSide].
  Cell<T>* row(Index i) { return cells_.data() + rows_[i]; }
  const Cell<T>* row(Index i) const { return cells_.data() + rows_[i]; }
  Cell<T>& at(Index i, Index j) { return row(i)[j * kSide]; }

  /// Takes the lower triangle of one dense row-major matrix for each lane.
  HWY_NOINLINE void gather(const Members<const T>& matrices) {
    for (Index i = 0; i < n_; ++i) {
      Cell<T>* to = row(i);
      read_entries<T>(matrices, i * n_, i + 1,
                      [to](Index j, Number<T> entry) HWY_ATTR { store(entry, to[j * kSide]); });
    }
    for (Index i = n_; i < panels() * kSide; ++i) {
      for (Index j = 0; j <= i; ++j) store(from_real<T>(load(i == j ? 1.0 : 0.0)), at(i, j));
    }
  }

  /// Makes what gather() took a factor that invert() can be given.
  void take_as_factor() {
    for (Index i = 0; i < panels() * kSide; ++i) store(reciprocal(real_part(load(at(i, i)))), reciprocals_[i]);
  }

  /// Replaces the Hermitian matrix whose lower triangle this holds by its Cholesky factor. From a pivot that is not
  /// positive on, the diagonal is not positive either.
  HWY_NOINLINE void factor_in_place() {
    for (Index panel = 0; panel < panels(); ++panel) factor_panel<false>({}, panel);
  }

  /// Sets one panel of the Cholesky factor of G G*, after those above it.
  HWY_INLINE void factor_gram(const Panels<T>& g, Index panel) { factor_panel<true>(g, panel); }

  /// The sum of A_jj (A^-1)_jj for the A that was factored last, given this factor's inverse. NaN if a pivot failed.
  Vec inflation(const Triangle& inverse) const {
    Vec total = load(0.0);
    for (Index first = 0; first < n_; first += kSide) {
      Vec squares[kSide];
      for (Vec& sum : squares) sum = load(0.0);
      for (Index i = first; i < n_; ++i) {
        const Cell<T>* entries = inverse.row(i) + first * kSide;
        for (int c = 0; c < kSide; ++c) squares[c] = add_abs2(squares[c], load(entries[c * kSide]));
      }
      for (int c = 0; c < kSide; ++c) total = hn::MulAdd(squares[c], load(given_diagonal_[first + c]), total);
    }
    return total;
  }

  /// In the lanes of `mask`, becomes the L of G = L Q by modified Gram-Schmidt, which for L is as stable as
  /// Householder's method. It destroys G.
  HWY_NOINLINE void factor_lq(const Panels<T>& g, Mask mask) {
    for (Index j = 0; j < n_; ++j) {
      Cell<T>* unit = &g.at(j, 0);
      Vec length = load(0.0);
      for (Index k = 0; k < g.columns; ++k) length = add_abs2(length, load(unit[k * kSide]));
      length = hn::Sqrt(length);
      const Vec scale = reciprocal(length);
      for (Index k = 0; k < g.columns; ++k) store(scaled(load(unit[k * kSide]), scale), unit[k * kSide]);
      store(choose(mask, from_real<T>(length), load(at(j, j))), at(j, j));
      store(choose(mask, scale, load(reciprocals_[j])), reciprocals_[j]);
      for (Index i = j + 1; i < panels() * kSide; ++i) {
        const Number<T> entry = i < n_ ? remove_component(&g.at(i, 0), unit, g.columns) : zero<T>();
        store(choose(mask, entry, load(at(i, j))), at(i, j));
      }
    }
    for (Index i = n_; i < panels() * kSide; ++i) {
      for (Index j = n_; j < i; ++j) store(zero<T>(), at(i, j));
    }
  }

  /// Becomes the X of X F = I. Of the two inverses, this is the one for which X* X is close to (F F*)^-1. Its diagonal
  /// tiles are zero above the diagonal.
  void invert(const Triangle& f) {
    resize(f.n_);
    for (Index column = panels() - 1; column >= 0; --column) {
      for (Index panel = column; panel < panels(); ++panel) invert_tile(f, panel, column);
    }
  }

 private:
  static Index offset(Index panel) { return panel * (panel + 1) / 2 * kSide * kSide; }
  Cell<T>* tile_at(Index panel, Index column) { return cells_.data() + offset(panel) + column * kSide * kSide; }
  const Cell<T>* tile_at(Index panel, Index column) const {
    return cells_.data() + offset(panel) + column * kSide * kSide;
  }

  /// Takes from `row` its component along `unit`, and returns that.
  static Number<T> remove_component(Cell<T>* row, const Cell<T>* unit, Index columns) {
    Number<T> along = zero<T>();
    for (Index k = 0; k < columns * kSide; k += kSide) {
      along = add_product<1, kConjugated>(along, load(row[k]), load(unit[k]));
    }
    for (Index k = 0; k < columns * kSide; k += kSide) {
      store(add_product<-1>(load(row[k]), along, load(unit[k])), row[k]);
    }
    return along;
  }

  /// The tile of the matrix to be factored: of G G* if kGram, else the one stored here.
  template <bool kGram, bool kDiagonal>
  HWY_INLINE void given_tile(Tile<T>& tile, const Panels<T>& g, Index panel, Index column) {
    clear<T>(tile);
    if constexpr (kGram) {
      add_panel_product<T, 1, kDiagonal>(tile, g.panel(panel), g.panel(column), g.columns);
    } else {
      for (int c = 0; c < kSide; ++c) {
        for (int r = kDiagonal ? c : 0; r < kSide; ++r) tile[r][c] = load(tile_at(panel, column)[c * kSide + r]);
      }
    }
  }

  // F_ij = (A_ij - sum_{k<j} F_ik conj F_jk) / F_jj. A tile of A is used as soon as it is formed, and never stored.
  template <bool kGram>
  HWY_INLINE void factor_panel(const Panels<T>& g, Index panel) {
    for (Index column = 0; column < panel; ++column) {
      Tile<T> tile;
      given_tile<kGram, false>(tile, g, panel, column);
      add_panel_product<T, -1, false>(tile, tile_at(panel, 0), tile_at(column, 0), column * kSide);
      const Cell<T>* diagonal = tile_at(column, column);
      const Cell<double>* scales = &reciprocals_[column * kSide];
      Cell<T>* out = tile_at(panel, column);
      for (int c = 0; c < kSide; ++c) {
        for (int r = 0; r < kSide; ++r) {
          for (int k = 0; k < c; ++k) {
            tile[r][c] = add_product<-1, kConjugated>(tile[r][c], tile[r][k], load(diagonal[k * kSide + c]));
          }
          tile[r][c] = scaled(tile[r][c], load(scales[c]));
        }
      }
      for (int c = 0; c < kSide; ++c) {
        for (int r = 0; r < kSide; ++r) store(tile[r][c], out[c * kSide + r]);
      }
    }
    factor_diagonal<kGram>(g, panel);
  }

  template <bool kGram>
  HWY_INLINE void factor_diagonal(const Panels<T>& g, Index panel) {
    Tile<T> tile;
    given_tile<kGram, true>(tile, g, panel, panel);
    for (int c = 0; c < kSide; ++c) store(real_part(tile[c][c]), given_diagonal_[panel * kSide + c]);
    add_panel_product<T, -1, true>(tile, tile_at(panel, 0), tile_at(panel, 0), panel * kSide);
    Cell<T>* out = tile_at(panel, panel);
    for (int c = 0; c < kSide; ++c) {
      for (int k = 0; k < c; ++k) {
        for (int r = c; r < kSide; ++r) tile[r][c] = add_product<-1, kConjugated>(tile[r][c], tile[r][k], tile[c][k]);
      }
      const Vec root = panel * kSide + c < n_ ? hn::Sqrt(real_part(tile[c][c])) : load(1.0);
      const Vec scale = reciprocal(root);
      store(scale, reciprocals_[panel * kSide + c]);
      store(from_real<T>(root), out[c * kSide + c]);
      for (int r = c + 1; r < kSide; ++r) {
        tile[r][c] = scaled(tile[r][c], scale);
        store(tile[r][c], out[c * kSide + r]);
      }
    }
  }

  // X_ij = (I_ij - sum_{k>j} X_ik F_kj) / F_jj.
  HWY_INLINE void invert_tile(const Triangle& f, Index panel, Index column) {
    Tile<T> tile;
    clear<T>(tile);
    if (panel == column) {
      for (int r = 0; r < kSide; ++r) tile[r][r] = from_real<T>(load(1.0));
    }
    for (Index inner = panel; inner > column; --inner) {
      const Cell<T>* x = tile_at(panel, inner);
      const Cell<T>* y = f.tile_at(inner, column);
      for (int k = 0; k < kSide; ++k) {
        for (int c = 0; c < kSide; ++c) {
          const Number<T> right = load(y[c * kSide + k]);
          for (int r = 0; r < kSide; ++r) tile[r][c] = add_product<-1>(tile[r][c], load(x[k * kSide + r]), right);
        }
      }
    }
    const Cell<T>* diagonal = f.tile_at(column, column);
    const Cell<double>* scales = &f.reciprocals_[column * kSide];
    for (int c = kSide - 1; c >= 0; --c) {
      for (int r = 0; r < kSide; ++r) {
        for (int k = kSide - 1; k > c; --k) {
          tile[r][c] = add_product<-1>(tile[r][c], tile[r][k], load(diagonal[c * kSide + k]));
        }
        tile[r][c] = scaled(tile[r][c], load(scales[c]));
      }
    }
    Cell<T>* out = tile_at(panel, column);
    for (int c = 0; c < kSide; ++c) {
      for (int r = 0; r < kSide; ++r) store(tile[r][c], out[c * kSide + r]);
    }
  }

  Index n_ = 0;
  Cells<T> cells_;
  Cells<double> reciprocals_;  ///< Of the diagonal; invert() needs them in its argument and does not set them.
  Cells<double> given_diagonal_;
  std::vector<Index> rows_;
};

}  // namespace haarflow::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
