haarflow_component(report_cases SOURCES figures_test.cpp folder_test.cpp
  LIBRARIES GTest::gtest fmt::fmt)
target_compile_options(haarflow_report_cases PRIVATE -O0) # They build sooner.
haarflow_test(report_tests report_cases test_files api cpu no_cuda core readers inputs writers whitening bounds report scan
              dataset jobs sweep_files)
