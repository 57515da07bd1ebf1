// The seam for the operations of haarflow/batched.hpp. whitening.hpp states what all calls share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "kernels/api/buffer.hpp"

namespace haarflow {

enum class BatchOperation {
  kCholesky,
  kLogDet,
  kSchurComplement,
  kWhiten,
  kEigenvalues,
  kNonStandardness,
  kClampSingularValues,
  kEntropyProx
};

/// An operation reads both triangles, and writes NaN for each item whose status is not kFactored. Arrays need only the
/// alignment of a double.
template <class T>
struct BatchArgs {
  BatchOperation operation = BatchOperation::kCholesky;
  Index dim = 0;
  Index active = 0;                ///< From 1 to dim - 1, unless is_step().
  Index count = 0;                 ///< At least 1; count * dim² is below 2^31.
  double tolerance = 0;            ///< Of Flaws::judge_entry().
  double parameter = 0;            ///< The floor, or gamma.
  const T* matrices = nullptr;     ///< (count, dim, dim).
  T* results = nullptr;            ///< (count, result_size()): the factors, complements, covariances or steps.
  T* couplings = nullptr;          ///< (count, coupling_size()).
  double* values = nullptr;        ///< (count, value_size()).
  std::int32_t* status = nullptr;  ///< (count): kNonFinite, else kNotHermitian, kNotTriangular or a pivot.

  /// Whether it is a step of variational inference, for real matrices that need not be symmetric.
  HAARFLOW_HD bool is_step() const {
    return operation == BatchOperation::kClampSingularValues || operation == BatchOperation::kEntropyProx;
  }

  /// Elements for each item; 0 if the operation has no such output.
  HAARFLOW_HD Index result_size() const {
    if (operation == BatchOperation::kSchurComplement) return active * active;
    return operation == BatchOperation::kCholesky || operation == BatchOperation::kWhiten || is_step() ? dim * dim : 0;
  }
  HAARFLOW_HD Index coupling_size() const { return operation == BatchOperation::kWhiten ? dim * dim : 0; }
  HAARFLOW_HD Index value_size() const {
    if (operation == BatchOperation::kEigenvalues) return dim;
    return result_size() == 0 ? 1 : 0;
  }

  /// Whether the outputs are derived from Cholesky factors that are not among them.
  bool derives_from_factors() const {
    return operation == BatchOperation::kSchurComplement || operation == BatchOperation::kWhiten ||
           operation == BatchOperation::kNonStandardness;
  }

  /// The same for `items` items from `first` on.
  BatchArgs part(Index first, Index items) const {
    BatchArgs args = *this;
    args.count = items;
    args.matrices += first * dim * dim;
    args.results += first * result_size();
    args.couplings += first * coupling_size();
    args.values += first * value_size();
    if (status != nullptr) args.status += first;
    return args;
  }
};

/// Back-end memory that only grows, so that a steady call allocates nothing.
class Scratch {
 public:
  explicit Scratch(Backend& backend) : backend_(backend) {}

  /// Null for no elements. What an earlier call returned may be gone.
  template <class T>
  T* take(Index size) {
    if (const Index bytes = size * Index{sizeof(T)}; bytes > buffer_.size()) {
      buffer_ = {};
      buffer_ = Buffer<std::byte>(backend_, bytes);
    }
    return size > 0 ? reinterpret_cast<T*>(buffer_.data()) : nullptr;
  }

 private:
  Backend& backend_;
  Buffer<std::byte> buffer_;
};

class BatchedKernels {
 public:
  BatchedKernels(Backend& backend, Index bytes) : chunk_bytes(bytes), staging(backend) {}
  virtual ~BatchedKernels() = default;

  virtual void run(const BatchArgs<double>& args) = 0;
  virtual void run(const BatchArgs<Complex>& args) = 0;

  /// Whether the back end's memory is the host's. If so, the functions after owner() are not to be called.
  virtual bool shares_host_memory() const = 0;
  /// The id() of the back end in whose memory this address lies, as far as this one can tell; "cpu" for the host's,
  /// and empty for memory that serves both the host and this back end.
  virtual std::string owner(const void* address) const = 0;

  /// Makes the back end's later work follow what is now on the caller's stream. Throws InvalidArgument for a stream
  /// that it cannot use.
  virtual void follow(void* stream) = 0;
  /// Makes later work on the caller's stream follow what the back end has queued.
  virtual void precede(void* stream) = 0;
  /// As Backend::allocate(), but it may outlive the back end.
  virtual std::shared_ptr<void> allocate_shared(Index bytes) = 0;

  Index chunk_bytes;  ///< The matrices of a call that keeps the device busy for a fraction of a second.
  Scratch staging;    ///< The driver's, for chunks on their way from and to the host.
};

}  // namespace haarflow
