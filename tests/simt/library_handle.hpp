// What the stand-ins for cuBLAS and cuSOLVER share. They are strict where the real libraries are silent: a pointer of
// the wrong kind, too short or misaligned is a fault.
#pragma once

#include <cstring>
#include <string>

#include "kernels/api/lapack.hpp"
#include "kernels/cuda/library_table.hpp"
#include "tests/simt/fault.hpp"
#include "tests/simt/machine_state.hpp"

namespace haarflow::simt {

/// The longest batch that the stand-ins take: that of a grid's y or z.
inline constexpr int kLongestBatch = 65535;

template <class V>
inline constexpr bool kIsVendorComplex = !std::is_floating_point_v<V>;
template <class V>
using RealOf = std::conditional_t<std::is_same_v<V, float> || std::is_same_v<V, cuComplex>, float, double>;

struct LibraryHandle {
  static constexpr Index kBytes = Index{32} << 20;  ///< cuBLAS's workspace on the largest cards.

  int card = 0;
  cudaStream_t stream = nullptr;
  bool has_workspace = false;  ///< Of the caller's.
};

/// A call on a handle, which must belong to the current card.
class LibraryCall : public Call {
 public:
  LibraryCall(const LibraryHandle& handle, const char* routine) : handle_(handle), routine_(routine) {
    if (handle.card != ordinal()) fault(routine_ + " on a handle of a card that is not current");
    ++(*this)->usage.library_calls;
  }

  bool must_fail() const { return (*this)->must_fail(routine_); }

  template <class V>
  void require_array(const V* values, Index size, const std::string& name) const {
    require_device(values, size * Index{sizeof(V)}, name + " of " + routine_);
    if (reinterpret_cast<std::uintptr_t>(values) % alignof(V) != 0) fault(name + " of " + routine_ + " is misaligned");
  }

  void queue(std::function<void()> work) const {
    require_stream(handle_.stream, routine_);
    if (handle_.stream->capture && !handle_.has_workspace) fault(routine_ + " would allocate in a graph");
    enqueue(handle_.stream, std::move(work));
  }

 private:
  const LibraryHandle& handle_;
  std::string routine_;
};

/// The elements from the first of a column-major matrix to its last.
inline Index extent(int rows, int cols, int stride) { return Index{cols - 1} * stride + rows; }

template <class V>
void trash(V* values, Index size) {
  std::memset(static_cast<void*>(values), kNaNFill, size * sizeof(V));
}

/// Makes a handle; false if there is no room for its workspace.
template <class Handle>
bool create_handle(Handle** handle, const char* routine) {
  const Call call;
  if (refuse_unsafe_call() != cudaSuccess) return false;
  if (call->must_fail(routine) || !call->charge(call.ordinal(), LibraryHandle::kBytes)) return false;
  openblas_set_num_threads(1);  // Its own threads would change bits, and confuse ThreadSanitizer.
  *handle = new Handle{{.card = call.ordinal()}};
  ++call->usage.open_handles;
  return true;
}

template <class Handle>
void destroy_handle(Handle* handle) {
  const Call call;
  if (handle->card != call.ordinal()) fault("a library handle was destroyed while its card was not current");
  call->charge(handle->card, -LibraryHandle::kBytes);
  --call->usage.open_handles;
  delete handle;
}

gpu::BlasTable make_cublas();
gpu::SolverTable make_cusolver();

}  // namespace haarflow::simt
