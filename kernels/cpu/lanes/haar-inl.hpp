// Haar sampling by Householder QR, a matrix in each lane.
#if defined(HAARFLOW_LANES_HAAR) == defined(HWY_TARGET_TOGGLE)
#ifdef HAARFLOW_LANES_HAAR
#undef HAARFLOW_LANES_HAAR
#else
#define HAARFLOW_LANES_HAAR
#endif

#include <algorithm>

#include "kernels/cpu/lanes/normals-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace haarflow::cpu::HWY_NAMESPACE {

/// With the rows z_k of the Gaussian matrix taken as columns, reflectors H_k = I - u_k u_k* give
/// H_k ... H_0 z_k = (..., d_k r_k, 0, ..., 0), where r_k > 0 and |d_k| = 1. Row k of Q is then H_0 ... H_k (d_k e_k):
/// the factor d_k is what makes Q Haar. Both passes keep a few rows in the first-level cache and stream the reflectors.
template <class T>
class HaarSampler {
 public:
  explicit HaarSampler(Index dim) : dim_(dim) {}

  /// Writes dim x dim cells, row-major. Spare lanes repeat the last stream.
  void draw(Group group, std::uint64_t seed, std::span<const StreamId> ids, Cell<T>* q) {
    if (group == Group::kPermutation) return permute(seed, ids, q);
    room(rows_, (dim_ + 1) * kRows);
    room(reflectors_, dim_ * dim_);
    room(phases_, dim_);
    const LaneCounters counters = counters_of(Purpose::kRotation, ids);
    for (Index first = 0; first < dim_; first += kRows) {
      draw_rows(seed, counters, first);
      factor_rows(first);
    }
    if constexpr (!kIsComplex<T>) {
      if (group == Group::kSpecialOrthogonal) make_special();
    }
    for (Index first = 0; first < dim_; first += kRows) form_rows(first, q);
  }

 private:
  static constexpr int kRows = (kIsComplex<T> ? 2 : 6) + (kManyRegisters ? 2 : 0);

  Index rows_from(Index first) const { return std::min<Index>(kRows, dim_ - first); }
  Cell<T>& entry(Index row, Index k) { return rows_[k * kRows + row]; }
  /// Indexed by coordinate, and zero before its own.
  Cell<T>* reflector(Index k) { return &reflectors_[k * dim_]; }

  void permute(std::uint64_t seed, std::span<const StreamId> ids, Cell<T>* q) {
    std::fill_n(q, dim_ * dim_, Cell<T>{});
    order_.resize(dim_);
    for (int lane = 0; lane < kLanes; ++lane) {
      if (lane < std::ssize(ids)) draw_permutation(seed, ids[lane], dim_, order_.data());
      for (Index i = 0; i < dim_; ++i) q[i * dim_ + order_[i]].set(lane, 1);
    }
  }

  void draw_rows(std::uint64_t seed, const LaneCounters& counters, Index first) {
    const Index blocks = blocks_per_row<T>(dim_);
    for (Index row = 0; row < rows_from(first); ++row) {
      for (Index block = 0; block < blocks; ++block) {
        const ComplexVec pair = normal_pair(seed, counters, (first + row) * blocks + block);
        if constexpr (kIsComplex<T>) {
          store(pair, entry(row, block));
        } else {
          store(pair.re, entry(row, 2 * block));
          store(pair.im, entry(row, 2 * block + 1));
        }
      }
    }
  }

  /// Applies reflectors `from`, `from + direction`, ... `to` to the cached rows. Each sweep over the rows finishes one
  /// reflection, y -= u (u* y), and gathers the products u* y of the next.
  void reflect(Index from, Index to, Index direction) {
    Cell<T>* HWY_RESTRICT y = rows_.data();
    const Index dim = dim_;
    Number<T> products[kRows];
    for (auto& product : products) product = zero<T>();
    const Cell<T>* u = reflector(from);
    for (Index k = from; k < dim; ++k) {
      const Number<T> v = load(u[k]);
      for (int r = 0; r < kRows; ++r) products[r] = add_product<1, kConjugated>(products[r], load(y[k * kRows + r]), v);
    }
    for (Index current = from; current != to; current += direction) {
      const Cell<T>* next = reflector(current + direction);
      Number<T> sums[kRows];
      for (auto& sum : sums) sum = zero<T>();
      for (Index k = std::min(current, current + direction); k < dim; ++k) {
        const Number<T> v = load(u[k]);
        const Number<T> w = load(next[k]);
        for (int r = 0; r < kRows; ++r) {
          const Number<T> reflected = add_product<-1>(load(y[k * kRows + r]), v, products[r]);
          store(reflected, y[k * kRows + r]);
          sums[r] = add_product<1, kConjugated>(sums[r], reflected, w);
        }
      }
      for (int r = 0; r < kRows; ++r) products[r] = sums[r];
      u = next;
    }
    for (Index k = to; k < dim; ++k) {
      const Number<T> v = load(u[k]);
      for (int r = 0; r < kRows; ++r) store(add_product<-1>(load(y[k * kRows + r]), v, products[r]), y[k * kRows + r]);
    }
  }

  void factor_rows(Index first) {
    if (first > 0) reflect(0, first - 1, 1);
    for (Index row = 0; row < rows_from(first); ++row) {
      if (row > 0) reflect(first + row - 1, first + row - 1, 1);
      make_reflector(row, first + row);
    }
  }

  /// For x = row[k:], u = (x + phase(x_0) |x| e_0) / sqrt(|x| (|x| + |x_0|)), and d = -phase(x_0).
  void make_reflector(Index row, Index k) {
    Vec length = load(0.0);
    for (Index i = k; i < dim_; ++i) length = add_abs2(length, load(entry(row, i)));
    length = hn::Sqrt(length);
    const Number<T> head = load(entry(row, k));
    const Vec size = hn::Sqrt(add_abs2(load(0.0), head));
    Number<T> unit = from_real<T>(load(1.0));
    if constexpr (kIsComplex<T>) {
      unit = choose(hn::Gt(size, load(0.0)), scaled(head, reciprocal(size)), unit);
    } else {
      unit = hn::CopySign(unit, head);
    }
    const Vec sum = hn::Add(length, size);
    const Vec scale = choose(hn::Gt(length, load(0.0)), reciprocal(hn::Sqrt(hn::Mul(length, sum))), load(0.0));
    Cell<T>* u = reflector(k);
    store(scaled(unit, hn::Mul(sum, scale)), u[k]);
    for (Index i = k + 1; i < dim_; ++i) store(scaled(load(entry(row, i)), scale), u[i]);
    store(scaled(unit, load(-1.0)), phases_[k]);
  }

  /// Each reflector has determinant -1, so det Q is the product of the -d_k.
  void make_special() {
    Vec determinant = load(1.0);
    for (Index k = 0; k < dim_; ++k) determinant = hn::Mul(determinant, hn::Neg(load(phases_[k])));
    store(hn::Mul(load(phases_[0]), determinant), phases_[0]);
  }

  void form_rows(Index first, Cell<T>* q) {
    const Index count = rows_from(first);
    for (Cell<T>& cell : rows_) store(zero<T>(), cell);
    for (Index row = 0; row < count; ++row) store(load(phases_[first + row]), entry(row, first + row));
    reflect(first + count - 1, 0, -1);
    for (Index row = 0; row < count; ++row) {
      for (Index k = 0; k < dim_; ++k) store(load(entry(row, k)), q[(first + row) * dim_ + k]);
    }
  }

  Index dim_;
  Cells<T> rows_;  ///< [coordinate][row], with room for the normal that an odd row drops.
  Cells<T> reflectors_;
  Cells<T> phases_;
  std::vector<std::int32_t> order_;
};

}  // namespace haarflow::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
