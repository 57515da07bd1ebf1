// Every function of cuBLAS and cuSOLVER that haarflow calls. They are not linked: loading them takes a fifth of a
// second and a gigabyte of files, and most jobs never need them.
#pragma once

#include <cublas_v2.h>
#include <cusolverDn.h>

#include <string>
#include <tuple>
#include <type_traits>

#include "kernels/common/scalar.hpp"

namespace haarflow::gpu {

/// The libraries' type for a real or complex number made of floats or doubles.
template <class Real, bool kIsComplexNumber>
using VendorOf = std::conditional_t<kIsComplexNumber,
                                    std::conditional_t<std::is_same_v<Real, float>, cuComplex, cuDoubleComplex>, Real>;

/// Theirs for Complex; any other type is its own.
template <class T>
using Vendor = std::conditional_t<kIsComplex<T>, cuDoubleComplex, T>;

/// One for each of their types, in the order of the letters S, D, C and Z.
template <template <class> class Routines>
using ForEachScalar = std::tuple<Routines<float>, Routines<double>, Routines<cuComplex>, Routines<cuDoubleComplex>>;

template <class V>
inline constexpr int kScalarPlace = std::is_same_v<V, float>       ? 0
                                    : std::is_same_v<V, double>    ? 1
                                    : std::is_same_v<V, cuComplex> ? 2
                                                                   : 3;

// The routines for one scalar V, with the types that NVIDIA's headers give them.
#define HAARFLOW_ROUTINE_OF(prefix, real, complex)                                                         \
  std::tuple_element_t<kScalarPlace<V>, std::tuple<decltype(&prefix##S##real), decltype(&prefix##D##real), \
                                                   decltype(&prefix##C##complex), decltype(&prefix##Z##complex)>>

template <class V>
struct BlasRoutines {
  HAARFLOW_ROUTINE_OF(cublas, gemmStridedBatched, gemmStridedBatched) gemm_batched;
  HAARFLOW_ROUTINE_OF(cublas, trsmBatched, trsmBatched) trsm_batched;
};

template <class V>
struct SolverRoutines {
  HAARFLOW_ROUTINE_OF(cusolverDn, potrfBatched, potrfBatched) potrf_batched;
  HAARFLOW_ROUTINE_OF(cusolverDn, potrf_bufferSize, potrf_bufferSize) potrf_size;
  HAARFLOW_ROUTINE_OF(cusolverDn, potrf, potrf) potrf;
  HAARFLOW_ROUTINE_OF(cusolverDn, getrf_bufferSize, getrf_bufferSize) getrf_size;
  HAARFLOW_ROUTINE_OF(cusolverDn, getrf, getrf) getrf;
  HAARFLOW_ROUTINE_OF(cusolverDn, geqrf_bufferSize, geqrf_bufferSize) geqrf_size;
  HAARFLOW_ROUTINE_OF(cusolverDn, geqrf, geqrf) geqrf;
  HAARFLOW_ROUTINE_OF(cusolverDn, orgqr_bufferSize, ungqr_bufferSize) orgqr_size;
  HAARFLOW_ROUTINE_OF(cusolverDn, orgqr, ungqr) orgqr;
  HAARFLOW_ROUTINE_OF(cusolverDn, sytrd_bufferSize, hetrd_bufferSize) sytrd_size;
  HAARFLOW_ROUTINE_OF(cusolverDn, sytrd, hetrd) sytrd;
  HAARFLOW_ROUTINE_OF(cusolverDn, syevd_bufferSize, heevd_bufferSize) syevd_size;
  HAARFLOW_ROUTINE_OF(cusolverDn, syevd, heevd) syevd;
  HAARFLOW_ROUTINE_OF(cusolverDn, gesvd_bufferSize, gesvd_bufferSize) gesvd_size;
  HAARFLOW_ROUTINE_OF(cusolverDn, gesvd, gesvd) gesvd;
};

#undef HAARFLOW_ROUTINE_OF

struct BlasTable {
  decltype(&cublasCreate_v2) create;
  decltype(&cublasDestroy_v2) destroy;
  decltype(&cublasSetStream_v2) set_stream;
  decltype(&cublasSetWorkspace_v2) set_workspace;
  decltype(&cublasSgemm_v2) sgemm;
  ForEachScalar<BlasRoutines> routines;
};

struct SolverTable {
  decltype(&cusolverDnCreate) create;
  decltype(&cusolverDnDestroy) destroy;
  decltype(&cusolverDnSetStream) set_stream;
  ForEachScalar<SolverRoutines> routines;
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
