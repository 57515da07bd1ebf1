// The host's BLAS and LAPACK, for double and Complex, on row-major matrices. Each call runs on the calling thread
// alone, because a threaded BLAS changes its bits with the thread count. Triangles are lower triangles.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "kernels/common/scalar.hpp"

namespace haarflow::blas {

/// A row-major matrix that may be part of a larger one.
template <class T>
struct Matrix {
  T* data;
  Index rows;
  Index cols;
  Index stride;

  T& operator()(Index row, Index col) const { return data[row * stride + col]; }
  Matrix block(Index row, Index col, Index height, Index width) const {
    return {data + row * stride + col, height, width, stride};
  }
};

template <class T>
Matrix<T> dense(T* data, Index rows, Index cols) {
  return {data, rows, cols, cols};
}

enum class Op { kPlain, kAdjoint };

/// C = alpha op(A) op(B) + beta C.
template <class T>
void gemm(double alpha, Matrix<const T> a, Op op_a, Matrix<const T> b, Op op_b, double beta, Matrix<T> c);

/// The lower triangle of C = op(A) op(A)* + beta C.
template <class T>
void gram(Matrix<const T> a, Op op, double beta, Matrix<T> c);

/// B = B L.
template <class T>
void multiply_by_triangle(Matrix<T> b, Matrix<const T> l);

/// B = B L^-1.
template <class T>
void divide_by_triangle(Matrix<T> b, Matrix<const T> l);

/// Overwrites the lower triangle of A with L, A = L L*. Returns 0, or the first pivot that is not positive, from 1.
/// NaN can pass unnoticed.
template <class T>
Index cholesky(Matrix<T> a);

/// Overwrites L with its inverse. Returns false if the diagonal holds a zero.
template <class T>
bool invert_triangle(Matrix<T> l);

/// A = L Q with at most as many rows as columns: leaves L in the lower triangle, with a real diagonal of either sign,
/// and Q as reflectors in the rest and in `tau`. `work` grows as needed.
template <class T>
void lq(Matrix<T> a, std::span<T> tau, std::vector<T>& work);

/// The eigenvalues, ascending, of the Hermitian matrix whose lower triangle is in A. It destroys A.
template <class T>
std::vector<double> eigenvalues(Matrix<T> a);

/// The eigenvalues of L L*, ascending, from the finite lower triangle L, which it destroys with all that lies above it.
/// A pivoted QR comes first, as in LAPACK's xGESVDQ, so the scales of L's rows cost no accuracy: each relative error is
/// about as many ulps as the condition number of L with rows of unit length.
template <class T>
std::vector<double> squared_singular_values(Matrix<T> l);

/// A = U diag(values) Vᵀ for a finite square A, which it destroys; the values fall. Returns false if it does not
/// converge.
bool singular_value_decomposition(Matrix<double> a, Matrix<double> u, std::span<double> values, Matrix<double> vt);

/// OpenBLAS takes its SSE3 kernels on a processor that is newer than itself. This is the OPENBLAS_CORETYPE that mends
/// that, or null if there is no need.
const char* better_core_type();

/// A unit for numbers up to `largest`, by which they can be divided without rounding. Its reciprocal is finite.
inline double power_of_two_near(double largest) {
  return std::ldexp(1.0, std::clamp(std::ilogb(largest), -1022, 1022));
}

/// A read-only alias, for the arguments above.
template <class T>
Matrix<const T> read(Matrix<T> a) {
  return {a.data, a.rows, a.cols, a.stride};
}

}  // namespace haarflow::blas
