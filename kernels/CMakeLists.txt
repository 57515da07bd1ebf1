haarflow_component(api
  SOURCES api/blas.cpp api/host_resources.cpp api/thread_pool.cpp
  LIBRARIES PkgConfig::OpenBLAS Threads::Threads)
target_include_directories(haarflow_api SYSTEM PUBLIC ${HAARFLOW_LAPACK_INCLUDE_DIR})

add_subdirectory(cuda)
