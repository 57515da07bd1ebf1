// Every function of cuBLAS and cuSOLVER that haarflow calls. They are not linked: loading them takes a fifth of a
// second and a gigabyte of files, and most jobs never need them.
#pragma once

#include <cublas_v2.h>
#include <cusolverDn.h>

#include <string>
#include <type_traits>

#include "kernels/common/scalar.hpp"

namespace haarflow::gpu {

/// The routines for one scalar, with the types that NVIDIA's headers give them.
template <class T>
struct Routines {
  template <class ForReal, class ForComplex>
  using Pick = std::conditional_t<kIsComplex<T>, ForComplex, ForReal>;
  using Scalar = Pick<double, cuDoubleComplex>;

  Pick<decltype(&cublasDgemmStridedBatched), decltype(&cublasZgemmStridedBatched)> gemm_batched;
  Pick<decltype(&cublasDtrsmBatched), decltype(&cublasZtrsmBatched)> trsm_batched;
  Pick<decltype(&cusolverDnDpotrfBatched), decltype(&cusolverDnZpotrfBatched)> potrf_batched;
  Pick<decltype(&cusolverDnDpotrf_bufferSize), decltype(&cusolverDnZpotrf_bufferSize)> potrf_size;
  Pick<decltype(&cusolverDnDpotrf), decltype(&cusolverDnZpotrf)> potrf;
  Pick<decltype(&cusolverDnDgeqrf_bufferSize), decltype(&cusolverDnZgeqrf_bufferSize)> geqrf_size;
  Pick<decltype(&cusolverDnDgeqrf), decltype(&cusolverDnZgeqrf)> geqrf;
  Pick<decltype(&cusolverDnDorgqr_bufferSize), decltype(&cusolverDnZungqr_bufferSize)> orgqr_size;
  Pick<decltype(&cusolverDnDorgqr), decltype(&cusolverDnZungqr)> orgqr;
  Pick<decltype(&cusolverDnDsytrd_bufferSize), decltype(&cusolverDnZhetrd_bufferSize)> sytrd_size;
  Pick<decltype(&cusolverDnDsytrd), decltype(&cusolverDnZhetrd)> sytrd;
};

struct LibraryTable {
  decltype(&cublasCreate_v2) create_blas;
  decltype(&cublasDestroy_v2) destroy_blas;
  decltype(&cublasSetStream_v2) set_blas_stream;
  decltype(&cublasSetWorkspace_v2) set_blas_workspace;
  decltype(&cublasSgemm_v2) sgemm;
  decltype(&cusolverDnCreate) create_solver;
  decltype(&cusolverDnDestroy) destroy_solver;
  decltype(&cusolverDnSetStream) set_solver_stream;
  Routines<double> for_real;
  Routines<Complex> for_complex;
};

struct LibraryFiles {
  std::string blas = "libcublas.so." + std::to_string(CUBLAS_VER_MAJOR);
  std::string solver = "libcusolver.so." + std::to_string(CUSOLVER_VER_MAJOR);
};

/// Opens each file where the system's loader finds it, or else in the toolkit of the build, and keeps it open.
/// Throws RuntimeFailure if a file or a function is missing.
LibraryTable load_library_table(const LibraryFiles& files = {});

/// The process's table, loaded at the first call. The tests link a definition that holds their stand-ins.
const LibraryTable& library_table();

}  // namespace haarflow::gpu
