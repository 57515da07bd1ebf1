// Programs on large matrices: one item at a time, with BLAS and LAPACK for the steps that they have.
#include "kernels/api/lapack.hpp"

#include <concepts>
#include <vector>

#include "kernels/api/blas_lock.hpp"
#include "kernels/common/linalg/formulas.hpp"
#include "kernels/cpu/linalg/runner.hpp"

namespace haarflow::cpu {
namespace lapack {

using namespace linalg;
using Size = Index;

#define HAARFLOW_INLINE inline
#define HAARFLOW_LAMBDA
#define HAARFLOW_ROUTINE
// clang-format off: each needs those above it.
#include "kernels/common/linalg/plain_reals-inl.hpp"
#include "kernels/common/linalg/steps-inl.hpp"
#include "kernels/cpu/linalg/team-inl.hpp"
// clang-format on
#undef HAARFLOW_INLINE
#undef HAARFLOW_LAMBDA
#undef HAARFLOW_ROUTINE

CBLAS_TRANSPOSE transposition(Block a) {
  return !a.is_transposed() ? CblasNoTrans : a.is_conjugated != 0 ? CblasConjTrans : CblasTrans;
}

template <class Real, bool kComplex>
class Runner {
  using Team = Thread<Real, kComplex, 1>;
  using Number = typename Team::Number;
  using Fortran = blas::Fortran<Real, kComplex>;

 public:
  explicit Runner(const LinalgTask& task) : task_(task), team_{reinterpret_cast<Number*>(task.workspace), nullptr} {}

  void run(Index item) {
    item_ = item;
    status() = 0;
    for (const Step& step : task_.program) {
      step.visit([&]<class Kind>(const Kind& kind) {
        if constexpr (TransferStep<Kind>) {
          transfer(kind);
        } else if constexpr (LibraryStep<Kind>) {
          const blas::Lock lock;
          if (status() == 0) call(kind);
        } else if (status() == 0) {
          execute(team_, kind);
        }
      });
    }
    task_.batch.status[item] = static_cast<std::int32_t>(status());
  }

 private:
  Real& status() const { return *team_.reals(kStatusCell); }
  Fortran* at(Block a) const { return reinterpret_cast<Fortran*>(team_.numbers(a.offset)); }

  /// Calls move(the caller's entry, i, j). One side walks across the other's lines; strips keep those in the cache.
  template <class Move>
  void for_each_entry(int array, Block a, const Move& move) const {
    constexpr Index kStrip = 16;
    const Operand& operand = task_.batch.arrays[array];
    Real* const given = static_cast<Real*>(operand.data) + item_ * operand.stride * Team::kParts;
    for (Index top = 0; top < a.rows; top += kStrip) {
      for (Index j = 0; j < a.cols; ++j) {
        for (Index i = top; i < std::min<Index>(top + kStrip, a.rows); ++i)
          move(given + (i * operand.leading + j) * Team::kParts, i, j);
      }
    }
  }

  void transfer(const Read& step) const {
    const auto to = view(team_, step.to);
    for_each_entry(step.array, step.to,
                   [&](Real* given, Index i, Index j) { std::memcpy(&to(i, j), given, sizeof(Number)); });
  }

  void transfer(const Write& step) const {
    const auto from = view(team_, step.from);
    const bool is_good = status() == 0;
    const Number other = constant<Number>(1) * static_cast<Real>(is_good ? 0 : kNaN);
    for_each_entry(step.array, step.from, [&](Real* given, Index i, Index j) {
      const bool is_in = is_good && i >= first_row(step.part, j) && i < end_row(step.part, j, from.rows);
      std::memcpy(given, is_in ? &from(i, j) : &other, sizeof(Number));
    });
  }

  void transfer(const WriteReals& step) const {
    for (int i = 0; i < step.from.size; ++i) write_real(team_.item(0), step, task_.batch.arrays[step.array], item_, i);
  }

  void call(const Multiply& step) const {
    const auto [c, a, b, subtracts] = step;
    blas::any_gemm<Real, kComplex>(transposition(a), transposition(b), c.rows, c.cols, a.cols, subtracts != 0 ? -1 : 1,
                                   at(a), a.leading(), at(b), b.leading(), subtracts, at(c), c.right);
  }

  void call(const Substitute& step) const {
    const auto [t, b, part, has_unit_diagonal] = step;
    blas::any_trsm<Real, kComplex>(CblasLeft, (part == Part::kLower) != t.is_transposed() ? CblasLower : CblasUpper,
                                   transposition(t), has_unit_diagonal != 0 ? CblasUnit : CblasNonUnit, b.rows, b.cols,
                                   1, at(t), t.leading(), at(b), b.right);
  }

  void call(const Cholesky& step) {
    const Block a = step.a;
    HAARFLOW_LAPACK(Real, kComplex, potrf, potrf, "L", &a.rows, at(a), &a.right, &info_)
    settle_pivots(team_.item(0), step, info_);
  }

  void call(const Eliminate& step) {
    const Block a = step.a;
    integers_.resize(a.rows);
    HAARFLOW_LAPACK(Real, kComplex, getrf, getrf, &a.rows, &a.cols, at(a), &a.right, integers_.data(), &info_)
    settle_sign(team_.item(0), step, integers_.data());
  }

  void call(const Qr& step) {
    const Block a = step.a;
    const int size = reserve(Index{kWorkPerLine} * a.cols);
    HAARFLOW_LAPACK(Real, kComplex, geqrf, geqrf, &a.rows, &a.cols, at(a), &a.right, at(step.tau), work_.data(), &size,
                    &info_)
  }

  void call(const FormQ& step) {
    const Block a = step.a;
    const int size = reserve(Index{kWorkPerLine} * a.cols);
    HAARFLOW_LAPACK(Real, kComplex, orgqr, ungqr, &a.rows, &a.cols, &step.tau.rows, at(a), &a.right, at(step.tau),
                    work_.data(), &size, &info_)
  }

  void call(const Eigh& step) {
    const Block a = step.a;
    const int n = a.rows;
    Real* const d = team_.reals(step.values.offset);
    Real* const e = team_.reals(step.real_work.offset);
    const int size = reserve(Index{n} * (kWorkPerLine + (step.has_vectors != 0 ? 2 * n : 0)));
    if (step.has_vectors == 0) {
      HAARFLOW_LAPACK(Real, kComplex, sytrd, hetrd, "L", &n, at(a), &a.right, d, e, at(step.work), work_.data(), &size,
                      &info_)
      // xSYEV would go straight on. But where the iteration's squares underflow, even the large values lose digits.
      const auto is_negligible = [](Real x) { return std::fabs(x) < kEpsilon<Real> / 1024; };
      std::replace_if(e, e + n - 1, is_negligible, 0);
      HAARFLOW_REAL_LAPACK(Real, sterf, &n, d, e, &info_)
    } else {
      integers_.resize(3 + 5 * n);
      const int integers = std::ssize(integers_);
      if constexpr (kComplex) {
        real_work_.resize(size);
        HAARFLOW_COMPLEX_LAPACK(Real, heevd, "V", "L", &n, at(a), &a.right, d, work_.data(), &size, real_work_.data(),
                                &size, integers_.data(), &integers, &info_)
      } else {
        HAARFLOW_REAL_LAPACK(Real, syevd, "V", "L", &n, at(a), &a.right, d, work_.data(), &size, integers_.data(),
                             &integers, &info_)
      }
    }
    if (info_ != 0) status() = kNotConverged;
  }

  void call(const Svd& step) {
    const Block a = step.a;
    const Index m = a.rows, n = a.cols;
    const char* job = step.has_vectors == 0 ? "N" : step.u.cols > n ? "A" : "S";
    const Index square = step.has_vectors == 0 ? 0 : n * n;
    const int size = reserve(4 * square + kWorkPerLine * n + m + (step.u.cols > n ? kWorkPerLine * m : 0));
    copy_.assign(at(a), at(a) + (n + 1) * a.right);
    integers_.resize(8 * n);
    Real* const d = team_.reals(step.values.offset);
    const int vh_leading = std::max(step.vh.right, 1);
    if constexpr (kComplex) {
      real_work_.resize(7 * n + (step.has_vectors == 0 ? 0 : 5 * square + 2 * m * n));
      HAARFLOW_COMPLEX_LAPACK(Real, gesdd, job, &a.rows, &a.cols, copy_.data(), &a.right, d, at(step.u), &a.right,
                              at(step.vh), &vh_leading, work_.data(), &size, real_work_.data(), integers_.data(),
                              &info_)
    } else {
      HAARFLOW_REAL_LAPACK(Real, gesdd, job, &a.rows, &a.cols, copy_.data(), &a.right, d, at(step.u), &a.right,
                           at(step.vh), &vh_leading, work_.data(), &size, integers_.data(), &info_)
    }
    if (info_ != 0) status() = kNotConverged;
  }

  /// Returns `size`, not the capacity: LAPACK picks its blocks, and so its bits, from it.
  int reserve(Index size) {
    size = std::min<Index>(size, kMostWork);
    work_.resize(std::max<Index>(std::ssize(work_), size + task_.program.length));
    return static_cast<int>(size);
  }

  static constexpr int kWorkPerLine = 128;
  static constexpr Index kMostWork = Index{1} << 29;  ///< More than any routine needs within the limits on sizes.

  const LinalgTask& task_;
  Team team_;
  Index item_ = 0;
  lapack_int info_ = 0;
  std::vector<Fortran> work_;
  std::vector<Fortran> copy_;
  std::vector<Real> real_work_;
  std::vector<lapack_int> integers_;
};

}  // namespace lapack

void run_with_lapack(const LinalgTask& task) {
  task.type.dispatch([&](auto real, auto is_complex) {
    lapack::Runner<decltype(real), is_complex> runner(task);
    for (Index item = task.first; item < task.end; ++item) runner.run(item);
  });
}

}  // namespace haarflow::cpu
