#include "kernels/cuda/libraries.hpp"

#include <string>

#include "haarflow/error.hpp"
#include "kernels/cuda/status.hpp"

namespace haarflow::gpu {
namespace {

[[noreturn]] void fail(std::string_view library, std::string_view routine, int status, bool out_of_memory) {
  forget_last_error();
  const std::string advice = out_of_memory ? explain(cudaErrorMemoryAllocation)
                                           : "check the card and its free memory with nvidia-smi, or use --backend cpu";
  throw RuntimeFailure(std::string(library) + "'s " + std::string(routine) + " failed with status " +
                       std::to_string(status) + ": " + advice);
}

}  // namespace

void check(cublasStatus_t status, std::string_view routine) {
  if (status != CUBLAS_STATUS_SUCCESS) fail("cuBLAS", routine, status, status == CUBLAS_STATUS_ALLOC_FAILED);
}

void check(cusolverStatus_t status, std::string_view routine) {
  if (status != CUSOLVER_STATUS_SUCCESS) fail("cuSOLVER", routine, status, status == CUSOLVER_STATUS_ALLOC_FAILED);
}

Libraries::Libraries(cudaStream_t stream)
    : table_(library_table()), blas_(nullptr, table_.destroy_blas), solver_(nullptr, table_.destroy_solver) {
  cublasHandle_t new_blas = nullptr;
  check(table_.create_blas(&new_blas), "cublasCreate");
  blas_.reset(new_blas);
  check(table_.set_blas_stream(blas(), stream), "cublasSetStream");

  cusolverDnHandle_t new_solver = nullptr;
  check(table_.create_solver(&new_solver), "cusolverDnCreate");
  solver_.reset(new_solver);
  check(table_.set_solver_stream(solver(), stream), "cusolverDnSetStream");
}

}  // namespace haarflow::gpu
