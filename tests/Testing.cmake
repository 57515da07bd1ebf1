# How tests are built: plain, and again under the sanitizers, all in one build tree.

add_library(haarflow_asan INTERFACE)
target_compile_options(haarflow_asan INTERFACE
  -O1 -g1 -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all)
target_link_options(haarflow_asan INTERFACE -fsanitize=address,undefined)

add_library(haarflow_tsan INTERFACE)
target_compile_options(haarflow_tsan INTERFACE -O1 -g1 -fsanitize=thread)
target_link_options(haarflow_tsan INTERFACE -fsanitize=thread)

# haarflow_sanitized(asan|tsan COMPONENT...) builds each haarflow_COMPONENT again as haarflow_COMPONENT_asan or _tsan.
function(haarflow_sanitized sanitizer)
  foreach(component IN LISTS ARGN)
    set(variant haarflow_${component}_${sanitizer})
    if(TARGET ${variant})
      continue()
    endif()
    add_library(${variant} OBJECT EXCLUDE_FROM_ALL)
    foreach(property SOURCES LINK_LIBRARIES INTERFACE_LINK_LIBRARIES INCLUDE_DIRECTORIES INTERFACE_INCLUDE_DIRECTORIES
                     INTERFACE_SYSTEM_INCLUDE_DIRECTORIES COMPILE_DEFINITIONS COMPILE_OPTIONS)
      get_property(value TARGET haarflow_${component} PROPERTY ${property})
      set_property(TARGET ${variant} PROPERTY ${property} "${value}")
    endforeach()
    target_link_libraries(${variant} PUBLIC haarflow_${sanitizer})
    set_target_properties(${variant} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  endforeach()
endfunction()

# haarflow_test(NAME COMPONENT... [FILTER gtest-filter]) links the components into the program NAME, and adds it to
# CTest. Test files are components too, so that they are compiled once for all the programs that run them.
function(haarflow_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "FILTER" "")
  list(TRANSFORM arg_UNPARSED_ARGUMENTS PREPEND haarflow_ OUTPUT_VARIABLE components)
  add_executable(${name})
  target_link_libraries(${name} PRIVATE ${components} GTest::gmock GTest::gtest_main)
  set_target_properties(${name} PROPERTIES LINKER_LANGUAGE CXX RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  if(NOT arg_FILTER)
    set(arg_FILTER *)
  endif()
  add_test(NAME ${name} COMMAND ${name} --gtest_brief=1 --gtest_filter=${arg_FILTER})
endfunction()

# The one program that runs on a card, as each program would bring the kernels into the bundle again. Under CTest's
# label gpu a missing card is a skip, and in scripts/gpu-check a failure.
haarflow_test(gpu_tests FILTER */gpu*)
set_tests_properties(gpu_tests PROPERTIES LABELS gpu)

# haarflow_gpu_test(PROGRAM) adds the components of a haarflow_test to gpu_tests. So no source may be in two components
# of such programs, and no two of their suites may share a name.
function(haarflow_gpu_test program)
  get_target_property(components ${program} LINK_LIBRARIES)
  target_link_libraries(gpu_tests PRIVATE ${components})
endfunction()
