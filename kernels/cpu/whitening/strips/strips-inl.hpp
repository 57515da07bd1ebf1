// One large matrix with a row in each SIMD lane. A strip is kLanes rows, stored as a cell for each column, and a panel
// is the strips that one register tile covers. A product takes vectors from a panel and single entries from other
// strips.
#if defined(HAARFLOW_STRIPS_STRIPS) == defined(HWY_TARGET_TOGGLE)
#ifdef HAARFLOW_STRIPS_STRIPS
#undef HAARFLOW_STRIPS_STRIPS
#else
#define HAARFLOW_STRIPS_STRIPS
#endif

#include <algorithm>

#include "kernels/api/blas.hpp"
#include "kernels/cpu/lanes/number-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace haarflow::cpu::HWY_NAMESPACE {

template <class T>
inline constexpr int kPanelRows = kTile<T> * kLanes;

/// The columns of a tile; a divisor of kPanelRows. With AVX2, four real ones use all of each cell that they load.
template <class T>
inline constexpr int kTileColumns = kTile<T> == 3 && kLanes == 4 ? 4 : kTile<T>;

/// As [column][strip].
template <class T>
using PanelTile = Number<T>[kTileColumns<T>][kTile<T>];

template <class T>
struct Strips {
  Cell<T>* cells;
  Index stride;  ///< Cells from one strip to the next.

  /// Takes whole panels of `memory`. Each strip has room for whole tiles, and for a few cells more.
  static Strips in(Cells<T>& memory, Index rows, Index columns) {
    const Index stride = round_up(columns, 8) + kTileColumns<T> + 1;
    return {workspace(memory, ceil_div(rows, kPanelRows<T>) * kTile<T> * stride), stride};
  }

  /// The rows from one that begins a strip.
  Strips from(Index row) const { return {&cell(row / kLanes, 0), stride}; }
  Cell<T>& cell(Index strip, Index column) const { return cells[strip * stride + column]; }
  T get(std::uint64_t row, Index column) const { return cell(row / kLanes, column).get(row % kLanes); }
  void set(std::uint64_t row, Index column, T value) const { cell(row / kLanes, column).set(row % kLanes, value); }

  /// Writes the first rows and columns into a dense matrix.
  void copy_to(blas::Matrix<T> to) const {
    for (Index i = 0; i < to.rows; ++i) {
      for (Index k = 0; k < to.cols; ++k) to(i, k) = get(i, k);
    }
  }
};

/// The number with `entry(lane)` in each lane.
template <class T, class Entry>
HWY_INLINE Number<T> gather(const Entry& entry) {
  Cell<T> cell;
  for (int lane = 0; lane < kLanes; ++lane) cell.set(lane, entry(lane));
  return load(cell);
}

/// Reads kTileColumns consecutive rows of some strips; each entry fills all lanes.
template <class T>
class Broadcaster {
 public:
  HWY_INLINE Broadcaster(const Strips<T> strips, std::uint64_t first) {
    for (int c = 0; c < kTileColumns<T>; ++c) {
      // A tile that divides a strip lies within one, and needs only one register for its address.
      const std::uint64_t row = kLanes % kTileColumns<T> == 0 ? first : first + c;
      rows_[c] = strips.cell(row / kLanes, 0).part[0] + row % kLanes + (first + c - row);
    }
  }

  HWY_INLINE Number<T> operator()(int c, Index column) const {
    const double* entry = rows_[c] + column * kParts<T> * kLanes;
    if constexpr (kIsComplex<T>) {
      return {load(entry[0]), load(entry[kLanes])};
    } else {
      return load(*entry);
    }
  }

 private:
  const double* rows_[kTileColumns<T>];
};

template <class T>
HWY_INLINE void clear_panel_tile(PanelTile<T>& tile) {
  for (auto& column : tile) {
    for (auto& number : column) number = zero<T>();
  }
}

/// Column c of the tile += kSign sum_k (column k of the panel) factor(c, k), with the factor conjugated if kConjugate.
template <int kSign, bool kConjugate, class T, class Factor>
HWY_INLINE void add_columns(PanelTile<T>& tile, const Strips<T> panel, const Factor factor, Index begin, Index end) {
  for (Index k = begin; k < end; ++k) {
    Number<T> column[kTile<T>];
    for (int r = 0; r < kTile<T>; ++r) column[r] = load(panel.cell(r, k));
    for (int c = 0; c < kTileColumns<T>; ++c) {
      const Number<T> entry = factor(c, k);
      for (int r = 0; r < kTile<T>; ++r) tile[c][r] = add_product<kSign, kConjugate>(tile[c][r], column[r], entry);
    }
  }
}

template <class T>
HWY_INLINE void store_column(const Number<T> (&column)[kTile<T>], const Strips<T> panel, Index k) {
  for (int r = 0; r < kTile<T>; ++r) store(column[r], panel.cell(r, k));
}

}  // namespace haarflow::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
