haarflow_component(black_box_cases SOURCES black_box_test.cpp LIBRARIES GTest::gtest)
target_compile_options(haarflow_black_box_cases PRIVATE -O1) # They build sooner.
haarflow_test(black_box_tests black_box_cases api cpu no_cuda core batched black_box)
