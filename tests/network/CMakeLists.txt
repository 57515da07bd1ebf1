# The suites that run on every back end. They need only the seam and the component `network`.
set(cases architecture_test.cpp draw_test.cpp forward_test.cpp gradients_test.cpp models.cpp optimizer_test.cpp
          ../couplings/elements.cpp ../couplings/flows_test.cpp ../couplings/formulas_test.cpp)
haarflow_component(network_cases
  SOURCES ${cases} ${PROJECT_SOURCE_DIR}/tests/reference/couplings.cpp ${PROJECT_SOURCE_DIR}/tests/reference/flow.cpp
  LIBRARIES GTest::gtest)
set_source_files_properties(${cases} PROPERTIES COMPILE_OPTIONS -O1) # They build sooner.

haarflow_test(network_tests network_cases native_backends api cpu cuda core network readers FILTER -*/gpu*)
haarflow_gpu_test(network_tests)
