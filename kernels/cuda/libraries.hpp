#pragma once

#include <memory>
#include <string_view>

#include "kernels/cuda/library_table.hpp"

namespace haarflow::gpu {

/// Unless `status` is success, throws RuntimeFailure with the routine's name, the cause and the way out.
void check(cublasStatus_t status, std::string_view routine);
void check(cusolverStatus_t status, std::string_view routine);

/// The same values in the libraries' type.
template <class T>
auto* vendor(T* values) {
  using Scalar = Vendor<std::remove_const_t<T>>;
  return reinterpret_cast<std::conditional_t<std::is_const_v<T>, const Scalar, Scalar>*>(values);
}

/// A library's routines for one scalar, and its handle to give them.
template <class Routines, class Handle>
struct Calls : Routines {
  Handle handle;
};

/// The handles of cuBLAS and cuSOLVER for one stream. Each library is loaded when it is first asked for. The stream's
/// card must be current whenever a handle is made, used or ended.
class Libraries {
 public:
  explicit Libraries(cudaStream_t stream) : stream_(stream) {}

  template <class T>
  Calls<BlasRoutines<Vendor<T>>, cublasHandle_t> blas() {
    return {std::get<kScalarPlace<Vendor<T>>>(blas_table().routines), blas_handle()};
  }

  template <class T>
  Calls<SolverRoutines<Vendor<T>>, cusolverDnHandle_t> solver() {
    return {std::get<kScalarPlace<Vendor<T>>>(solver_table().routines), solver_handle()};
  }

 private:
  cublasHandle_t blas_handle();
  cusolverDnHandle_t solver_handle();

  cudaStream_t stream_;
  std::shared_ptr<cublasContext> blas_;
  std::shared_ptr<cusolverDnContext> solver_;
};

}  // namespace haarflow::gpu
