find_package(GTest REQUIRED)
include(Testing.cmake)

find_package(Boost REQUIRED CONFIG)

haarflow_component(kernel_tests
  SOURCES kernels/cholesky_test.cpp kernels/haar_test.cpp kernels/step_test.cpp
          reference/exact.cpp reference/whitening.cpp
  LIBRARIES GTest::gtest Boost::headers)
# The reference meets no infinities, and is several times as fast without checks for them.
set_source_files_properties(reference/whitening.cpp PROPERTIES COMPILE_OPTIONS
  $<$<CXX_COMPILER_ID:GNU>:-fcx-limited-range>)
haarflow_component(native_backends SOURCES support/native_backends.cpp LIBRARIES GTest::gtest)
haarflow_test(engine_tests kernel_tests native_backends api cpu cuda core FILTER -*/gpu*)

add_subdirectory(inputs)
if(HAARFLOW_HAS_CUDA)
  add_subdirectory(simt)
endif()
