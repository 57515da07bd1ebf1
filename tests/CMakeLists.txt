find_package(GTest REQUIRED)
include(Testing.cmake)
get_target_property(library haarflow LINK_LIBRARIES)

# The suites that run on every back end, the emulated cards included.
haarflow_cases(kernel -O2
  kernels/blas_test.cpp kernels/cholesky_test.cpp kernels/haar_test.cpp kernels/math_test.cpp kernels/step_test.cpp)
haarflow_cases(batched -O1 batched/calls_test.cpp batched/dense.cpp batched/dense_test.cpp batched/sampler_test.cpp
  batched/steps_test.cpp batched/values_test.cpp)
haarflow_cases(bounds -O1 bounds/chunk_test.cpp bounds/eigenvalues_test.cpp bounds/theorems_test.cpp)
haarflow_cases(network -O1
  network/architecture_test.cpp network/draw_test.cpp network/forward_test.cpp network/gradients_test.cpp
  network/optimizer_test.cpp couplings/elements.cpp couplings/flows_test.cpp couplings/formulas_test.cpp)
haarflow_cases(descent -O1 vi/descents_test.cpp vi/kernels_test.cpp vi/theorems_test.cpp)
haarflow_cases(sweep -O1 whitening/reducer_test.cpp whitening/sweep_test.cpp)
haarflow_cases(training -O1 flow/backends_test.cpp)
set(seam kernel batched bounds network descent)

haarflow_cases(input -O1
  bounds/library_test.cpp inputs/data_test.cpp inputs/given_test.cpp inputs/values_test.cpp io/binary_reader_test.cpp
  io/table_test.cpp io/text_reader_test.cpp io/reader_property_test.cpp io/untidy_text_test.cpp vi/regression_test.cpp)
haarflow_cases(dataset -O0
  dataset/download_test.cpp dataset/images_test.cpp dataset/model_files_test.cpp dataset/table_test.cpp)
haarflow_cases(job -O1
  analysis/analyze_test.cpp analysis/export_test.cpp analysis/support.cpp black_box/black_box_test.cpp
  cluster/jobs_test.cpp cluster/tally_test.cpp flow/couplings_test.cpp flow/density_test.cpp flow/mixture_test.cpp
  kernels/host_resources_test.cpp scan/scan_test.cpp vi/evidence_test.cpp whitening/statistics_test.cpp)
haarflow_cases(page -O0
  report/figures_test.cpp report/folder_test.cpp study/linear_test.cpp study/pages_test.cpp study/study_test.cpp)
haarflow_component(native_backends ALONE support/native_backends.cpp LIBRARIES GTest::gtest)

# The library as it ships. Under CTest's label gpu a missing card is a skip, and in scripts/gpu-check a failure.
haarflow_test_program(library_tests LINK ${library} haarflow_native_backends CASES ${seam} sweep training input job page)
haarflow_test(library_tests 2 -*/gpu*)
add_test(NAME gpu_tests COMMAND library_tests --gtest_brief=1 --gtest_filter=*/gpu*)
set_tests_properties(gpu_tests PROPERTIES LABELS gpu)

# The CPU back end, with the tiles of 16 registers and of 32, and all that reads files, under AddressSanitizer.
set(checked ${library})
haarflow_sanitized(checked asan api cpu linalg archives dataset inputs readers regression)
target_compile_definitions(haarflow_cpu_asan PRIVATE "HAARFLOW_SIMD_TARGETS=HWY_AVX2")
# Inlining the couplings' formulas with a check at each of their temporaries would take minutes.
set_source_files_properties(${PROJECT_SOURCE_DIR}/kernels/cpu/flow/coupling.cpp PROPERTIES COMPILE_OPTIONS -O0)
haarflow_component(no_cuda ALONE ${PROJECT_SOURCE_DIR}/kernels/cuda/absent.cpp)
target_compile_definitions(haarflow_no_cuda PRIVATE HAARFLOW_CUDA_ADVICE="${haarflow_cuda_advice}")
list(TRANSFORM checked REPLACE "^haarflow_cuda$" haarflow_no_cuda)
haarflow_test_program(library_tests_asan LINK ${checked} haarflow_native_backends CASES ${seam} input dataset)
# Of the flow's tests it takes those with few rows, on AVX2; the others would need minutes.
set(slow *AtScale* LargeData.* *FlowMap.Matches* *FlowMap.TheInverse* *FlowGradients* InitialWeights.Follow*
         */Flow*portable */Flow*blas *ViDescents* *ViTheorems*)
list(JOIN slow : slow)
haarflow_test(library_tests_asan 2 -*/gpu*:${slow})

haarflow_cases(pool -O1 kernels/thread_pool_test.cpp)
set_target_properties(haarflow_pool_cases PROPERTIES EXCLUDE_FROM_ALL ON)
haarflow_sanitized(pool tsan api pool_cases)
add_executable(pool_tests_tsan)
target_link_libraries(pool_tests_tsan PRIVATE ${pool} GTest::gtest_main)
haarflow_test(pool_tests_tsan 1 *)

# The command, run as a user runs it.
haarflow_cases(command -O0
  cli/analyze_test.cpp cli/bench_test.cpp cli/bounds_test.cpp cli/command_test.cpp cli/flow_test.cpp cli/force_test.cpp
  cli/haar_test.cpp cli/report_test.cpp cli/scan_test.cpp cli/sweep_test.cpp cluster/formats_test.cpp
  cluster/study_processes_test.cpp cluster/sweep_processes_test.cpp study/command_test.cpp vi/command_test.cpp)
add_library(die_at_rename MODULE cluster/die_at_rename.cpp)
target_compile_definitions(haarflow_command_cases PRIVATE
  HAARFLOW_HAS_MPI=$<TARGET_EXISTS:haarflow_mpi> HAARFLOW_DIE_AT_RENAME="$<TARGET_FILE:die_at_rename>")
haarflow_test_program(command_tests LINK ${library} CASES command)
add_dependencies(command_tests haarflow_command die_at_rename)
haarflow_test(command_tests 2 *)

add_subdirectory(fuzz)
if(HAARFLOW_HAS_CUDA)
  add_subdirectory(simt)
endif()
