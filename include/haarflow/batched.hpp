// Linear algebra on batches of matrices, in the caller's own memory: the host's, or that of the Device's card.
//
// Matrices are row-major, of float, double, or std::complex of either. The arrays of one call lie in one kind of
// memory, and an output overlaps no other. A batch may be empty, and so may its matrices. Of two inputs, one that holds
// a single matrix goes with every item of the other. Every function throws InvalidArgument, naming the argument, for a
// wrong size or kind of memory. Shapes are given for one item: A is m x n, or n x n, and k = min(m, n).
//
// An item is bad if an input is not finite, or not what the operation needs. Its outputs are then NaN, and no other
// item's change. With `BatchOptions::status` that is all; without, the call then throws InvalidArgument, naming the
// first bad item and the cause.
#pragma once

#include <complex>
#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <ranges>
#include <string>

#include "haarflow/device.hpp"
#include "haarflow/export.hpp"
#include "haarflow/fields.hpp"
#include "haarflow/haar.hpp"
#include "haarflow/monitor.hpp"

namespace haarflow {

enum class Memory { kHost, kDevice };

/// Some of the caller's memory.
template <class T>
struct Span {
  T* data = nullptr;
  std::int64_t size = 0;  ///< Elements.
  Memory memory = Memory::kHost;

  Span() = default;
  Span(T* first, std::int64_t count, Memory where = Memory::kHost) : data(first), size(count), memory(where) {}
  /// Of a std::vector, a std::span or the like, on the host.
  template <std::ranges::contiguous_range Range>
    requires std::convertible_to<decltype(std::ranges::data(std::declval<Range&>())), T*>
  Span(Range&& range) : data(std::ranges::data(range)), size(std::ranges::ssize(range)) {}
};

/// An item's status is one of these, or the first pivot of its Cholesky factorisation that is not positive, from 1.
inline constexpr std::int32_t kStatusGood = 0;
inline constexpr std::int32_t kStatusNonFinite = -1;
inline constexpr std::int32_t kStatusNotHermitian = -2;
inline constexpr std::int32_t kStatusNotTriangular = -3;
inline constexpr std::int32_t kStatusSingular = -4;
inline constexpr std::int32_t kStatusNotConverged = -5;
inline constexpr std::int32_t kStatusIndefinite = -6;
inline constexpr std::int32_t kStatusOverflow = -7;

/// Such as "is not positive definite: pivot 2 is not positive".
HAARFLOW_API std::string describe_status(std::int32_t status);

enum class Uplo { kLower, kUpper };

struct BatchOptions {
  std::optional<Span<std::int32_t>> status = {};  ///< One for each item.
  /// A is Hermitian if no |A_ij - conj A_ji| exceeds this times the largest of |A_ij|, |A_ji| and sqrt|A_ii A_jj|. If
  /// it is given, the lower triangle is used. If not, it is 1e-5, or 1e-3 in single precision, and (A + A*) / 2 is
  /// used.
  std::optional<double> tolerance = {};
  /// For device memory: a cudaStream_t. The work follows what is queued there, and comes before what is queued later;
  /// with `status` the call need not wait for it. Without a stream, the inputs must be ready and the call waits.
  std::optional<void*> stream = {};
  std::optional<std::int64_t> active = {};  ///< The last a coordinates, which a coupling changes; default n / 2.
  /// A is the Hermitian matrix that has this triangle, and the other is not looked at. To solve_triangular() and
  /// cho_solve(), A is this triangle; by default the lower.
  std::optional<Uplo> uplo = {};
  /// To pinv() and lstsq(), a singular value up to this times the largest is 0. By default it is max(m, n, 4.5)
  /// epsilons; in single precision the longer side counts by its square root.
  std::optional<double> rtol = {};

  Fields fields() { return {{"tolerance", &tolerance}, {"active", &active}, {"rtol", &rtol}}; }
};

template <class T>
concept RealScalar = std::same_as<T, float> || std::same_as<T, double>;
template <class T>
concept Scalar = RealScalar<T> || std::same_as<T, std::complex<float>> || std::same_as<T, std::complex<double>>;

/// Where matrices lie in a Span, in elements. The Span may end anywhere from the last one's end to a stride past its
/// start.
struct Strides {
  std::optional<std::int64_t> leading = {};  ///< From a row to the next; default its length.
  std::optional<std::int64_t> stride = {};   ///< From a matrix to the next; default rows times `leading`.
};

/// Matrices of `dim` rows, each of at most 8192² entries. Write `MatrixBatch<double>{values, dim}`.
template <Scalar T>
struct MatrixBatch {
  Span<const T> values;
  std::int64_t dim = 0;
  std::optional<std::int64_t> cols = {};  ///< Default `dim`.
  Strides strides = {};
  std::optional<std::int64_t> count = {};  ///< Default what `values` holds. Empty matrices and a stride of 0 need it.
};

/// A Span for results. A vector is a matrix of one row.
template <class T>
struct Results : Span<T> {
  Strides strides;

  using Span<T>::Span;
  Results() = default;
  Results(Span<T> values, Strides where = {}) : Span<T>(values), strides(where) {}
};

/// Arguments of the first input's scalar type, or of its real type.
template <class T>
using SecondInput = std::type_identity_t<MatrixBatch<T>>;
template <class T>
using Output = std::type_identity_t<Results<T>>;
template <class T>
using RealOutput = Results<decltype(std::abs(T()))>;

// Square matrices, by LU with partial pivoting. As in LAPACK, A is singular if a pivot is exactly 0.

/// X = A^-1 B, of B's shape.
template <Scalar T>
HAARFLOW_API void solve(Device& device, MatrixBatch<T> a, SecondInput<T> b, Output<T> x,
                        const BatchOptions& options = {}, const Monitor& monitor = {});

template <Scalar T>
HAARFLOW_API void inv(Device& device, MatrixBatch<T> a, Output<T> inverses, const BatchOptions& options = {},
                      const Monitor& monitor = {});

/// One number, which is 0 for a singular A, and may overflow or underflow.
template <Scalar T>
HAARFLOW_API void det(Device& device, MatrixBatch<T> a, Output<T> values, const BatchOptions& options = {},
                      const Monitor& monitor = {});

/// det A = sign exp(logarithm), with |sign| = 1; for a singular A they are 0 and -infinity.
template <Scalar T>
HAARFLOW_API void slogdet(Device& device, MatrixBatch<T> a, Output<T> signs, RealOutput<T> logarithms,
                          const BatchOptions& options = {}, const Monitor& monitor = {});

enum class Transpose { kNo, kPlain, kConjugate };
struct TriangularForm {
  Transpose transpose = Transpose::kNo;
  bool unit_diagonal = false;  ///< Take ones for the diagonal, and do not look at it.
};

/// X = op(A)^-1 B, where A is the triangle of BatchOptions::uplo.
template <Scalar T>
HAARFLOW_API void solve_triangular(Device& device, MatrixBatch<T> a, SecondInput<T> b, TriangularForm form, Output<T> x,
                                   const BatchOptions& options = {}, const Monitor& monitor = {});

/// X = (L L*)^-1 B for the factor L in `a`; with Uplo::kUpper, X = (U* U)^-1 B.
template <Scalar T>
HAARFLOW_API void cho_solve(Device& device, MatrixBatch<T> a, SecondInput<T> b, Output<T> x,
                            const BatchOptions& options = {}, const Monitor& monitor = {});

// Matrices of any shape.

/// Q is m x k and R k x n; Q is m x m and R m x n; or R is k x n, and `q` is not used.
enum class QrMode { kReduced, kComplete, kR };

/// A = Q R, with LAPACK's signs: R has a real diagonal, of either sign.
template <Scalar T>
HAARFLOW_API void qr(Device& device, MatrixBatch<T> a, QrMode mode, Output<T> q, Output<T> r,
                     const BatchOptions& options = {}, const Monitor& monitor = {});

/// U is m x k and V* k x n; or both are square.
enum class SvdMode { kReduced, kFull };

/// A = U diag(s) V*, with k falling values, each to a few ulps of the first.
template <Scalar T>
HAARFLOW_API void svd(Device& device, MatrixBatch<T> a, SvdMode mode, Output<T> u, RealOutput<T> s, Output<T> vh,
                      const BatchOptions& options = {}, const Monitor& monitor = {});

template <Scalar T>
HAARFLOW_API void svdvals(Device& device, MatrixBatch<T> a, RealOutput<T> s, const BatchOptions& options = {},
                          const Monitor& monitor = {});

/// Moore and Penrose's inverse: n x m.
template <Scalar T>
HAARFLOW_API void pinv(Device& device, MatrixBatch<T> a, Output<T> inverses, const BatchOptions& options = {},
                       const Monitor& monitor = {});

template <Scalar T>
struct LeastSquares {
  Output<T> x;                 ///< n x the columns of B: each the shortest of those that minimise |b - A x|.
  RealOutput<T> residuals;     ///< |b - A x|² for each column.
  Results<std::int32_t> rank;  ///< -1 for a bad item.
  RealOutput<T> s;             ///< The k singular values of A.
};

template <Scalar T>
HAARFLOW_API void lstsq(Device& device, MatrixBatch<T> a, SecondInput<T> b,
                        std::type_identity_t<LeastSquares<T>> results, const BatchOptions& options = {},
                        const Monitor& monitor = {});

enum class PolarSide { kRight, kLeft };

/// A = U P with an n x n P, or on the left A = P U with an m x m P. P is positive semidefinite, and U is m x n with
/// orthonormal columns or rows.
template <Scalar T>
HAARFLOW_API void polar(Device& device, MatrixBatch<T> a, PolarSide side, Output<T> u, Output<T> p,
                        const BatchOptions& options = {}, const Monitor& monitor = {});

// Hermitian matrices.

/// A = V diag(w) V*, with n rising values, each to a few ulps of A's norm. A vector's sign or phase is arbitrary.
template <Scalar T>
HAARFLOW_API void eigh(Device& device, MatrixBatch<T> a, RealOutput<T> values, Output<T> vectors,
                       const BatchOptions& options = {}, const Monitor& monitor = {});

/// Those values alone.
template <Scalar T>
HAARFLOW_API void eigenvalues(Device& device, MatrixBatch<T> a, RealOutput<T> values, const BatchOptions& options = {},
                              const Monitor& monitor = {});

/// NumPy's name for that.
template <Scalar T>
void eigvalsh(Device& device, MatrixBatch<T> a, RealOutput<T> values, const BatchOptions& options = {},
              const Monitor& monitor = {}) {
  eigenvalues(device, a, values, options, monitor);
}

/// V diag(w^power) V*. Unless the power is whole, A must be positive semidefinite: w is at least -4 n ulps of A's norm,
/// and a negative one counts as 0. For a negative power A is singular if some |w| is at most sqrt(n) such ulps.
template <Scalar T>
HAARFLOW_API void powm(Device& device, MatrixBatch<T> a, double power, Output<T> results,
                       const BatchOptions& options = {}, const Monitor& monitor = {});

template <Scalar T>
HAARFLOW_API void sqrtm(Device& device, MatrixBatch<T> a, Output<T> results, const BatchOptions& options = {},
                        const Monitor& monitor = {});

template <Scalar T>
HAARFLOW_API void invsqrtm(Device& device, MatrixBatch<T> a, Output<T> results, const BatchOptions& options = {},
                           const Monitor& monitor = {});

/// V diag(log w) V*, for the matrices that invsqrtm() takes.
template <Scalar T>
HAARFLOW_API void logm(Device& device, MatrixBatch<T> a, Output<T> results, const BatchOptions& options = {},
                       const Monitor& monitor = {});

template <Scalar T>
HAARFLOW_API void expm(Device& device, MatrixBatch<T> a, Output<T> results, const BatchOptions& options = {},
                       const Monitor& monitor = {});

enum class MatrixFunction { kPower, kLogarithm, kExponential };

/// powm(), logm() or expm(), with the results of eigh() from the same work. A derivative needs all three.
template <Scalar T>
HAARFLOW_API void function_with_eigh(Device& device, MatrixBatch<T> a, MatrixFunction function, double power,
                                     Output<T> results, RealOutput<T> values, Output<T> vectors,
                                     const BatchOptions& options = {}, const Monitor& monitor = {});

// Positive definite matrices.

/// L with A = L L*, and zeros above it; with Uplo::kUpper, L*.
template <Scalar T>
HAARFLOW_API void cholesky(Device& device, MatrixBatch<T> a, Output<T> factors, const BatchOptions& options = {},
                           const Monitor& monitor = {});

/// log det A.
template <Scalar T>
HAARFLOW_API void logdet(Device& device, MatrixBatch<T> a, RealOutput<T> values, const BatchOptions& options = {},
                         const Monitor& monitor = {});

/// A_aa - A_ap A_pp^-1 A_pa: active x active. Only A_pp need be positive definite.
template <Scalar T>
HAARFLOW_API void schur_complement(Device& device, MatrixBatch<T> a, Output<T> complements,
                                   const BatchOptions& options = {}, const Monitor& monitor = {});

/// The best linear coupling C = [R 0; T S_a], with R and S_a diagonal, and what it leaves, C A C*: the passive block
/// and the Schur complement, each scaled to a unit diagonal. Both are n x n.
template <Scalar T>
HAARFLOW_API void whiten(Device& device, MatrixBatch<T> a, Output<T> covariances, Output<T> couplings,
                         const BatchOptions& options = {}, const Monitor& monitor = {});

/// S = (tr A - n - log det A) / 2, without cancellation near the identity.
template <Scalar T>
HAARFLOW_API void non_standardness(Device& device, MatrixBatch<T> a, RealOutput<T> values,
                                   const BatchOptions& options = {}, const Monitor& monitor = {});

// The steps of variational inference, on real square matrices.

/// The nearest matrix, in the Frobenius norm, whose singular values are all at least `floor`: those below it are raised
/// to it, to a few ulps of max(|C|, floor). The result is in general not triangular. One that needs no change comes
/// back bit for bit; a singular one has several answers, and gets one of them.
HAARFLOW_API void clamp_singular_values(Device& device, MatrixBatch<double> c, double floor, Output<double> results,
                                        const BatchOptions& options = {}, const Monitor& monitor = {});
HAARFLOW_API void clamp_singular_values(Device& device, MatrixBatch<float> c, double floor, Output<float> results,
                                        const BatchOptions& options = {}, const Monitor& monitor = {});

/// The proximal step of -gamma log det C, for gamma > 0: each diagonal entry x becomes (x + sqrt(x² + 4 gamma)) / 2.
/// That is the step only for a triangle, so a C with anything but zeros above its diagonal is bad.
HAARFLOW_API void entropy_prox(Device& device, MatrixBatch<double> c, double gamma, Output<double> results,
                               const BatchOptions& options = {}, const Monitor& monitor = {});
HAARFLOW_API void entropy_prox(Device& device, MatrixBatch<float> c, double gamma, Output<float> results,
                               const BatchOptions& options = {}, const Monitor& monitor = {});

/// The rotations of haar(device, options), of the type that the group has, in either precision. `stream` is as in
/// BatchOptions.
HAARFLOW_API void haar(Device& device, const HaarOptions& options, Span<double> rotations,
                       std::optional<void*> stream = {}, const Monitor& monitor = {});
HAARFLOW_API void haar(Device& device, const HaarOptions& options, Span<std::complex<double>> rotations,
                       std::optional<void*> stream = {}, const Monitor& monitor = {});
HAARFLOW_API void haar(Device& device, const HaarOptions& options, Span<float> rotations,
                       std::optional<void*> stream = {}, const Monitor& monitor = {});
HAARFLOW_API void haar(Device& device, const HaarOptions& options, Span<std::complex<float>> rotations,
                       std::optional<void*> stream = {}, const Monitor& monitor = {});

/// Memory of the Device's card, for callers without the CUDA runtime. It may outlive the Device. Throws InvalidArgument
/// for the CPU.
HAARFLOW_API std::shared_ptr<void> allocate_on_device(Device& device, std::int64_t bytes);

}  // namespace haarflow
