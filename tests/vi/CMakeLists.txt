haarflow_component(regression_cases SOURCES regression_test.cpp LIBRARIES GTest::gtest fmt::fmt)
target_compile_options(haarflow_regression_cases PRIVATE -O1) # They build sooner.
haarflow_sanitized(asan regression regression_reader)
haarflow_test(regression_tests_asan regression_cases test_files regression_asan regression_reader_asan
              inputs_asan readers_asan core api cpu no_cuda)
target_sources(haarflow_command_cases PRIVATE command_test.cpp)
