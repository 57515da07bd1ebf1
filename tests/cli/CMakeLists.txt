haarflow_component(command_cases
  SOURCES analyze_test.cpp bench_test.cpp bounds_test.cpp command_test.cpp flow_test.cpp haar_test.cpp report_test.cpp
          scan_test.cpp sweep_test.cpp ${PROJECT_SOURCE_DIR}/tests/support/process.cpp
  LIBRARIES GTest::gtest nlohmann_json::nlohmann_json)
haarflow_test(command_tests command_cases test_files api)
add_dependencies(command_tests haarflow_command)
target_compile_options(haarflow_command_cases PRIVATE -O0) # They build sooner, and mostly wait for the command.
