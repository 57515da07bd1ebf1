#include "kernels/cuda/linalg/library_batch.hpp"

#include <algorithm>
#include <vector>

#include "kernels/cuda/libraries.hpp"

namespace haarflow::gpu {
namespace {

/// Batched routines may put the batch on a grid's y or z, which end at 65,535, and may index it with 32 bits.
Index longest_call(Index dim) { return std::clamp<Index>(((Index{1} << 31) - 1) / (2 * dim * dim), 1, 1 << 15); }

/// What the two handles keep on the card, with a margin: each holds a cuBLAS workspace of up to 32 MiB.
constexpr Index kHandleBytes = Index{128} << 20;

/// Allows for cuSOLVER's workspace, whose size only a live handle tells: a copy of the matrix, and wide panels.
Index workspace_allowance(Index dim) { return dim * dim + 1024 * dim + (Index{1} << 21); }

template <class T>
auto** vendor_addresses(const Buffer<std::uintptr_t>& addresses) {
  return reinterpret_cast<Vendor<T>**>(addresses.data());
}

}  // namespace

template <class T>
Index LibraryBatch<T>::bytes(Index dim, Index capacity) {
  return footprint<T>(capacity * dim * dim) + 2 * footprint<T>(capacity * dim) + footprint<int>(capacity) +
         footprint<int>(1) + footprint<std::uintptr_t>(capacity) + footprint<T>(workspace_allowance(dim)) +
         kHandleBytes;
}

template <class T>
LibraryBatch<T>::LibraryBatch(Card& card, Index dim, Index capacity)
    : card_(card),
      dim_(dim),
      matrices_(card, capacity * dim * dim),
      diagonals_(card, capacity * dim),
      tau_(card, capacity * dim),
      info_(card, capacity),
      argument_info_(card, 1),
      addresses_(list_addresses(matrices())),
      workspace_(card, query_workspace()) {}

template <class T>
void LibraryBatch<T>::multiply_block(const T* a, const T* b, T* c, Index first, Index size, Index count) const {
  multiply(false, a + first * dim_ + first, b + first, c + first, size, count);
}

template <class T>
void LibraryBatch<T>::gram(const T* a, Index count) const {
  multiply(true, a, a, matrices(), dim_, count);
}

template <class T>
void LibraryBatch<T>::cholesky(Index count) const {
  const auto solver = card_.libraries().solver<T>();
  if (dim_ > kLargestBatchedCholesky) {
    for (Index item = 0; item < count; ++item) {
      check(solver.potrf(solver.handle, CUBLAS_FILL_MODE_LOWER, dim_, vendor(matrices() + item * dim_ * dim_), dim_,
                         vendor(workspace_.data()), workspace_.size(), info_.data() + item),
            "potrf");
    }
    return;
  }
  auto** addresses = vendor_addresses<T>(addresses_);
  for (Index item = 0; item < count; item += longest_call(dim_)) {
    check(solver.potrf_batched(solver.handle, CUBLAS_FILL_MODE_LOWER, dim_, addresses + item, dim_, info_.data() + item,
                               std::min(longest_call(dim_), count - item)),
          "potrfBatched");
  }
}

template <class T>
Buffer<std::uintptr_t> LibraryBatch<T>::list_addresses(T* first) const {
  std::vector<std::uintptr_t> addresses(capacity());
  for (Index item = 0; item < capacity(); ++item) {
    addresses[item] = reinterpret_cast<std::uintptr_t>(first + item * dim_ * dim_);
  }
  return {card_, addresses};
}

template <class T>
void LibraryBatch<T>::solve(const Buffer<std::uintptr_t>& b, Index count) const {
  const auto blas = card_.libraries().blas<T>();
  alignas(16) const T one = 1;
  for (Index item = 0; item < count; item += longest_call(dim_)) {
    check(blas.trsm_batched(blas.handle, CUBLAS_SIDE_LEFT, CUBLAS_FILL_MODE_LOWER, CUBLAS_OP_N, CUBLAS_DIAG_NON_UNIT,
                            dim_, dim_, vendor(&one), vendor_addresses<T>(addresses_) + item, dim_,
                            vendor_addresses<T>(b) + item, dim_, std::min(longest_call(dim_), count - item)),
          "trsmBatched");
  }
}

template <class T>
void LibraryBatch<T>::qr(T* a, Index item) const {
  const auto solver = card_.libraries().solver<T>();
  check(solver.geqrf(solver.handle, dim_, dim_, vendor(a + item * dim_ * dim_), dim_, vendor(tau() + item * dim_),
                     vendor(workspace_.data()), workspace_.size(), argument_info_.data()),
        "geqrf");
}

template <class T>
void LibraryBatch<T>::form_q(Index item) const {
  const auto solver = card_.libraries().solver<T>();
  check(solver.orgqr(solver.handle, dim_, dim_, dim_, vendor(matrices() + item * dim_ * dim_), dim_,
                     vendor(tau() + item * dim_), vendor(workspace_.data()), workspace_.size(), argument_info_.data()),
        "orgqr");
}

// C = A B or A* B, where A is rows x rows, and B and C are rows x dim.
template <class T>
void LibraryBatch<T>::multiply(bool adjoint, const T* a, const T* b, T* c, Index rows, Index count) const {
  const auto blas = card_.libraries().blas<T>();
  constexpr cublasOperation_t kAdjoint = kIsComplex<T> ? CUBLAS_OP_C : CUBLAS_OP_T;
  alignas(16) const T one = 1;
  alignas(16) const T zero = 0;
  const Index size = dim_ * dim_;
  for (Index item = 0; item < count; item += longest_call(dim_)) {
    const Index at = item * size;
    check(blas.gemm_batched(blas.handle, adjoint ? kAdjoint : CUBLAS_OP_N, CUBLAS_OP_N, rows, dim_, rows, vendor(&one),
                            vendor(a + at), dim_, size, vendor(b + at), dim_, size, vendor(&zero), vendor(c + at), dim_,
                            size, std::min(longest_call(dim_), count - item)),
          "gemmStridedBatched");
  }
}

template <class T>
Index LibraryBatch<T>::query_workspace() const {
  const auto solver = card_.libraries().solver<T>();
  auto* a = vendor(matrices());
  int for_potrf = 0;
  int for_geqrf = 0;
  int for_orgqr = 0;
  check(solver.potrf_size(solver.handle, CUBLAS_FILL_MODE_LOWER, dim_, a, dim_, &for_potrf), "potrf_bufferSize");
  check(solver.geqrf_size(solver.handle, dim_, dim_, a, dim_, &for_geqrf), "geqrf_bufferSize");
  check(solver.orgqr_size(solver.handle, dim_, dim_, dim_, a, dim_, vendor(tau()), &for_orgqr), "orgqr_bufferSize");
  return std::max({for_potrf, for_geqrf, for_orgqr, 1});
}

template class LibraryBatch<double>;
template class LibraryBatch<Complex>;

}  // namespace haarflow::gpu
