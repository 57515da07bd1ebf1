haarflow_component(analysis_cases SOURCES analyze_test.cpp export_test.cpp support.cpp LIBRARIES GTest::gtest ZLIB::ZLIB)
target_compile_options(haarflow_analysis_cases PRIVATE -O1) # They build sooner.
haarflow_test(analysis_tests analysis_cases test_files native_backends
              analysis api bounds core cpu cuda inputs readers report whitening writers FILTER -*/gpu*)
haarflow_gpu_test(analysis_tests)
