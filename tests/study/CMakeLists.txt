haarflow_component(study_cases SOURCES linear_test.cpp pages_test.cpp study_test.cpp LIBRARIES GTest::gtest fmt::fmt)
target_compile_options(haarflow_study_cases PRIVATE -O0) # They build sooner.
haarflow_test(study_tests study_cases test_files native_backends
              api bounds core cpu cuda dataset flow inputs jobs network readers report study writers FILTER -*/gpu*)
haarflow_gpu_test(study_tests)
target_sources(haarflow_command_cases PRIVATE command_test.cpp)
