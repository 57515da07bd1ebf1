find_package(benchmark REQUIRED)

# It links the library's components, to reach the seam, and checks its answers with the tests' references.
haarflow_unit(sources benchmarks.cpp
  batched.cpp bounds.cpp cluster.cpp command.cpp flow.cpp main.cpp operations.cpp sweeps.cpp vi.cpp)
add_executable(haarflow_bench ${sources})
get_target_property(components haarflow LINK_LIBRARIES)
target_link_libraries(haarflow_bench PRIVATE ${components} haarflow_references haarflow_test_support benchmark::benchmark)
target_compile_options(haarflow_bench PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O1>) # What is timed is compiled elsewhere.
add_dependencies(haarflow_bench haarflow_command)

if(HAARFLOW_HAS_CUDA)
  haarflow_unit(vendors vendor_benchmarks.cpp vendor_dense.cpp vendor_sweep.cpp)
  target_sources(haarflow_bench PRIVATE ${vendors} peers/vendor.cu)
  target_compile_definitions(haarflow_bench PRIVATE HAARFLOW_VENDOR_PEER)
  set_target_properties(haarflow_bench PROPERTIES LINKER_LANGUAGE CXX)
endif()

# It loads MKL when it runs.
add_executable(mkl_compact EXCLUDE_FROM_ALL peers/mkl_compact.cpp)
target_link_libraries(mkl_compact PRIVATE haarflow haarflow_flags ${CMAKE_DL_LIBS})
set_target_properties(mkl_compact PROPERTIES ENABLE_EXPORTS ON)
