# Enables the CUDA language if it is wanted and present, and sets HAARFLOW_HAS_CUDA. If not, haarflow_cuda_advice is what
# a user can do about it.
set(HAARFLOW_HAS_CUDA OFF CACHE INTERNAL "Whether the CUDA back end is built")
set(haarflow_cuda_advice "configure it with -DHAARFLOW_CUDA=ON")
if(NOT HAARFLOW_CUDA)
  return()
endif()

# haarflow_do_without_cuda(STATUS|WARNING CAUSE ADVICE) leaves this file.
macro(haarflow_do_without_cuda level cause advice)
  if(NOT HAARFLOW_CUDA STREQUAL "AUTO")
    message(FATAL_ERROR "HAARFLOW_CUDA is ON, but ${cause}: ${advice}")
  endif()
  message(${level} "Building the CPU back end only, as ${cause}. For CUDA, ${advice}.")
  set(haarflow_cuda_advice "${advice}")
  return()
endmacro()

if(NOT DEFINED CMAKE_CUDA_COMPILER)
  include(CheckLanguage)
  check_language(CUDA)
  if(NOT CMAKE_CUDA_COMPILER)
    unset(CMAKE_CUDA_COMPILER CACHE) # Look again at the next configure.
  endif()
endif()
if(NOT CMAKE_CUDA_COMPILER)
  haarflow_do_without_cuda(STATUS "no working nvcc was found" "put nvcc on the PATH or set CUDACXX")
endif()

# The cards with FP64 tensor cores, with PTX for all later ones, so that a build on a login node serves the whole
# cluster. To these come the cards present, if nvcc knows them.
set(architectures 80-real 90)
execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader OUTPUT_VARIABLE present ERROR_QUIET)
execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --list-gpu-arch OUTPUT_VARIABLE known ERROR_QUIET)
string(REGEX MATCHALL "[0-9]+\\.[0-9]" present "${present}")
string(REPLACE "." "" present "${present}")
foreach(card IN LISTS present)
  if(known MATCHES "compute_${card}\n" AND NOT card IN_LIST architectures AND NOT ${card}-real IN_LIST architectures)
    list(APPEND architectures ${card}-real)
  endif()
endforeach()

if(PROJECT_IS_TOP_LEVEL AND NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES "${architectures}" CACHE STRING "The GPU architectures to compile for")
endif()
enable_language(CUDA)
if(NOT PROJECT_IS_TOP_LEVEL)
  # The parent's choice stays its own. It may be no more than nvcc's default, which has no FP64 tensor cores.
  set(HAARFLOW_CUDA_ARCHITECTURES "${architectures}" CACHE STRING "The GPU architectures to compile haarflow for")
  set(CMAKE_CUDA_ARCHITECTURES ${HAARFLOW_CUDA_ARCHITECTURES})
endif()
if(CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 12)
  haarflow_do_without_cuda(WARNING "CUDA ${CMAKE_CUDA_COMPILER_VERSION} has no C++20" "install CUDA 12 or later")
endif()

# Distributions and conda give nvcc apart from the libraries. Those of another toolkit are of no use, so they must lie
# beside this one's runtime, or where NVIDIA's HPC SDK has them.
find_path(runtime_headers cuda_runtime.h HINTS ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES} NO_CACHE)
set(missing "")
foreach(header cublas_v2.h cusolverDn.h curand_kernel.h thrust/version.h)
  unset(found)
  find_path(found ${header} PATHS ${runtime_headers} ${CMAKE_CUDA_COMPILER_TOOLKIT_ROOT}/../../math_libs/include
    PATH_SUFFIXES cccl NO_CACHE NO_DEFAULT_PATH)
  if(NOT found)
    list(APPEND missing ${header})
  endif()
endforeach()
if(missing)
  list(JOIN missing ", " missing)
  haarflow_do_without_cuda(WARNING "the toolkit of ${CMAKE_CUDA_COMPILER} lacks ${missing}"
    "install the development packages of cuBLAS, cuSOLVER, cuRAND and CCCL beside nvcc")
endif()

find_package(CUDAToolkit REQUIRED)
set(CMAKE_CUDA_RUNTIME_LIBRARY Static)
# haarflow_flags asks nvcc for C++20. Left unset, these follow C++'s, and CMake 3.25 stops for want of the flag.
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_STANDARD_REQUIRED OFF)
set(HAARFLOW_CUDA_TOOLKIT ${CMAKE_CUDA_COMPILER_TOOLKIT_ROOT} CACHE INTERNAL
  "For the scripts: nvcc's own path does not tell, as it may be that of a wrapper")
set(HAARFLOW_HAS_CUDA ON CACHE INTERNAL "Whether the CUDA back end is built")
