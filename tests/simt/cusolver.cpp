// cuSOLVER over the host's LAPACK. It trashes all that the real one may: the workspace, the other triangle of a batched
// Cholesky, and a matrix whose Cholesky fails. It passes NaN with info = 0, as the real one has done.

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
int getrf_need(int m) { return 50 + m; }
int syevd_need(int n) { return 70 + n * (n + 5); }
int gesvd_need(int m, int n) { return 90 + 6 * (m + n); }

template <class V>
auto* fortran(const V* values) {
  return reinterpret_cast<blas::Fortran<RealOf<V>, kIsVendorComplex<V>>*>(const_cast<V*>(values));
}

template <class V>
bool is_finite(V value) {
  if constexpr (kIsVendorComplex<V>) {
    return std::isfinite(value.x) && std::isfinite(value.y);
  } else {
    return std::isfinite(value);
  }
}

#define HAARFLOW_CALL(real_name, complex_name, ...) \
  HAARFLOW_LAPACK(RealOf<V>, kIsVendorComplex<V>, real_name, complex_name, __VA_ARGS__)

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
  if (finite) {
    HAARFLOW_CALL(potrf, potrf, lower ? "L" : "U", &n, fortran(a), &lda, &info)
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
    HAARFLOW_CALL(geqrf, geqrf, &m, &n, fortran(a), &lda, fortran(tau), fortran(workspace), &size, &result)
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
    HAARFLOW_CALL(orgqr, ungqr, &m, &n, &k, fortran(a), &lda, fortran(tau), fortran(workspace), &size, &result)
    return result;
  });
}

template <class V>
void require_tridiagonal(const LibraryCall& call, int n, const RealOf<V>* d, const RealOf<V>* e, const V* tau) {
  call.require_array(d, n, "d");
  call.require_array(e, n - 1, "e");
  call.require_array(tau, n - 1, "tau");
}

template <class V>
Status sytrd_size(Handle handle, cublasFillMode_t /*fill*/, int n, const V* a, int lda, const RealOf<V>* d,
                  const RealOf<V>* e, const V* tau, int* size) {
  const LibraryCall call(*handle, "sytrd_bufferSize");
  require_tridiagonal(call, n, d, e, tau);
  return report_size(call, n, n, a, lda, sytrd_need(n), size);
}

template <class V>
Status sytrd(Handle handle, cublasFillMode_t fill, int n, V* a, int lda, RealOf<V>* d, RealOf<V>* e, V* tau,
             V* workspace, int size, int* info) {
  const LibraryCall call(*handle, "sytrd");
  if (const Status status = admit(call, n, n, a, lda, size >= sytrd_need(n))) return status;
  require_tridiagonal(call, n, d, e, tau);
  return queue_with_workspace(call, workspace, size, info, [=] {
    const char* triangle = fill == CUBLAS_FILL_MODE_LOWER ? "L" : "U";
    int result = 0;
    HAARFLOW_CALL(sytrd, hetrd, triangle, &n, fortran(a), &lda, d, e, fortran(tau), fortran(workspace), &size, &result)
    return result;
  });
}

template <class V>
Status getrf_size(Handle handle, int m, int n, V* a, int lda, int* size) {
  return report_size(LibraryCall(*handle, "getrf_bufferSize"), m, n, a, lda, getrf_need(m), size);
}

template <class V>
Status getrf(Handle handle, int m, int n, V* a, int lda, V* workspace, int* pivots, int* info) {
  const LibraryCall call(*handle, "getrf");
  if (const Status status = admit(call, m, n, a, lda)) return status;
  call.require_array(pivots, std::min(m, n), "the pivots");
  return queue_with_workspace(call, workspace, getrf_need(m), info, [=] {
    int result = 0;
    HAARFLOW_CALL(getrf, getrf, &m, &n, fortran(a), &lda, pivots, &result)
    return result;
  });
}

template <class V>
Status syevd_size(Handle handle, cusolverEigMode_t /*job*/, cublasFillMode_t /*fill*/, int n, const V* a, int lda,
                  const RealOf<V>* values, int* size) {
  const LibraryCall call(*handle, "syevd_bufferSize");
  call.require_array(values, n, "W");
  return report_size(call, n, n, a, lda, syevd_need(n), size);
}

/// A copy with a spare column, as the ZGEMV of OpenBLAS 0.3.21 reads one past the end.
template <class V>
std::vector<V> padded(const V* a, int m, int n, int lda) {
  std::vector<V> copy(a, a + extent(m, n, lda));
  copy.resize(Index{n + 2} * lda);
  return copy;
}

template <class V>
Status syevd(Handle handle, cusolverEigMode_t job, cublasFillMode_t fill, int n, V* a, int lda, RealOf<V>* values,
             V* workspace, int size, int* info) {
  const LibraryCall call(*handle, "syevd");
  if (const Status status = admit(call, n, n, a, lda, size >= syevd_need(n))) return status;
  call.require_array(values, n, "W");
  return queue_with_workspace(call, workspace, size, info, [=] {
    const char* triangle = fill == CUBLAS_FILL_MODE_LOWER ? "L" : "U";
    std::vector<V> copy = padded(a, n, n, lda), work(size + n);
    int result = 0;
    if constexpr (kIsVendorComplex<V>) {
      std::vector<RealOf<V>> real_work(3 * n);
      HAARFLOW_COMPLEX_LAPACK(RealOf<V>, heev, "V", triangle, &n, fortran(copy.data()), &lda, values,
                              fortran(work.data()), &size, real_work.data(), &result)
    } else {
      HAARFLOW_REAL_LAPACK(V, syev, "V", triangle, &n, copy.data(), &lda, values, work.data(), &size, &result)
    }
    std::copy_n(copy.data(), extent(n, n, lda), a);
    if (job == CUSOLVER_EIG_MODE_NOVECTOR) trash(a, extent(n, n, lda));
    return result;
  });
}

Status gesvd_size(Handle handle, int m, int n, int* size) {
  const LibraryCall call(*handle, "gesvd_bufferSize");
  if (call.must_fail()) return CUSOLVER_STATUS_INTERNAL_ERROR;
  call.require_host(size, "the size of a workspace");
  *size = gesvd_need(m, n);
  return CUSOLVER_STATUS_SUCCESS;
}

template <class V>
Status gesvd(Handle handle, signed char job_u, signed char job_vh, int m, int n, V* a, int lda, RealOf<V>* values, V* u,
             int ldu, V* vh, int ldvh, V* workspace, int size, RealOf<V>* unconverged, int* info) {
  const LibraryCall call(*handle, "gesvd");
  if (const Status status = admit(call, m, n, a, lda, m >= n && ldu >= m && ldvh >= n && size >= gesvd_need(m, n)))
    return status;
  call.require_array(values, n, "S");
  call.require_array(unconverged, n - 1, "rwork");
  if (job_u != 'N') call.require_array(u, extent(m, job_u == 'A' ? m : n, ldu), "U");
  if (job_vh != 'N') call.require_array(vh, extent(n, n, ldvh), "VT");
  return queue_with_workspace(call, workspace, size, info, [=] {
    const char jobs[] = {static_cast<char>(job_u), static_cast<char>(job_vh)};
    std::vector<V> copy = padded(a, m, n, lda), work(size + m);
    int result = 0;
    if constexpr (kIsVendorComplex<V>) {
      std::vector<RealOf<V>> real_work(5 * n);
      HAARFLOW_COMPLEX_LAPACK(RealOf<V>, gesvd, jobs, jobs + 1, &m, &n, fortran(copy.data()), &lda, values, fortran(u),
                              &ldu, fortran(vh), &ldvh, fortran(work.data()), &size, real_work.data(), &result)
    } else {
      HAARFLOW_REAL_LAPACK(V, gesvd, jobs, jobs + 1, &m, &n, copy.data(), &lda, values, u, &ldu, vh, &ldvh, work.data(),
                           &size, &result)
    }
    trash(a, extent(m, n, lda));
    return result;
  });
}

#undef HAARFLOW_CALL

template <class V>
void add_routines(gpu::SolverRoutines<V>& routines) {
  routines.getrf_size = getrf_size<V>;
  routines.getrf = getrf<V>;
  routines.syevd_size = syevd_size<V>;
  routines.syevd = syevd<V>;
  routines.gesvd_size = gesvd_size;
  routines.gesvd = gesvd<V>;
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
  std::apply([](auto&... routines) { (add_routines(routines), ...); }, table.routines);
  return table;
}

}  // namespace haarflow::simt
