haarflow_unit(sources command.cpp
  analyze.cpp analyze_answer.cpp bench.cpp blas_threads.cpp bounds.cpp commands.cpp config.cpp console.cpp devices.cpp
  flow_arguments.cpp flow_evaluate.cpp flow_linear.cpp flow_sample.cpp flow_study.cpp flow_train.cpp
  haar.cpp inputs.cpp launcher.cpp main.cpp merge.cpp parser.cpp report.cpp scan.cpp signals.cpp sweep.cpp
  text.cpp vi.cpp
  ../io/quote.cpp) # The library hides its symbols, and names must be made printable in the same way.
add_executable(haarflow_command ${sources})
target_link_libraries(haarflow_command PRIVATE
  haarflow haarflow_flags CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus
  ${CMAKE_DL_LIBS})
# Nothing here is hot, and it builds sooner.
target_compile_options(haarflow_command PRIVATE $<$<OR:$<CONFIG:Release>,$<CONFIG:>>:-O1>)
set_target_properties(haarflow_command PROPERTIES
  OUTPUT_NAME haarflow RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} BUILD_RPATH_USE_ORIGIN ON)
if(NOT PROJECT_IS_TOP_LEVEL AND NOT HAARFLOW_INSTALL)
  set_target_properties(haarflow_command PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
