// The engine for large matrices: one at a time, through BLAS and LAPACK on the calling thread.
#include <algorithm>
#include <array>
#include <cmath>

#include "kernels/api/blas.hpp"
#include "kernels/common/non_standardness.hpp"
#include "kernels/cpu/engine.hpp"

namespace haarflow::cpu {
namespace {

using blas::Matrix;
using blas::Op;

template <class T>
Matrix<T> room(std::vector<T>& cells, Index rows, Index cols) {
  if (std::ssize(cells) < rows * cols) cells.resize(rows * cols);
  return blas::dense(cells.data(), rows, cols);
}

/// L and Z, each as two dense squares of which only the lower triangles count.
template <class T>
struct KeptFactors {
  std::array<Matrix<T>, 2> l;
  std::array<Matrix<T>, 2> z;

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
class BlasEngine final : public Engine<T> {
 public:
  BlasEngine(Index dim, FillNormals fill_normals)
      : dim_(dim), size_(dim * dim), fill_normals_(fill_normals), tau_(dim), diagonal_(dim) {}

  void haar(Group group, std::uint64_t seed, std::span<const StreamId> ids, T* out) override {
    const Matrix<T> q = blas::dense(out, dim_, dim_);
    if (group == Group::kPermutation) {
      order_.resize(dim_);
      draw_permutation(seed, ids.front(), dim_, order_.data());
      std::fill_n(out, size_, T(0));
      for (Index i = 0; i < dim_; ++i) q(i, order_[i]) = 1;
      return;
    }
    for (Index i = 0; i < dim_; ++i) {
      fill_normals_(seed, counter_of(Purpose::kRotation, ids.front(), i * blocks_per_row<T>(dim_)), dim_ * kParts<T>,
                    reinterpret_cast<double*>(&q(i, 0)));
    }
    blas::lq<T>(q, tau_, work_);
    // Z = L Q is unique, and Q is Haar, only once L has a positive diagonal. A real reflector has determinant -1.
    double determinant = 1;
    for (Index i = 0; i < dim_; ++i) {
      diagonal_[i] = std::copysign(1.0, real(q(i, i)));
      determinant *= abs2(tau_[i]) > 0 ? -diagonal_[i] : diagonal_[i];
    }
    if (group == Group::kSpecialOrthogonal) diagonal_[0] *= determinant;
    blas::form_q<T>(q, tau_, work_);
    for (Index i = 0; i < dim_; ++i) {
      if (diagonal_[i] < 0) std::transform(&q(i, 0), &q(i, 0) + dim_, &q(i, 0), [](T x) { return -x; });
    }
  }

  void cholesky(const CholeskyArgs<T>& args, Index first, Index /*count*/) override {
    const Matrix<T> l = blas::dense(args.factors.data + first * size_, dim_, dim_);
    std::fill_n(l.data, size_, T(0));
    copy_triangle(blas::dense(args.matrices.data + first * size_, dim_, dim_), l);
    if (const Index pivot = blas::cholesky(l)) l(pivot - 1, pivot - 1) = 0;
  }

  void eigenvalues(const EigenvaluesArgs<T>& args, Index first, Index /*count*/) override {
    const Matrix<T> a = room(g_, dim_, dim_);
    copy_triangle(blas::dense(args.matrices.data + first * size_, dim_, dim_), a);
    double* out = args.values.data + first * dim_;
    std::fill_n(out, dim_, kNaN);
    for (Index i = 0; i < dim_; ++i) {
      if (!std::all_of(&a(i, 0), &a(i, i) + 1, [](T x) { return is_finite(x); })) return;
    }
    std::ranges::copy(blas::eigenvalues(a), out);
  }

  void bounds(const BoundsPlan& plan, const double* spectra, std::span<const double> s, BlockBounds* out) override {
    *out = block_bounds(plan, s.front(), spectra, room(scratch_, 1, bounds_scratch(dim_)).data);
  }

  void bounds(const BoundsPlan& plan, Factors factors, std::span<const double> s, BlockBounds* out) override {
    if (std::isnan(s.front())) return;
    auto next = diagonal_.begin();
    for (const Matrix<T> l : KeptFactors<T>(factors, dim_).l) next = std::ranges::copy(spectrum_of(l), next).out;
    bounds(plan, diagonal_.data(), s, out);
  }

  void start(const SweepProblem<T>& problem, std::span<const Index> inputs, Factors factors) override {
    const KeptFactors<T> kept(factors, dim_);
    if (problem.spectra.empty()) {
      copy_triangle(blas::dense(problem.factors.data + inputs.front() * size_, dim_, dim_), kept.l[0]);
      flip(kept.l[0], kept.z[1]);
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

  void step(Factors factors, const GroupRotations<T>& rotations, Index passive, double* s) override {
    if (rotations.given.empty()) haar(rotations.group, rotations.seed, rotations.ids, room(q_, dim_, dim_).data);
    const T* q = rotations.given.empty() ? q_.data() : rotations.given.front();

    // G holds the first p rows of Q, then the first a rows of J Q J.
    const Matrix<T> g = room(g_, dim_, dim_);
    const Matrix<T> upper = g.block(0, 0, passive, dim_);
    const Matrix<T> lower = g.block(passive, 0, dim_ - passive, dim_);
    std::copy_n(q, passive * dim_, upper.data);
    std::reverse_copy(q + passive * dim_, q + size_, lower.data);
    const KeptFactors<T> before(factors, dim_);
    multiply(upper, before.l);
    multiply(lower, before.z);

    const KeptFactors<T> after({factors.memory, passive}, dim_);
    const bool regular = factor(upper, after.l[0], after.z[1]) && factor(lower, after.z[0], after.l[1]);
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
    const Matrix<T> l = room(g_, triangle.rows, triangle.rows);
    std::fill_n(l.data, l.rows * l.rows, T(0));
    copy_triangle(read(triangle), l);
    return l;
  }

  /// The eigenvalues of L L*, for an L with rows of unit length. The next step draws its own Q, so its memory is free.
  std::vector<double> spectrum_of(Matrix<T> kept) {
    const Matrix<T> l = padded_copy(kept);
    const Matrix<T> correlations = room(q_, l.rows, l.rows);
    blas::gram(read(l), Op::kPlain, 0, correlations);
    for (Index i = 0; i < l.rows; ++i) correlations(i, i) = 0;
    std::vector<double> values = blas::eigenvalues(correlations);
    for (double& value : values) value += 1;
    return values.front() * kMaxEigenCondition >= values.back() ? values : blas::squared_singular_values(l);
  }

  static void multiply(Matrix<T> rows, const std::array<Matrix<T>, 2>& triangles) {
    Index first = 0;
    for (const Matrix<T> triangle : triangles) {
      if (triangle.rows == 0) continue;
      blas::multiply_by_triangle(rows.block(0, first, rows.rows, triangle.rows), read(triangle));
      first += triangle.rows;
    }
  }

  /// Sets F, with F F* = G G*, and its flip. It may destroy G. Returns false if G is singular.
  bool factor(Matrix<T> g, Matrix<T> f, Matrix<T> flipped) {
    blas::gram(read(g), Op::kPlain, 0, f);
    for (Index i = 0; i < f.rows; ++i) diagonal_[i] = real(f(i, i));
    if (blas::cholesky(f) == 0 && flip(f, flipped)) {
      double inflation = 0;  // The rows of the flip are the columns of F^-1, last to first.
      for (Index i = 0; i < f.rows; ++i) inflation += diagonal_[f.rows - 1 - i] * squares(&flipped(i, 0), i + 1);
      if (inflation <= kMaxInflation) return true;
    }
    blas::lq<T>(g, tau_, work_);
    copy_triangle(read(g), f);
    return flip(f, flipped);
  }

  /// to = J from^-* J. Returns false if `from` is singular.
  bool flip(Matrix<T> from, Matrix<T> to) {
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
  FillNormals fill_normals_;
  std::vector<T> q_;
  std::vector<T> g_;
  std::vector<T> tau_;
  std::vector<T> work_;
  std::vector<double> diagonal_;
  std::vector<double> scratch_;
  std::vector<std::int32_t> order_;
};

}  // namespace

template <class T>
std::unique_ptr<Engine<T>> make_blas_engine(Index dim, FillNormals fill_normals) {
  return std::make_unique<BlasEngine<T>>(dim, fill_normals);
}

template std::unique_ptr<Engine<double>> make_blas_engine(Index, FillNormals);
template std::unique_ptr<Engine<Complex>> make_blas_engine(Index, FillNormals);

}  // namespace haarflow::cpu
