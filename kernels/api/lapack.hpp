// Calls of the host's BLAS and LAPACK for any of the four scalar types.
#pragma once

#include <cblas.h>
#include <lapack.h>

#include <type_traits>
#include <utility>

namespace haarflow::blas {

/// LAPACK's type for a real or complex number made of floats or doubles.
template <class Real, bool kIsComplexNumber>
using Fortran =
    std::conditional_t<kIsComplexNumber,
                       std::conditional_t<sizeof(Real) == sizeof(float), lapack_complex_float, lapack_complex_double>,
                       Real>;

}  // namespace haarflow::blas

/// In a template: calls LAPACK_sNAME or LAPACK_dNAME, as `Real` is float or double.
#define HAARFLOW_REAL_LAPACK(Real, name, ...)  \
  if constexpr (std::is_same_v<Real, float>) { \
    LAPACK_s##name(__VA_ARGS__);               \
  } else {                                     \
    LAPACK_d##name(__VA_ARGS__);               \
  }

/// Likewise LAPACK_cNAME or LAPACK_zNAME.
#define HAARFLOW_COMPLEX_LAPACK(Real, name, ...) \
  if constexpr (std::is_same_v<Real, float>) {   \
    LAPACK_c##name(__VA_ARGS__);                 \
  } else {                                       \
    LAPACK_z##name(__VA_ARGS__);                 \
  }

/// For a routine whose real and complex forms take the same arguments.
#define HAARFLOW_LAPACK(Real, is_complex, real_name, complex_name, ...) \
  if constexpr (is_complex) {                                           \
    HAARFLOW_COMPLEX_LAPACK(Real, complex_name, __VA_ARGS__)            \
  } else {                                                              \
    HAARFLOW_REAL_LAPACK(Real, real_name, __VA_ARGS__)                  \
  }

namespace haarflow::blas {

/// Column-major xGEMM, with real factors.
template <class Real, bool kIsComplexNumber>
void any_gemm(CBLAS_TRANSPOSE op_a, CBLAS_TRANSPOSE op_b, int m, int n, int k, Real alpha, const void* a, int lda,
              const void* b, int ldb, Real beta, void* c, int ldc) {
  constexpr bool kIsSingle = std::is_same_v<Real, float>;
  if constexpr (kIsComplexNumber) {
    const Real scale[2] = {alpha, 0}, keep[2] = {beta, 0};
    (kIsSingle ? cblas_cgemm : cblas_zgemm)(CblasColMajor, op_a, op_b, m, n, k, scale, a, lda, b, ldb, keep, c, ldc);
  } else {
    std::get<kIsSingle ? 0 : 1>(std::pair(&cblas_sgemm, &cblas_dgemm))(
        CblasColMajor, op_a, op_b, m, n, k, alpha, static_cast<const Real*>(a), lda, static_cast<const Real*>(b), ldb,
        beta, static_cast<Real*>(c), ldc);
  }
}

/// Column-major xTRSM, with a real factor.
template <class Real, bool kIsComplexNumber>
void any_trsm(CBLAS_SIDE side, CBLAS_UPLO triangle, CBLAS_TRANSPOSE op, CBLAS_DIAG diagonal, int m, int n, Real alpha,
              const void* a, int lda, void* b, int ldb) {
  constexpr bool kIsSingle = std::is_same_v<Real, float>;
  if constexpr (kIsComplexNumber) {
    const Real scale[2] = {alpha, 0};
    (kIsSingle ? cblas_ctrsm : cblas_ztrsm)(CblasColMajor, side, triangle, op, diagonal, m, n, scale, a, lda, b, ldb);
  } else {
    std::get<kIsSingle ? 0 : 1>(std::pair(&cblas_strsm, &cblas_dtrsm))(CblasColMajor, side, triangle, op, diagonal, m,
                                                                       n, alpha, static_cast<const Real*>(a), lda,
                                                                       static_cast<Real*>(b), ldb);
  }
}

}  // namespace haarflow::blas
