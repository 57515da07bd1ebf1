// LAPACK is column-major, so it sees the transpose of each matrix: our lower triangle is its upper one, our LQ its QR.
#include "kernels/api/blas.hpp"

#include <cblas.h>
#include <lapack.h>

#include <algorithm>
#include <cmath>
#include <string_view>

#include "haarflow/error.hpp"
#include "kernels/api/blas_lock.hpp"

namespace haarflow::blas {
namespace {

/// Workspace for LAPACK's blocked algorithms, in elements for each row.
constexpr Index kWorkPerRow = 128;

template <class T>
CBLAS_TRANSPOSE transposition(Op op) {
  if (op == Op::kPlain) return CblasNoTrans;
  return kIsComplex<T> ? CblasConjTrans : CblasTrans;
}

lapack_complex_double* fortran(Complex* values) { return reinterpret_cast<lapack_complex_double*>(values); }

/// A matrix's sizes as LAPACK takes them, and the lock to call it.
struct Sizes {
  template <class T>
  explicit Sizes(Matrix<T> a) : rows(a.rows), cols(a.cols), stride(a.stride) {}
  Lock lock;
  lapack_int rows, cols, stride;
  lapack_int info = 0;
};

template <class T>
lapack_int reserve(std::vector<T>& work, Index rows) {
  work.resize(std::max<Index>(std::ssize(work), rows * kWorkPerRow));
  return rows * kWorkPerRow;  // Not the capacity: LAPACK picks its block size, and so its bits, from this.
}

/// Divides the lower triangle by a power of two near its largest entry, and returns that power.
template <class T>
double scale_triangle(Matrix<T> a) {
  const auto row = [&](Index i) { return std::span(reinterpret_cast<double*>(&a(i, 0)), (i + 1) * kParts<T>); };
  double largest = 0;
  for (Index i = 0; i < a.rows; ++i) {
    for (const double x : row(i)) largest = std::max(largest, std::abs(x));
  }
  const double unit = power_of_two_near(largest);
  for (Index i = 0; i < a.rows; ++i) {
    for (double& x : row(i)) x *= 1 / unit;
  }
  return unit;
}

}  // namespace

const char* better_core_type() {
#ifdef __x86_64__
  if (std::string_view(openblas_get_corename()) != "Prescott") return nullptr;
  if (__builtin_cpu_supports("avx512vl")) return "SkylakeX";
  if (__builtin_cpu_supports("avx2")) return "Haswell";
#endif
  return nullptr;
}

template <class T>
void gemm(double alpha, Matrix<const T> a, Op op_a, Matrix<const T> b, Op op_b, double beta, Matrix<T> c) {
  const Lock lock;
  const Index inner = op_a == Op::kPlain ? a.cols : a.rows;
  if constexpr (kIsComplex<T>) {
    const Complex scale = alpha;
    const Complex keep = beta;
    cblas_zgemm(CblasRowMajor, transposition<T>(op_a), transposition<T>(op_b), c.rows, c.cols, inner, &scale, a.data,
                a.stride, b.data, b.stride, &keep, c.data, c.stride);
  } else {
    cblas_dgemm(CblasRowMajor, transposition<T>(op_a), transposition<T>(op_b), c.rows, c.cols, inner, alpha, a.data,
                a.stride, b.data, b.stride, beta, c.data, c.stride);
  }
}

template <class T>
void gram(Matrix<const T> a, Op op, double beta, Matrix<T> c) {
  const Lock lock;
  const Index inner = op == Op::kPlain ? a.cols : a.rows;
  if constexpr (kIsComplex<T>) {
    cblas_zherk(CblasRowMajor, CblasLower, transposition<T>(op), c.rows, inner, 1, a.data, a.stride, beta, c.data,
                c.stride);
  } else {
    cblas_dsyrk(CblasRowMajor, CblasLower, transposition<T>(op), c.rows, inner, 1, a.data, a.stride, beta, c.data,
                c.stride);
  }
}

/// xTRMM and xTRSM take the same arguments.
template <class T>
static void apply_triangle(decltype(cblas_dtrmm)& real, decltype(cblas_ztrmm)& complex, Matrix<T> b,
                           Matrix<const T> l) {
  const Lock lock;
  if constexpr (kIsComplex<T>) {
    const Complex one = 1;
    complex(CblasRowMajor, CblasRight, CblasLower, CblasNoTrans, CblasNonUnit, b.rows, b.cols, &one, l.data, l.stride,
            b.data, b.stride);
  } else {
    real(CblasRowMajor, CblasRight, CblasLower, CblasNoTrans, CblasNonUnit, b.rows, b.cols, 1, l.data, l.stride, b.data,
         b.stride);
  }
}

template <class T>
void multiply_by_triangle(Matrix<T> b, Matrix<const T> l) {
  apply_triangle(cblas_dtrmm, cblas_ztrmm, b, l);
}

template <class T>
void divide_by_triangle(Matrix<T> b, Matrix<const T> l) {
  apply_triangle(cblas_dtrsm, cblas_ztrsm, b, l);
}

template <class T>
Index cholesky(Matrix<T> a) {
  Sizes n(a);
  if constexpr (kIsComplex<T>) {
    LAPACK_zpotrf("U", &n.rows, fortran(a.data), &n.stride, &n.info);
  } else {
    LAPACK_dpotrf("U", &n.rows, a.data, &n.stride, &n.info);
  }
  return n.info;
}

template <class T>
bool invert_triangle(Matrix<T> l) {
  Sizes n(l);
  if constexpr (kIsComplex<T>) {
    LAPACK_ztrtri("U", "N", &n.rows, fortran(l.data), &n.stride, &n.info);
  } else {
    LAPACK_dtrtri("U", "N", &n.rows, l.data, &n.stride, &n.info);
  }
  return n.info == 0;
}

template <class T>
void lq(Matrix<T> a, std::span<T> tau, std::vector<T>& work) {
  Sizes n(a);
  const lapack_int length = reserve(work, a.rows);
  if constexpr (kIsComplex<T>) {
    LAPACK_zgeqrf(&n.cols, &n.rows, fortran(a.data), &n.stride, fortran(tau.data()), fortran(work.data()), &length,
                  &n.info);
  } else {
    LAPACK_dgeqrf(&n.cols, &n.rows, a.data, &n.stride, tau.data(), work.data(), &length, &n.info);
  }
}

/// Points a complex matrix at a copy with a spare row. In xHETRD and xGESVD, the ZGEMV of OpenBLAS 0.3.21 reads one
/// stride past the end.
template <class T>
static std::vector<T> give_spare_row(Matrix<T>& a) {
  if (!kIsComplex<T>) return {};
  std::vector<T> copy((a.rows + 1) * a.cols);
  for (Index i = 0; i < a.rows; ++i) std::copy_n(&a(i, 0), i + 1, &copy[i * a.cols]);
  a = dense(copy.data(), a.rows, a.cols);
  return copy;
}

template <class T>
std::vector<double> eigenvalues(Matrix<T> a) {
  const std::vector<T> copy = give_spare_row(a);
  const double unit = scale_triangle(a);
  Sizes n(a);
  std::vector<double> values(a.rows);
  std::vector<double> couplings(a.rows);
  std::vector<T> tau(a.rows);
  std::vector<T> work;
  const lapack_int length = reserve(work, a.rows);
  if constexpr (kIsComplex<T>) {
    LAPACK_zhetrd("U", &n.rows, fortran(a.data), &n.stride, values.data(), couplings.data(), fortran(tau.data()),
                  fortran(work.data()), &length, &n.info);
  } else {
    LAPACK_dsytrd("U", &n.rows, a.data, &n.stride, values.data(), couplings.data(), tau.data(), work.data(), &length,
                  &n.info);
  }
  // xSYEV would go straight on. But where the iteration's squares underflow, even the large eigenvalues lose digits.
  constexpr double kNegligible = 1e-20;
  const auto negligible = [](double x) { return std::abs(x) < kNegligible; };
  std::ranges::replace_if(values, negligible, 0.0);
  std::ranges::replace_if(couplings, negligible, 0.0);
  LAPACK_dsterf(&n.rows, values.data(), couplings.data(), &n.info);
  if (n.info != 0) throw RuntimeFailure("LAPACK's eigenvalue iteration did not converge");
  for (double& value : values) value *= unit;
  return values;
}

template <class T>
std::vector<double> squared_singular_values(Matrix<T> l) {
  const std::vector<T> copy = give_spare_row(l);
  const auto clear_upper = [&] {
    for (Index i = 0; i < l.rows; ++i) std::fill(&l(i, i) + 1, &l(i, 0) + l.cols, T(0));
  };
  Sizes n(l);
  std::vector<double> values(l.rows);
  std::vector<double> real_work(5 * l.rows);
  std::vector<lapack_int> pivots(l.rows);
  std::vector<T> tau(l.rows);
  std::vector<T> work;
  const lapack_int length = reserve(work, l.rows);
  const lapack_int one = 1;
  clear_upper();
  if constexpr (kIsComplex<T>) {
    LAPACK_zgeqp3(&n.cols, &n.rows, fortran(l.data), &n.stride, pivots.data(), fortran(tau.data()),
                  fortran(work.data()), &length, real_work.data(), &n.info);
    clear_upper();
    LAPACK_zgesvd("N", "N", &n.cols, &n.rows, fortran(l.data), &n.stride, values.data(), nullptr, &one, nullptr, &one,
                  fortran(work.data()), &length, real_work.data(), &n.info);
  } else {
    LAPACK_dgeqp3(&n.cols, &n.rows, l.data, &n.stride, pivots.data(), tau.data(), work.data(), &length, &n.info);
    clear_upper();
    LAPACK_dgesvd("N", "N", &n.cols, &n.rows, l.data, &n.stride, values.data(), nullptr, &one, nullptr, &one,
                  work.data(), &length, &n.info);
  }
  if (n.info != 0) throw RuntimeFailure("LAPACK's singular value iteration did not converge");
  std::ranges::reverse(values);
  for (double& value : values) value *= value;
  return values;
}

bool singular_value_decomposition(Matrix<double> a, Matrix<double> u, std::span<double> values, Matrix<double> vt) {
  Sizes n(a);
  const lapack_int u_stride = u.stride;
  const lapack_int vt_stride = vt.stride;
  std::vector<double> work(a.rows * (4 * a.rows + kWorkPerRow));
  std::vector<lapack_int> indices(8 * a.rows);
  const lapack_int length = std::ssize(work);
  LAPACK_dgesdd("A", &n.cols, &n.rows, a.data, &n.stride, values.data(), vt.data, &vt_stride, u.data, &u_stride,
                work.data(), &length, indices.data(), &n.info);
  return n.info == 0;
}

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type.
#define HAARFLOW_INSTANTIATE_BLAS(T)                                                       \
  template void gemm(double, Matrix<const T>, Op, Matrix<const T>, Op, double, Matrix<T>); \
  template void gram(Matrix<const T>, Op, double, Matrix<T>);                              \
  template void multiply_by_triangle(Matrix<T>, Matrix<const T>);                          \
  template void divide_by_triangle(Matrix<T>, Matrix<const T>);                            \
  template Index cholesky(Matrix<T>);                                                      \
  template bool invert_triangle(Matrix<T>);                                                \
  template void lq(Matrix<T>, std::span<T>, std::vector<T>&);                              \
  template std::vector<double> eigenvalues(Matrix<T>);                                     \
  template std::vector<double> squared_singular_values(Matrix<T>);
// NOLINTEND(bugprone-macro-parentheses)
HAARFLOW_INSTANTIATE_BLAS(double)
HAARFLOW_INSTANTIATE_BLAS(Complex)

}  // namespace haarflow::blas
