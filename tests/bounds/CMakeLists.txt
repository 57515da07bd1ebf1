# The suites that run on every back end. They need only the seam, and the component `references`.
haarflow_component(bounds_cases SOURCES chunk_test.cpp eigenvalues_test.cpp theorems_test.cpp
  LIBRARIES GTest::gtest Boost::headers)
haarflow_component(bounds_library_cases SOURCES library_test.cpp LIBRARIES GTest::gtest ZLIB::ZLIB)
set_source_files_properties(chunk_test.cpp eigenvalues_test.cpp library_test.cpp theorems_test.cpp
  PROPERTIES COMPILE_OPTIONS -O1) # They build sooner.

haarflow_test(bounds_tests bounds_cases bounds_library_cases references test_files native_backends
              api cpu cuda core readers inputs writers bounds FILTER -*/gpu*)
haarflow_gpu_test(bounds_tests)

haarflow_sanitized(asan bounds)
haarflow_test(bounds_tests_asan bounds_cases bounds_library_cases references test_files native_backends
              api_asan cpu_asan no_cuda core readers inputs writers bounds_asan FILTER -*/gpu*:*AtScale*)
