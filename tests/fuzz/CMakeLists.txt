# Every build knows these sources, so that the linters check them. Only scripts/fuzz makes the programs.
haarflow_component(fuzz_support
  SOURCES read_bytes.cpp ../../host/core/limits.cpp ../../host/core/text.cpp ../../kernels/api/host_resources.cpp
  LIBRARIES fmt::fmt)
set_target_properties(haarflow_fuzz_support PROPERTIES EXCLUDE_FROM_ALL ON)
foreach(format text npy idx safetensors)
  add_executable(fuzz_${format} EXCLUDE_FROM_ALL ${format}.cpp)
  target_link_libraries(fuzz_${format} PRIVATE haarflow_fuzz_support haarflow_readers)
  target_link_options(fuzz_${format} PRIVATE -fsanitize=fuzzer)
  list(APPEND fuzzers fuzz_${format})
endforeach()
target_sources(fuzz_safetensors PRIVATE ../../host/formats/safetensors.cpp)
target_link_libraries(fuzz_safetensors PRIVATE nlohmann_json::nlohmann_json)
add_custom_target(fuzzers DEPENDS ${fuzzers})
