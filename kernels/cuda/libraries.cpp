#include "kernels/cuda/libraries.hpp"

#include <string>

#include "haarflow/error.hpp"
#include "kernels/cuda/status.hpp"

namespace haarflow::gpu {
namespace {

[[noreturn]] void fail(std::string_view library, std::string_view routine, int status, bool out_of_memory) {
  forget_last_error();
  const std::string advice = out_of_memory ? explain(cudaErrorMemoryAllocation)
                                           : "check the card and its free memory with nvidia-smi, or use ⟨backend⟩ cpu";
  throw RuntimeFailure(std::string(library) + "'s " + std::string(routine) + " failed with status " +
                       std::to_string(status) + ": " + advice);
}

template <class Context, class Table>
std::shared_ptr<Context> make_handle(const Table& table, cudaStream_t stream, const std::string& prefix) {
  Context* made = nullptr;
  check(table.create(&made), prefix + "Create");
  std::shared_ptr<Context> handle(made, table.destroy);
  check(table.set_stream(made, stream), prefix + "SetStream");
  return handle;
}

}  // namespace

void check(cublasStatus_t status, std::string_view routine) {
  if (status != CUBLAS_STATUS_SUCCESS) fail("cuBLAS", routine, status, status == CUBLAS_STATUS_ALLOC_FAILED);
}

void check(cusolverStatus_t status, std::string_view routine) {
  if (status != CUSOLVER_STATUS_SUCCESS) fail("cuSOLVER", routine, status, status == CUSOLVER_STATUS_ALLOC_FAILED);
}

cublasHandle_t Libraries::blas_handle() {
  if (!blas_) blas_ = make_handle<cublasContext>(blas_table(), stream_, "cublas");
  return blas_.get();
}

cusolverDnHandle_t Libraries::solver_handle() {
  if (!solver_) solver_ = make_handle<cusolverDnContext>(solver_table(), stream_, "cusolverDn");
  return solver_.get();
}

}  // namespace haarflow::gpu
