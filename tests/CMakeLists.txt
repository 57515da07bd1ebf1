find_package(GTest REQUIRED)
include(Testing.cmake)

find_package(Boost REQUIRED CONFIG)

haarflow_component(kernel_tests
  SOURCES kernels/blas_test.cpp kernels/cholesky_test.cpp kernels/haar_test.cpp kernels/math_test.cpp
          kernels/step_test.cpp reference/exact.cpp
  LIBRARIES GTest::gtest Boost::headers PkgConfig::OpenBLAS)
# The reference meets no infinities, and is several times as fast without checks for them.
set_source_files_properties(reference/whitening.cpp PROPERTIES COMPILE_OPTIONS
  $<$<CXX_COMPILER_ID:GNU>:-fcx-limited-range>)
haarflow_component(references SOURCES reference/bounds.cpp reference/whitening.cpp LIBRARIES Boost::headers)
haarflow_component(native_backends SOURCES support/native_backends.cpp LIBRARIES GTest::gtest)
haarflow_component(sweep_tests SOURCES whitening/sweep_test.cpp LIBRARIES GTest::gtest)
haarflow_component(statistics_tests SOURCES whitening/statistics_test.cpp LIBRARIES GTest::gtest)
haarflow_test(engine_tests kernel_tests references sweep_tests statistics_tests native_backends
              api cpu cuda core readers inputs writers whitening bounds report FILTER -*/gpu*)
haarflow_gpu_test(engine_tests)

# The CPU back end under AddressSanitizer, with the tiles of 16 registers and of 32.
haarflow_sanitized(asan api cpu)
target_compile_definitions(haarflow_cpu_asan PRIVATE "HAARFLOW_SIMD_TARGETS=HWY_AVX2")
# Inlining the couplings' formulas with a check at each of their temporaries would take minutes.
set_source_files_properties(${PROJECT_SOURCE_DIR}/kernels/cpu/flow/coupling.cpp PROPERTIES COMPILE_OPTIONS -O0)
haarflow_component(no_cuda SOURCES ${PROJECT_SOURCE_DIR}/kernels/cuda/absent.cpp)
# Of the flow's tests it takes those with few rows, on AVX2; the others would need minutes.
set(slow *FlowMap.Matches*:*FlowMap.TheInverse*:*FlowGradients*:InitialWeights.Follow*:*/Flow*portable:*/Flow*blas)
haarflow_test(cpu_tests_asan kernel_tests network_cases references native_backends
              api_asan cpu_asan no_cuda core network readers FILTER -*/gpu*:*AtScale*:${slow})

haarflow_component(pool_tests SOURCES kernels/thread_pool_test.cpp LIBRARIES GTest::gtest)
set_target_properties(haarflow_pool_tests PROPERTIES EXCLUDE_FROM_ALL ON)
haarflow_sanitized(tsan api pool_tests)
haarflow_test(pool_tests_tsan pool_tests_tsan api_tsan)

foreach(component sweep_tests statistics_tests)
  target_compile_options(haarflow_${component} PRIVATE -O1) # They build sooner.
endforeach()

foreach(folder analysis batched black_box bounds cli cluster dataset flow fuzz inputs network report scan study vi)
  add_subdirectory(${folder})
endforeach()
if(HAARFLOW_HAS_CUDA)
  add_subdirectory(simt)
endif()
