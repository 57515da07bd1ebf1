#include "kernels/cuda/linalg/eigen/solver.hpp"

#include <algorithm>

#include "kernels/cuda/libraries.hpp"

namespace haarflow::gpu {
namespace {

/// What the workspaces in global memory take at most, unless one is larger.
constexpr Index kWorkspacesBytes = Index{256} << 20;
constexpr Index kGlobalWorkspacesPerMultiprocessor = 4;
constexpr Index kSharedWorkspacesPerMultiprocessor = 32;

bool takes_libraries(const Card& card, int dim) { return dim > kLargestOwnEigenvalues || !card.fits_on_chip(0); }

/// The values in all workspaces in global memory; 0 if shared memory serves.
template <class T>
Index global_rooms_size(const Card& card, int dim, Index capacity) {
  const Index size = Workspaces<T>::size(dim);
  const Index bytes = size * Index{sizeof(T)};
  if (card.fits_on_chip(bytes)) return 0;
  const Index busy = kGlobalWorkspacesPerMultiprocessor * card.properties().multiprocessors;
  return size * std::clamp<Index>(kWorkspacesBytes / bytes, 1, std::min(capacity, busy));
}

/// Allows for cuSOLVER's workspace, whose size only a live handle tells.
Index sytrd_allowance(Index dim) { return 4 * dim * dim + 1024 * dim + (Index{1} << 20); }

}  // namespace

template <class T>
Index Eigensolver<T>::bytes(const Card& card, int dim, Index capacity) {
  return footprint<double>(capacity * 2 * dim) + footprint<T>(global_rooms_size<T>(card, dim, capacity)) +
         (takes_libraries(card, dim) ? footprint<T>(sytrd_allowance(dim)) + footprint<double>(1) + footprint<int>(1)
                                     : 0);
}

template <class T>
Eigensolver<T>::Eigensolver(Card& card, int dim, Index capacity)
    : card_(card),
      dim_(dim),
      tridiagonals_(card, capacity * 2 * dim),
      workspaces_(card, global_rooms_size<T>(card, dim, capacity)),
      workspace_(card, takes_libraries(card, dim) ? query_workspace() : 0),
      scale_(card, takes_libraries(card, dim) ? 1 : 0),
      info_(card, takes_libraries(card, dim) ? 1 : 0) {}

template <class T>
void Eigensolver<T>::solve(const Hermitians<T>& matrices, ValueRows values) {
  const Tridiagonals tridiagonals{tridiagonals_.data(), dim_};
  if (takes_libraries(card_, dim_)) {
    for (Index item = 0; item < matrices.items.count; ++item) reduce_with_libraries(matrices, item, tridiagonals);
  } else if (dim_ <= kLargestInWarp && card_.fits_on_chip(reduce_in_warps_bytes<T>(dim_))) {
    reduce_in_warps(card_, matrices, tridiagonals);
  } else {
    reduce_in_blocks(card_, matrices, workspaces(), tridiagonals);
  }
  solve_tridiagonals(card_, tridiagonals, matrices.items.count, values);
  if (matrices.factored) refine_from_factors(card_, matrices, workspaces(), tridiagonals, values);
}

template <class T>
Workspaces<T> Eigensolver<T>::workspaces() const {
  if (workspaces_.size() > 0) return {workspaces_.data(), workspaces_.size() / Workspaces<T>::size(dim_)};
  return {nullptr, kSharedWorkspacesPerMultiprocessor * card_.properties().multiprocessors};
}

template <class T>
Index Eigensolver<T>::query_workspace() const {
  const auto solver = card_.libraries().solver<T>();
  const Tridiagonals out{tridiagonals_.data(), dim_};
  const auto* workspace = vendor(workspaces_.data());
  const int stride = Workspaces<T>::stride(dim_);
  int size = 0;
  check(solver.sytrd_size(solver.handle, CUBLAS_FILL_MODE_LOWER, dim_, workspace, stride, out.diagonal(0),
                          out.squares(0), workspace + Index{dim_} * stride, &size),
        "sytrd_bufferSize");
  return std::max(size, 1);
}

// The libraries see the conjugate of each matrix, which has the same eigenvalues. They do not finish the job: where
// the squares in a root-free iteration like LAPACK's underflow, even the large eigenvalues lose digits.
template <class T>
void Eigensolver<T>::reduce_with_libraries(const Hermitians<T>& matrices, Index item, Tridiagonals out) {
  const auto solver = card_.libraries().solver<T>();
  auto* workspace = vendor(workspaces_.data());
  const int stride = Workspaces<T>::stride(dim_);
  load_for_library(card_, matrices, item, workspaces_.data(), scale_.data());
  check(solver.sytrd(solver.handle, CUBLAS_FILL_MODE_LOWER, dim_, workspace, stride, out.diagonal(item),
                     out.squares(item), workspace + Index{dim_} * stride, vendor(workspace_.data()), workspace_.size(),
                     info_.data()),
        "sytrd");
  finish_after_library(card_, scale_.data(), out, item);
}

template class Eigensolver<double>;
template class Eigensolver<Complex>;

}  // namespace haarflow::gpu
