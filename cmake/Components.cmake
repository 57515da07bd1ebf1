# The library is made of components: object libraries with hidden symbols. libhaarflow is all of them; tests link
# them to reach inside, and build some again under a sanitizer.

# Flags for all of our code. No fast-math and no contraction: a result's bits follow from the source alone.
add_library(haarflow_flags INTERFACE)
target_include_directories(haarflow_flags INTERFACE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(haarflow_flags INTERFACE HAARFLOW_VERSION="${PROJECT_VERSION}")
target_compile_options(haarflow_flags INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow;-ffp-contract=off;-fno-math-errno>"
  "$<$<COMPILE_LANGUAGE:CUDA>:-std=c++20;-Xcompiler=-Wall,-Wextra>") # CMake 3.25 cannot ask nvcc for C++20.
if(HAARFLOW_WERROR)
  target_compile_options(haarflow_flags INTERFACE
    "$<$<COMPILE_LANGUAGE:CXX>:-Werror>" "$<$<COMPILE_LANGUAGE:CUDA>:-Werror=all-warnings;-Xcompiler=-Werror>")
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()

# haarflow_component(NAME SOURCES file... [LIBRARIES third-party-target...]) makes the target haarflow_NAME.
# Components do not link each other: whoever uses them lists them, and so can swap one for a variant.
function(haarflow_component name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  list(TRANSFORM arg_SOURCES PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/ REGEX "^[^/]")
  add_library(haarflow_${name} OBJECT ${arg_SOURCES})
  target_link_libraries(haarflow_${name} PUBLIC haarflow_flags ${arg_LIBRARIES})
endfunction()
