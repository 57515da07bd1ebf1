// cuSOLVER over the host's LAPACK. It trashes all that the real one may: the workspace, the other triangle of a batched
// Cholesky, and a matrix whose Cholesky fails. It passes NaN with info = 0, as the real one has done.
#include <lapack.h>

#include <algorithm>
#include <cmath>

#include "tests/simt/library_handle.hpp"

struct cusolverDnContext : haarflow::simt::LibraryHandle {};  // NOLINT(readability-identifier-naming): as in cuSOLVER.

namespace haarflow::simt {
namespace {

using Handle = cusolverDnHandle_t;
using Status = cusolverStatus_t;

// Each routine asks for a size of its own, and which is the largest depends on n.
int potrf_need(int n) { return 300 + n; }
int geqrf_need(int n) { return 200 + 16 * n; }
int orgqr_need(int n) { return 32 * n; }
int sytrd_need(int n) { return 100 + n * (n + 3); }

template <class V>
constexpr bool kIsReal = std::is_same_v<V, double>;

lapack_complex_double* fortran(const cuDoubleComplex* values) {
  return reinterpret_cast<lapack_complex_double*>(const_cast<cuDoubleComplex*>(values));
}

bool is_finite(cuDoubleComplex value) { return std::isfinite(value.x) && std::isfinite(value.y); }
bool is_finite(double value) { return std::isfinite(value); }

Status create(Handle* handle) {
  return create_handle(handle, "cusolverDnCreate") ? CUSOLVER_STATUS_SUCCESS : CUSOLVER_STATUS_ALLOC_FAILED;
}

Status destroy(Handle handle) {
  destroy_handle(handle);
  return CUSOLVER_STATUS_SUCCESS;
}

Status set_stream(Handle handle, cudaStream_t stream) {
  if (LibraryCall(*handle, "cusolverDnSetStream").must_fail()) return CUSOLVER_STATUS_NOT_INITIALIZED;
  handle->stream = stream;
  return CUSOLVER_STATUS_SUCCESS;
}

/// The checks of an m x n matrix that every routine makes.
template <class V>
Status admit(const LibraryCall& call, int m, int n, const V* a, int lda, bool rest_is_valid = true) {
  if (call.must_fail()) return CUSOLVER_STATUS_INTERNAL_ERROR;
  if (m < 1 || n < 1 || lda < m || !rest_is_valid) return CUSOLVER_STATUS_INVALID_VALUE;
  call.require_array(a, extent(m, n, lda), "A");
  return CUSOLVER_STATUS_SUCCESS;
}

template <class V>
Status report_size(const LibraryCall& call, int m, int n, const V* a, int lda, int need, int* size) {
  if (const Status status = admit(call, m, n, a, lda)) return status;
  call.require_host(size, "the size of a workspace");
  *size = need;
  return CUSOLVER_STATUS_SUCCESS;
}

/// Queues `work`, which returns the routine's info.
template <class V, class Work>
Status queue_with_workspace(const LibraryCall& call, V* workspace, int size, int* info, Work work) {
  call.require_array(workspace, size, "the workspace");
  call.require_array(info, 1, "info");
  call.queue([=] {
    *info = work();
    trash(workspace, size);
  });
  return CUSOLVER_STATUS_SUCCESS;
}

template <class V>
int cholesky(cublasFillMode_t fill, int n, V* a, int lda, bool trash_other_triangle) {
  const bool lower = fill == CUBLAS_FILL_MODE_LOWER;
  bool finite = true;
  for (Index j = 0; j < n; ++j) {
    for (Index i = 0; i < n; ++i) {
      if (lower ? i >= j : i <= j) {
        finite &= is_finite(a[j * lda + i]);
      } else if (trash_other_triangle) {
        trash(a + j * lda + i, 1);
      }
    }
  }
  int info = 0;
  if constexpr (kIsReal<V>) {
    if (finite) LAPACK_dpotrf(lower ? "L" : "U", &n, a, &lda, &info);
  } else {
    if (finite) LAPACK_zpotrf(lower ? "L" : "U", &n, fortran(a), &lda, &info);
  }
  if (!finite || info != 0) {
    for (Index j = 0; j < n; ++j) trash(a + j * lda, n);
  }
  return info;
}

template <class V>
Status potrf_size(Handle handle, cublasFillMode_t /*fill*/, int n, V* a, int lda, int* size) {
  return report_size(LibraryCall(*handle, "potrf_bufferSize"), n, n, a, lda, potrf_need(n), size);
}

template <class V>
Status potrf(Handle handle, cublasFillMode_t fill, int n, V* a, int lda, V* workspace, int size, int* info) {
  const LibraryCall call(*handle, "potrf");
  if (const Status status = admit(call, n, n, a, lda, size >= potrf_need(n))) return status;
  return queue_with_workspace(call, workspace, size, info, [=] { return cholesky(fill, n, a, lda, false); });
}

template <class V>
Status potrf_batched(Handle handle, cublasFillMode_t fill, int n, V** matrices, int lda, int* info, int count) {
  const LibraryCall call(*handle, "potrfBatched");
  if (call.must_fail()) return CUSOLVER_STATUS_INTERNAL_ERROR;
  if (n < 1 || lda < n || count < 1 || count > kLongestBatch) return CUSOLVER_STATUS_INVALID_VALUE;
  call.require_array(reinterpret_cast<std::uintptr_t*>(matrices), count, "the array of addresses");
  call.require_array(info, count, "info");
  call.queue([=] {
    for (int item = 0; item < count; ++item) {
      Call().require_device(matrices[item], extent(n, n, lda) * Index{sizeof(V)}, "a matrix of potrfBatched");
      info[item] = cholesky(fill, n, matrices[item], lda, true);
    }
  });
  return CUSOLVER_STATUS_SUCCESS;
}

template <class V>
Status geqrf_size(Handle handle, int m, int n, V* a, int lda, int* size) {
  return report_size(LibraryCall(*handle, "geqrf_bufferSize"), m, n, a, lda, geqrf_need(n), size);
}

template <class V>
Status geqrf(Handle handle, int m, int n, V* a, int lda, V* tau, V* workspace, int size, int* info) {
  const LibraryCall call(*handle, "geqrf");
  if (const Status status = admit(call, m, n, a, lda, size >= geqrf_need(n))) return status;
  call.require_array(tau, std::min(m, n), "tau");
  return queue_with_workspace(call, workspace, size, info, [=] {
    int result = 0;
    if constexpr (kIsReal<V>) {
      LAPACK_dgeqrf(&m, &n, a, &lda, tau, workspace, &size, &result);
    } else {
      LAPACK_zgeqrf(&m, &n, fortran(a), &lda, fortran(tau), fortran(workspace), &size, &result);
    }
    return result;
  });
}

template <class V>
Status orgqr_size(Handle handle, int m, int n, int k, const V* a, int lda, const V* tau, int* size) {
  const LibraryCall call(*handle, "orgqr_bufferSize");
  call.require_array(tau, k, "tau");
  return report_size(call, m, n, a, lda, orgqr_need(n), size);
}

template <class V>
Status orgqr(Handle handle, int m, int n, int k, V* a, int lda, const V* tau, V* workspace, int size, int* info) {
  const LibraryCall call(*handle, "orgqr");
  if (const Status status = admit(call, m, n, a, lda, m >= n && n >= k && k >= 0 && size >= orgqr_need(n)))
    return status;
  call.require_array(tau, k, "tau");
  return queue_with_workspace(call, workspace, size, info, [=] {
    int result = 0;
    if constexpr (kIsReal<V>) {
      LAPACK_dorgqr(&m, &n, &k, a, &lda, tau, workspace, &size, &result);
    } else {
      LAPACK_zungqr(&m, &n, &k, fortran(a), &lda, fortran(tau), fortran(workspace), &size, &result);
    }
    return result;
  });
}

template <class V>
void require_tridiagonal(const LibraryCall& call, int n, const double* d, const double* e, const V* tau) {
  call.require_array(d, n, "d");
  call.require_array(e, n - 1, "e");
  call.require_array(tau, n - 1, "tau");
}

template <class V>
Status sytrd_size(Handle handle, cublasFillMode_t /*fill*/, int n, const V* a, int lda, const double* d,
                  const double* e, const V* tau, int* size) {
  const LibraryCall call(*handle, "sytrd_bufferSize");
  require_tridiagonal(call, n, d, e, tau);
  return report_size(call, n, n, a, lda, sytrd_need(n), size);
}

template <class V>
Status sytrd(Handle handle, cublasFillMode_t fill, int n, V* a, int lda, double* d, double* e, V* tau, V* workspace,
             int size, int* info) {
  const LibraryCall call(*handle, "sytrd");
  if (const Status status = admit(call, n, n, a, lda, size >= sytrd_need(n))) return status;
  require_tridiagonal(call, n, d, e, tau);
  return queue_with_workspace(call, workspace, size, info, [=] {
    const char* triangle = fill == CUBLAS_FILL_MODE_LOWER ? "L" : "U";
    int result = 0;
    if constexpr (kIsReal<V>) {
      LAPACK_dsytrd(triangle, &n, a, &lda, d, e, tau, workspace, &size, &result);
    } else {
      LAPACK_zhetrd(triangle, &n, fortran(a), &lda, d, e, fortran(tau), fortran(workspace), &size, &result);
    }
    return result;
  });
}

template <class T>
void add_routines(gpu::SolverRoutines<T>& routines) {
  using V = gpu::Pick<T, double, cuDoubleComplex>;
  routines.potrf_batched = potrf_batched<V>;
  routines.potrf_size = potrf_size<V>;
  routines.potrf = potrf<V>;
  routines.geqrf_size = geqrf_size<V>;
  routines.geqrf = geqrf<V>;
  routines.orgqr_size = orgqr_size<V>;
  routines.orgqr = orgqr<V>;
  routines.sytrd_size = sytrd_size<V>;
  routines.sytrd = sytrd<V>;
}

}  // namespace

gpu::SolverTable make_cusolver() {
  gpu::SolverTable table{};
  table.create = create;
  table.destroy = destroy;
  table.set_stream = set_stream;
  add_routines(table.for_real);
  add_routines(table.for_complex);
  return table;
}

}  // namespace haarflow::simt
