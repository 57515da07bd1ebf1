// The engine for large matrices: one at a time, through StripKernels and LAPACK on the calling thread.
#include <algorithm>
#include <array>
#include <cmath>

#include "kernels/api/blas.hpp"
#include "kernels/common/non_standardness.hpp"
#include "kernels/cpu/engine.hpp"
#include "kernels/cpu/verdict.hpp"

namespace haarflow::cpu {
namespace {

using blas::Matrix;
using blas::Op;

template <class T>
Matrix<T> workspace(std::vector<T>& cells, Index rows, Index cols) {
  if (std::ssize(cells) < rows * cols) cells.resize(rows * cols);
  return blas::dense(cells.data(), rows, cols);
}

/// L and Z, as dense squares.
template <class T>
struct KeptFactors {
  Triangles<T> l;
  Triangles<T> z;

  KeptFactors(Factors factors, Index dim) {
    const Index first = factors.split;
    const Index second = dim - first;
    l[0] = blas::dense(reinterpret_cast<T*>(factors.memory), first, first);
    l[1] = blas::dense(l[0].data + first * first, second, second);
    z[0] = blas::dense(l[1].data + second * second, second, second);
    z[1] = blas::dense(z[0].data + second * second, first, first);
  }
};

template <class T>
void copy_triangle(Matrix<const T> from, Matrix<T> to) {
  for (Index i = 0; i < to.rows; ++i) std::copy_n(&from(i, 0), i + 1, &to(i, 0));
}

template <class T>
double squares(const T* values, Index count) {
  std::array<double, 4> parts = {};  // Four chains of additions hide each other's latency.
  Index i = 0;
  for (; i + 4 <= count; i += 4) {
    for (int k = 0; k < 4; ++k) parts[k] += abs2(values[i + k]);
  }
  for (; i < count; ++i) parts[0] += abs2(values[i]);
  return (parts[0] + parts[1]) + (parts[2] + parts[3]);
}

template <class T>
void scale_row(Matrix<T> triangle, Index i, double scale) {
  for (Index j = 0; j <= i; ++j) triangle(i, j) = triangle(i, j) * scale;
}

template <class T>
class LargeEngine final : public Engine<T> {
 public:
  LargeEngine(Index dim, std::unique_ptr<StripKernels<T>> kernels)
      : dim_(dim), size_(dim * dim), kernels_(std::move(kernels)), tau_(dim), spectrum_(dim) {}

  void haar(Group group, std::uint64_t seed, std::span<const StreamId> ids, T* out) override {
    if (group != Group::kPermutation) return kernels_->haar(group, seed, ids.front(), out);
    order_.resize(dim_);
    draw_permutation(seed, ids.front(), dim_, order_.data());
    std::fill_n(out, size_, T(0));
    for (Index i = 0; i < dim_; ++i) out[i * dim_ + order_[i]] = 1;
  }

  void cholesky(const CholeskyArgs<T>& group) override {
    const Matrix<T> l = group.factors.empty() ? workspace(g_, dim_, dim_) : blas::dense(group.factors.data, dim_, dim_);
    if (!group.factors.empty()) std::fill_n(l.data, size_, T(0));
    copy_triangle(blas::dense(group.matrices.data, dim_, dim_), l);
    if (const Index pivot = blas::cholesky(l)) l(pivot - 1, pivot - 1) = 0;
    judge_factor(group, 0, [&](Index i) { return real(l(i, i)); });
  }

  void eigenvalues(const EigenvaluesArgs<T>& args, Index first, Index /*count*/) override {
    const Matrix<T> a = workspace(g_, dim_, dim_);
    copy_triangle(blas::dense(args.matrices.data + first * size_, dim_, dim_), a);
    double* out = args.values.data + first * dim_;
    std::fill_n(out, dim_, kNaN);
    for (Index i = 0; i < dim_; ++i) {
      if (!std::all_of(&a(i, 0), &a(i, i) + 1, [](T x) { return is_finite(x); })) return;
    }
    std::ranges::copy(blas::eigenvalues(a), out);
  }

  void bounds(const BoundsPlan& plan, const double* spectra, std::span<const double> s, BlockBounds* out) override {
    *out = block_bounds(plan, s.front(), spectra, workspace(scratch_, 1, bounds_scratch(dim_)).data);
  }

  void bounds(const BoundsPlan& plan, Factors factors, std::span<const double> s, BlockBounds* out) override {
    if (std::isnan(s.front())) return;
    auto next = spectrum_.begin();
    for (const Matrix<T> l : KeptFactors<T>(factors, dim_).l) next = std::ranges::copy(spectrum_of(l), next).out;
    bounds(plan, spectrum_.data(), s, out);
  }

  void start(const SweepProblem<T>& problem, std::span<const Index> inputs, Factors factors) override {
    const KeptFactors<T> kept(factors, dim_);
    if (problem.spectra.empty()) {
      copy_triangle(blas::dense(problem.factors.data + inputs.front() * size_, dim_, dim_), kept.l[0]);
      flip_triangle(kept.l[0], kept.z[1]);
      return;
    }
    const double* eigenvalue = problem.spectra.data + inputs.front() * dim_;
    for (const int block : {0, 1}) {
      const Matrix<T> l = kept.l[block];
      const Matrix<T> z = kept.z[1 - block];
      std::fill_n(l.data, l.rows * l.rows, T(0));
      std::fill_n(z.data, l.rows * l.rows, T(0));
      for (Index i = 0, mirror = l.rows - 1; i < l.rows; ++i, --mirror) {
        l(i, i) = std::sqrt(*eigenvalue++);
        z(mirror, mirror) = 1 / real(l(i, i));
      }
    }
  }

  void flip(Factors factors, const double* signs) override {
    const KeptFactors<T> kept(factors, dim_);
    for (const int block : {0, 1}) {
      for (Index i = 0, rows = kept.l[block].rows; i < rows; ++i, ++signs) {
        scale_row(kept.l[block], i, *signs);
        scale_row(kept.z[1 - block], rows - 1 - i, *signs);
      }
    }
  }

  void step(Factors factors, const GroupRotations<T>& rotations, Index passive, double* s) override {
    if (rotations.given.empty()) haar(rotations.group, rotations.seed, rotations.ids, workspace(q_, dim_, dim_).data);
    const T* q = rotations.given.empty() ? q_.data() : rotations.given.front();
    const KeptFactors<T> before(factors, dim_);
    kernels_->multiply(kPassive, q, passive, before.l);
    if (passive < dim_) kernels_->multiply(kActive, q, dim_ - passive, before.z);

    const KeptFactors<T> after({factors.memory, passive}, dim_);
    const bool regular = factor(kPassive, after.l[0], after.z[1]) && factor(kActive, after.z[0], after.l[1]);
    Log1pSum sum;
    normalize(after.l[0], after.z[1], sum);
    normalize(after.l[1], after.z[0], sum);
    *s = regular ? sum.total() / 2 : kNaN;
  }

  void covariances(Factors factors, Index /*count*/, T* out) override {
    std::fill_n(out, size_, T(0));
    Index first = 0;
    for (const Matrix<T> kept : KeptFactors<T>(factors, dim_).l) {
      if (kept.rows == 0) continue;
      const Matrix<T> l = padded_copy(kept);
      const Matrix<T> block = blas::dense(out, dim_, dim_).block(first, first, l.rows, l.rows);
      blas::gram(read(l), Op::kPlain, 0, block);
      for (Index i = 0; i < l.rows; ++i) {
        for (Index j = 0; j < i; ++j) block(j, i) = conj(block(i, j));
      }
      first += l.rows;
    }
  }

 private:
  /// A triangle with zeros above its diagonal, in G's memory.
  Matrix<T> padded_copy(Matrix<T> triangle) {
    const Matrix<T> l = workspace(g_, triangle.rows, triangle.rows);
    std::fill_n(l.data, l.rows * l.rows, T(0));
    copy_triangle(read(triangle), l);
    return l;
  }

  /// The eigenvalues of L L*, for an L with rows of unit length. The next step draws its own Q, so its memory is free.
  std::vector<double> spectrum_of(Matrix<T> kept) {
    const Matrix<T> l = padded_copy(kept);
    const Matrix<T> correlations = workspace(q_, l.rows, l.rows);
    blas::gram(read(l), Op::kPlain, 0, correlations);
    for (Index i = 0; i < l.rows; ++i) correlations(i, i) = 0;
    std::vector<double> values = blas::eigenvalues(correlations);
    for (double& value : values) value += 1;
    return values.front() * kMaxEigenCondition >= values.back() ? values : blas::squared_singular_values(l);
  }

  /// Sets F, with F F* = G G*, and its flip. Returns false if G is singular.
  bool factor(Side side, Matrix<T> f, Matrix<T> flipped) {
    if (f.rows == 0 || kernels_->factor(side, f, flipped) <= kMaxInflation) return true;
    const Matrix<T> g = workspace(g_, f.rows, dim_);
    kernels_->copy_product(side, g);
    blas::lq<T>(g, tau_, work_);
    copy_triangle(read(g), f);
    return flip_triangle(f, flipped);
  }

  /// to = J from^-* J. Returns false if `from` is singular.
  bool flip_triangle(Matrix<T> from, Matrix<T> to) {
    const Index last = from.rows - 1;
    copy_triangle(read(from), to);
    const bool regular = blas::invert_triangle(to);
    constexpr Index kBlock = 32;  // One side of each swap walks down a column; blocks keep its lines in the cache.
    for (Index first = 0; 2 * first <= last; first += kBlock) {
      for (Index i = first; i <= last - first; ++i) {
        for (Index j = first; j <= std::min({i, last - i, first + kBlock - 1}); ++j) {
          const T entry = to(i, j);
          to(i, j) = conj(to(last - j, last - i));
          to(last - j, last - i) = conj(entry);
        }
      }
    }
    return regular;
  }

  /// Adds a block's share of 2 S to `sum`, and scales the rows of L to unit length, and its flip to match.
  static void normalize(Matrix<T> l, Matrix<T> z, Log1pSum& sum) {
    for (Index i = 0; i < l.rows; ++i) {
      const double off_diagonal = squares(&l(i, 0), i);
      sum.add(off_diagonal / abs2(l(i, i)));
      const double length = std::sqrt(off_diagonal + abs2(l(i, i)));
      scale_row(l, i, 1 / length);
      scale_row(z, l.rows - 1 - i, length);
    }
  }

  Index dim_;
  Index size_;
  std::unique_ptr<StripKernels<T>> kernels_;
  std::vector<T> q_;
  std::vector<T> g_;
  std::vector<T> tau_;
  std::vector<T> work_;
  std::vector<double> spectrum_;
  std::vector<double> scratch_;
  std::vector<std::int32_t> order_;
};

}  // namespace

template <class T>
std::unique_ptr<Engine<T>> make_large_engine(Index dim, std::unique_ptr<StripKernels<T>> kernels) {
  return std::make_unique<LargeEngine<T>>(dim, std::move(kernels));
}

template std::unique_ptr<Engine<double>> make_large_engine(Index, std::unique_ptr<StripKernels<double>>);
template std::unique_ptr<Engine<Complex>> make_large_engine(Index, std::unique_ptr<StripKernels<Complex>>);

}  // namespace haarflow::cpu
