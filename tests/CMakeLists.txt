find_package(GTest REQUIRED)
include(Testing.cmake)

add_subdirectory(inputs)
if(HAARFLOW_HAS_CUDA)
  add_subdirectory(simt)
endif()
