// Every function of cuBLAS and cuSOLVER that haarflow calls. They are not linked: loading them takes a fifth of a
// second and a gigabyte of files, and most jobs never need them.
#pragma once

#include <cublas_v2.h>
#include <cusolverDn.h>

#include <string>
#include <type_traits>

#include "kernels/common/scalar.hpp"

namespace haarflow::gpu {

template <class T, class ForReal, class ForComplex>
using Pick = std::conditional_t<kIsComplex<T>, ForComplex, ForReal>;

// The routines for one scalar, with the types that NVIDIA's headers give them.

template <class T>
struct BlasRoutines {
  Pick<T, decltype(&cublasDgemmStridedBatched), decltype(&cublasZgemmStridedBatched)> gemm_batched;
  Pick<T, decltype(&cublasDtrsmBatched), decltype(&cublasZtrsmBatched)> trsm_batched;
};

template <class T>
struct SolverRoutines {
  Pick<T, decltype(&cusolverDnDpotrfBatched), decltype(&cusolverDnZpotrfBatched)> potrf_batched;
  Pick<T, decltype(&cusolverDnDpotrf_bufferSize), decltype(&cusolverDnZpotrf_bufferSize)> potrf_size;
  Pick<T, decltype(&cusolverDnDpotrf), decltype(&cusolverDnZpotrf)> potrf;
  Pick<T, decltype(&cusolverDnDgeqrf_bufferSize), decltype(&cusolverDnZgeqrf_bufferSize)> geqrf_size;
  Pick<T, decltype(&cusolverDnDgeqrf), decltype(&cusolverDnZgeqrf)> geqrf;
  Pick<T, decltype(&cusolverDnDorgqr_bufferSize), decltype(&cusolverDnZungqr_bufferSize)> orgqr_size;
  Pick<T, decltype(&cusolverDnDorgqr), decltype(&cusolverDnZungqr)> orgqr;
  Pick<T, decltype(&cusolverDnDsytrd_bufferSize), decltype(&cusolverDnZhetrd_bufferSize)> sytrd_size;
  Pick<T, decltype(&cusolverDnDsytrd), decltype(&cusolverDnZhetrd)> sytrd;
};

struct BlasTable {
  decltype(&cublasCreate_v2) create;
  decltype(&cublasDestroy_v2) destroy;
  decltype(&cublasSetStream_v2) set_stream;
  decltype(&cublasSetWorkspace_v2) set_workspace;
  decltype(&cublasSgemm_v2) sgemm;
  BlasRoutines<double> for_real;
  BlasRoutines<Complex> for_complex;
};

struct SolverTable {
  decltype(&cusolverDnCreate) create;
  decltype(&cusolverDnDestroy) destroy;
  decltype(&cusolverDnSetStream) set_stream;
  SolverRoutines<double> for_real;
  SolverRoutines<Complex> for_complex;
};

/// The sonames.
struct LibraryFiles {
  std::string blas = "libcublas.so." + std::to_string(CUBLAS_VER_MAJOR);
  std::string solver = "libcusolver.so." + std::to_string(CUSOLVER_VER_MAJOR);
  std::string blas_kernels = "libcublasLt.so." + std::to_string(CUBLAS_VER_MAJOR);
};

/// The libraries call each other, and those of different releases do not fit together. So each is taken from the first
/// of these places that serves: the process, if it has it already; beside another of them that the process has, as when
/// PyTorch has loaded pip's; where the system's loader looks; the toolkit of the build. It then stays open. If none
/// serves, they throw RuntimeFailure with the error of each attempt.
BlasTable load_blas_table(const LibraryFiles& files = {});
SolverTable load_solver_table(const LibraryFiles& files = {});

/// The process's tables, each loaded at its first call. The tests link definitions that hold their stand-ins.
const BlasTable& blas_table();
const SolverTable& solver_table();

}  // namespace haarflow::gpu
