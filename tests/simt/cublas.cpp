// cuBLAS over the host's BLAS, with scalars in host memory as in its default pointer mode.
#include <algorithm>

#include "tests/simt/defects.hpp"
#include "tests/simt/library_handle.hpp"

struct cublasContext : haarflow::simt::LibraryHandle {};  // NOLINT(readability-identifier-naming): cuBLAS names it.

namespace haarflow::simt {
namespace {

cublasStatus_t create(cublasHandle_t* handle) {
  return create_handle(handle, "cublasCreate") ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_ALLOC_FAILED;
}

cublasStatus_t destroy(cublasHandle_t handle) {
  destroy_handle(handle);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t set_stream(cublasHandle_t handle, cudaStream_t stream) {
  if (LibraryCall(*handle, "cublasSetStream").must_fail()) return CUBLAS_STATUS_NOT_INITIALIZED;
  handle->stream = stream;
  handle->has_workspace = false;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t set_workspace(cublasHandle_t handle, void* workspace, std::size_t bytes) {
  const LibraryCall call(*handle, "cublasSetWorkspace");
  if (call.must_fail()) return CUBLAS_STATUS_NOT_INITIALIZED;
  if (reinterpret_cast<std::uintptr_t>(workspace) % 256 != 0) return CUBLAS_STATUS_INVALID_VALUE;
  call.require_device(workspace, static_cast<Index>(bytes), "cuBLAS's workspace");
  handle->has_workspace = true;
  return CUBLAS_STATUS_SUCCESS;
}

CBLAS_TRANSPOSE transposition(cublasOperation_t op) {
  if (op == CUBLAS_OP_N) return CblasNoTrans;
  return op == CUBLAS_OP_T ? CblasTrans : CblasConjTrans;
}

template <class V>
bool overlap(const V* a, Index a_size, const V* b, Index b_size) {
  return std::less<>()(a, b + b_size) && std::less<>()(b, a + a_size);
}

template <class V>
cublasStatus_t gemm_batched(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k,
                            const V* alpha, const V* a, int lda, long long stride_a, const V* b, int ldb,
                            long long stride_b, const V* beta, V* c, int ldc, long long stride_c, int count) {
  const LibraryCall call(*handle, std::is_same_v<V, float> ? "cublasSgemm" : "gemmStridedBatched");
  if (call.must_fail()) return CUBLAS_STATUS_EXECUTION_FAILED;
  const auto [a_rows, a_cols] = op_a == CUBLAS_OP_N ? std::pair(m, k) : std::pair(k, m);
  const auto [b_rows, b_cols] = op_b == CUBLAS_OP_N ? std::pair(k, n) : std::pair(n, k);
  if (std::min({m, n, k, count}) < 1 || count > kLongestBatch || lda < a_rows || ldb < b_rows || ldc < m) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  const Index a_size = (count - 1) * stride_a + extent(a_rows, a_cols, lda);
  const Index b_size = (count - 1) * stride_b + extent(b_rows, b_cols, ldb);
  const Index c_size = (count - 1) * stride_c + extent(m, n, ldc);
  call.require_array(a, a_size, "A");
  call.require_array(b, b_size, "B");
  call.require_array<V>(c, c_size, "C");
  call.require_host(alpha, "alpha");
  call.require_host(beta, "beta");
  if (overlap<V>(c, c_size, a, a_size) || overlap<V>(c, c_size, b, b_size) ||
      (count > 1 && stride_c < extent(m, n, ldc))) {
    fault("C of a product overlaps A, B or itself");
  }
  call.queue([=, scale = *alpha, keep = *beta] {
    for (Index item = 0; item < count; ++item) {
      if constexpr (std::is_same_v<V, float>) {
        cblas_sgemm(CblasColMajor, transposition(op_a), transposition(op_b), m, n, k,
                    scale * static_cast<float>(1 + defects.sgemm), a, lda, b, ldb, keep, c, ldc);
      } else if constexpr (std::is_same_v<V, double>) {
        cblas_dgemm(CblasColMajor, transposition(op_a), transposition(op_b), m, n, k, scale, a + item * stride_a, lda,
                    b + item * stride_b, ldb, keep, c + item * stride_c, ldc);
      } else {
        cblas_zgemm(CblasColMajor, transposition(op_a), transposition(op_b), m, n, k, &scale, a + item * stride_a, lda,
                    b + item * stride_b, ldb, &keep, c + item * stride_c, ldc);
      }
    }
  });
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t sgemm(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k,
                     const float* alpha, const float* a, int lda, const float* b, int ldb, const float* beta, float* c,
                     int ldc) {
  return gemm_batched(handle, op_a, op_b, m, n, k, alpha, a, lda, 0, b, ldb, 0, beta, c, ldc, 0, 1);
}

template <class V>
cublasStatus_t trsm_batched(cublasHandle_t handle, cublasSideMode_t side, cublasFillMode_t fill, cublasOperation_t op,
                            cublasDiagType_t diagonal, int m, int n, const V* alpha, const V* const a[], int lda,
                            V* const b[], int ldb, int count) {
  const LibraryCall call(*handle, "trsmBatched");
  if (call.must_fail()) return CUBLAS_STATUS_EXECUTION_FAILED;
  const int order = side == CUBLAS_SIDE_LEFT ? m : n;
  if (std::min({m, n, count}) < 1 || count > kLongestBatch || lda < order || ldb < m)
    return CUBLAS_STATUS_INVALID_VALUE;
  call.require_array(reinterpret_cast<const std::uintptr_t*>(a), count, "the addresses of A");
  call.require_array(reinterpret_cast<const std::uintptr_t*>(b), count, "the addresses of B");
  call.require_host(alpha, "alpha");
  const CBLAS_SIDE from = side == CUBLAS_SIDE_LEFT ? CblasLeft : CblasRight;
  const CBLAS_UPLO triangle = fill == CUBLAS_FILL_MODE_LOWER ? CblasLower : CblasUpper;
  const CBLAS_DIAG unit = diagonal == CUBLAS_DIAG_UNIT ? CblasUnit : CblasNonUnit;
  call.queue([=, scale = *alpha] {
    for (int item = 0; item < count; ++item) {
      Call().require_device(a[item], extent(order, order, lda) * Index{sizeof(V)}, "an A of trsmBatched");
      Call().require_device(b[item], extent(m, n, ldb) * Index{sizeof(V)}, "a B of trsmBatched");
      if constexpr (std::is_same_v<V, double>) {
        cblas_dtrsm(CblasColMajor, from, triangle, transposition(op), unit, m, n, scale, a[item], lda, b[item], ldb);
      } else {
        cblas_ztrsm(CblasColMajor, from, triangle, transposition(op), unit, m, n, &scale, a[item], lda, b[item], ldb);
      }
    }
  });
  return CUBLAS_STATUS_SUCCESS;
}

}  // namespace

gpu::BlasTable make_cublas() {
  gpu::BlasTable table{};
  table.create = create;
  table.destroy = destroy;
  table.set_stream = set_stream;
  table.set_workspace = set_workspace;
  table.sgemm = sgemm;
  table.for_real.gemm_batched = gemm_batched<double>;
  table.for_complex.gemm_batched = gemm_batched<cuDoubleComplex>;
  table.for_real.trsm_batched = trsm_batched<double>;
  table.for_complex.trsm_batched = trsm_batched<cuDoubleComplex>;
  return table;
}

}  // namespace haarflow::simt
