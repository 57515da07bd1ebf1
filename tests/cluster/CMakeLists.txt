haarflow_component(cluster_cases SOURCES jobs_test.cpp tally_test.cpp LIBRARIES GTest::gtest fmt::fmt)
target_compile_options(haarflow_cluster_cases PRIVATE -O1) # They build sooner.
haarflow_test(cluster_tests cluster_cases test_files native_backends
              api bounds core cpu cuda dataset inputs jobs readers report sweep_files whitening writers FILTER -*/gpu*)
haarflow_gpu_test(cluster_tests)

haarflow_component(process_cases
  SOURCES formats_test.cpp study_processes_test.cpp sweep_processes_test.cpp ${PROJECT_SOURCE_DIR}/tests/support/process.cpp
  LIBRARIES GTest::gtest nlohmann_json::nlohmann_json)
target_compile_options(haarflow_process_cases PRIVATE -O0)
target_compile_definitions(haarflow_process_cases PRIVATE HAARFLOW_FIXTURES="${PROJECT_SOURCE_DIR}/tests/fixtures"
  HAARFLOW_HAS_MPI=$<TARGET_EXISTS:haarflow_mpi> HAARFLOW_DIE_AT_RENAME="$<TARGET_FILE:die_at_rename>")
haarflow_test(process_tests process_cases test_files)
add_library(die_at_rename MODULE die_at_rename.cpp)
add_dependencies(process_tests haarflow_command die_at_rename)
