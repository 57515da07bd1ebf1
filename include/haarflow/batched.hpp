// Linear algebra on batches of matrices, in the caller's own memory: the host's, or that of the Device's card.
//
// Arrays are row-major and contiguous, and those of one call lie in one kind of memory and do not overlap. T is double
// or std::complex<double>. A batch may be empty. Every function throws InvalidArgument, naming the argument, for a
// wrong size or kind of memory.
//
// An input is bad if it is not finite; and an input `a` also if it is not Hermitian or, but for eigenvalues(), not
// positive definite. Its outputs are then NaN, and no other item's change. With `BatchOptions::status` that is all;
// without, the call then throws InvalidArgument, naming the first bad item and the cause.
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

/// Such as "is not positive definite: pivot 2 is not positive".
HAARFLOW_API std::string describe_status(std::int32_t status);

struct BatchOptions {
  std::optional<Span<std::int32_t>> status = {};  ///< (N).
  /// A is Hermitian if no |A_ij - conj A_ji| exceeds this times the largest of |A_ij|, |A_ji| and sqrt|A_ii A_jj|. Only
  /// its lower triangle is used.
  double tolerance = 1e-10;
  /// For device memory: a cudaStream_t. The work follows what is queued there, and comes before what is queued later;
  /// with `status` the call need not wait for it. Without a stream, the inputs must be ready and the call waits.
  std::optional<void*> stream = {};
  std::optional<std::int64_t> active = {};  ///< The last a coordinates, which a coupling changes; default dim / 2.

  Fields fields() { return {{"tolerance", &tolerance}, {"active", &active}}; }
};

template <class T>
concept Scalar = std::same_as<T, double> || std::same_as<T, std::complex<double>>;

/// (N, dim, dim), with dim from 2 to 8192, or from 1 for an input `c`. Write `MatrixBatch<double>{values, dim}`.
template <Scalar T>
struct MatrixBatch {
  Span<const T> values;
  std::int64_t dim = 0;
};

/// An output of the input's scalar type.
template <class T>
using Output = std::type_identity_t<Span<T>>;

/// The lower triangles L with A = L L*, and zeros above them: (N, dim, dim).
template <Scalar T>
HAARFLOW_API void cholesky(Device& device, MatrixBatch<T> a, Output<T> factors, const BatchOptions& options = {},
                           const Monitor& monitor = {});

/// log det A: (N).
template <Scalar T>
HAARFLOW_API void logdet(Device& device, MatrixBatch<T> a, Span<double> values, const BatchOptions& options = {},
                         const Monitor& monitor = {});

/// A_aa - A_ap A_pp^-1 A_pa: (N, active, active).
template <Scalar T>
HAARFLOW_API void schur_complement(Device& device, MatrixBatch<T> a, Output<T> complements,
                                   const BatchOptions& options = {}, const Monitor& monitor = {});

/// The best linear coupling C = [R 0; T S_a], with R and S_a diagonal, and what it leaves, C A C*: the passive block
/// and the Schur complement, each scaled to a unit diagonal. Both are (N, dim, dim).
template <Scalar T>
HAARFLOW_API void whiten(Device& device, MatrixBatch<T> a, Output<T> covariances, Output<T> couplings,
                         const BatchOptions& options = {}, const Monitor& monitor = {});

/// Rising, each to a few ulps of its matrix's norm: (N, dim).
template <Scalar T>
HAARFLOW_API void eigenvalues(Device& device, MatrixBatch<T> a, Span<double> values, const BatchOptions& options = {},
                              const Monitor& monitor = {});

/// S = (tr A - dim - log det A) / 2, without cancellation near the identity: (N).
template <Scalar T>
HAARFLOW_API void non_standardness(Device& device, MatrixBatch<T> a, Span<double> values,
                                   const BatchOptions& options = {}, const Monitor& monitor = {});

/// The nearest matrix, in the Frobenius norm, whose singular values are all at least `floor`: those below it are raised
/// to it. (N, dim, dim), to a few ulps of max(|C|, floor). C may be any square matrix, and the result is in general not
/// triangular. One that needs no change comes back bit for bit; a singular one has several answers, and gets one of
/// them.
HAARFLOW_API void clamp_singular_values(Device& device, MatrixBatch<double> c, double floor, Span<double> results,
                                        const BatchOptions& options = {}, const Monitor& monitor = {});

/// The proximal step of -gamma log det C, for gamma > 0: each diagonal entry x becomes (x + sqrt(x² + 4 gamma)) / 2.
/// (N, dim, dim). That is the step only for a triangle, so a C with anything but zeros above its diagonal is bad.
HAARFLOW_API void entropy_prox(Device& device, MatrixBatch<double> c, double gamma, Span<double> results,
                               const BatchOptions& options = {}, const Monitor& monitor = {});

/// The rotations of haar(device, options), which are complex just for Group::kUnitary. `stream` is as in BatchOptions.
HAARFLOW_API void haar(Device& device, const HaarOptions& options, Span<double> rotations,
                       std::optional<void*> stream = {}, const Monitor& monitor = {});
HAARFLOW_API void haar(Device& device, const HaarOptions& options, Span<std::complex<double>> rotations,
                       std::optional<void*> stream = {}, const Monitor& monitor = {});

/// Memory of the Device's card, for callers without the CUDA runtime. It may outlive the Device. Throws InvalidArgument
/// for the CPU.
HAARFLOW_API std::shared_ptr<void> allocate_on_device(Device& device, std::int64_t bytes);

}  // namespace haarflow
