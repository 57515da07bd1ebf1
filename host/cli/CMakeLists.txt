haarflow_unit(sources command.cpp
  analyze.cpp blas_threads.cpp console.cpp flow.cpp launcher.cpp main.cpp parser.cpp vi.cpp whitening.cpp)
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
