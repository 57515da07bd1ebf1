find_package(benchmark REQUIRED)

add_executable(haarflow_bench
  bounds.cpp command.cpp dgemm.cpp library.cpp main.cpp
  ${PROJECT_SOURCE_DIR}/tests/reference/whitening.cpp
  ${PROJECT_SOURCE_DIR}/tests/support/files.cpp
  ${PROJECT_SOURCE_DIR}/tests/support/process.cpp)
target_link_libraries(haarflow_bench PRIVATE haarflow haarflow_api benchmark::benchmark ZLIB::ZLIB)
set_target_properties(haarflow_bench PROPERTIES BUILD_RPATH_USE_ORIGIN ON)
add_dependencies(haarflow_bench haarflow_command)
