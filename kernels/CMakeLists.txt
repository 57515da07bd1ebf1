haarflow_component(api
  SOURCES api/blas.cpp api/blas_turn.cpp api/host_resources.cpp api/thread_pool.cpp
  LIBRARIES PkgConfig::OpenBLAS Threads::Threads)
target_include_directories(haarflow_api SYSTEM PUBLIC ${HAARFLOW_LAPACK_INCLUDE_DIR})

haarflow_component(cpu
  SOURCES cpu/backend.cpp cpu/chunk.cpp cpu/large_engine.cpp cpu/lanes/engine.cpp
  LIBRARIES hwy::hwy)

add_subdirectory(cuda)
