// The factors that a group keeps between steps, laid out for the product with a rotation.
#if defined(HAARFLOW_LANES_KEPT) == defined(HWY_TARGET_TOGGLE)
#ifdef HAARFLOW_LANES_KEPT
#undef HAARFLOW_LANES_KEPT
#else
#define HAARFLOW_LANES_KEPT
#endif

#include <algorithm>

#include "kernels/cpu/linalg/triangle-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace haarflow::cpu::HWY_NAMESPACE {

/// Reads a triangle F as it is.
template <class T>
struct Plain {
  const Triangle<T>& f;
  HWY_INLINE Number<T> operator()(Index i, Index j) const { return load(f.row(i)[j * kTile<T>]); }
};

/// Reads the flip J F^-* J of a triangle F from its inverse. Columns past the last repeat it.
template <class T>
struct Flipped {
  const Triangle<T>& inverse;
  HWY_INLINE Number<T> operator()(Index i, Index j) const {
    const Index last = inverse.size() - 1;
    return conjugate(load(inverse.row(std::max<Index>(last - j, 0))[(last - i) * kTile<T>]));
  }
};

/// An n x n lower triangle in panels of kTile columns, each stored as [row][column] from its diagonal tile down.
/// What lies above the diagonal is never read.
template <class T>
struct KeptTriangle {
  static constexpr int kSide = kTile<T>;

  Cell<T>* cells;
  Index n;

  /// Cells before a panel.
  Index offset(Index panel) const { return (panel * n - panel * (panel - 1) / 2 * kSide) * kSide; }
  Cell<T>* end() const { return cells + offset(ceil_div(n, kSide)); }
  Cell<T>& at(Index i, Index j) const { return cells[offset(j / kSide) + (i - j / kSide * kSide) * kSide + j % kSide]; }

  /// Becomes `source` with row i multiplied by scales[i].
  template <class RowSource>
  HWY_INLINE void assign(const RowSource source, const Cell<double>* scales) const {
    Cell<T>* HWY_RESTRICT out = cells;
    const Index size = n;
    for (Index first = 0; first < size; first += kSide) {
      for (Index i = first; i < size; ++i, out += kSide) {
        const Vec scale = load(scales[i]);
        Number<T> row[kSide];
        for (int c = 0; c < kSide; ++c) row[c] = source(i, first + c);
        for (int c = 0; c < kSide; ++c) store(scaled(row[c], scale), out[c]);
      }
    }
  }

  /// Multiplies row i by scales[i * direction].
  HWY_INLINE void scale_rows(const Cell<double>* scales, Index direction) const {
    Cell<T>* HWY_RESTRICT row = cells;
    const Index size = n;
    for (Index first = 0; first < size; first += kSide) {
      for (Index i = first; i < size; ++i, row += kSide) {
        const Vec scale = load(scales[i * direction]);
        for (int c = 0; c < kSide; ++c) store(scaled(load(row[c]), scale), row[c]);
      }
    }
  }

  /// Writes one panel of (rows of Q) times this triangle, with up to kTile - 1 spare columns. Entry k of a row of Q is
  /// rows[r][kDirection * k]; it is a T if all lanes share it, and otherwise a Cell.
  template <int kDirection, class Entry>
  HWY_INLINE void multiply(const Entry* const (&rows)[kSide], Cell<T>* HWY_RESTRICT out) const {
    const Cell<T>* l = cells;
    const Index size = n;
    for (Index first = 0; first < size; first += kSide, out += kSide * kSide) {
      Tile<T> tile;
      clear<T>(tile);
      for (int k = 0; k < kSide; ++k) {
        if (first + k >= size) break;
        add_row(tile, rows, kDirection * (first + k), l, k + 1);
        l += kSide;
      }
      for (Index k = first + kSide; k < size; ++k, l += kSide) add_row(tile, rows, kDirection * k, l, kSide);
      for (int c = 0; c < kSide; ++c) {
        for (int r = 0; r < kSide; ++r) store(tile[r][c], out[c * kSide + r]);
      }
    }
  }

  template <class Entry>
  static HWY_INLINE void add_row(Tile<T>& tile, const Entry* const (&rows)[kSide], Index k, const Cell<T>* l,
                                 int columns) {
    Number<T> q[kSide];
    for (int r = 0; r < kSide; ++r) q[r] = load(rows[r][k]);
    for (int c = 0; c < kSide; ++c) {
      if (c >= columns) break;
      const Number<T> right = load(l[c]);
      for (int r = 0; r < kSide; ++r) tile[r][c] = add_product<1>(tile[r][c], q[r], right);
    }
  }
};

/// L and Z of engine.hpp, each two triangles: Z has L's blocks in the opposite order. A dense start has one empty.
template <class T>
struct KeptFactors {
  KeptTriangle<T> l[2];
  KeptTriangle<T> z[2];

  KeptFactors(Factors factors, Index dim) {
    l[0] = {reinterpret_cast<Cell<T>*>(factors.memory), factors.split};
    l[1] = {l[0].end(), dim - factors.split};
    z[0] = {l[1].end(), dim - factors.split};
    z[1] = {z[0].end(), factors.split};
  }
};

}  // namespace haarflow::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
