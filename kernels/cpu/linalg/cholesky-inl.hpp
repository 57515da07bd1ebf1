// The checks and the Cholesky factors of a group of dense matrices.
#if defined(HAARFLOW_LANES_CHOLESKY) == defined(HWY_TARGET_TOGGLE)
#ifdef HAARFLOW_LANES_CHOLESKY
#undef HAARFLOW_LANES_CHOLESKY
#else
#define HAARFLOW_LANES_CHOLESKY
#endif

#include <algorithm>

#include "kernels/cpu/lanes/transpose-inl.hpp"
#include "kernels/cpu/linalg/triangle-inl.hpp"
#include "kernels/cpu/verdict.hpp"

HWY_BEFORE_NAMESPACE();
namespace haarflow::cpu::HWY_NAMESPACE {

/// Asks for a range of memory, a few lines at each call, so that it arrives while the arithmetic goes on.
class Prefetcher {
 public:
  Prefetcher(const void* first, Index bytes, Index calls)
      : first_(static_cast<const char*>(first)),
        bytes_(bytes <= kMostBytes ? bytes : 0),
        step_(round_up(ceil_div(bytes, calls), kLine)) {}

  HWY_INLINE void operator()() {
    for (const Index end = std::min(done_ + step_, bytes_); done_ < end; done_ += kLine) {
      __builtin_prefetch(first_ + done_, 0, 2);
    }
  }

 private:
  static constexpr Index kLine = 64;
  static constexpr Index kMostBytes = Index{1} << 20;  // More would push the work in hand out of the caches.

  const char* first_;
  Index bytes_;
  Index step_;
  Index done_ = 0;
};

/// The like-named functions of Engine.
template <class T>
class LaneCholesky {
 public:
  explicit LaneCholesky(Index dim) : dim_(dim), size_(dim * dim) {}

  void check_inputs(const T* matrices, Index count, double tolerance, std::int32_t* status) {
    const Members<const T> members = gather(matrices, count);
    Cell<double> sound;
    store(hn::IfThenElseZero(is_plainly_hermitian(members, tolerance), load(1.0)), sound);
    for (Index lane = 0; lane < count; ++lane) {
      status[lane] = sound.get(lane) != 0 ? kFactored : status_of_matrix(members[lane], dim_, tolerance);
    }
  }

  void cholesky(const CholeskyArgs<T>& group, const InputCheck* checks) {
    if (checks != nullptr) {
      check_inputs(group.matrices.data, group.count, checks->tolerance, group.status.data);
    } else {
      gather(group.matrices.data, group.count);
    }
    const Index tiles = triangle_.panels() * (triangle_.panels() + 1) / 2;
    const Index next_size = checks != nullptr ? checks->items_after * size_ : 0;
    triangle_.factor_in_place(
        Prefetcher(group.matrices.data + group.count * size_, next_size * Index{sizeof(T)}, tiles));
    for (Index lane = 0; lane < group.count; ++lane) {
      judge_factor(group, lane, [&](Index i) { return real(triangle_.at(i, i).get(lane)); });
    }
    if (!group.factors.empty()) scatter(members_of(group.factors.data, size_, group.count));
  }

 private:
  static constexpr int kSide = Triangle<T>::kSide;

  Members<const T> gather(const T* matrices, Index count) {
    const Members<const T> members = members_of(matrices, size_, count);
    triangle_.resize(dim_);
    triangle_.gather(members);
    return members;
  }

  /// |a - conj b|, or up to sqrt 2 times that.
  static HWY_INLINE Vec gap(Vec a, Vec b) { return hn::Abs(hn::Sub(a, b)); }
  static HWY_INLINE Vec gap(ComplexVec a, ComplexVec b) {
    return hn::Add(hn::Abs(hn::Sub(a.re, b.re)), hn::Abs(hn::Add(a.im, b.im)));
  }

  /// Compares the upper triangles with the gathered ones. It passes only what status_of_matrix() would, and nearly all
  /// of that: in each row, the sum of |A_ij - conj A_ji| / sqrt|A_ii A_jj| is within half the tolerance. An entry that
  /// is not finite leaves no finite sum, and neither does a zero on the diagonal.
  HWY_NOINLINE Mask is_plainly_hermitian(const Members<const T>& members, double tolerance) {
    Cell<double>* weights = workspace(weights_, dim_);
    for (Index i = 0; i < dim_; ++i) {
      store(reciprocal(hn::Sqrt(hn::Abs(real_part(load(triangle_.at(i, i)))))), weights[i]);
    }
    const Vec limit = load(std::min(tolerance, 1.0) / 2);
    Mask sound = hn::Eq(limit, limit);
    for (Index i = 0; i < dim_; ++i) {
      Vec sum = load(0.0);
      Vec other = sum;  // Two chains of additions.
      read_entries<T>(members, i * dim_ + i, dim_ - i, [&](Index k, Number<T> upper) HWY_ATTR {
        const Vec next = hn::MulAdd(gap(load(triangle_.at(i + k, i)), upper), load(weights[i + k]), other);
        other = sum;
        sum = next;
      });
      sound = hn::And(sound, hn::Le(hn::Mul(hn::Add(sum, other), load(weights[i])), limit));
    }
    return sound;
  }

  HWY_NOINLINE void scatter(const Members<T> members) {
    const Index dim = dim_;
    for (Index i = 0; i < dim; ++i) {
      write_entries(triangle_.row(i), kSide, members, i * dim, i + 1);
      for (T* member : members) std::fill_n(member + i * dim + i + 1, dim - 1 - i, T(0));
    }
  }

  Index dim_;
  Index size_;
  Triangle<T> triangle_;
  Cells<double> weights_;
};

}  // namespace haarflow::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
