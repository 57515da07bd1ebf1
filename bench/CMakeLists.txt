find_package(benchmark REQUIRED)

# It links the library's components, to reach the seam.
add_executable(haarflow_bench
  batched.cpp bounds.cpp cluster.cpp command.cpp flow.cpp main.cpp operations.cpp sweeps.cpp vi.cpp
  ${PROJECT_SOURCE_DIR}/tests/network/models.cpp
  ${PROJECT_SOURCE_DIR}/tests/reference/couplings.cpp
  ${PROJECT_SOURCE_DIR}/tests/reference/flow.cpp
  ${PROJECT_SOURCE_DIR}/tests/reference/vi.cpp
  ${PROJECT_SOURCE_DIR}/tests/reference/whitening.cpp
  ${PROJECT_SOURCE_DIR}/tests/support/files.cpp
  ${PROJECT_SOURCE_DIR}/tests/support/process.cpp)
get_target_property(components haarflow LINK_LIBRARIES)
target_link_libraries(haarflow_bench PRIVATE ${components} benchmark::benchmark)
target_compile_options(haarflow_bench PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O1>) # What is timed is compiled elsewhere.
add_dependencies(haarflow_bench haarflow_command)

if(HAARFLOW_HAS_CUDA)
  target_sources(haarflow_bench PRIVATE vendor_sweep.cpp peers/vendor.cu)
  target_compile_definitions(haarflow_bench PRIVATE HAARFLOW_VENDOR_PEER)
  set_target_properties(haarflow_bench PROPERTIES CUDA_STANDARD 20 CUDA_STANDARD_REQUIRED OFF LINKER_LANGUAGE CXX)
endif()
