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
  using Scalar = typename Routines<std::remove_const_t<T>>::Scalar;
  return reinterpret_cast<std::conditional_t<std::is_const_v<T>, const Scalar, Scalar>*>(values);
}

/// The handles of cuBLAS and cuSOLVER for one stream. Its card must be current whenever they are made, used or ended.
class Libraries {
 public:
  explicit Libraries(cudaStream_t stream);

  cublasHandle_t blas() const { return blas_.get(); }
  cusolverDnHandle_t solver() const { return solver_.get(); }

  template <class T>
  const Routines<T>& routines() const {
    if constexpr (kIsComplex<T>) {
      return table_.for_complex;
    } else {
      return table_.for_real;
    }
  }

 private:
  const LibraryTable& table_;
  std::unique_ptr<cublasContext, decltype(LibraryTable::destroy_blas)> blas_;
  std::unique_ptr<cusolverDnContext, decltype(LibraryTable::destroy_solver)> solver_;
};

}  // namespace haarflow::gpu
