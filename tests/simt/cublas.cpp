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

/// The stand-ins take only real factors.
template <class V>
RealOf<V> real_factor(const V* factor) {
  if constexpr (kIsVendorComplex<V>) {
    if (factor->y != 0) fault("a complex factor is not emulated");
    return factor->x;
  } else {
    return *factor;
  }
}

template <class V>
struct Matrices {
  const V* data;
  int rows, cols, leading;
  Index stride;
};

/// Blocks of one matrix, and matrices of interleaved batches, need not.
template <class V>
bool share_entries(Matrices<V> a, Matrices<V> b, int count) {
  const auto end = [&](Matrices<V> x) { return x.data + (count - 1) * x.stride + extent(x.rows, x.cols, x.leading); };
  if (!std::less<>()(a.data, end(b)) || !std::less<>()(b.data, end(a))) return false;
  const V* const first = std::min(a.data, b.data);
  std::vector<bool> is_in_a(std::max(end(a), end(b)) - first);
  for (const bool marks : {true, false}) {
    const Matrices<V> x = marks ? a : b;
    for (Index column = 0; column < Index{count} * x.cols; ++column) {
      const auto top = is_in_a.begin() + (x.data - first) + column / x.cols * x.stride + column % x.cols * x.leading;
      if (marks) std::fill_n(top, x.rows, true);
      if (!marks && std::count(top, top + x.rows, true) > 0) return true;
    }
  }
  return false;
}

template <class V>
cublasStatus_t gemm_batched(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k,
                            const V* alpha, const V* a, int lda, long long stride_a, const V* b, int ldb,
                            long long stride_b, const V* beta, V* c, int ldc, long long stride_c, int count) {
  const bool is_sgemm = std::is_same_v<V, float> && stride_c == 0;
  const LibraryCall call(*handle, is_sgemm ? "cublasSgemm" : "gemmStridedBatched");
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
  if (count > 1 && stride_c < extent(m, n, ldc)) fault("C of a product overlaps itself");
  if (share_entries<V>({c, m, n, ldc, stride_c}, {a, a_rows, a_cols, lda, stride_a}, count) ||
      share_entries<V>({c, m, n, ldc, stride_c}, {b, b_rows, b_cols, ldb, stride_b}, count)) {
    fault("C of a product overlaps A or B");
  }
  call.queue([=, scale = real_factor(alpha), keep = real_factor(beta)] {
    for (Index item = 0; item < count; ++item) {
      blas::any_gemm<RealOf<V>, kIsVendorComplex<V>>(transposition(op_a), transposition(op_b), m, n, k,
                                                     scale * static_cast<RealOf<V>>(1 + (is_sgemm ? defects.sgemm : 0)),
                                                     a + item * stride_a, lda, b + item * stride_b, ldb, keep,
                                                     c + item * stride_c, ldc);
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
  call.queue([=, scale = real_factor(alpha)] {
    for (int item = 0; item < count; ++item) {
      Call().require_device(a[item], extent(order, order, lda) * Index{sizeof(V)}, "an A of trsmBatched");
      Call().require_device(b[item], extent(m, n, ldb) * Index{sizeof(V)}, "a B of trsmBatched");
      blas::any_trsm<RealOf<V>, kIsVendorComplex<V>>(from, triangle, transposition(op), unit, m, n, scale, a[item], lda,
                                                     b[item], ldb);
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
  const auto fill = []<class V>(gpu::BlasRoutines<V>& routines) { routines = {gemm_batched<V>, trsm_batched<V>}; };
  std::apply([&](auto&... routines) { (fill(routines), ...); }, table.routines);
  return table;
}

}  // namespace haarflow::simt
