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

# Every source of the back end but its table of library functions, and the benchmarks' peer. Each .cu file comes after
# the header that stands in for nvcc.
get_target_property(product_sources haarflow_cuda SOURCES)
list(FILTER product_sources EXCLUDE REGEX "/library_table\\.cpp$")
set(emulated_sources)
foreach(source IN LISTS product_sources ITEMS ${PROJECT_SOURCE_DIR}/bench/peers/vendor.cu)
  if(source MATCHES "/compaction\\.cu$")
    haarflow_unit(emulated_sources emulated_compaction.cpp device.hpp thrust.hpp ${source})
  elseif(source MATCHES "([^/]+)\\.cu$")
    haarflow_unit(emulated_sources emulated_${CMAKE_MATCH_1}.cpp device.hpp ${source})
  else()
    list(APPEND emulated_sources ${source})
  endif()
endforeach()
haarflow_component(emulated_cuda ALONE ${emulated_sources} LIBRARIES haarflow_cuda_headers ${CMAKE_DL_LIBS})
target_compile_definitions(haarflow_emulated_cuda PRIVATE
  HAARFLOW_CUDA_LIBRARY_DIR="${CUDAToolkit_LIBRARY_DIR}" HAARFLOW_CUDA_ARCHITECTURES="80-real/90") # As in device.hpp.
set_target_properties(haarflow_emulated_cuda PROPERTIES EXPORT_COMPILE_COMMANDS OFF) # The product's entries serve.

# Test files with kernels of their own are instrumented with the back end; the others are compiled once.
haarflow_component(planted_faults ALONE planted_faults_test.cpp LIBRARIES haarflow_cuda_headers GTest::gtest)
set_target_properties(haarflow_emulated_cuda haarflow_planted_faults PROPERTIES EXCLUDE_FROM_ALL ON)
haarflow_cases(simt -O1
  backends.cpp costs_test.cpp curand_test.cpp devices_test.cpp failures_test.cpp flow_test.cpp libraries_test.cpp
  paths_test.cpp self_check_test.cpp spectra_test.cpp streams_test.cpp vendor_peer_test.cpp vi_test.cpp)
target_link_libraries(haarflow_simt_cases PUBLIC haarflow_cuda_headers)
haarflow_cases(agreement -O1 flow_agreement_test.cpp)

# The loader, with the real libraries, which need no driver, and with empty ones that lie as pip's do.
haarflow_cases(loader -O0 loader_test.cpp)
target_link_libraries(haarflow_loader_cases PUBLIC haarflow_cuda_headers)
foreach(package cublas cusolver)
  add_library(mock_${package} SHARED mock_library.cpp)
  set_target_properties(mock_${package} PROPERTIES LIBRARY_OUTPUT_DIRECTORY nvidia/${package}/lib)
  add_dependencies(library_tests mock_${package})
endforeach()
target_compile_definitions(haarflow_loader_cases PRIVATE HAARFLOW_MOCK_PACKAGES="${CMAKE_CURRENT_BINARY_DIR}/nvidia")
target_link_libraries(library_tests PRIVATE haarflow_agreement_cases haarflow_loader_cases)

list(REMOVE_ITEM library haarflow_cuda)
set(cases_asan training)
foreach(sanitizer asan tsan)
  set(parts ${library} haarflow_simt)
  haarflow_sanitized(parts ${sanitizer} emulated_cuda planted_faults api linalg core driver)
  haarflow_test_program(emulated_tests_${sanitizer} LINK ${parts} CASES ${seam} sweep agreement simt ${cases_${sanitizer}})
endforeach()
haarflow_test(emulated_tests_asan 2 *)
haarflow_test(emulated_tests_tsan 2 -*/Flow*_plain:*/Flow*_reverse) # The same flow kernels again; a race shows in any order.
set_tests_properties(emulated_tests_tsan.0 emulated_tests_tsan.1 PROPERTIES COST 100) # The longest start first.
