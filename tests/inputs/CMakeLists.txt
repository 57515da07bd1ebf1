haarflow_component(test_files SOURCES ${PROJECT_SOURCE_DIR}/tests/support/files.cpp LIBRARIES ZLIB::ZLIB)

# These programs need no card, so they do not wait for nvcc.
haarflow_component(input_test_cases
  SOURCES data_test.cpp given_test.cpp
          ${PROJECT_SOURCE_DIR}/tests/io/binary_reader_test.cpp ${PROJECT_SOURCE_DIR}/tests/io/text_reader_test.cpp
          ${PROJECT_SOURCE_DIR}/tests/io/reader_property_test.cpp ${PROJECT_SOURCE_DIR}/tests/io/untidy_text_test.cpp
  LIBRARIES GTest::gtest fmt::fmt)
target_compile_options(haarflow_input_test_cases PRIVATE -O1)
haarflow_test(input_tests input_test_cases test_files inputs readers core api cpu no_cuda)

# Only the code under test is built again: the cases are compiled once for both programs.
haarflow_sanitized(asan inputs readers)
haarflow_test(input_tests_asan input_test_cases test_files inputs_asan readers_asan core api cpu no_cuda FILTER -LargeData.*)
