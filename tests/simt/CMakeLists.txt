# The CUDA back end on the CPU: its real sources, compiled by the host compiler against the layer in this folder.
find_package(Boost REQUIRED CONFIG COMPONENTS context)

# The toolkit's headers, and none of its libraries.
add_library(haarflow_cuda_headers INTERFACE)
list(TRANSFORM CUDAToolkit_INCLUDE_DIRS APPEND /cccl OUTPUT_VARIABLE thrust_dirs) # Where CUDA 13 keeps Thrust.
target_include_directories(haarflow_cuda_headers SYSTEM INTERFACE ${CUDAToolkit_INCLUDE_DIRS} ${thrust_dirs})
target_compile_definitions(haarflow_cuda_headers INTERFACE THRUST_DEVICE_SYSTEM=THRUST_DEVICE_SYSTEM_CPP)
target_compile_options(haarflow_cuda_headers INTERFACE -Wno-unknown-pragmas) # For `#pragma unroll`.

# The layer is never instrumented: it changes stacks, and calls the sanitizers' hooks itself.
haarflow_component(simt
  SOURCES cublas.cpp cusolver.cpp device_memory.cpp events.cpp graphs.cpp launch.cpp library_table.cpp machine.cpp
          runtime.cpp scheduler.cpp
  LIBRARIES haarflow_cuda_headers Boost::context PkgConfig::OpenBLAS)
target_include_directories(haarflow_simt SYSTEM PRIVATE ${HAARFLOW_LAPACK_INCLUDE_DIR})

# Every source of the back end but its table of library functions, and the benchmarks' peer; each .cu file through a
# .cpp file that includes it.
get_target_property(product_sources haarflow_cuda SOURCES)
list(FILTER product_sources EXCLUDE REGEX "/library_table\\.cpp$")
list(APPEND product_sources ${PROJECT_SOURCE_DIR}/bench/peers/vendor.cu)
set(emulated_sources)
foreach(source IN LISTS product_sources)
  if(source MATCHES "([^/]+)\\.cu$")
    set(name ${CMAKE_MATCH_1})
    set(text "#include \"tests/simt/device.hpp\"\n")
    if(name STREQUAL "compaction")
      string(APPEND text "#include \"tests/simt/thrust.hpp\"\n")
    endif()
    string(APPEND text "#include \"${source}\"\n")
    set(source ${CMAKE_CURRENT_BINARY_DIR}/${name}_cu.cpp)
    file(CONFIGURE OUTPUT ${source} CONTENT "${text}" @ONLY)
  endif()
  list(APPEND emulated_sources ${source})
endforeach()
haarflow_component(emulated_cuda SOURCES ${emulated_sources} LIBRARIES haarflow_cuda_headers ${CMAKE_DL_LIBS})
get_target_property(definitions haarflow_cuda COMPILE_DEFINITIONS)
target_compile_definitions(haarflow_emulated_cuda PRIVATE ${definitions})
set_target_properties(haarflow_emulated_cuda PROPERTIES EXPORT_COMPILE_COMMANDS OFF) # The product's entries serve.

# Test files with kernels of their own are instrumented with the back end; the others are compiled once.
haarflow_component(planted_faults SOURCES planted_faults_test.cpp LIBRARIES haarflow_cuda_headers GTest::gtest)
haarflow_component(simt_tests
  SOURCES backends.cpp costs_test.cpp curand_test.cpp failures_test.cpp flow_test.cpp libraries_test.cpp
          paths_test.cpp self_check_test.cpp spectra_test.cpp streams_test.cpp vendor_peer_test.cpp vi_test.cpp
  LIBRARIES haarflow_cuda_headers GTest::gmock)
haarflow_component(flow_agreement SOURCES flow_agreement_test.cpp LIBRARIES GTest::gtest)
foreach(component simt_tests flow_agreement)
  target_compile_options(haarflow_${component} PRIVATE -O1) # They build sooner.
endforeach()
target_link_libraries(gpu_tests PRIVATE haarflow_flow_agreement)

set(everywhere batched_cases bounds_cases flow_agreement kernel_tests network_cases references sweep_tests simt_tests
               simt cpu readers inputs writers bounds network report descent_cases descents regression)
set(instrumented emulated_cuda planted_faults api batched core whitening)
haarflow_test(emulated_tests ${instrumented} ${everywhere} training_cases test_files dataset flow)
set(skipped_tsan :*/Flow*_plain:*/Flow*_reverse) # The same flow kernels again, and a race shows in any order.
foreach(sanitizer asan tsan)
  haarflow_sanitized(${sanitizer} ${instrumented})
  list(TRANSFORM instrumented APPEND _${sanitizer} OUTPUT_VARIABLE variants)
  haarflow_test(emulated_tests_${sanitizer} ${variants} ${everywhere} FILTER -RealLibraries.*${skipped_${sanitizer}})
endforeach()
set_tests_properties(emulated_tests_tsan PROPERTIES COST 100) # The longest test starts first.

# Older sanitizer runtimes fail at random to start where vm.mmap_rnd_bits is above 28. CTest runs them without address
# randomisation wherever the system allows that.
find_program(HAARFLOW_SETARCH setarch)
execute_process(COMMAND ${HAARFLOW_SETARCH} -R true RESULT_VARIABLE setarch_status OUTPUT_QUIET ERROR_QUIET)
if(setarch_status EQUAL 0)
  set_target_properties(emulated_tests_asan emulated_tests_tsan PROPERTIES
    CROSSCOMPILING_EMULATOR "${HAARFLOW_SETARCH};-R")
endif()
