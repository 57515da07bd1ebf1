haarflow_component(training_cases SOURCES backends_test.cpp LIBRARIES GTest::gtest)
haarflow_component(density_cases SOURCES couplings_test.cpp density_test.cpp LIBRARIES GTest::gtest)
target_compile_definitions(haarflow_density_cases PRIVATE HAARFLOW_FIXTURES="${PROJECT_SOURCE_DIR}/tests/fixtures")
foreach(component training_cases density_cases)
  target_compile_options(haarflow_${component} PRIVATE -O1) # They build sooner.
endforeach()
haarflow_test(flow_tests training_cases density_cases references test_files native_backends
              api bounds core cpu cuda dataset flow inputs network readers report writers FILTER -*/gpu*)
haarflow_gpu_test(flow_tests)
