#include "kernels/cuda/eigen/solver.hpp"

#include <algorithm>

#include "kernels/cuda/libraries.hpp"

namespace haarflow::gpu {
namespace {

/// What the rooms in global memory take at most, unless one is larger.
constexpr Index kRoomsBytes = Index{256} << 20;
constexpr Index kGlobalRoomsPerMultiprocessor = 4;
constexpr Index kSharedRoomsPerMultiprocessor = 32;

bool takes_libraries(const Card& card, int dim) { return dim > kLargestOwnEigenvalues || !card.fits_on_chip(0); }

/// The values in all rooms in global memory; 0 if shared memory serves.
template <class T>
Index global_rooms_size(const Card& card, int dim, Index capacity) {
  const Index size = Rooms<T>::size(dim);
  const Index bytes = size * Index{sizeof(T)};
  if (card.fits_on_chip(bytes)) return 0;
  const Index busy = kGlobalRoomsPerMultiprocessor * card.properties().multiprocessors;
  return size * std::clamp<Index>(kRoomsBytes / bytes, 1, std::min(capacity, busy));
}

/// Allows for cuSOLVER's workspace, whose size only a live handle tells.
Index workspace_allowance(Index dim) { return 4 * dim * dim + 1024 * dim + (Index{1} << 20); }

}  // namespace

template <class T>
Index Eigensolver<T>::bytes(const Card& card, int dim, Index capacity) {
  return footprint<double>(capacity * 2 * dim) + footprint<T>(global_rooms_size<T>(card, dim, capacity)) +
         (takes_libraries(card, dim) ? footprint<T>(workspace_allowance(dim)) + footprint<int>(1) : 0);
}

template <class T>
Eigensolver<T>::Eigensolver(Card& card, int dim, Index capacity)
    : card_(card),
      dim_(dim),
      tridiagonals_(card, capacity * 2 * dim),
      rooms_(card, global_rooms_size<T>(card, dim, capacity)),
      workspace_(card, takes_libraries(card, dim) ? query_workspace() : 0),
      info_(card, takes_libraries(card, dim) ? 1 : 0) {}

template <class T>
void Eigensolver<T>::solve(const Hermitians<T>& matrices, ValueRows values) {
  const Tridiagonals tridiagonals{tridiagonals_.data(), dim_};
  if (takes_libraries(card_, dim_)) {
    for (Index item = 0; item < matrices.items.count; ++item) solve_with_libraries(matrices, item, values.row(item));
  } else {
    if (dim_ <= kLargestInWarp && card_.fits_on_chip(reduce_in_warps_bytes<T>(dim_))) {
      reduce_in_warps(card_, matrices, tridiagonals);
    } else {
      reduce_in_blocks(card_, matrices, rooms(), tridiagonals);
    }
    solve_tridiagonals(card_, tridiagonals, matrices.items.count, values);
  }
  if (matrices.factored) refine_from_factors(card_, matrices, rooms(), tridiagonals, values);
}

template <class T>
Rooms<T> Eigensolver<T>::rooms() const {
  if (rooms_.size() > 0) return {rooms_.data(), rooms_.size() / Rooms<T>::size(dim_)};
  return {nullptr, kSharedRoomsPerMultiprocessor * card_.properties().multiprocessors};
}

template <class T>
Index Eigensolver<T>::query_workspace() const {
  const Libraries& libraries = card_.libraries();
  int size = 0;
  check(libraries.routines<T>().syevd_size(libraries.solver(), CUSOLVER_EIG_MODE_NOVECTOR, CUBLAS_FILL_MODE_LOWER, dim_,
                                           vendor(rooms_.data()), Rooms<T>::stride(dim_), tridiagonals_.data(), &size),
        "syevd_bufferSize");
  return std::max(size, 1);
}

// The libraries see the conjugate of each matrix, which has the same eigenvalues.
template <class T>
void Eigensolver<T>::solve_with_libraries(const Hermitians<T>& matrices, Index item, double* values) {
  const Libraries& libraries = card_.libraries();
  const Routines<T>& call = libraries.routines<T>();
  T* room = rooms_.data();
  const int stride = Rooms<T>::stride(dim_);
  double* scale = tridiagonals_.data();
  load_for_library(card_, matrices, item, room, scale);
  check(call.syevd(libraries.solver(), CUSOLVER_EIG_MODE_NOVECTOR, CUBLAS_FILL_MODE_LOWER, dim_, vendor(room), stride,
                   values, vendor(workspace_.data()), workspace_.size(), info_.data()),
        "syevd");
  finish_after_library(card_, dim_, scale, info_.data(), values);
}

template class Eigensolver<double>;
template class Eigensolver<Complex>;

}  // namespace haarflow::gpu
