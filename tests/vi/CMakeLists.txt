haarflow_component(regression_cases SOURCES regression_test.cpp LIBRARIES GTest::gtest fmt::fmt)
target_compile_options(haarflow_regression_cases PRIVATE -O1) # They build sooner.
haarflow_sanitized(asan regression regression_reader)
haarflow_test(regression_tests_asan regression_cases test_files regression_asan regression_reader_asan
              inputs_asan readers_asan core api cpu no_cuda)
target_sources(haarflow_command_cases PRIVATE command_test.cpp)

# The suites that run on every back end.
haarflow_component(descent_cases SOURCES descents_test.cpp kernels_test.cpp theorems_test.cpp ../reference/vi.cpp
  LIBRARIES GTest::gtest)
target_compile_options(haarflow_descent_cases PRIVATE -O1)
haarflow_test(descent_tests descent_cases native_backends api cpu cuda core readers regression descents FILTER -*/gpu*)
haarflow_gpu_test(descent_tests)
haarflow_test(descent_tests_asan descent_cases native_backends api_asan cpu_asan no_cuda core readers regression descents
              FILTER */ViKernels*cpu*)
