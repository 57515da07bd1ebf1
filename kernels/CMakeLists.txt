haarflow_component(api
  SOURCES api/blas.cpp api/blas_lock.cpp api/host_resources.cpp api/thread_pool.cpp api/vi.cpp
  LIBRARIES PkgConfig::OpenBLAS Threads::Threads)
target_include_directories(haarflow_api SYSTEM PUBLIC ${HAARFLOW_LAPACK_INCLUDE_DIR})

haarflow_component(cpu
  ALONE cpu/lanes/engine.cpp cpu/linalg/lanes.cpp cpu/flow/coupling.cpp cpu/flow/tiles.cpp cpu/vi/rows.cpp
        cpu/whitening/reducer.cpp # Highway includes each again.
  SOURCES cpu/backend.cpp cpu/linalg/linalg.cpp cpu/whitening/chunk.cpp cpu/large_engine.cpp cpu/flow/flow.cpp cpu/linalg/projection.cpp
          cpu/flow/team.cpp cpu/vi/vi.cpp
  LIBRARIES hwy::hwy PkgConfig::OpenBLAS)
target_include_directories(haarflow_cpu SYSTEM PRIVATE ${HAARFLOW_LAPACK_INCLUDE_DIR})
# g++ 12 vectorises a sum over the parts of complex numbers wrongly, if the imaginary part comes first. The loops of this
# file gain nothing from vectors.
target_sources(haarflow_cpu PRIVATE ${CMAKE_CURRENT_SOURCE_DIR}/cpu/linalg/lapack.cpp)
set_source_files_properties(cpu/linalg/lapack.cpp PROPERTIES COMPILE_OPTIONS -fno-tree-vectorize)
# It changes no value. Without it g++ keeps a formula's choices as branches, and so leaves its loop scalar.
set_source_files_properties(cpu/flow/tiles.cpp PROPERTIES COMPILE_OPTIONS -fno-trapping-math)
# The formulas are vector code already. More unrolling only takes longer to compile.
set_source_files_properties(cpu/flow/coupling.cpp PROPERTIES COMPILE_OPTIONS
  "-fno-trapping-math;$<$<AND:$<CXX_COMPILER_ID:GNU>,$<CONFIG:Release>>:-O2>")
# Highway marks its NEON functions +crypto, and g++ cannot inline them into implicit constructors that lack the mark. The
# kernels use none of those instructions.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64 AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  target_compile_options(haarflow_cpu PRIVATE -march=armv8-a+crypto)
endif()

add_subdirectory(cuda)
