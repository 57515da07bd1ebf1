// Haar sampling by Householder QR, a matrix in each lane.
#if defined(HAARFLOW_LANES_HAAR) == defined(HWY_TARGET_TOGGLE)
#ifdef HAARFLOW_LANES_HAAR
#undef HAARFLOW_LANES_HAAR
#else
#define HAARFLOW_LANES_HAAR
#endif

#include <algorithm>

#include "kernels/cpu/lanes/normals-inl.hpp"
#include "kernels/cpu/whitening/kept-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace haarflow::cpu::HWY_NAMESPACE {

/// With the rows z_k of the Gaussian matrix taken as columns, reflectors H_k = I - u_k u_k* give
/// H_k ... H_0 z_k = (..., d_k r_k, 0, ..., 0), where r_k > 0 and |d_k| = 1. Row k of Q is then H_0 ... H_k (d_k e_k):
/// the factor d_k is what makes Q Haar. Both passes keep a band of rows in the cache and stream the reflectors, a
/// panel of which meets a panel of rows on one register tile.
template <class T>
class HaarSampler {
 public:
  explicit HaarSampler(Index dim) : dim_(dim) {}

  /// Writes dim x dim cells, row-major. Spare lanes repeat the last stream.
  void draw(Group group, std::uint64_t seed, std::span<const StreamId> ids, Cell<T>* q) {
    if (group == Group::kPermutation) return permute(seed, ids, q);
    const Index panels = ceil_div(dim_, kSide);
    rows_ = {workspace(row_cells_, kBand * (dim_ + 1) * kSide), dim_, (dim_ + 1) * kSide};
    reflectors_.n = dim_;
    reflectors_.cells = workspace(reflector_cells_, reflectors_.offset(panels));
    workspace(overlaps_, panels * kSide * kSide);
    workspace(phases_, dim_);
    for (Index first = 0; first < panels; first += kBand) {
      const Index end = std::min(first + kBand, panels);
      for (Index panel = first; panel < end; ++panel) draw_rows(seed, ids, panel);
      for (Index block = 0; block < end; ++block) {
        if (block >= first) make_reflectors(block);
        for (Index panel = std::max(first, block + 1); panel < end; ++panel) reflect<1>(block, panel);
      }
    }
    if constexpr (!kIsComplex<T>) {
      if (group == Group::kSpecialOrthogonal) make_special();
    }
    for (Index first = 0; first < panels; first += kBand) form_rows(first, std::min(first + kBand, panels), q);
  }

 private:
  static constexpr int kSide = kTile<T>;
  static constexpr Index kBand = 4;  ///< In panels.

  /// A panel of the band, from a column on.
  Cell<T>* rows(Index panel, Index column = 0) const { return rows_.panel(panel % kBand) + column * kSide; }
  Index rows_in(Index panel) const { return std::min<Index>(kSide, dim_ - panel * kSide); }

  void permute(std::uint64_t seed, std::span<const StreamId> ids, Cell<T>* q) {
    std::fill_n(q, dim_ * dim_, Cell<T>{});
    order_.resize(dim_);
    for (int lane = 0; lane < kLanes; ++lane) {
      if (lane < std::ssize(ids)) draw_permutation(seed, ids[lane], dim_, order_.data());
      for (Index i = 0; i < dim_; ++i) q[i * dim_ + order_[i]].set(lane, 1);
    }
  }

  /// Rows past the last are zero.
  void draw_rows(std::uint64_t seed, std::span<const StreamId> ids, Index panel) {
    const Index blocks = blocks_per_row<T>(dim_);
    const Index count = rows_in(panel);
    Cell<Complex>* pairs = workspace(pairs_, kSide * blocks + kBlocks);
    draw_pairs(seed, counters_of(Purpose::kRotation, ids, panel * kSide * blocks), count * blocks, pairs);
    std::fill(pairs + count * blocks, pairs + kSide * blocks, Cell<Complex>{});
    Cell<T>* y = rows(panel);
    for (Index block = 0; block < blocks; ++block) {
      for (int r = 0; r < kSide; ++r) {
        const ComplexVec pair = load(pairs[r * blocks + block]);
        if constexpr (kIsComplex<T>) {
          store(pair, y[block * kSide + r]);
        } else {
          store(pair.re, y[2 * block * kSide + r]);
          store(pair.im, y[(2 * block + 1) * kSide + r]);
        }
      }
    }
  }

  /// Applies a block of reflectors to a panel of rows, first to last if kDirection is 1, else last to first:
  /// y -= sum_c u_c w_c, where w_c = u_c* y - sum_j (u_c* u_j) w_j over the reflectors j that come before c.
  template <int kDirection>
  HWY_INLINE void reflect(Index block, Index panel) {
    const Index columns = dim_ - block * kSide;
    const Cell<T>* u = reflectors_.cells + reflectors_.offset(block);
    const Cell<T>* overlaps = &overlaps_[block * kSide * kSide];
    Cell<T>* y = rows(panel, block * kSide);
    Tile<T> w;
    clear<T>(w);
    add_panel_product<T, 1, false>(w, y, u, columns);
    HWY_UNROLL(4)
    for (int place = 1; place < kSide; ++place) {
      HWY_UNROLL(4)
      for (int before = 0; before < kSide; ++before) {
        if (before >= place) continue;
        const int c = kDirection > 0 ? place : kSide - 1 - place;
        const int j = kDirection > 0 ? before : kSide - 1 - before;
        const Number<T> overlap = load(overlaps[std::max(c, j) * kSide + std::min(c, j)]);
        HWY_UNROLL(4)
        for (int r = 0; r < kSide; ++r) w[r][c] = add_product<-1, (kDirection < 0)>(w[r][c], w[r][j], overlap);
      }
    }
    for (const Cell<T>* end = u + columns * kSide; u != end; u += kSide, y += kSide) {
      Number<T> column[kSide];
      for (int r = 0; r < kSide; ++r) column[r] = load(y[r]);
      for (int c = 0; c < kSide; ++c) {
        const Number<T> entry = load(u[c]);
        for (int r = 0; r < kSide; ++r) column[r] = add_product<-1>(column[r], w[r][c], entry);
      }
      for (int r = 0; r < kSide; ++r) store(column[r], y[r]);
    }
  }

  /// Turns a panel that has met all earlier reflectors into its own.
  HWY_NOINLINE void make_reflectors(Index panel) {
    const Index first = panel * kSide;
    const Index columns = dim_ - first;
    Cell<T>* y = rows(panel, first);
    for (int c = 0; c < rows_in(panel); ++c) {
      make_reflector(y + c * kSide, columns - c, c, &overlaps_[(first + c) * kSide], phases_[first + c]);
      for (int k = 0; k < c; ++k) store(zero<T>(), y[k * kSide + c]);
    }
    std::copy_n(y, columns * kSide, reflectors_.cells + reflectors_.offset(panel));
  }

  /// Row c of y is x, and becomes u = (x + phase(x_0) |x| e_0) / sqrt(|x| (|x| + |x_0|)); d = -phase(x_0). The rows
  /// after it are reflected. Those before it are reflectors, and their products with u* are its overlaps.
  static HWY_INLINE void make_reflector(Cell<T>* y, Index columns, int c, Cell<T>* overlaps, Cell<T>& d) {
    Number<T> products[kSide];
    for (Number<T>& product : products) product = zero<T>();
    for (Index k = kSide; k < columns * kSide; k += kSide) {
      const Number<T> x = load(y[k + c]);
      for (int r = 0; r < kSide; ++r) products[r] = add_product<1, kConjugated>(products[r], load(y[k + r]), x);
    }
    for (int r = 0; r < kSide; ++r) store(products[r], overlaps[r]);
    const Number<T> head = load(y[c]);
    const Vec length = hn::Sqrt(add_abs2(real_part(load(overlaps[c])), head));
    const Vec size = hn::Sqrt(add_abs2(load(0.0), head));
    Number<T> unit = from_real<T>(load(1.0));
    if constexpr (kIsComplex<T>) {
      unit = choose(hn::Gt(size, load(0.0)), scaled(head, reciprocal(size)), unit);
    } else {
      unit = hn::CopySign(unit, head);
    }
    store(scaled(unit, load(-1.0)), d);
    const Vec sum = hn::Add(length, size);
    const Vec scale = choose(hn::Gt(length, load(0.0)), reciprocal(hn::Sqrt(hn::Mul(length, sum))), load(0.0));
    const Number<T> new_head = scaled(unit, sum);
    store(new_head, y[c]);
    for (int r = 0; r < kSide; ++r) {
      products[r] = scaled(add_product<1, kConjugated>(products[r], load(y[r]), new_head), scale);
      store(products[r], overlaps[r]);
    }
    for (Index k = 0; k < columns * kSide; k += kSide) {
      const Number<T> u = scaled(load(y[k + c]), scale);
      store(u, y[k + c]);
      for (int r = 1; r < kSide; ++r) {
        if (r > c) store(add_product<-1>(load(y[k + r]), products[r], u), y[k + r]);
      }
    }
  }

  /// Each reflector has determinant -1, so det Q is the product of the -d_k.
  void make_special() {
    Vec determinant = load(1.0);
    for (Index k = 0; k < dim_; ++k) determinant = hn::Mul(determinant, hn::Neg(load(phases_[k])));
    store(hn::Mul(load(phases_[0]), determinant), phases_[0]);
  }

  /// Writes the rows of Q in the panels from `first` to before `end`.
  HWY_NOINLINE void form_rows(Index first, Index end, Cell<T>* q) {
    for (Index panel = first; panel < end; ++panel) {
      for (Cell<T>& cell : std::span(rows(panel), dim_ * kSide)) store(zero<T>(), cell);
      for (Index r = 0; r < rows_in(panel); ++r) rows(panel, panel * kSide + r)[r] = phases_[panel * kSide + r];
    }
    for (Index block = end - 1; block >= 0; --block) {
      for (Index panel = std::max(first, block); panel < end; ++panel) reflect<-1>(block, panel);
    }
    const Index dim = dim_;
    for (Index row = first * kSide; row < std::min(end * kSide, dim); ++row) {
      const Cell<T>* y = rows(row / kSide) + row % kSide;
      for (Index k = 0; k < dim; ++k) store(load(y[k * kSide]), q[row * dim + k]);
    }
  }

  Index dim_;
  Panels<T> rows_{};              ///< The band, with space for the normal that an odd row drops.
  KeptTriangle<T> reflectors_{};  ///< Column k is u_k; here the entries above the diagonal are zero, and are read.
  Cells<T> row_cells_;
  Cells<T> reflector_cells_;
  Cells<Complex> pairs_;
  Cells<T> overlaps_;  ///< For each u_c, the u_c* u_j of the reflectors j before it in its block.
  Cells<T> phases_;
  std::vector<std::int32_t> order_;
};

}  // namespace haarflow::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
