// Haar sampling by Householder QR, for one large matrix.
#if defined(HAARFLOW_STRIPS_HAAR) == defined(HWY_TARGET_TOGGLE)
#ifdef HAARFLOW_STRIPS_HAAR
#undef HAARFLOW_STRIPS_HAAR
#else
#define HAARFLOW_STRIPS_HAAR
#endif

#include <algorithm>
#include <cmath>
#include <cstring>

#include "kernels/cpu/lanes/normals-inl.hpp"
#include "kernels/cpu/whitening/strips/strips-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace haarflow::cpu::HWY_NAMESPACE {

/// The method of HaarSampler, with H_k = I - tau_k v_k v_k*, where v_k takes the place of row k. A panel stays in the
/// cache, and meets the reflectors in blocks of kTileColumns.
template <class T>
class StripSampler {
 public:
  explicit StripSampler(Index dim) : dim_(dim), reflectors_(round_up(dim, kColumns)) {}

  /// Writes a rotation of O(D), SO(D) or U(D), dense and row-major.
  void draw(Group group, std::uint64_t seed, StreamId id, T* q) {
    const Strips<T> v = Strips<T>::in(cells_, dim_ + kRows, dim_);
    for (Index top = 0; top < dim_; top += kRows) {
      draw_panel(seed, id, top, v.from(top));
      for (Index first = 0; first < top; first += kColumns) reflect<1>(v, first, v.from(top));
      for (Index k = top; k < std::min(top + kRows, dim_); ++k) make_reflector(v.from(top), k - top, k);
    }
    if (group == Group::kSpecialOrthogonal) {  // Each reflector has determinant -1.
      double determinant = 1;
      for (Index k = 0; k < dim_; ++k) determinant *= -real(reflectors_[k].phase);
      reflectors_[0].phase = reflectors_[0].phase * determinant;
    }
    const Strips<T> panel = v.from(round_up(dim_, kRows));
    for (Index top = 0; top < dim_; top += kRows) {
      const Index end = std::min(top + kRows, dim_);
      for (Cell<T>& cell : std::span(panel.cells, kTile<T> * panel.stride)) store(zero<T>(), cell);
      for (Index k = top; k < end; ++k) panel.set(k - top, k, reflectors_[k].phase);
      for (Index first = (end - 1) / kColumns * kColumns; first >= 0; first -= kColumns) reflect<-1>(v, first, panel);
      panel.copy_to(blas::dense(q + top * dim_, end - top, dim_));
    }
  }

 private:
  static constexpr int kRows = kPanelRows<T>;
  static constexpr int kColumns = kTileColumns<T>;

  /// Those past the last stay zero, and so change nothing.
  struct Reflector {
    double tau;
    T phase;               ///< d_k.
    T overlaps[kColumns];  ///< v_k* v_j, for the reflectors j before it in its block.
  };

  /// Rows past the last get normals too.
  void draw_panel(std::uint64_t seed, StreamId id, Index top, const Strips<T> panel) {
    const Index blocks = blocks_per_row<T>(dim_);
    LaneCounters counters = counters_of(Purpose::kRotation, {&id, 1}, top * blocks);
    counters.x = hn::Add(counters.x, multiply_words(hn::Iota(WordTag(), 0), blocks));
    Cell<Complex>* pairs = workspace(pairs_, blocks + kBlocks);
    for (int r = 0; r < kTile<T>; ++r) {
      draw_pairs(seed, counters, blocks, pairs);
      std::memcpy(static_cast<void*>(&panel.cell(r, 0)), pairs, dim_ * sizeof(Cell<T>));
      counters.x = hn::Add(counters.x, word(kLanes * blocks));
    }
  }

  /// Applies the block of reflectors that begins with `first`: from first to last if kDirection is 1, else backwards.
  /// y -= sum_c v_c w_c, where w_c = tau_c (v_c* y - sum_j (v_c* v_j) w_j) over the reflectors j that come before c.
  template <int kDirection>
  HWY_NOINLINE void reflect(const Strips<T> strips, Index first, const Strips<T> panel) const {
    const Index dim = dim_;
    const Broadcaster v(strips, first);
    const Reflector* block = &reflectors_[first];
    PanelTile<T> w;
    clear_panel_tile<T>(w);
    add_columns<1, kConjugated>(w, panel, v, first, dim);
    HWY_UNROLL(4)
    for (int place = 0; place < kColumns; ++place) {
      const int c = kDirection > 0 ? place : kColumns - 1 - place;
      HWY_UNROLL(4)
      for (int j = 0; j < kColumns; ++j) {
        if ((c - j) * kDirection <= 0) continue;
        const Number<T> overlap = load(j < c ? block[c].overlaps[j] : conj(block[j].overlaps[c]));
        for (int r = 0; r < kTile<T>; ++r) w[c][r] = add_product<-1>(w[c][r], w[j][r], overlap);
      }
      for (int r = 0; r < kTile<T>; ++r) w[c][r] = scaled(w[c][r], load(block[c].tau));
    }
    for (Index k = first; k < dim; ++k) {
      Number<T> column[kTile<T>];
      for (int r = 0; r < kTile<T>; ++r) column[r] = load(panel.cell(r, k));
      for (int c = 0; c < kColumns; ++c) {
        const Number<T> entry = v(c, k);
        for (int r = 0; r < kTile<T>; ++r) column[r] = add_product<-1>(column[r], w[c][r], entry);
      }
      store_column(column, panel, k);
    }
  }

  /// The panel's `row` is x from column k on, and becomes v = x + phase(x_0) |x| e_0, with 1 / tau = |x| (|x| + |x_0|)
  /// and d = -phase(x_0). The rows after it are reflected. Those before it are reflectors, and give its overlaps.
  HWY_NOINLINE void make_reflector(const Strips<T> panel, Index row, Index k) {
    const Index dim = dim_;
    Number<T> sums[kTile<T>];
    for (Number<T>& sum : sums) sum = zero<T>();
    for (Index i = k + 1; i < dim; ++i) {
      const Number<T> x = load(panel.get(row, i));
      for (int r = 0; r < kTile<T>; ++r) sums[r] = add_product<1, kConjugated>(sums[r], load(panel.cell(r, i)), x);
    }
    Cell<T> cells[kTile<T>];
    const Strips<T> products{cells, 1};
    store_column(sums, products, 0);
    const T head = panel.get(row, k);
    const double length = std::sqrt(real(products.get(row, 0)) + abs2(head));
    const double size = length + std::sqrt(abs2(head));
    Reflector& reflector = reflectors_[k];
    reflector.tau = length > 0 ? 1 / (length * size) : 0;
    reflector.phase = -phase(head);
    const T new_head = phase(head) * size;
    panel.set(row, k, new_head);
    for (int r = 0; r < kTile<T>; ++r) {
      store(add_product<1, kConjugated>(load(cells[r]), load(panel.cell(r, k)), load(new_head)), cells[r]);
    }
    for (Index c = k % kColumns, j = 0; j < c; ++j) {
      reflector.overlaps[j] = products.get(row - c + j, 0);
      panel.set(row, k - c + j, 0);
    }
    for (Index i = 0; i <= row; ++i) products.set(i, 0, 0);
    for (int r = 0; r < kTile<T>; ++r) sums[r] = scaled(load(cells[r]), load(reflector.tau));
    for (Index i = k; i < dim; ++i) {
      const Number<T> v = load(panel.get(row, i));
      for (int r = 0; r < kTile<T>; ++r) store(add_product<-1>(load(panel.cell(r, i)), sums[r], v), panel.cell(r, i));
    }
  }

  Index dim_;
  Cells<T> cells_;
  Cells<Complex> pairs_;
  std::vector<Reflector> reflectors_;
};

}  // namespace haarflow::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
