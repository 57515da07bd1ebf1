haarflow_component(scan_cases SOURCES scan_test.cpp LIBRARIES GTest::gtest)
set_source_files_properties(scan_test.cpp PROPERTIES COMPILE_OPTIONS -O1) # It builds sooner.
haarflow_test(scan_tests scan_cases references native_backends test_files
              api cpu cuda core readers inputs writers whitening bounds report scan FILTER -*/gpu*)
haarflow_gpu_test(scan_tests)
