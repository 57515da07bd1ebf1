# The suites that run on every back end; simt/ adds those that need the emulation.
haarflow_component(batched_cases SOURCES calls_test.cpp steps_test.cpp values_test.cpp LIBRARIES GTest::gtest)
target_compile_options(haarflow_batched_cases PRIVATE -O1) # They build sooner.

haarflow_test(batched_tests batched_cases references native_backends api cpu cuda core batched FILTER -*/gpu*)
haarflow_gpu_test(batched_tests)

haarflow_sanitized(asan batched)
haarflow_test(batched_tests_asan batched_cases references native_backends
              api_asan cpu_asan no_cuda core batched_asan FILTER -*/gpu*:*AtScale*)
