#pragma once

#include <cstdint>

#include "kernels/api/buffer.hpp"
#include "kernels/cuda/card.hpp"

namespace haarflow::gpu {

/// Up to this size cuSOLVER factors a batch in one call; above it, one matrix fills the card.
inline constexpr Index kLargestBatchedCholesky = 512;

/// Workspace for `capacity` square matrices, and the calls of cuBLAS and cuSOLVER on matrices of that size.
///
/// Everything here is COLUMN-major: entry (i, j) is at [j * dim + i], so a row-major matrix appears as its transpose.
/// The libraries want complex numbers aligned to 16 bytes, which a caller's view need not be. Give them only the back
/// end's own buffers.
template <class T>
class LibraryBatch {
 public:
  /// The most memory that a batch and the libraries' handles take.
  static Index bytes(Index dim, Index capacity);

  LibraryBatch(Card& card, Index dim, Index capacity);

  Card& card() const { return card_; }
  Index dim() const { return dim_; }
  Index capacity() const { return info_.size(); }

  T* matrices() const { return matrices_.data(); }    ///< (capacity, dim, dim).
  T* diagonals() const { return diagonals_.data(); }  ///< (capacity, dim), for the caller: what a call will overwrite.
  T* tau() const { return tau_.data(); }              ///< (capacity, dim), from qr().
  const Buffer<int>& info() const { return info_; }   ///< (capacity), from cholesky().

  /// C = A B on the diagonal block of A that spans `size` coordinates from `first`: it writes those rows of C.
  void multiply_block(const T* a, const T* b, T* c, Index first, Index size, Index count) const;

  /// matrices() = A* A.
  void gram(const T* a, Index count) const;

  /// Overwrites the lower triangle of each of matrices() with its Cholesky factor, and the rest with anything.
  /// info() is 0, or the first pivot that is not positive, from 1. NaN can pass with 0.
  void cholesky(Index count) const;

  /// Where each of `capacity` consecutive matrices lies, as batched routines take it.
  Buffer<std::uintptr_t> list_addresses(T* first) const;

  /// Overwrites each B with F^-1 B, for the factors that cholesky() left.
  void solve(const Buffer<std::uintptr_t>& b, Index count) const;

  /// Overwrites matrix `item` of A with R and, below the diagonal, the reflectors that go with row `item` of tau().
  void qr(T* a, Index item) const;

  /// Overwrites matrix `item` of matrices(), the result of qr(), with Q.
  void form_q(Index item) const;

 private:
  void multiply(bool adjoint, const T* a, const T* b, T* c, Index rows, Index count) const;
  Index query_workspace() const;

  Card& card_;
  Index dim_;
  Buffer<T> matrices_;
  Buffer<T> diagonals_;
  Buffer<T> tau_;
  Buffer<int> info_;
  Buffer<int> argument_info_;         // QR reports only bad arguments here, which its status reports too.
  Buffer<std::uintptr_t> addresses_;  // Of the matrices, from list_addresses().
  Buffer<T> workspace_;
};

}  // namespace haarflow::gpu
