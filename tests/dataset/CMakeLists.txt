haarflow_component(dataset_test_cases
  SOURCES download_test.cpp images_test.cpp model_files_test.cpp table_test.cpp
  LIBRARIES GTest::gtest PkgConfig::Minizip PNG::PNG)
target_compile_options(haarflow_dataset_test_cases PRIVATE -O0)

# These read files from anywhere, so their one program runs under the sanitizers.
haarflow_sanitized(asan dataset readers)
haarflow_test(dataset_tests_asan dataset_test_cases test_files dataset_asan readers_asan inputs writers core api cpu no_cuda)
