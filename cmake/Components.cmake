# The library is made of components: object libraries with hidden symbols. libhaarflow is all of them; tests link
# them to reach inside, and build some again under a sanitizer.

# Flags for all of our code. No fast-math and no contraction: a result's bits follow from the source alone.
add_library(haarflow_flags INTERFACE)
target_include_directories(haarflow_flags INTERFACE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(haarflow_flags INTERFACE HAARFLOW_VERSION="${PROJECT_VERSION}")
target_compile_options(haarflow_flags INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow;-ffp-contract=off;-fno-math-errno>"
  "$<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>" # It takes the sources in a unit for headers.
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

# haarflow_unit(VARIABLE NAME FILE...) writes one source NAME that includes the files, and appends its path to VARIABLE.
# Headers and templates are then compiled once for all of them, which is about three times as fast. So the names in
# the files' anonymous namespaces must differ. The paths are from the root, for a compiler cache's sake.
function(haarflow_unit variable name)
  set(text "")
  foreach(file IN LISTS ARGN)
    cmake_path(ABSOLUTE_PATH file NORMALIZE)
    cmake_path(RELATIVE_PATH file BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    string(APPEND text "#include \"${file}\"\n")
  endforeach()
  set(unit ${PROJECT_BINARY_DIR}/units/${name})
  file(CONFIGURE OUTPUT ${unit} CONTENT "${text}" @ONLY)
  set(${variable} ${${variable}} ${unit} PARENT_SCOPE)
endfunction()

# haarflow_component(NAME [SOURCES file...] [ALONE file...] [LIBRARIES third-party-target...]) makes the target
# haarflow_NAME. Its SOURCES are one unit. Components do not link each other: whoever uses them lists them, and so can
# swap one for a variant.
function(haarflow_component name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;ALONE;LIBRARIES")
  list(TRANSFORM arg_ALONE PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/ REGEX "^[^/]" OUTPUT_VARIABLE sources)
  if(arg_SOURCES)
    haarflow_unit(sources ${name}.cpp ${arg_SOURCES})
  endif()
  add_library(haarflow_${name} OBJECT ${sources})
  target_link_libraries(haarflow_${name} PUBLIC haarflow_flags ${arg_LIBRARIES})
endfunction()

# haarflow_layer(FOLDER NAME FILE... [LIBRARIES target...]) makes a component of files in that folder of host/, and appends
# it to the caller's list `components`.
function(haarflow_layer folder name)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" LIBRARIES)
  list(TRANSFORM arg_UNPARSED_ARGUMENTS PREPEND ${folder}/)
  haarflow_component(${name} SOURCES ${arg_UNPARSED_ARGUMENTS} LIBRARIES fmt::fmt ${arg_LIBRARIES})
  set(components ${components} haarflow_${name} PARENT_SCOPE)
endfunction()
